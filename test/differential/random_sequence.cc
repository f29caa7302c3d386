// A seeded program that works on the reference, with garbage in every field and bit that the reference never reads.
#include <algorithm>
#include <array>
#include <random>

#include "test/differential/transcript.h"

namespace test::differential {
namespace {

constexpr size_t memory_size = 64 * 1024;
constexpr size_t slice_size = 2048;

/// One end of the connection, and what it is owed.
struct End {
    Side* side{};
    DAT_IA_HANDLE other_open{};
    DAT_EP_ATTR attributes{};
    DAT_EP_HANDLE ep{};
    DAT_EVD_HANDLE receives{};
    DAT_EVD_HANDLE requests{};
    Buffer memory;
    int posted_receives{};
    int suppressed{};  ///< Since the last signalled request.
};

class Program {
public:
    explicit Program(unsigned seed) : random_{seed} {}

    void run() {
        Sides& sides = lasting<Sides>(one_in(3) ? client_line : server_line);
        make(ends_[0], sides.client, client_line, "client");
        make(ends_[1], sides.server, sides.server.provider.provider_name, "server");
        for (int connection = number(1, 2); connection > 0; --connection) {
            // The reference cannot end the second connection of an EP, so each gets new ones.
            for (End& end : ends_) make_ep(end);
            for (int count = number(0, 6); count > 0; --count) act_unconnected(any_end());
            connect();
            for (int count = number(10, 50); count > 0; --count) act(any_end());
            disconnect();
        }
        for (End& end : ends_) free(end);
    }

private:
    int number(int least, int most) { return least + static_cast<int>(random_() % (most - least + 1)); }
    bool one_in(int count) { return number(1, count) == 1; }
    End& any_end() { return ends_.at(number(0, 1)); }
    End& peer_of(const End& end) { return ends_.at(&end == ends_.data() ? 1 : 0); }
    DAT_IA_HANDLE either_open(const End& end) { return one_in(2) ? end.side->ia : end.other_open; }
    DAT_DTO_COOKIE any_cookie() { return cookie(random_()); }

    /// Zero, all ones and small numbers are what programs really leave there, as well as noise.
    template <class T>
    T garbage() {
        const std::array<uint64_t, 4> kinds{0, ~uint64_t{}, random_() % 64, random_()};
        const uint64_t value = kinds.at(number(0, 3));
        if constexpr (std::is_pointer_v<T>) {
            return reinterpret_cast<T>(value);
        } else {
            return static_cast<T>(value);
        }
    }

    /// `known` as it is, and garbage in every bit outside `read`.
    template <class Flags>
    Flags among_garbage(uint64_t known, uint64_t read) {
        return bits<Flags>(known | (garbage<uint64_t>() & ~read));
    }

    DAT_COMPLETION_FLAGS endpoint_flags() {
        return among_garbage<DAT_COMPLETION_FLAGS>(0, DAT_COMPLETION_SUPPRESS_FLAG);
    }

    DAT_EVD_HANDLE make_evd(const End& end, const std::string& evd_name) {
        DAT_EVD_HANDLE evd = nullptr;
        const auto flags = among_garbage<DAT_EVD_FLAGS>(DAT_EVD_DTO_FLAG, DAT_EVD_ASYNC_FLAG | DAT_EVD_CONNECTION_FLAG);
        CALL(dat_evd_create(either_open(end), number(20, 200), nullptr, flags, &evd));
        name(evd, evd_name);
        return evd;
    }

    void make(End& end, Side& side, const char* line, const std::string& side_name) {
        step("making the " + side_name);
        end.side = &side;
        DAT_EVD_HANDLE async_events = side.async_events;
        CALL(dat_ia_open(line, garbage<DAT_COUNT>(), &async_events, &end.other_open));
        name(end.other_open, side_name + "'s other open");
        end.receives = make_evd(end, side_name + " receives");
        end.requests = make_evd(end, side_name + " requests");

        Buffer& memory = end.memory;
        memory.bytes = pattern(memory_size, number(1, 100));
        CALL(dat_lmr_create(either_open(end), DAT_MEM_TYPE_VIRTUAL, {memory.bytes.data()}, memory_size, side.pz,
                            among_garbage<DAT_MEM_PRIV_FLAGS>(all_rights, 0), among_garbage<DAT_VA_TYPE>(0, 1),
                            &memory.lmr, &memory.local_key, &memory.remote_key, nullptr, nullptr));
    }

    void make_ep(End& end) {
        step("making an EP");
        const Side& side = *end.side;
        end.attributes = {.service_type = DAT_SERVICE_TYPE_RC,
                          .max_message_size = static_cast<DAT_SEG_LENGTH>(number(0, 100'000)),
                          .max_rdma_size = static_cast<DAT_SEG_LENGTH>(number(0, 100'000)),
                          .qos = garbage<DAT_QOS>(),
                          .recv_completion_flags = endpoint_flags(),
                          .request_completion_flags = endpoint_flags(),
                          .max_recv_dtos = number(1, 16),
                          .max_request_dtos = number(2, 16),
                          .max_recv_iov = number(1, 6),
                          .max_request_iov = number(1, 6),
                          .max_rdma_read_in = number(4, 8),
                          .max_rdma_read_out = number(1, 4),
                          .srq_soft_hw = garbage<DAT_COUNT>(),
                          .max_rdma_read_iov = garbage<DAT_COUNT>(),
                          .max_rdma_write_iov = garbage<DAT_COUNT>(),
                          .ep_transport_specific_count = garbage<DAT_COUNT>(),
                          .ep_transport_specific = garbage<DAT_NAMED_ATTR*>(),
                          .ep_provider_specific_count = garbage<DAT_COUNT>(),
                          .ep_provider_specific = garbage<DAT_NAMED_ATTR*>()};
        CALL(dat_ep_create(either_open(end), side.pz, end.receives, end.requests, side.connections, &end.attributes,
                           &end.ep));
        name(end.ep, &end == ends_.data() ? "the active EP" : "the passive EP");
    }

    void free(End& end) {
        step("freeing");
        CALL(dat_lmr_free(end.memory.lmr));
        CALL(dat_evd_free(end.receives));
        CALL(dat_evd_free(end.requests));
    }

    void act_unconnected(End& end) {
        const int choice = number(0, 3);
        if (choice == 0) ask(end);
        if (choice == 1) post_receive(end);
        if (choice == 2 && modifies_) change_flags(end);
        if (choice == 3 && modifies_) change_nothing(end);
    }

    void act(End& end) {
        const int choice = number(0, 9);
        if (choice == 0) ask(end);
        if (choice == 1) post_receive(end);
        if (choice >= 2) post_request(end);
    }

    void ask(const End& end) {
        step("asking");
        const int choice = number(0, 3);
        if (choice == 0) see_ep(end.ep, among_garbage<DAT_EP_PARAM_MASK>(DAT_EP_FIELD_EP_STATE, 0));
        if (choice == 1) see_evd(end.receives, garbage<DAT_EVD_PARAM_MASK>());
        if (choice == 2) see_lmr(end.memory.lmr, end.memory.bytes.data(), garbage<DAT_LMR_PARAM_MASK>());
        if (choice == 3) CALL(dat_lmr_sync_rdma_write(end.side->ia, garbage<DAT_LMR_TRIPLET*>(), garbage<DAT_VLEN>()));
    }

    DAT_EP_PARAM garbage_param() {
        DAT_EP_PARAM param;
        std::ranges::generate(std::span{reinterpret_cast<uint8_t*>(&param), sizeof param}, [&] { return random_(); });
        return param;
    }

    void change_flags(const End& end) {
        step("changing flags");
        DAT_EP_PARAM param = garbage_param();
        param.ep_attr.recv_completion_flags = endpoint_flags();
        param.ep_attr.request_completion_flags = endpoint_flags();
        const DAT_EP_PARAM_MASK mask =
            one_in(2) ? DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS : DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS;
        CALL(dat_ep_modify(end.ep, among_garbage<DAT_EP_PARAM_MASK>(mask, DAT_EP_FIELD_ALL), &param));
    }

    void change_nothing(const End& end) {
        step("changing fields that are never read");
        constexpr DAT_EP_PARAM_MASK unread = DAT_EP_FIELD_SRQ_HANDLE | DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE |
                                             DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN |
                                             DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT;
        DAT_EP_PARAM param = garbage_param();
        param.ep_attr.max_rdma_size |= 1U << 31;  // One that is within the limits is a known difference.
        CALL(dat_ep_modify(end.ep, among_garbage<DAT_EP_PARAM_MASK>(0, DAT_EP_FIELD_ALL & ~unread), &param));
    }

    void connect() {
        step("connecting");
        auto& [active, passive] = ends_;
        auto data = pattern(number(0, 40), number(1, 100));
        const auto size = static_cast<DAT_COUNT>(data.size());
        void* const given = size > 0 ? data.data() : garbage<void*>();
        CALL(dat_ep_connect(active.ep, passive.side->limits.ia_address_ptr, passive.side->qualifier, patience, size,
                            given, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
        DAT_CR_HANDLE cr = EVENT(passive.side->arrivals).event_data.cr_arrival_event_data.cr_handle;
        DAT_CR_PARAM param{};
        CALL(dat_cr_query(cr, garbage<DAT_CR_PARAM_MASK>(), &param));
        see_bytes("private data", {static_cast<uint8_t*>(param.private_data), data.size()});
        CALL(dat_cr_accept(cr, passive.ep, size, given));
        for (const End& end : ends_) EVENT(end.side->connections);
    }

    void disconnect() {
        step("disconnecting");
        for (End& end : ends_) {
            if (end.suppressed > 0) finish(end, dat_ep_post_rdma_write(end.ep, 0, nullptr, {}, nullptr, plain));
        }
        for (const End& end : ends_) see_bytes("memory", end.memory.bytes);
        CALL(dat_ep_disconnect(any_end().ep, garbage<DAT_CLOSE_FLAGS>()));
        for (End& end : ends_) {
            EVENT(end.side->connections);
            for (; end.posted_receives > 0; --end.posted_receives) EVENT(end.receives);
            see_status(end.ep);
        }
        for (const End& end : ends_) CALL(dat_ep_free(end.ep));
    }

    /// The first half of an end's memory is only read, and the second is written in slices. Each kind of work has
    /// slices of its own, so the result does not depend on how the two directions interleave.
    enum class Use { source, receive, remote_write, read, atomic };
    size_t offset_for(Use use) {
        if (use == Use::source) return number(0, memory_size / 2 - slice_size);
        return memory_size / 2 + (static_cast<size_t>(use) - 1) * 4 * slice_size + number(0, 3) * slice_size;
    }

    /// Up to `most` segments, which together have from `least` to a slice of bytes.
    std::vector<DAT_LMR_TRIPLET> segments(const End& end, Use use, int most, size_t least = 1) {
        const int count = number(1, most);
        const size_t size = std::max<size_t>(number(count, one_in(2) ? 64 : slice_size), least);
        const size_t start = offset_for(use);
        std::vector<DAT_LMR_TRIPLET> pieces;
        for (int piece = 0; piece < count; ++piece) {
            const size_t from = size * piece / count;
            pieces.push_back(end.memory.local(start + from, size * (piece + 1) / count - from));
        }
        return pieces;
    }

    bool post_receive(End& end) {
        if (end.posted_receives == end.attributes.max_recv_dtos) return false;
        step("posting a receive");
        auto pieces = segments(end, Use::receive, end.attributes.max_recv_iov, slice_size);
        CALL(
            dat_ep_post_recv(end.ep, std::ssize(pieces), pieces.data(), any_cookie(), garbage<DAT_COMPLETION_FLAGS>()));
        ++end.posted_receives;
        return true;
    }

    void post_request(End& end) {
        enum Operation { send, write_immediate, write, read, fetch_add, compare_swap };
        const int operation = number(send, compare_swap);
        End& peer = peer_of(end);
        if (operation <= write_immediate && peer.posted_receives == 0) post_receive(peer);

        step("posting operation " + std::to_string(operation));
        const bool is_suppressed = end.suppressed + 2 < end.attributes.max_request_dtos && one_in(3);
        const auto flags = among_garbage<DAT_COMPLETION_FLAGS>(is_suppressed ? DAT_COMPLETION_SUPPRESS_FLAG : 0,
                                                               DAT_COMPLETION_SUPPRESS_FLAG);
        auto pieces = segments(end, operation == read ? Use::read : Use::source, end.attributes.max_request_iov);
        const bool is_empty = operation <= read && one_in(5);
        const DAT_COUNT count = is_empty ? 0 : static_cast<DAT_COUNT>(pieces.size());
        DAT_LMR_TRIPLET* local = is_empty ? garbage<DAT_LMR_TRIPLET*>() : pieces.data();
        const Use use = operation == read ? Use::source : operation >= fetch_add ? Use::atomic : Use::remote_write;
        const DAT_RMR_TRIPLET triplet = peer.memory.remote(offset_for(use), garbage<DAT_SEG_LENGTH>());
        const DAT_RMR_TRIPLET* remote = is_empty && one_in(2) ? nullptr : &triplet;
        DAT_LMR_TRIPLET fetched = end.memory.local(offset_for(Use::read), 8);
        const DAT_DTO_COOKIE value = any_cookie();
        const uint64_t operand = random_();

        DAT_RETURN result = DAT_SUCCESS;
        switch (operation) {
            case send: result = dat_ep_post_send(end.ep, count, local, value, flags); break;
            case write_immediate:
                result = dat_ib_post_rdma_write_immed(end.ep, count, local, value, remote, operand, flags);
                break;
            case write: result = dat_ep_post_rdma_write(end.ep, count, local, value, remote, flags); break;
            case read: result = dat_ep_post_rdma_read(end.ep, count, local, value, remote, flags); break;
            case fetch_add: result = dat_ib_post_fetch_and_add(end.ep, operand, &fetched, value, remote, flags); break;
            default: result = dat_ib_post_cmp_and_swap(end.ep, 0, operand, &fetched, value, remote, flags);
        }
        if (is_suppressed) {
            CALL(result);
            ++end.suppressed;
        } else {
            finish(end, result);
        }
        if (operation > write_immediate) return;
        EVENT(peer.receives);
        --peer.posted_receives;
    }

    /// Sees the post of a signalled request, and its completion.
    static void finish(End& end, DAT_RETURN result) {
        CALL(result);
        EVENT(end.requests);
        end.suppressed = 0;
    }

    std::mt19937_64 random_;
    bool modifies_ = std::getenv("WITHOUT_MODIFY") == nullptr;
    std::array<End, 2> ends_;
};

}  // namespace

void run_random_sequence(unsigned seed) { lasting<Program>(seed).run(); }

}  // namespace test::differential
