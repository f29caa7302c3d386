// An RMR. It owns a memory window, and holds the LMR that it is bound to. Completions change its binding, so the
// objects lock guards that. The adapter's lock guards the rest.
#pragma once

#include "dapl/memory/local_region.h"

namespace dapl {

class RemoteRegion final : public Object {
public:
    static constexpr Kind handle_kind = DAT_HANDLE_TYPE_RMR;

    RemoteRegion(ProtectionZone& pz, DAT_RMR_SCOPE scope);
    ~RemoteRegion() override;
    Status open();

    struct Target {
        Use<LocalRegion> lmr;  ///< May be null for an empty range.
        DAT_LMR_TRIPLET range;
        DAT_MEM_PRIV_FLAGS privileges;
        DAT_VA_TYPE va_type;
    };

    /// `post(binding, number)` posts the bind on an EP of `pz`. Its failure must come to on_failed_bind().
    using Post = std::function<Status(const transport::Binding&, uint32_t)>;
    Status bind(Target target, const ProtectionZone* pz, const Post& post, DAT_RMR_CONTEXT& context);
    DAT_RMR_PARAM describe();

    // Any thread may call these three.
    static void on_failed_bind(Hca& hca, DAT_RMR_HANDLE rmr, uint32_t number);
    static void on_invalidated(Hca& hca, DAT_RMR_CONTEXT context);
    /// Turns a range of a bound RMR, or of an LMR, into a local segment.
    static Status translate(Hca& hca, const DAT_RMR_TRIPLET& remote, DAT_LMR_TRIPLET& local);

private:
    Status check(const Target& target, const ProtectionZone* pz) const;
    void forget_binding();
    void destroy_failed_mw();

    Use<ProtectionZone> pz_;
    Use<LocalRegion> lmr_;
    std::unique_ptr<transport::Mw> mw_;  ///< Null from a failed bind until the next.
    DAT_RMR_PARAM param_{};
    KeyIndex::Entry by_rkey_;
    uint32_t binds_{};
    bool has_last_bind_failed_{};
    Deferred destroying_;
};

}  // namespace dapl
