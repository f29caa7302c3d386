// One end of an ofi connection, with all of its state. The input is a script. It plays both a peer that may send
// anything, in pieces of any size, and a consumer that posts, frees and stops.
//
// No byte outside a registered region may be touched, which ASan sees to. No request may complete twice, out of order
// or never, and no byte of a region that has been freed, or that is for this side alone, may change or leave.
#include <fuzzer/FuzzedDataProvider.h>

#include "providers/ofi/channel.h"
#include "test/unit/software_rig.h"

namespace dapl::ofi {
namespace {

void check(bool condition) {
    if (!condition) std::abort();
}

struct MemoryCarrier final : Carrier {
    static constexpr std::byte secret{0xA5};

    ssize_t write(std::span<std::byte> own, const Payload* payload, bool /*has_more*/) override {
        Iov buffers;
        buffers.append(own);
        if (payload != nullptr && !buffers.resolve(payload->keys, payload->range, payload->size)) return -EFAULT;
        ssize_t count = 0;
        for (const iovec& each : buffers.entries()) {
            const std::span bytes{static_cast<const std::byte*>(each.iov_base), std::min(each.iov_len, room)};
            check(std::search_n(bytes.begin(), bytes.end(), 32, secret) == bytes.end());
            room -= bytes.size();
            count += std::ssize(bytes);
        }
        return count > 0 ? count : -EAGAIN;
    }
    ssize_t read(std::span<const iovec> buffers) override {
        ssize_t count = 0;
        for (const iovec& each : buffers) {
            const auto size = static_cast<ssize_t>(std::min({each.iov_len, arrived.size() - taken, piece - count}));
            std::copy_n(arrived.begin() + static_cast<ssize_t>(taken), size, static_cast<std::byte*>(each.iov_base));
            taken += size;
            count += size;
        }
        return count > 0 ? count : -EAGAIN;
    }

    std::vector<std::byte> arrived;
    size_t taken{};
    size_t piece = SIZE_MAX;  ///< The most that one read brings.
    size_t room = 4096;
};

struct Region {
    static constexpr uint32_t size = 40'000;

    Region(KeyTable& keys, transport::AccessFlags access, std::byte filling) : bytes(size, filling) {
        check(static_cast<bool>(keys.make_key(key)));
        const auto address = reinterpret_cast<uint64_t>(bytes.data());
        value = key->grant({.access = access, .pd = 1, .address = address, .length = size});
    }

    std::vector<std::byte> bytes;
    std::unique_ptr<Key> key;
    uint32_t value{};
};

struct Queue : CoreQueue {
    /// Returns whether there is room for a post.
    bool collect() {
        for (const auto& [cookie, status] : poll()) {
            check(cookie == ++done && !(has_failed && status == DAT_DTO_SUCCESS));
            has_failed = has_failed || status != DAT_DTO_SUCCESS;
        }
        return ring->room() > 0;
    }

    uint64_t done{};
    bool has_failed{};
};

class FuzzedQp final : public Qp {
public:
    FuzzedQp(QuietHost& host, const transport::QpAttr& attr, KeyTable& keys)
        : Qp{host, attr}, channel{*this, keys, carrier} {}

    Status post(const transport::Request& request) override {
        const std::scoped_lock held{*this};
        channel.post(request);
        return Status::ok();
    }

    MemoryCarrier carrier;
    Channel channel;

private:
    void stop_link() override { channel.stop(); }
    void resume() override { channel.on_new_receive(); }
};

class Script {
public:
    Script(const uint8_t* data, size_t size) : input_{data, size} {
        requests_.open(qp_.wqe_sizes().request);
        receives_.open(qp_.wqe_sizes().receive);
        qp_.use_rings(&*requests_.ring, &*receives_.ring);
    }

    void play() {
        while (input_.remaining_bytes() > 0 && !qp_.channel.end()) step();
        qp_.stop();
        qp_.channel.say_farewell();
        for (Queue* each : {&requests_, &receives_}) check(each->collect() && each->done == each->posted);
        check(std::ranges::count(private_.bytes, MemoryCarrier::secret) == Region::size);
    }

private:
    uint32_t up_to(uint32_t most) { return input_.ConsumeIntegralInRange<uint32_t>(0, most); }
    /// Mostly a short one.
    uint32_t length() { return up_to(input_.ConsumeBool() ? Region::size + 100 : 32); }
    Region& open_region() { return open_[up_to(1)]; }

    void step() {
        switch (up_to(8)) {
            case 0: return send_frame();
            case 1: return arrive(input_.ConsumeBytes<std::byte>(up_to(64)));
            case 2: return arrive(std::vector(length(), std::byte{1}));
            case 3: return post_request();
            case 4: return post_receive();
            case 5: qp_.carrier.room += length(); return;
            case 6: qp_.carrier.piece = 1 + length(); return;
            case 7: return free_region(open_region());
            default: qp_.channel.receive(); return qp_.channel.transmit(input_.ConsumeBool());
        }
    }

    /// A peer that sent the secret could have it sent back.
    void arrive(std::vector<std::byte> bytes) {
        std::ranges::replace(bytes, MemoryCarrier::secret, std::byte{});
        qp_.carrier.arrived.insert(qp_.carrier.arrived.end(), bytes.begin(), bytes.end());
    }

    /// Keys are random, so the script could never guess one.
    void send_frame() {
        const uint32_t size = length();
        const std::array keys{open_[0].value, open_[1].value, private_.value, up_to(4)};
        const Header header{.kind = static_cast<Kind>(up_to(7)),
                            .operation = static_cast<Operation>(up_to(10)),
                            .flags = static_cast<uint8_t>(up_to(31)),
                            .acked = qp_.channel.sender().acked() + up_to(2),
                            .payload = input_.ConsumeBool() ? size : length(),
                            .length = size,
                            .key = keys[up_to(3)],
                            .address = length()};
        const auto bytes = std::as_bytes(std::span{&header, 1});
        qp_.carrier.arrived.insert(qp_.carrier.arrived.end(), bytes.begin(), bytes.end());
    }

    std::array<transport::Segment, 2> segments() {
        return {{{length(), 1 + length(), open_region().value}, {length(), 1 + length(), open_region().value}}};
    }

    void post_request() {
        using enum transport::Operation;
        if (!requests_.collect()) return;
        const auto operation = input_.PickValueInArray({send, write, write_immediate, read, fetch_add});
        auto list = segments();
        if (operation == fetch_add) list[0].segment_length = list[1].segment_length = 4;
        // Inline data has no key, so it must not have the addresses that only a key makes sense of.
        const auto flags = static_cast<uint8_t>(input_.ConsumeBool() ? Send::fenced : Send::held);
        const uint32_t size = list[0].segment_length + list[1].segment_length;
        requests_.add(operation, size, flags, [&](transport::WorkId id) {
            return qp_.post({.operation = operation, .flags = flags, .length = size, .id = id, .segments = list});
        });
    }

    void post_receive() {
        if (!receives_.collect()) return;
        const auto list = segments();
        receives_.add(transport::Operation::receive, list[0].segment_length + list[1].segment_length, 0,
                      [&](transport::WorkId id) { return qp_.post_receive(id, list); });
    }

    static void free_region(Region& region) {
        region.key->revoke();
        region.bytes = std::vector<std::byte>{};
    }

    static constexpr transport::AccessFlags all_rights =
        int{DAT_MEM_PRIV_ALL_FLAG} | int{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};

    FuzzedDataProvider input_;
    QuietHost host_;
    const std::scoped_lock<AdapterLock> held_{host_.lock};
    KeyTable keys_;
    std::array<Region, 2> open_{{{keys_, all_rights, {}}, {keys_, all_rights, {}}}};
    Region private_{keys_, DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG, MemoryCarrier::secret};
    Pd pd_{host_, keys_, 1};
    Queue requests_;
    Queue receives_;
    FuzzedQp qp_{host_,
                 {.pd = &pd_,
                  .send_cq = &requests_.cq,
                  .recv_cq = &receives_.cq,
                  .requests = {Queue::depth, 2},
                  .receives = {Queue::depth, 2}},
                 keys_};
};

}  // namespace
}  // namespace dapl::ofi

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    dapl::ofi::Script{data, size}.play();
    return 0;
}
