// The active side of a test. It is connected for as long as it lives.
#pragma once

#include <array>
#include <boost/core/noncopyable.hpp>
#include <chrono>

#include "dat/datctl/session.h"

namespace datctl {

enum class Operation { send, write, read };
inline constexpr std::array operations{Operation::send, Operation::write, Operation::read};
const char* name_of(Operation operation);

class Client : boost::noncopyable {
public:
    /// `patience` is for the server to listen and accept, and then for each answer.
    Client(Session& session, const Location& server, uint32_t largest_message, std::chrono::duration<double> patience);
    ~Client();

    /// Moves known bytes with the operation, and throws unless they arrive.
    void verify(Operation operation, uint32_t size);
    /// One operation and its answer: a send's echo, or else the completion.
    void round_trip(Operation operation, uint32_t size);
    /// Returns when `count` operations have completed, many at a time.
    void stream(Operation operation, uint32_t size, uint64_t count);
    /// The server sees nothing of RDMA operations, and drops a client that seems silent.
    void keep_alive() { exchange(echo, 1); }

private:
    using Seconds = std::chrono::duration<double>;

    /// Returns the event that ends the attempt.
    DAT_EVENT connect(uint32_t largest_message, Seconds timeout);
    [[noreturn]] void fail_to_connect(const std::string& own_words) const;
    [[nodiscard]] uint32_t remote_area_size() const { return remote_.segment_length / Session::area_count; }
    [[noreturn]] void fail(const std::string& cause) const;
    void post(Operation operation, uint32_t size, bool is_signalled, Session::Area remote_area = Session::target);
    /// Returns whether it was a receive.
    bool next_completion();
    void exchange(Command command, uint32_t size);

    Session& session_;
    Location server_;
    std::chrono::duration<double> patience_;
    DAT_RMR_TRIPLET remote_{};
    uint32_t exchanges_{};
    uint32_t awaited_{};  ///< Signalled requests that have not completed.
    bool owes_receive_{};
};

}  // namespace datctl
