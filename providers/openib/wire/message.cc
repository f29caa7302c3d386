#include "providers/openib/wire/message.h"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstring>

namespace dapl::openib::wire {
namespace {

using boost::endian::load_big_u16;
using boost::endian::load_big_u32;
using boost::endian::store_big_u16;
using boost::endian::store_big_u32;

constexpr uint8_t largest_mtu = 5;
constexpr uint8_t roce_version_bits = 3;
constexpr uint8_t needs_grh_bit = 4;

bool carries_private_data(Kind kind) { return kind == Kind::req || kind == Kind::rep || kind == Kind::consumer_rej; }

void decode_path(Bytes bytes, Message& message) {
    message.roce_versions = bytes[33] & roce_version_bits;
    message.needs_grh = (bytes[33] & needs_grh_bit) != 0;
    if (message.kind == Kind::req) std::memcpy(&message.ipv4_addresses, &bytes[120], sizeof message.ipv4_addresses);
    if (message.kind != Kind::rep) return;
    message.chosen_roce_version = bytes[34] & roce_version_bits;
    std::memcpy(&message.chosen_gid, &bytes[120], sizeof message.chosen_gid);
}

void encode_path(const Message& message, std::span<uint8_t> bytes) {
    bytes[33] = message.roce_versions | (message.needs_grh ? needs_grh_bit : 0);
    if (message.kind == Kind::req) std::memcpy(&bytes[120], &message.ipv4_addresses, sizeof message.ipv4_addresses);
    if (message.kind != Kind::rep) return;
    bytes[34] = message.chosen_roce_version;
    std::memcpy(&bytes[120], &message.chosen_gid, sizeof message.chosen_gid);
}

/// `bytes` holds at least the header.
std::optional<Message> decode_header(Bytes bytes) {
    Message message;
    message.version = load_big_u16(bytes.data());
    message.kind = static_cast<Kind>(load_big_u16(&bytes[2]));
    if (message.version < oldest_version || message.kind < Kind::req || message.kind > Kind::drep) return std::nullopt;
    const uint16_t private_size = carries_private_data(message.kind) ? load_big_u16(&bytes[16]) : 0;
    if (private_size > max_private_data) return std::nullopt;
    message.private_size = static_cast<uint8_t>(private_size);

    message.source_port = load_big_u16(&bytes[4]);
    message.target_port = load_big_u16(&bytes[6]);
    message.source_queue = load_big_u32(&bytes[8]);
    message.target_queue = load_big_u32(&bytes[12]);
    message.source_id = load_big_u32(&bytes[20]);
    message.target_id = load_big_u32(&bytes[24]);
    if (message.version >= version_with_reads) message.reads_in = bytes[28];
    if (message.version >= version_with_short_header) {
        message.source_port |= bytes[29] << 16;
        message.target_port |= bytes[30] << 16;
        message.retries = bytes[31];
    }
    if (message.version >= current_version && bytes[32] <= largest_mtu) message.mtu = bytes[32];
    if (message.version >= current_version) decode_path(bytes, message);
    message.source = QueueAddress::decode(bytes.subspan<36, QueueAddress::size>());
    message.target = QueueAddress::decode(bytes.subspan<64, QueueAddress::size>());
    message.other_source = QueueAddress::decode(bytes.subspan<92, QueueAddress::size>());
    return message;
}

}  // namespace

QueueAddress QueueAddress::decode(std::span<const uint8_t, size> bytes) {
    QueueAddress address{
        0, load_big_u16(&bytes[2]), load_big_u32(&bytes[4]), {}, load_big_u16(&bytes[24]), bytes[26], bytes[27]};
    std::memcpy(&address.family, bytes.data(), sizeof address.family);
    std::copy_n(&bytes[8], address.gid.size(), address.gid.begin());
    return address;
}

std::array<uint8_t, QueueAddress::size> QueueAddress::encode() const {
    std::array<uint8_t, size> bytes{};
    std::memcpy(bytes.data(), &family, sizeof family);
    store_big_u16(&bytes[2], lid);
    store_big_u32(&bytes[4], qp_num);
    std::copy(gid.begin(), gid.end(), &bytes[8]);
    store_big_u16(&bytes[24], port);
    bytes[26] = service_level;
    bytes[27] = queue_type;
    return bytes;
}

void Message::set_private_data(Bytes bytes) {
    private_data = {};
    private_size = static_cast<uint8_t>(std::min(bytes.size(), max_private_data));
    std::copy_n(bytes.begin(), private_size, private_data.begin());
}

Encoded encode(const Message& message, size_t header) {
    Encoded encoded;
    auto& bytes = encoded.storage;
    store_big_u16(bytes.data(), message.version);
    store_big_u16(&bytes[2], static_cast<uint16_t>(message.kind));
    store_big_u16(&bytes[4], message.source_port & 0xFFFF);
    store_big_u16(&bytes[6], message.target_port & 0xFFFF);
    store_big_u32(&bytes[8], message.source_queue);
    store_big_u32(&bytes[12], message.target_queue);
    store_big_u16(&bytes[16], message.private_size);
    store_big_u32(&bytes[20], message.source_id);
    store_big_u32(&bytes[24], message.target_id);
    bytes[28] = message.reads_in;
    bytes[29] = message.source_port >> 16;
    bytes[30] = message.target_port >> 16;
    bytes[31] = message.retries;
    bytes[32] = message.mtu;
    if (message.version >= current_version) encode_path(message, bytes);
    std::copy_n(message.source.encode().begin(), QueueAddress::size, &bytes[36]);
    std::copy_n(message.target.encode().begin(), QueueAddress::size, &bytes[64]);
    std::copy_n(message.other_source.encode().begin(), QueueAddress::size, &bytes[92]);
    std::copy_n(message.private_data.begin(), message.private_size, &bytes[header]);
    encoded.size = header + message.private_size;
    return encoded;
}

std::optional<Message> decode_datagram(Bytes bytes) {
    if (bytes.size() < header_size) return std::nullopt;
    auto message = decode_header(bytes);
    if (!message) return std::nullopt;

    // An answer with no data of its own repeats the size of the request's, and sends none.
    Bytes data = bytes.subspan(header_size);
    if (data.size() < message->private_size && !(data.empty() && message->kind != Kind::req)) return std::nullopt;
    message->set_private_data(data.first(std::min<size_t>(data.size(), message->private_size)));
    return message;
}

StreamResult decode_stream(Bytes bytes, bool is_padded) {
    using State = StreamResult::State;
    if (bytes.size() < header_size) return {State::incomplete, {}, 0};
    auto message = decode_header(bytes);
    if (!message) return {State::malformed, {}, 0};

    // After a refused attempt, the reference pads its next request whatever version it claims. It
    // sends nothing more until it is answered, so the two extra bytes give that away.
    const bool is_retry = message->kind == Kind::req && bytes.size() == padded_header_size + message->private_size;
    const size_t header =
        is_padded || is_retry || message->version < version_with_short_header ? padded_header_size : header_size;
    const size_t size = header + message->private_size;
    if (bytes.size() < size) return {State::incomplete, {}, 0};
    message->set_private_data(bytes.subspan(header, message->private_size));
    return {State::complete, *message, size};
}

}  // namespace dapl::openib::wire
