#include "test/verbs/shim.h"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <random>
#include <vector>

namespace test::shim {

std::atomic<int> refusal;
std::atomic<bool> is_lossy;
std::atomic<int> disturbed_messages;

namespace {

/// Soft-RoCE's IPv4 address.
constexpr int routable_gid = 1;

ibv_context_ops real_ops;
decltype(verbs_context::query_port) real_query_port;
std::mutex mutex;
ibv_qp_attr path;

template <class Function>
Function* real(const char* name) {
    static void* const library = dlopen("libibverbs.so.1", RTLD_NOW);
    return reinterpret_cast<Function*>(dlvsym(library, name, "IBVERBS_1.1"));
}
#define REAL(name) real<decltype(name)>(#name)

bool has_lids() { return std::getenv("VERBS_SHIM_LIDS") != nullptr; }

void add_gid(ibv_context* context, ibv_ah_attr& address) {
    if (!has_lids()) return;
    address.is_global = 1;
    address.grh.sgid_index = routable_gid;
    address.grh.hop_limit = 1;
    REAL(ibv_query_gid)(context, 1, routable_gid, &address.grh.dgid);
}

template <class Work>
int refuse(Work* work, Work** refused) {
    *refused = work;
    errno = EDOM;
    return refusal;
}

/// Connection messages are datagrams from a queue pair that belongs to no EP. A message that is
/// dropped or held back goes to a queue number that nobody has, so that it still completes.
int post_lossily(ibv_qp* qp, ibv_send_wr* work, ibv_send_wr** refused) {
    struct Held {
        ibv_send_wr work;
        ibv_sge segment;
    };
    static std::mt19937 random{4};
    static std::map<ibv_qp*, std::vector<Held>> held;
    const std::scoped_lock lock{mutex};

    // The sender's buffers are used in turn, so one that was held a moment ago still has its bytes.
    std::vector<Held> extra = random() % 3 == 0 ? std::move(held[qp]) : std::vector<Held>{};
    ibv_send_wr copy = *work;
    enum { drop, repeat, delay, choices = 15 };
    const auto fate = random() % choices;
    if (fate == repeat) extra.push_back({*work, *work->sg_list});
    if (fate == delay) held[qp].push_back({*work, *work->sg_list});
    if (fate == drop || fate == delay) copy.wr.ud.remote_qpn = 0xFFFFF0;
    disturbed_messages += fate <= delay ? 1 : 0;

    const int result = real_ops.post_send(qp, &copy, refused);
    for (auto& [again, segment] : extra) {
        again.sg_list = &segment;
        again.send_flags = 0;
        real_ops.post_send(qp, &again, refused);
    }
    return result;
}

int post_send(ibv_qp* qp, ibv_send_wr* work, ibv_send_wr** refused) {
    if (qp->qp_context == nullptr)
        return is_lossy ? post_lossily(qp, work, refused) : real_ops.post_send(qp, work, refused);
    return refusal != 0 ? refuse(work, refused) : real_ops.post_send(qp, work, refused);
}

int post_recv(ibv_qp* qp, ibv_recv_wr* work, ibv_recv_wr** refused) {
    return refusal != 0 && qp->qp_context != nullptr ? refuse(work, refused) : real_ops.post_recv(qp, work, refused);
}

int query_port(ibv_context* context, uint8_t port, ibv_port_attr* attributes, size_t size) {
    const int result = real_query_port(context, port, attributes, size);
    ibv_gid gid{};
    // The LID is the one that our ucm makes of the same address.
    if (result == 0 && has_lids() && ibv_query_gid(context, port, 0, &gid) == 0) {
        attributes->lid = static_cast<uint16_t>(gid.raw[14] << 8 | gid.raw[15]);
    }
    return result;
}

int post_srq_recv(ibv_srq* srq, ibv_recv_wr* work, ibv_recv_wr** refused) {
    return refusal != 0 ? refuse(work, refused) : real_ops.post_srq_recv(srq, work, refused);
}

}  // namespace

ibv_qp_attr last_path() {
    const std::scoped_lock lock{mutex};
    return path;
}

}  // namespace test::shim

using namespace test::shim;

ibv_context* ibv_open_device(ibv_device* device) {
    ibv_context* context = REAL(ibv_open_device)(device);
    if (context == nullptr) return nullptr;
    static std::once_flag once;
    std::call_once(once, [&] {
        real_ops = context->ops;
        real_query_port = verbs_get_ctx(context)->query_port;
    });
    verbs_get_ctx(context)->query_port = query_port;
    context->ops.post_send = post_send;
    context->ops.post_recv = post_recv;
    context->ops.post_srq_recv = post_srq_recv;
    return context;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
    if ((attr_mask & IBV_QP_AV) != 0) {
        add_gid(qp->context, attr->ah_attr);
        const std::scoped_lock lock{mutex};
        path = *attr;
    }
    return REAL(ibv_modify_qp)(qp, attr, attr_mask);
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
    add_gid(pd->context, *attr);
    return REAL(ibv_create_ah)(pd, attr);
}

int ibv_query_gid(ibv_context* context, uint8_t port_num, int index, ibv_gid* gid) {
    return REAL(ibv_query_gid)(context, port_num, has_lids() ? routable_gid : index, gid);
}
