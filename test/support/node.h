// A consumer for tests, written only against the public API. DAPL_TEST_ADAPTER names its adapter.
#pragma once

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>

#include <cstdint>
#include <cstring>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace test {

/// How long a test waits for an event that must come.
inline constexpr DAT_TIMEOUT patience = 20'000'000;
/// How long it waits for one that must not.
inline constexpr DAT_TIMEOUT a_moment = 30'000;

inline constexpr int all_rights = int{DAT_MEM_PRIV_ALL_FLAG} | int{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};
inline constexpr auto plain = DAT_COMPLETION_DEFAULT_FLAG;

std::string adapter_name();
/// Like "DAT_INVALID_HANDLE DAT_INVALID_HANDLE_EP".
std::string describe(DAT_RETURN result);
/// Throws unless the call succeeded.
void must(DAT_RETURN result, const char* file = __builtin_FILE(), int line = __builtin_LINE());

inline DAT_DTO_COOKIE cookie(uint64_t value) { return {.as_64 = value}; }

/// Throws if none comes.
DAT_EVENT next_event(DAT_EVD_HANDLE evd, const char* file = __builtin_FILE(), int line = __builtin_LINE());
/// Throws if the next event is another.
DAT_EVENT expect_event(DAT_EVD_HANDLE evd, int number, const char* file = __builtin_FILE(),
                       int line = __builtin_LINE());
DAT_DTO_COMPLETION_EVENT_DATA next_completion(DAT_EVD_HANDLE evd, const char* file = __builtin_FILE(),
                                              int line = __builtin_LINE());
/// Throws unless the next event is a successful completion.
DAT_DTO_COMPLETION_EVENT_DATA expect_success(DAT_EVD_HANDLE evd, const char* file = __builtin_FILE(),
                                             int line = __builtin_LINE());
bool stays_empty(DAT_EVD_HANDLE evd);
DAT_IB_EXTENSION_EVENT_DATA extension_of(const DAT_EVENT& event);
DAT_EP_STATE state_of(DAT_EP_HANDLE ep);
DAT_EP_PARAM query(DAT_EP_HANDLE ep);

/// Bytes that differ from place to place, and from seed to seed. None is 0.
std::vector<uint8_t> pattern(size_t size, unsigned seed = 1);

/// Registered memory.
struct Buffer {
    std::vector<uint8_t> bytes;
    DAT_LMR_HANDLE lmr{};
    DAT_LMR_CONTEXT local_key{};
    DAT_RMR_CONTEXT remote_key{};

    [[nodiscard]] DAT_LMR_TRIPLET local(size_t offset = 0, std::optional<size_t> length = {}) const;
    [[nodiscard]] DAT_RMR_TRIPLET remote(size_t offset = 0, std::optional<size_t> length = {}) const;
    /// The whole of it, in `count` pieces.
    [[nodiscard]] std::vector<DAT_LMR_TRIPLET> pieces(size_t count) const;
    [[nodiscard]] bool is_untouched() const;
};

/// An open adapter with a zone, an EVD of each kind and one EP. It closes abruptly.
struct Node {
    explicit Node(const std::string& name = adapter_name());
    ~Node() { close(); }
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;
    void close();

    [[nodiscard]] DAT_EVD_HANDLE make_evd(int flags, DAT_COUNT length = 64, DAT_CNO_HANDLE cno = nullptr) const;
    [[nodiscard]] DAT_EP_HANDLE make_ep(const DAT_EP_ATTR* with = nullptr, DAT_SRQ_HANDLE srq = nullptr) const;
    /// Those of an EP that was made with none.
    [[nodiscard]] DAT_EP_ATTR defaults() const { return query(ep).ep_attr; }
    [[nodiscard]] DAT_EP_ATTR datagram_attributes() const;
    Buffer& buffer(std::vector<uint8_t> bytes, int rights = all_rights, DAT_PZ_HANDLE zone = nullptr);
    Buffer& buffer(size_t size, int rights = all_rights) { return buffer(std::vector<uint8_t>(size), rights); }
    /// A provider-specific attribute, or an empty string.
    [[nodiscard]] std::string named(const std::string& name) const;
    [[nodiscard]] bool is_iwarp() const { return named("DAT_IB_TRANSPORT_TYPE") == "IWARP"; }
    [[nodiscard]] bool is_mellanox() const { return std::string{limits.vendor_name} == "0x0002c9"; }
    /// `wanted`, or as many as a post can have on this device.
    [[nodiscard]] DAT_COUNT segments_up_to(DAT_COUNT wanted) const {
        return std::min(wanted, limits.max_iov_segments_per_dto);
    }

    /// Makes the node's PSP, if it has none.
    DAT_CONN_QUAL listen();
    /// Frees that PSP, and returns its qualifier, on which nothing then listens.
    DAT_CONN_QUAL free_qualifier();
    void start_connect(DAT_EP_HANDLE from, Node& server, std::span<const uint8_t> private_data = {},
                       DAT_TIMEOUT timeout = patience) const;
    [[nodiscard]] DAT_CR_HANDLE next_request() const;

    std::list<Buffer> buffers;
    DAT_IA_HANDLE ia{};
    DAT_IA_ATTR limits{};
    DAT_PROVIDER_ATTR provider{};
    DAT_PZ_HANDLE pz{};
    DAT_EVD_HANDLE async_events{};
    DAT_EVD_HANDLE arrivals{};
    DAT_EVD_HANDLE connections{};
    DAT_EVD_HANDLE receives{};
    DAT_EVD_HANDLE requests{};
    DAT_EP_HANDLE ep{};
    DAT_PSP_HANDLE psp{};
    DAT_CONN_QUAL qualifier{};
};

void connect(Node& client, DAT_EP_HANDLE client_ep, Node& server, DAT_EP_HANDLE server_ep);
/// Makes two datagram EPs known to each other. Returns the events of the active and the passive side.
std::pair<DAT_EVENT, DAT_EVENT> resolve(Node& client, DAT_EP_HANDLE client_ep, Node& server, DAT_EP_HANDLE server_ep);

// Posts of one segment.
DAT_RETURN send(DAT_EP_HANDLE ep, DAT_LMR_TRIPLET segment, uint64_t value = 0, int flags = plain);
DAT_RETURN receive(DAT_EP_HANDLE ep, DAT_LMR_TRIPLET segment, uint64_t value = 0, int flags = plain);
DAT_RETURN write(DAT_EP_HANDLE ep, DAT_LMR_TRIPLET segment, DAT_RMR_TRIPLET remote, uint64_t value = 0,
                 int flags = plain);
DAT_RETURN read(DAT_EP_HANDLE ep, DAT_LMR_TRIPLET segment, DAT_RMR_TRIPLET remote, uint64_t value = 0,
                int flags = plain);

}  // namespace test
