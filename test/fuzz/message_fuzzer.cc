// The decoders of connection messages. Whatever they accept must survive being encoded again.
#include <cstdlib>

#include "providers/openib/wire/message.h"
#include "providers/shm/hello.h"

using namespace dapl::openib::wire;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    if (const auto message = decode_datagram({data, size});
        message && decode_datagram(encode(*message).bytes()) != message)
        std::abort();
    for (const bool is_padded : {false, true}) {
        const auto [state, message, taken] = decode_stream({data, size}, is_padded);
        if (state != StreamResult::State::complete) continue;
        if (taken > size || decode_stream(encode(message, padded_header_size).bytes(), true).message != message)
            std::abort();
    }
    if (const auto hello = dapl::shm::Hello::decode({data, size});
        hello && hello->private_bytes().size() > hello->private_data.size())
        std::abort();
    return 0;
}
