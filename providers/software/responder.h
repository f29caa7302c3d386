// The rules for the requests of a reliable connection's peer: what each may touch, when it completes a receive, and
// how it is refused. Its QP's lock guards it.
#pragma once

#include <dat2/dat_ib_extensions.h>

#include "providers/software/queue_pair.h"

namespace dapl::software {

enum class Admission {
    admitted,
    rnr,      ///< There is no receive. The link offers it again after Qp::resume().
    refused,  ///< See Responder::nak().
    garbage,
};

/// `Keys` is as for for_each_iovec(), and has `bool invalidate(key, scope)` too.
template <class Keys>
class Responder {
public:
    Responder(Qp& qp, Keys& keys) : qp_{qp}, keys_{keys} {}

    /// Comes first for each fragment, which stands for `size` bytes of the message.
    Admission admit(const Request& request, uint32_t size) {
        if (nak_ != DAT_DTO_SUCCESS) return Admission::refused;
        if (size > request.length - offset_) return Admission::garbage;
        if (offset_ > 0) [[unlikely]] {
            if (request.length != length_ || request.operation != operation_) return Admission::garbage;
        }
        if (!request.needs_receive()) return Admission::admitted;
        receive_ = qp_.next_receive();
        if (receive_ == nullptr) return Admission::rnr;
        if (!request.is_send() || request.length <= receive_->length) return Admission::admitted;
        refuse_send(DAT_DTO_ERR_LOCAL_LENGTH);
        return Admission::refused;
    }
    /// How much of the message has been done.
    [[nodiscard]] uint32_t offset() const { return offset_; }

    /// The memory that the admitted fragment of a send or of an RDMA operation touches. It is valid until the next.
    Range target(const Request& request) {
        if (request.is_send()) return {receive_->segments, DAT_MEM_PRIV_LOCAL_WRITE_FLAG, qp_.receive_scope(), offset_};
        remote_ = {request.remote_address, request.length, request.rkey};
        // As on a card, an empty RDMA operation needs no key.
        return {.segments = {&remote_, request.length > 0 ? 1U : 0U},
                .access = request.is_write() ? DAT_MEM_PRIV_REMOTE_WRITE_FLAG : DAT_MEM_PRIV_REMOTE_READ_FLAG,
                .scope = qp_.scope(),
                .offset = offset_};
    }

    /// Carries out an admitted atomic. Returns the word's earlier value, or nothing if its key does not allow that.
    std::optional<uint64_t> apply(const Request& request, uint64_t operand, uint64_t swap) {
        const std::scoped_lock pin{keys_};
        const transport::Segment target{request.remote_address, sizeof(uint64_t), request.rkey};
        const uint64_t address = keys_.resolve(target, DAT_IB_MEM_PRIV_REMOTE_ATOMIC, qp_.scope());
        if (address == 0 || address % sizeof(uint64_t) != 0) return std::nullopt;
        const std::atomic_ref word{*reinterpret_cast<uint64_t*>(address)};
        if (request.operation == Operation::fetch_add) return word.fetch_add(operand);
        word.compare_exchange_strong(operand, swap);
        return operand;
    }

    /// Comes last for each fragment. `is_allowed` is false where a key did not allow it. Returns false if the message
    /// has been refused.
    bool finish(const Request& request, uint32_t size, bool is_allowed) {
        if (!is_allowed) [[unlikely]] {
            if (request.is_send()) {
                refuse_send(DAT_DTO_ERR_LOCAL_PROTECTION);
            } else {
                refuse_access();
            }
            return false;
        }
        if (offset_ + size < request.length) [[unlikely]] {
            offset_ += size;
            length_ = request.length;
            operation_ = request.operation;
            return true;
        }
        offset_ = 0;
        return !request.needs_receive() || complete_receive(request);
    }

    /// For a read whose key has been revoked since it was admitted, too.
    void refuse_access() { nak_ = DAT_DTO_ERR_REMOTE_ACCESS; }
    /// What the refused request is to complete with at the peer. Success while there is none.
    [[nodiscard]] DAT_DTO_COMPLETION_STATUS nak() const { return nak_; }
    /// Tells this side of the refusal, if there is one, which ends the connection. So the link first sees to it that
    /// the peer gets the NAK, and the responses to all earlier requests.
    [[gnu::cold]] void report_nak() {
        if (nak_ == DAT_DTO_SUCCESS || std::exchange(has_reported_, true)) return;
        if (receive_status_ != DAT_DTO_SUCCESS) {
            qp_.complete_receive(receive_status_);
            return qp_.raise(transport::Fault::work_failed);
        }
        qp_.raise(transport::Fault::qp_access_error);
    }

private:
    void refuse_send(DAT_DTO_COMPLETION_STATUS receive_status) {
        nak_ = DAT_DTO_ERR_REMOTE_RESPONDER;
        receive_status_ = receive_status;
    }

    bool complete_receive(const Request& request) {
        using transport::Arrival;
        Arrival arrival = request.is_write() ? Arrival::write_immediate : Arrival::message;
        uint32_t immediate = request.immediate;
        if (request.operation == Operation::send_invalidate) [[unlikely]] {
            if (!keys_.invalidate(request.rkey, qp_.scope())) {
                refuse_access();
                return false;
            }
            arrival = Arrival::message_invalidate;
            immediate = request.rkey;
        }
        qp_.complete_receive(DAT_DTO_SUCCESS, request.length, (request.flags & Work::solicited) != 0, arrival,
                             immediate);
        return true;
    }

    Qp& qp_;
    Keys& keys_;
    const Receive* receive_{};
    uint32_t offset_{};
    uint32_t length_{};  ///< Of the message that is under way.
    Operation operation_{};
    bool has_reported_{};
    DAT_DTO_COMPLETION_STATUS nak_{};
    DAT_DTO_COMPLETION_STATUS receive_status_{};
    transport::Segment remote_{};
};

}  // namespace dapl::software
