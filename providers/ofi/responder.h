// The half of a connection that carries out the peer's requests. It owns the receive that is being
// filled, and the answers that have yet to be sent. Used under the adapter's lock.
//
// A send that finds no receive must not hold up the stream, which also brings news of this side's
// requests. So, as on a card, it and all after it are dropped, and the peer sends them again.
#pragma once

#include "providers/ofi/wire.h"
#include "providers/software/queue_pair.h"

namespace dapl::ofi {

class Responder {
public:
    Responder(Engine& engine, Wire& wire, Qp& qp)
        : engine_{engine},
          wire_{wire},
          scope_{qp.scope()},
          owner_{qp.setup().owner},
          receives_{qp.receives()},
          stall_{call<&Responder::resume>(this)} {}

    /// How many operations are complete, with their answers sent.
    [[nodiscard]] uint32_t done() const { return answers_.size() > 0 ? answers_.at(0).number : finished_; }
    /// Returns false if it makes no sense.
    bool on_operation(const Header& header, const std::byte* attached);
    void on_landed(const Header& header, bool is_allowed);
    void send_answers();
    /// Flushes the receive that is being filled, and does no more.
    void stop();

private:
    struct Answer {
        uint32_t number;
        uint32_t length;
        transport::Segment rest;  ///< Of a read.
        std::optional<uint64_t> word;
    };

    bool take_receive();
    void resume();
    void answer(const Header& header, const std::byte* attached);
    void finish(const Header& header);
    void refuse(DAT_DTO_COMPLETION_STATUS status);
    void fail_receive(DAT_DTO_COMPLETION_STATUS status);
    void refuse_access();

    Engine& engine_;
    Wire& wire_;
    Scope scope_;
    void* owner_;
    ReceiveQueue& receives_;
    Stall stall_;
    WorkRing<Answer> answers_{{max_outstanding_reads, 0}};
    uint32_t finished_{};
    uint32_t offset_{};  ///< How much of the operation has landed.
    uint32_t length_{};  ///< Of that operation.
    bool is_dropping_{};
    bool is_stopped_{};
    bool has_receive_{};
    Receive receive_;
};

}  // namespace dapl::ofi
