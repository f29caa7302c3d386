// The second carrier: one connectionless endpoint of libfabric for the whole adapter. This is all that the device sees
// of it. The adapter's lock guards it.
#pragma once

#include "providers/ofi/queue_pair.h"

namespace dapl::ofi {

/// What a dat.conf line asks of libfabric.
struct FabricChoice {
    std::string provider;
    std::string domain;  ///< Empty for the first.
    Address address;     ///< For a provider that runs over IP.
};

class Fabric : public transport::Resource {
public:
    [[nodiscard]] virtual const FabricAddress& address() const = 0;
    /// Whether an arrival can wake a thread.
    [[nodiscard]] virtual bool has_wait_descriptor() const = 0;
    virtual Status create_cq(Callback on_notify, uint32_t length, std::unique_ptr<transport::Cq>& queue) = 0;
    virtual Status create_qp(KeyTable& keys, const transport::QpAttr& attr, uint32_t number,
                             std::unique_ptr<transport::Qp>& qp) = 0;
};

/// A connection breaks once the fabric has delivered nothing for `timeout`, though the peer runs. 0 is for ever.
Status open_fabric(transport::Host& host, PolledLinks& polled, const FabricChoice& choice,
                   std::chrono::milliseconds timeout, std::unique_ptr<Fabric>& fabric);

}  // namespace dapl::ofi
