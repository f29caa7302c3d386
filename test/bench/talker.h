// One side of the connection that a benchmark times.
#pragma once

#include <atomic>

#include "test/bench/pair.h"
#include "test/support/remote.h"

namespace test {

struct Shape {
    size_t size = 8;
    size_t segments = 1;            ///< Of each local buffer.
    size_t connections = 1;         ///< The last is timed. The others share its EVD, and are idle.
    uint64_t signal_interval = 64;  ///< 1 signals every post, as most MPI stacks do.
    bool has_two_evds = false;      ///< One for requests, and one for receives.
};

/// As in the peers' benchmarks, it sends from one buffer and receives into another.
class Talker {
public:
    explicit Talker(const Shape& shape)
        : shape_{shape}, outbox_{node_.buffer(shape.size)}, inbox_{node_.buffer(shape.size)} {
        node_.receives = node_.requests = node_.make_evd(DAT_EVD_DTO_FLAG, 4 * depth);
        if (shape.has_two_evds) node_.requests = node_.make_evd(DAT_EVD_DTO_FLAG, 4 * depth);
        DAT_EP_ATTR attributes = node_.defaults();
        attributes.max_recv_dtos = attributes.max_request_dtos = depth;
        attributes.max_recv_iov = attributes.max_request_iov = attributes.max_rdma_read_iov =
            attributes.max_rdma_write_iov = segments_;
        node_.ep = node_.make_ep(&attributes);
        for (int count = 0; count < depth; ++count) post_receive();
    }

    void join(const Side& side) {
        const Card card = side.swap(card_of(node_, inbox_.remote()));
        target_ = card.memory;
        for (size_t left = shape_.connections; left > 0; --left) {
            DAT_EP_HANDLE ep = left > 1 ? node_.make_ep() : node_.ep;
            side.is_first ? start_connect(ep, card) : must(dat_cr_accept(node_.next_request(), ep, 0, nullptr));
            expect_event(node_.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        }
    }

    void post_receive() { check(dat_ep_post_recv(node_.ep, segments_, incoming_.data(), cookie(1), plain)); }
    void send() { check(dat_ep_post_send(node_.ep, segments_, outgoing_.data(), {}, next_flags())); }
    void write() { check(dat_ep_post_rdma_write(node_.ep, segments_, outgoing_.data(), {}, &target_, next_flags())); }
    void read() { check(dat_ep_post_rdma_read(node_.ep, segments_, outgoing_.data(), {}, &target_, next_flags())); }

    void poll() { poll(node_.receives); }
    void await_receive(bool sleeps = false) {
        while (received_ == 0) {
            if (sleeps) {
                event_ = next_event(node_.receives);
                note_event();
                continue;
            }
            if (shape_.has_two_evds && completed_ != signalled_) poll(node_.requests);
            poll();
        }
        --received_;
    }
    /// Polls until the next post leaves at most 64 in flight, or three that are signalled.
    void await_room() { await_completions(most_outstanding_); }
    void await_completions(uint64_t most_outstanding = 0) {
        while (signalled_ - completed_ > most_outstanding) poll(node_.requests);
    }

    uint8_t& last_byte_out() { return outbox_.bytes.back(); }
    std::atomic_ref<uint8_t> last_byte_in() { return std::atomic_ref{inbox_.bytes.back()}; }

private:
    static constexpr int depth = 256;

    static void check(DAT_RETURN result) {
        if (result != DAT_SUCCESS) must(result);
    }
    DAT_COMPLETION_FLAGS next_flags() {
        if (++since_signal_ < shape_.signal_interval) return DAT_COMPLETION_SUPPRESS_FLAG;
        since_signal_ = 0;
        ++signalled_;
        return plain;
    }
    void poll(DAT_EVD_HANDLE evd) {
        if (dat_evd_dequeue(evd, &event_) == DAT_SUCCESS) note_event();
    }
    void note_event() {
        const auto& completion = event_.event_data.dto_completion_event_data;
        if (completion.status != DAT_DTO_SUCCESS) require(false, "every transfer succeeds");
        ++(completion.user_cookie.as_64 == 1 ? received_ : completed_);
    }

    Shape shape_;
    Node node_;
    Buffer& outbox_;
    Buffer& inbox_;
    DAT_COUNT segments_ = static_cast<DAT_COUNT>(shape_.segments);
    std::vector<DAT_LMR_TRIPLET> outgoing_ = outbox_.pieces(shape_.segments);
    std::vector<DAT_LMR_TRIPLET> incoming_ = inbox_.pieces(shape_.segments);
    DAT_RMR_TRIPLET target_{};
    DAT_EVENT event_{};
    uint64_t most_outstanding_ = std::max<uint64_t>(2, 63 / shape_.signal_interval);
    uint64_t since_signal_{};
    uint64_t signalled_{};
    uint64_t completed_{};
    uint64_t received_{};
};

}  // namespace test
