#include "test/mix/memory.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace test::mix {
namespace {

bool is_all(Payload bytes, uint8_t value) {
    return bytes.empty() || (bytes[0] == value && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace

Memory::Memory(const Node& node, const Arena& arena, size_t side)
    : arena_{arena}, side_{side}, kept_(arena.buffers.size()) {
    registered_.bytes.assign(arena.size, blanks.at(side));
    must(dat_lmr_create(node.ia, DAT_MEM_TYPE_VIRTUAL, {registered_.bytes.data()}, arena.size, node.pz,
                        DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &registered_.lmr, &registered_.local_key,
                        &registered_.remote_key, nullptr, nullptr));
}

void Memory::fill(size_t buffer, Payload payload) {
    for (const auto& [offset, length] : arena_.buffers[buffer]) {
        std::ranges::copy(payload.first(length), &registered_.bytes[offset]);
        payload = payload.subspan(length);
    }
}

std::vector<DAT_LMR_TRIPLET> Memory::segments(size_t buffer) const {
    std::vector<DAT_LMR_TRIPLET> list;
    for (const auto& [offset, length] : arena_.buffers[buffer]) list.push_back(registered_.local(offset, length));
    return list;
}

void Memory::take_back(size_t buffer) {
    if (kept_[buffer]) return;
    std::vector<uint8_t>& kept = kept_[buffer].emplace();
    for (const auto& [offset, length] : arena_.buffers[buffer]) {
        uint8_t* start = &registered_.bytes[offset];
        kept.insert(kept.end(), start, start + length);
        std::fill_n(start, length, blanks.at(side_));
    }
}

void Memory::take_all_back() {
    for (size_t buffer = 0; buffer < kept_.size(); ++buffer) take_back(buffer);
}

void Memory::free_lmr() {
    if (registered_.lmr != nullptr) must(dat_lmr_free(std::exchange(registered_.lmr, nullptr)));
    take_all_back();
}

void Memory::expect(size_t buffer, Payload payload, const std::string& what) const {
    const Payload kept{kept_[buffer].value()};
    if (!std::equal(payload.begin(), payload.end(), kept.begin())) {
        const auto [wanted, found] = std::ranges::mismatch(payload, kept);
        throw std::runtime_error{what + " has " + std::to_string(*found) + " in place of " + std::to_string(*wanted) +
                                 " at byte " + std::to_string(wanted - payload.begin())};
    }
    if (!is_all(kept.subspan(payload.size()), blanks.at(side_)))
        throw std::runtime_error{what + " has been changed past byte " + std::to_string(payload.size())};
}

void Memory::expect_nothing_private(size_t buffer, const std::string& what) const {
    if (std::ranges::count(kept_[buffer].value(), blanks.at(1 - side_)) > 0)
        throw std::runtime_error{what + " has bytes from memory of the peer that no request owned"};
}

void Memory::expect_blank() const {
    if (is_all(registered_.bytes, blanks.at(side_))) return;
    const auto found = std::ranges::find_if(registered_.bytes, [&](uint8_t byte) { return byte != blanks.at(side_); });
    throw std::runtime_error{"byte " + std::to_string(found - registered_.bytes.begin()) +
                             " of an LMR was changed while no request owned it"};
}

}  // namespace test::mix
