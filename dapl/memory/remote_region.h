// An RMR. It owns a memory window, and holds the LMR that it is bound to.
// Used under the adapter's lock.
#pragma once

#include "dapl/memory/local_region.h"

namespace dapl {

class Endpoint;

class RemoteRegion final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_RMR;

    RemoteRegion(ProtectionZone& zone, DAT_RMR_SCOPE scope);
    Status open();

    struct Target {
        LocalRegion* region;  ///< May be null for an empty range.
        DAT_LMR_TRIPLET range;
        DAT_MEM_PRIV_FLAGS privileges;
        DAT_VA_TYPE va_type;
    };

    Status bind(const Target& target, Endpoint& endpoint, DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                DAT_RMR_CONTEXT& context);
    DAT_RMR_PARAM describe();

    /// For when the peer has invalidated the key, or its bind has failed.
    static void forget_binding(Adapter& adapter, DAT_RMR_CONTEXT context);
    /// Turns a range of a bound RMR into the range of its LMR.
    static Status translate(Adapter& adapter, const DAT_RMR_TRIPLET& remote, DAT_LMR_TRIPLET& local);

private:
    static RemoteRegion* find_bound(Adapter& adapter, DAT_RMR_CONTEXT context);
    Status check(const Target& target, const Endpoint& endpoint) const;
    void unbind();

    Use<ProtectionZone> zone_;
    Use<LocalRegion> region_;
    std::unique_ptr<transport::Mw> window_;
    DAT_RMR_PARAM param_{};
};

}  // namespace dapl
