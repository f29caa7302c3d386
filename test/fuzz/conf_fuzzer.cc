#include <cstdint>
#include <cstdlib>

#include "dat/registry/conf_parser.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    for (const auto& entry : dat::parse_conf({reinterpret_cast<const char*>(data), size}).entries) {
        const bool is_c_string = (entry.name + entry.library + entry.parameters).find('\0') == std::string::npos;
        if (entry.name.empty() || entry.name.size() > 255 || entry.library.empty() || !is_c_string) std::abort();
    }
    return 0;
}
