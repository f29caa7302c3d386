#include <gtest/gtest.h>

#include <vector>

#include "providers/openib/wire/message.h"

namespace {

using namespace dapl::openib::wire;
using State = StreamResult::State;

Message sample() {
    Message message{.version = 9,
                    .kind = Kind::rep,
                    .source_port = 0x010203,
                    .target_port = 0x040506,
                    .source_queue = 0x0708090A,
                    .target_queue = 0x0B0C0D0E,
                    .source_id = 0x11121314,
                    .target_id = 0x15161718,
                    .reads_in = 4,
                    .retries = 2,
                    .mtu = 5,
                    .source = {0, 0x2122, 0x23242526, {0x27}, 0x2829, 3, 2},
                    .target = {0, 0x3132},
                    .other_source = {0, 0, 0, {0x41}}};
    const std::array<uint8_t, 3> data{0x51, 0x52, 0x53};
    message.set_private_data(data);
    return message;
}

std::vector<uint8_t> bytes_of(const Message& message, size_t header = header_size) {
    const Encoded encoded = encode(message, header);
    return {encoded.bytes().begin(), encoded.bytes().end()};
}

TEST(Wire, FieldsAreWhereTheReferencesCompilerPutsThem) {
    std::vector<uint8_t> expected{0,  9, 0, 2, 2, 3,    5,    6,    7,    8,    9,    10,   11,   12,   13,
                                  14, 0, 3, 0, 0, 0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18, 4,    1,
                                  4,  2, 5, 0, 0, 0,    0,    0,    0x21, 0x22, 0x23, 0x24, 0x25, 0x26, 0x27};
    expected.resize(151);
    for (const auto& [at, byte] : {std::pair{60, 0x28},
                                   {61, 0x29},
                                   {62, 3},
                                   {63, 2},
                                   {66, 0x31},
                                   {67, 0x32},
                                   {100, 0x41},
                                   {148, 0x51},
                                   {149, 0x52},
                                   {150, 0x53}}) {
        expected[at] = byte;
    }
    EXPECT_EQ(bytes_of(sample()), expected);
    EXPECT_EQ(decode_datagram(expected), sample());
}

TEST(Wire, PathFieldsAreInBytesThatTheReferenceLeavesEmpty) {
    Message request{.kind = Kind::req, .roce_versions = 3, .needs_grh = true};
    request.ipv4_addresses[6] = {10, 0, 0, 9};
    auto bytes = bytes_of(request);
    EXPECT_EQ(std::tuple(bytes[33], bytes[34], bytes[144], bytes[147]), std::tuple(7, 0, 10, 9));
    EXPECT_EQ(decode_datagram(bytes), request);

    // The reference's ucm makes its reply out of the request, and that must not read as a choice.
    bytes[3] = static_cast<uint8_t>(Kind::rep);
    EXPECT_EQ(decode_datagram(bytes).value_or(sample()).chosen_roce_version, 0);

    const Message reply{.kind = Kind::rep, .chosen_roce_version = 2, .chosen_gid = {0x61}};
    bytes = bytes_of(reply);
    EXPECT_EQ(std::pair(bytes[34], bytes[120]), (std::pair<uint8_t, uint8_t>(2, 0x61)));
    EXPECT_EQ(decode_datagram(bytes), reply);
}

TEST(Wire, OlderVersionsLackTheNewerFieldsAndHaveALongerHeader) {
    for (uint16_t version = 6; version <= 9; ++version) {
        Message sent = sample();
        sent.version = version;
        const auto [state, message, size] = decode_stream(bytes_of(sent, version < 8 ? 150 : 148), false);
        ASSERT_EQ(state, State::complete);
        EXPECT_EQ(message.private_data, sent.private_data);
        EXPECT_EQ(message.reads_in, version >= 7 ? 4 : 0);
        EXPECT_EQ(message.source_port, version >= 8 ? 0x010203U : 0x0203U);
        EXPECT_EQ(message.mtu, version >= 9 ? 5 : 0);
    }
}

TEST(Wire, RequestThatTheReferenceRetriesIsRecognisedByItsLength) {
    Message request = sample();
    request.kind = Kind::req;
    EXPECT_EQ(decode_stream(bytes_of(request, padded_header_size), false).message, request);
}

TEST(Wire, StreamIsIncompleteUntilItsLastByte) {
    const auto bytes = bytes_of(sample());
    for (size_t size = 0; size < bytes.size(); ++size)
        ASSERT_EQ(decode_stream({bytes.data(), size}, false).state, State::incomplete);
    EXPECT_EQ(decode_stream(bytes, false).size, bytes.size());
}

TEST(Wire, MalformedMessagesAreRefused) {
    for (const auto& [at, byte] : {std::pair{1, 5}, {3, 0}, {3, 8}, {17, 69}, {16, 1}}) {
        auto bytes = bytes_of(sample());
        bytes.resize(400);
        bytes[at] = byte;
        EXPECT_EQ(decode_stream(bytes, false).state, State::malformed) << at;
        EXPECT_FALSE(decode_datagram(bytes)) << at;
    }
    auto cut = bytes_of(sample());
    cut.pop_back();
    EXPECT_FALSE(decode_datagram(cut));
}

TEST(Wire, ReplyThatRepeatsItsRequestsSizeHasNoData) {
    auto bytes = bytes_of(sample());
    bytes.resize(header_size);
    EXPECT_EQ(decode_datagram(bytes).value_or(sample()).private_size, 0);
}

}  // namespace
