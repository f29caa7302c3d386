// One side of a test between two processes, as a plain DAT consumer that works on any provider.
// It owns an open adapter and everything made from it. Failures are thrown.
#pragma once

#include <cstdlib>
#include <memory>
#include <span>
#include <string>

#include "dat/datctl/consumer.h"

namespace datctl {

/// The private data of both sides is a DAT_RMR_TRIPLET in network byte order. The client's has only a length, which is
/// that of its largest message. The server's describes its three areas.
DAT_RMR_TRIPLET swap_for_wire(const DAT_RMR_TRIPLET& triplet);

/// The first byte of a message tells the server what to do with it.
enum Command : uint8_t { echo = 'E', show_target = 'T', announce_stream = 'S' };
/// An announcement is echoed, and holds the number of messages that follow it and get no answer.
inline constexpr uint32_t announcement_size = 1 + sizeof(uint64_t);

class Session {
public:
    /// How many operations are in flight in a stream.
    static constexpr int window = 64;
    /// Each side has three areas, and a message fills at most one.
    enum Area : uint32_t { inbox, outbox, target, area_count };
    static constexpr uint32_t min_area_size = 1U << 20;
    static constexpr uint32_t max_area_size = 256U << 20;

    /// The cookie of a receive. That of a request is 0.
    static constexpr DAT_UINT64 a_receive = 1;

    explicit Session(const std::string& adapter);

    [[nodiscard]] const Consumer& consumer() const { return consumer_; }
    [[nodiscard]] std::span<uint8_t> bytes(Area area, uint32_t size) const {
        return {memory_.get() + size_t{area} * area_size_, size};
    }
    [[nodiscard]] DAT_LMR_TRIPLET segment(Area area, uint32_t size) const {
        return {reinterpret_cast<uintptr_t>(bytes(area, size).data()), size, region_.local_key};
    }
    /// All three areas.
    [[nodiscard]] DAT_RMR_TRIPLET exposed() const {
        return {segment(inbox, 0).virtual_address, area_count * area_size_, region_.remote_key};
    }

    [[nodiscard]] DAT_EP_HANDLE ep() const { return ep_; }
    [[nodiscard]] DAT_EVD_HANDLE connections() const { return connections_; }

    /// Makes an EP that has its receives posted, and memory for messages of up to that size.
    void make_endpoint(uint32_t largest_message);
    /// Frees those, if there are any, and drops their events.
    void free_endpoint();
    /// From now on, failure() has what the library would log when the EP's connection fails.
    void keep_failure() {
        failure_ = {};
        consumer_.keep_failure_of(ep_, failure_);
    }
    [[nodiscard]] std::string failure() const { return failure_.data(); }
    void post_receive() const {
        DAT_LMR_TRIPLET whole = segment(inbox, area_size_);
        check("dat_ep_post_recv", dat_ep_post_recv(ep_, 1, &whole, {.as_64 = a_receive}, DAT_COMPLETION_DEFAULT_FLAG));
    }
    void post_send(Area area, uint32_t size, DAT_COMPLETION_FLAGS flags) const {
        DAT_LMR_TRIPLET message = segment(area, size);
        check("dat_ep_post_send", dat_ep_post_send(ep_, 1, &message, {}, flags));
    }

    /// Polls until there is a completion, or for a while. Returns whether there was one.
    bool poll(DAT_DTO_COMPLETION_EVENT_DATA& completion) const;

private:
    struct Free {
        void operator()(uint8_t* memory) const { std::free(memory); }
    };

    // The adapter writes to these two until it is closed.
    std::unique_ptr<uint8_t, Free> memory_;
    dat::Sentences failure_{};
    Consumer consumer_;
    uint32_t area_size_{};
    Consumer::Region region_;
    DAT_EVD_HANDLE connections_{};
    DAT_EVD_HANDLE completions_{};
    DAT_EP_HANDLE ep_{};
};

}  // namespace datctl
