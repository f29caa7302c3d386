// A stand-in for libfabric, as strict as the manual pages of its providers for EFA, Slingshot and Omni-Path. It ends
// the process when a rule is broken. Its packets are datagrams on Unix sockets, and move only in fi_cq_read().
//
// TEST_FABRIC_LOSES=N makes an endpoint's Nth receive complete in error. TEST_FABRIC_ADDRESS=N gives it that address.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <set>
#include <vector>

namespace test::fabric {

struct Profile {
    const char* name;
    uint64_t mode;
    int mr_mode;
    size_t inject_size;
    size_t address_size;
    enum { needs_eq, may_have_eq, has_no_eq } eq;
};

const Profile* profile_named(const char* name);
void demand(bool condition, const char* rule);
/// Whether the fault sweep wants this call to fail.
bool fails(const char* call);
/// As a plug-in of libfabric may.
void take_signals();

using Address = std::vector<char>;
sockaddr_un socket_name(const Address& address);

struct Fabric : fid_fabric {
    const Profile* profile{};
    int children{};
};

struct Eq : fid_eq {
    Fabric* fabric{};
    int users{};
};

struct Mr;
struct Ep;

struct Domain : fid_domain {
    Fabric* fabric{};
    int children{};
    std::set<Mr*> mrs;
    std::atomic<bool> is_entered{};
};

/// Checks a call against FI_THREAD_DOMAIN.
class Entered {
public:
    explicit Entered(Domain& domain);
    ~Entered() { domain_.is_entered = false; }
    Entered(const Entered&) = delete;
    Entered& operator=(const Entered&) = delete;

private:
    Domain& domain_;
};

struct Mr : fid_mr {
    Domain* domain{};
    const char* start{};
    size_t size{};
    uint64_t access{};
    Ep* ep{};
    bool is_enabled{};
    int operations{};
};

struct Av : fid_av {
    struct Entry {
        Address address;
        int socket;
    };
    Domain* domain{};
    Ep* ep{};
    std::map<fi_addr_t, Entry> entries;
    fi_addr_t next{};
};

struct Cq : fid_cq {
    Domain* domain{};
    Ep* ep{};
    std::deque<fi_cq_err_entry> entries;
};

struct Ep : fid_ep {
    struct Operation {
        char* start{};
        size_t size{};
        Mr* mr{};
        void* context{};
        fi_addr_t peer{};
        std::vector<char> injected;
    };

    Domain* domain{};
    Eq* eq{};
    Av* av{};
    Cq* cq{};
    bool is_enabled{};
    Address address;
    int socket = -1;
    std::list<Operation> sends;
    std::list<Operation> receives;
    std::set<void*> contexts;  ///< Until their completions have been read.
    uint64_t posts{};
    long receives_until_loss{};
};

inline constexpr size_t max_peers = 16;
inline constexpr size_t queue_size = 256;
inline constexpr size_t max_message_size = 128 * 1024;

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** result, void* context);
int open_cq(fid_domain* domain, fi_cq_attr* attr, fid_cq** result, void* context);

/// The object whose first member is this `fid`.
template <class Object>
Object& object_of(fid* handle) {
    return *reinterpret_cast<Object*>(handle);
}

/// A table of calls, which `fill` sets once. The others stay null.
template <class Table, class Fill>
Table* table_of(Fill fill) {
    static Table table = [&] {
        Table made{};
        made.size = sizeof made;
        fill(made);
        return made;
    }();
    return &table;
}

}  // namespace test::fabric
