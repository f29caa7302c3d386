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
    Admission admit(const Message& message, uint32_t size) {
        if (nak_ != DAT_DTO_SUCCESS) return Admission::refused;
        if (size > message.length - offset_) return Admission::garbage;
        if (offset_ > 0) [[unlikely]] {
            if (message.length != length_ || message.opcode != opcode_) return Admission::garbage;
        }
        if (!message.needs_receive()) return Admission::admitted;
        receive_ = qp_.next_receive();
        if (receive_ == nullptr) return Admission::rnr;
        if (message.opcode != Opcode::send || message.length <= receive_->length) return Admission::admitted;
        refuse_send(DAT_DTO_ERR_LOCAL_LENGTH);
        return Admission::refused;
    }
    /// How much of the message has been done.
    [[nodiscard]] uint32_t offset() const { return offset_; }

    /// The memory that the admitted fragment of a send or of an RDMA operation touches. It is valid until the next.
    Range target(const Message& message) {
        if (message.opcode == Opcode::send)
            return {receive_->segments, DAT_MEM_PRIV_LOCAL_WRITE_FLAG, qp_.receive_scope(), offset_};
        remote_ = {message.address, message.length, message.key};
        // As on a card, an empty RDMA operation needs no key.
        return {
            .segments = {&remote_, message.length > 0 ? 1U : 0U},
            .access = message.opcode == Opcode::write ? DAT_MEM_PRIV_REMOTE_WRITE_FLAG : DAT_MEM_PRIV_REMOTE_READ_FLAG,
            .scope = qp_.scope(),
            .offset = offset_};
    }

    /// Carries out an admitted atomic, and leaves the word's earlier value in the operand. Returns whether its key
    /// allowed that.
    bool apply(const Message& message, Operands& operands) {
        const std::scoped_lock pin{keys_};
        const uint64_t address =
            keys_.resolve({message.address, sizeof(uint64_t), message.key}, DAT_IB_MEM_PRIV_REMOTE_ATOMIC, qp_.scope());
        if (address == 0 || address % sizeof(uint64_t) != 0) return false;
        const std::atomic_ref word{*reinterpret_cast<uint64_t*>(address)};
        if (message.opcode == Opcode::fetch_add) {
            operands.operand = word.fetch_add(operands.operand);
        } else {
            word.compare_exchange_strong(operands.operand, operands.swap);
        }
        return true;
    }

    /// Comes last for each fragment. `is_allowed` is false where a key did not allow it. Returns false if the message
    /// has been refused.
    bool finish(const Message& message, uint32_t size, bool is_allowed) {
        if (!is_allowed) [[unlikely]] {
            if (message.opcode == Opcode::send) {
                refuse_send(DAT_DTO_ERR_LOCAL_PROTECTION);
            } else {
                refuse_access();
            }
            return false;
        }
        if (offset_ + size < message.length) [[unlikely]] {
            offset_ += size;
            length_ = message.length;
            opcode_ = message.opcode;
            return true;
        }
        offset_ = 0;
        return !message.needs_receive() || complete_receive(message);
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

    bool complete_receive(const Message& message) {
        using transport::Arrival;
        Arrival arrival = message.opcode == Opcode::write ? Arrival::write_immediate : Arrival::message;
        uint32_t immediate = message.immediate;
        if (message.has(Message::with_invalidate)) [[unlikely]] {
            if (!keys_.invalidate(message.key, qp_.scope())) {
                refuse_access();
                return false;
            }
            arrival = Arrival::message_invalidate;
            immediate = message.key;
        }
        qp_.complete_receive(DAT_DTO_SUCCESS, message.length, message.has(Message::solicited), arrival, immediate);
        return true;
    }

    Qp& qp_;
    Keys& keys_;
    const Receive* receive_{};
    uint32_t offset_{};
    uint32_t length_{};  ///< Of the message that is under way.
    Opcode opcode_{};
    bool has_reported_{};
    DAT_DTO_COMPLETION_STATUS nak_{};
    DAT_DTO_COMPLETION_STATUS receive_status_{};
    transport::Segment remote_{};
};

}  // namespace dapl::software
