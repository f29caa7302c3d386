#include "providers/ofi/fabric_queue.h"

#include <algorithm>

namespace dapl::ofi {

static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT);

Status wait_descriptor(fid& queue, int& descriptor) {
    DAPL_TRY(check("fi_control", fi_control(&queue, FI_GETWAIT, &descriptor)));
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return Status::ok();
}

FabricQueue::FabricQueue(Reactor& reactor, Callback on_ready) {
    for (auto& each : watches_) each.emplace(reactor, on_ready);
}

Status FabricQueue::open(fid_domain* domain, fi_wait_obj wait) {
    fi_cq_attr attributes{};
    attributes.format = FI_CQ_FORMAT_MSG;
    attributes.wait_obj = wait;
    uses_poll_ = wait == FI_WAIT_POLLFD;
    DAPL_TRY(
        open_into(queue_, "fi_cq_open", [&](auto made) { return fi_cq_open(domain, &attributes, made, nullptr); }));
    return uses_poll_ ? Status::ok() : wait_descriptor(queue_->fid, epoll_);
}

void FabricQueue::remove_endpoint() {
    if (--endpoints_ == 0 || uses_poll_) stop_watching();
}

Status FabricQueue::list_descriptors(Descriptors& storage, std::span<const pollfd>& wanted) const {
    if (!uses_poll_) {
        storage[0] = {epoll_, POLLIN, 0};
        wanted = {storage.data(), 1};
        return Status::ok();
    }
    fi_wait_pollfd list{0, storage.size(), storage.data()};
    DAPL_TRY(check("fi_control", fi_control(&queue_->fid, FI_GETWAIT, &list)));
    // The first only wakes libfabric's own blocking calls. Nothing else ever makes it quiet.
    wanted = std::span{storage}.subspan(1, list.nfds - 1);
    return Status::ok();
}

Status FabricQueue::watch() {
    if (endpoints_ == 0) return Status::ok();  // Nobody would read it, and make it quiet again.
    Descriptors storage;
    std::span<const pollfd> wanted;
    DAPL_TRY(list_descriptors(storage, wanted));
    if (!std::ranges::equal(wanted, std::span{watched_}.first(watched_count_), {}, &pollfd::fd, &pollfd::fd))
        stop_watching();

    for (size_t index = 0; index < wanted.size(); ++index) {
        if (index == watched_count_) {
            DAPL_TRY(watches_[index]->start(wanted[index].fd, wanted[index].events));
            ++watched_count_;
        } else if (wanted[index].events != watched_[index].events) {
            watches_[index]->change(wanted[index].events);
        }
        watched_[index] = wanted[index];
    }
    return Status::ok();
}

void FabricQueue::stop_watching() {
    while (watched_count_ > 0) watches_[--watched_count_]->stop();
}

}  // namespace dapl::ofi
