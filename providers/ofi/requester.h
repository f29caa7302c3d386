// The half of a connection that sends this side's requests. It owns each until the peer has said that
// it is done. Used under the adapter's lock.
#pragma once

#include "providers/ofi/wire.h"
#include "providers/software/queue_pair.h"

namespace dapl::ofi {

class Requester {
public:
    Requester(Engine& engine, Wire& wire, const Qp& qp)
        : engine_{engine},
          wire_{wire},
          scope_{qp.scope()},
          depth_{qp.setup().requests.depth},
          work_{qp.setup().requests} {}

    void post(const transport::Request& request);
    void issue();
    /// Takes any frame, for the count that it has. Returns false if it makes no sense.
    bool on_frame(const Header& header);
    void on_landed(const Header& header, bool is_allowed);
    void stop() { is_stopped_ = true; }

private:
    struct Work {
        transport::WorkId id;
        Header header;
        Operands operands;
        bool signalled;
        bool fenced;

        [[nodiscard]] bool has_answer() const {
            return (header.kind == Kind::read && header.length > 0) || header.is_atomic();
        }
    };

    bool retire(uint32_t done);
    /// Returns whether all of it has been sent.
    bool issue(Work& work);
    void finish(DAT_DTO_COMPLETION_STATUS status);
    void go_back_to(uint32_t place);

    Engine& engine_;
    Wire& wire_;
    Scope scope_;
    uint32_t depth_;
    WorkRing<Work> work_;
    uint32_t retired_{};     ///< The number of the oldest.
    uint32_t issued_{};      ///< How many of the oldest have been sent whole.
    uint32_t offset_{};      ///< How much of the next has.
    uint32_t unanswered_{};  ///< How many of those are reads or atomics.
    uint32_t answered_{};    ///< How much of the oldest's answer has landed.
    bool is_paused_{};
    bool is_resuming_{};
    bool is_stopped_{};
};

}  // namespace dapl::ofi
