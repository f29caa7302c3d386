// Owns what dat_ia_query reports, and the storage that its pointers lead to. Only the address can change.
#pragma once

#include "dapl/transport/device.h"

namespace dapl {

class Attributes : boost::noncopyable {
public:
    Attributes(const transport::Capabilities& capabilities, const DAT_PROVIDER_INFO& info);

    [[nodiscard]] const DAT_IA_ATTR& of_adapter() const { return adapter_; }
    [[nodiscard]] const DAT_PROVIDER_ATTR& of_provider() const { return provider_; }
    DAT_IA_ADDRESS_PTR address() { return &address_.any; }
    void set_address(const Address& address) { address_ = address; }

private:
    void name_features(const transport::Capabilities& capabilities);

    Address address_;
    std::string mtu_;
    std::vector<DAT_NAMED_ATTR> named_;
    DAT_IA_ATTR adapter_;
    DAT_PROVIDER_ATTR provider_{};
};

}  // namespace dapl
