// Owns an open adapter with one PZ, and all that is made from it. It is a plain DAT consumer, which works on any
// provider and on the old stack's registry. Failures are thrown.
#pragma once

#include <memory>
#include <span>

#include "dat/common/for_datctl.h"
#include "dat/datctl/failure.h"
#include "dat/datctl/location.h"

namespace datctl {

class Consumer {
public:
    struct Region {
        DAT_LMR_HANDLE lmr{};
        DAT_LMR_CONTEXT local_key{};
        DAT_RMR_CONTEXT remote_key{};
    };

    /// It opens that very adapter, and never what DAPL_FALLBACK names.
    explicit Consumer(const std::string& adapter);
    /// The same. `report` is filled in before anything is thrown, and the Failure then has only the cause.
    Consumer(const DAT_PROVIDER_INFO& adapter, dat::OpenReport& report);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] DAT_IA_HANDLE ia() const { return ia_.get(); }
    [[nodiscard]] const DAT_IA_ATTR& limits() const { return limits_; }
    [[nodiscard]] const DAT_PROVIDER_ATTR& provider() const { return provider_; }
    [[nodiscard]] std::span<const DAT_NAMED_ATTR> named_attributes() const {
        return {provider_.provider_specific_attr, static_cast<size_t>(provider_.num_provider_specific_attr)};
    }
    [[nodiscard]] sockaddr_in6 address() const { return widen(*limits_.ia_address_ptr); }

    [[nodiscard]] DAT_EVD_HANDLE make_evd(DAT_COUNT length, DAT_EVD_FLAGS flags) const;
    /// Its posts have one segment.
    DAT_EP_HANDLE make_ep(DAT_EVD_HANDLE completions, DAT_EVD_HANDLE connections, DAT_COUNT receives,
                          DAT_COUNT requests) const;
    [[nodiscard]] Region register_memory(std::span<uint8_t> memory) const;
    /// A qualifier of 0 lets the provider choose one.
    Location listen(DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE arrivals) const;
    /// Has the line that says why the EP's connection has failed go to `line`, if the provider is one of ours.
    void keep_failure_of(DAT_EP_HANDLE ep, dat::Sentences& line) const;

private:
    struct Close {
        void operator()(void* ia) const { dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG); }
    };

    /// Returns false if the open itself fails.
    bool open(const DAT_PROVIDER_INFO& adapter, dat::OpenReport& report);

    std::string name_;
    std::unique_ptr<void, Close> ia_;
    bool is_ours_{};
    DAT_IA_ATTR limits_{};
    DAT_PROVIDER_ATTR provider_{};
    DAT_PZ_HANDLE pz_{};
};

/// How a program of DAT 2.0 that is not threadsafe asks for it.
DAT_PROVIDER_INFO adapter_named(const std::string& name);

/// The file of the registry that this program runs on, and whether that is dapl-ng's.
std::pair<std::string, bool> registry_in_use();

}  // namespace datctl
