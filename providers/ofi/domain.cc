#include "providers/ofi/domain.h"

#include "providers/ofi/wire.h"

namespace dapl::ofi {
namespace {

constexpr uintptr_t context_step = 256;

}  // namespace

Domain::~Domain() {
    // A forked child may still hold them open.
    for (const int descriptor : descriptors_) epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
}

Status Domain::open(fi_info& info) {
    DAPL_TRY(open_into(domain_, "fi_domain", [&](auto made) { return fi_domain(&fabric_, &info, made, nullptr); }));
    fi_eq_attr events{};
    events.wait_obj = FI_WAIT_FD;
    DAPL_TRY(open_into(events_, "fi_eq_open", [&](auto made) { return fi_eq_open(&fabric_, &events, made, nullptr); }));
    fi_cq_attr completions{};
    completions.format = FI_CQ_FORMAT_MSG;
    completions.wait_obj = FI_WAIT_FD;
    DAPL_TRY(open_into(completions_, "fi_cq_open",
                       [&](auto made) { return fi_cq_open(domain_.get(), &completions, made, nullptr); }));
    DAPL_TRY(watch(completions_->fid, descriptors_[0]));
    return watch(events_->fid, descriptors_[1]);
}

Status Domain::watch(fid& queue, int& descriptor) {
    DAPL_TRY(check("fi_control", fi_control(&queue, FI_GETWAIT, &descriptor)));
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    epoll_event event{.events = EPOLLIN, .data = {.ptr = this}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0) return Status::ok();
    return fail_errno(errno, "epoll_ctl", "a queue of libfabric");
}

uintptr_t Domain::add(Wire& wire) {
    wires_.emplace(last_context_ += context_step, &wire);
    return last_context_;
}

Status Domain::open_endpoint(fi_info& info, Wire& wire, Owned<fid_ep>& endpoint) {
    DAPL_TRY(
        open_into(endpoint, "fi_endpoint", [&](auto made) { return fi_endpoint(domain_.get(), &info, made, &wire); }));
    DAPL_TRY(check("fi_ep_bind", fi_ep_bind(endpoint.get(), &events_->fid, 0)));
    DAPL_TRY(check("fi_ep_bind", fi_ep_bind(endpoint.get(), &completions_->fid, FI_TRANSMIT | FI_RECV)));
    return check("fi_enable", fi_enable(endpoint.get()));
}

int Domain::read() {
    constexpr uint32_t reads_between_events = 64;  // Looking for events takes system calls too.
    const int count = read_completions();
    return ++reads_ % reads_between_events == 0 ? count + read_events() : count;
}

int Domain::read_completions() {
    const auto deliver = [&](void* pointer, bool has_succeeded, size_t size) {
        const auto context = reinterpret_cast<uintptr_t>(pointer);
        const auto found = wires_.find(context - context % context_step);
        if (found != wires_.end()) found->second->on_completion(context % context_step, has_succeeded, size);
    };
    std::array<fi_cq_msg_entry, 32> entries;
    const ssize_t count = fi_cq_read(completions_.get(), entries.data(), entries.size());
    for (ssize_t index = 0; index < count; ++index) deliver(entries[index].op_context, true, entries[index].len);
    if (count != -FI_EAVAIL) return static_cast<int>(std::max<ssize_t>(count, 0));

    fi_cq_err_entry failure{};
    if (fi_cq_readerr(completions_.get(), &failure, 0) > 0) deliver(failure.op_context, false, 0);
    return 1;
}

int Domain::read_events() {
    const auto wire_of = [](const fid* endpoint) { return static_cast<Wire*>(endpoint->context); };
    int count = 0;
    for (; count < max_reads; ++count) {
        uint32_t type = 0;
        alignas(fi_eq_cm_entry) std::array<std::byte, sizeof(fi_eq_cm_entry) + max_private_data> bytes;
        const ssize_t size = fi_eq_read(events_.get(), &type, bytes.data(), bytes.size(), 0);
        if (size == -FI_EAVAIL) {
            fi_eq_err_entry failure{};
            if (fi_eq_readerr(events_.get(), &failure, 0) > 0)
                wire_of(failure.fid)
                    ->on_failed(failure.err, {static_cast<std::byte*>(failure.err_data), failure.err_data_size});
        } else if (size < 0) {
            break;
        } else if (Wire* wire = wire_of(reinterpret_cast<fi_eq_cm_entry*>(bytes.data())->fid); type == FI_CONNECTED) {
            wire->on_connected(std::span{bytes}.first(size).subspan(sizeof(fi_eq_cm_entry)));
        } else {
            // Its last frames come first.
            for (int reads = 0; reads < max_reads && !wire->is_lost() && read_completions() > 0;) ++reads;
            wire->on_lost(ECONNRESET);
        }
    }
    return count;
}

bool Domain::try_wait() {
    std::array queues{&completions_->fid, &events_->fid};
    return read_events() == 0 && fi_trywait(&fabric_, queues.data(), queues.size()) == FI_SUCCESS;
}

}  // namespace dapl::ofi
