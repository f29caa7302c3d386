// One side of a test between two processes, as a plain DAT consumer that works on any provider.
// It owns an open adapter and everything made from it. Failures are thrown.
#pragma once

#include <cstdlib>
#include <memory>
#include <span>
#include <string>

#include "dat/datctl/failure.h"

namespace datctl {

struct Close {
    void operator()(void* ia) const { dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG); }
};
using OpenAdapter = std::unique_ptr<void, Close>;
OpenAdapter open_adapter(const std::string& name);

sockaddr_in6 widen(const sockaddr& address);

/// Where a server listens.
struct Location {
    sockaddr_in6 address{};
    DAT_CONN_QUAL qualifier{};

    /// Like "10.1.0.9 qualifier 7471".
    [[nodiscard]] std::string text() const;
};

/// An IP address, or all 28 bytes as "raw:" and hexadecimal where the provider needs them.
std::string format_address(const sockaddr_in6& address);
/// Takes a host name too.
sockaddr_in6 parse_address(const std::string& text);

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
    /// Earlier releases know no other size than the least.
    static constexpr uint32_t min_area_size = 1U << 20;
    static constexpr uint32_t max_area_size = 256U << 20;

    /// The cookie of a receive. That of a request is 0.
    static constexpr DAT_UINT64 a_receive = 1;

    explicit Session(const std::string& adapter);

    [[nodiscard]] const std::string& adapter() const { return adapter_; }
    [[nodiscard]] const DAT_IA_ATTR& limits() const { return limits_; }
    [[nodiscard]] sockaddr_in6 address() const;
    [[nodiscard]] std::span<uint8_t> bytes(Area area, uint32_t size) const {
        return {memory_.get() + size_t{area} * area_size_, size};
    }
    [[nodiscard]] DAT_LMR_TRIPLET segment(Area area, uint32_t size) const {
        return {reinterpret_cast<uintptr_t>(bytes(area, size).data()), size, local_key_};
    }
    /// All three areas.
    [[nodiscard]] DAT_RMR_TRIPLET exposed() const {
        return {segment(inbox, 0).virtual_address, area_count * area_size_, remote_key_};
    }

    [[nodiscard]] DAT_IA_HANDLE ia() const { return ia_.get(); }
    [[nodiscard]] DAT_EP_HANDLE ep() const { return ep_; }
    [[nodiscard]] DAT_EVD_HANDLE connections() const { return connections_; }
    [[nodiscard]] DAT_EVD_HANDLE make_evd(DAT_COUNT length, DAT_EVD_FLAGS flags) const;

    /// Makes an EP that has its receives posted, and memory for messages of up to that size.
    void make_endpoint(uint32_t largest_message);
    /// Frees those, if there are any, and drops their events.
    void free_endpoint();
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

    std::string adapter_;
    std::unique_ptr<uint8_t, Free> memory_;
    OpenAdapter ia_;
    DAT_IA_ATTR limits_{};
    DAT_PZ_HANDLE pz_{};
    uint32_t area_size_{};
    DAT_LMR_HANDLE lmr_{};
    DAT_LMR_CONTEXT local_key_{};
    DAT_RMR_CONTEXT remote_key_{};
    DAT_EVD_HANDLE connections_{};
    DAT_EVD_HANDLE completions_{};
    DAT_EP_HANDLE ep_{};
};

}  // namespace datctl
