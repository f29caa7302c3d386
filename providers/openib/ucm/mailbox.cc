#include "providers/openib/ucm/mailbox.h"

#include "dat/common/boundary.h"

namespace dapl::openib::ucm {
namespace {

using namespace std::chrono_literals;

/// The cache of address handles is emptied when it reaches this size.
constexpr size_t most_address_handles = 4096;

}  // namespace

Mailbox::Mailbox(Device& device, std::function<void(const wire::Message&)> on_message)
    : device_{device},
      on_message_{std::move(on_message)},
      zone_{device},
      region_{zone_},
      sends_{device.port(), *this},
      receives_{device.port(), *this},
      queue_pair_{device},
      watch_{device.host().reactor(), call<&Mailbox::on_readable>(this)},
      retry_{device.host().reactor(), call<&Mailbox::collect>(this)} {}

Mailbox::~Mailbox() {
    const auto deadline = Clock::now() + 100ms;
    while (sends_completed_ != sends_posted_ && Clock::now() < deadline) {
        sends_.poll();
        std::this_thread::yield();
    }
}

Status Mailbox::open(uint32_t depth) {
    const ibv_device_attr& limits = device_.port().device();
    depth_ = std::min<uint32_t>(depth, std::min(limits.max_qp_wr, limits.max_cqe));
    buffers_.resize(size_t{2} * depth_);
    sending_to_.resize(depth_);
    DAPL_TRY(zone_.open());
    DAPL_TRY(region_.open({buffers_.data(), buffers_.size() * sizeof(Buffer), DAT_MEM_PRIV_LOCAL_WRITE_FLAG}));
    DAPL_TRY(sends_.open(nullptr, depth_));
    DAPL_TRY(receives_.open(nullptr, depth_));
    DAPL_TRY(queue_pair_.open({nullptr, &zone_, &sends_, &receives_, nullptr, true, {depth_, 1}, {depth_, 1}}));
    for (uint32_t index = 0; index < depth_; ++index) DAPL_TRY(post_receive(index));
    DAPL_TRY(receives_.arm(false));
    return watch_.start(receives_.descriptor());
}

Status Mailbox::post_receive(uint32_t index) {
    const transport::Segment segment{reinterpret_cast<uintptr_t>(&buffers_[index]), sizeof(Buffer),
                                     region_.local_key()};
    return queue_pair_.post_receive(index, {&segment, 1});
}

void Mailbox::collect() {
    if (!receives_.arm(false)) retry_.start(transport::CompletionQueue::arm_retry_delay);
    while (receives_.poll()) {}
}

void Mailbox::on_readable() {
    if (receives_.acknowledge()) collect();
    if (receives_.descriptor() < 0) watch_.stop();
}

void Mailbox::complete(const transport::Completion& completion) {
    if (completion.id >= depth_) {
        sending_to_[completion.id - depth_].reset();
        ++sends_completed_;
        return;
    }
    if (completion.status == DAT_DTO_ERR_FLUSHED) return;

    std::optional<wire::Message> message;
    if (completion.status == DAT_DTO_SUCCESS && completion.length >= transport::datagram_header_size) {
        message = wire::decode_datagram(
            wire::Bytes{buffers_[completion.id]}.first(completion.length).subspan(transport::datagram_header_size));
    }
    static_cast<void>(post_receive(static_cast<uint32_t>(completion.id)));
    if (!message) return count(DCNT_IA_CM_ERR_UNEXPECTED);
    // Out of memory, a message counts as lost. The rest of the batch must still be posted again.
    dat::without_exceptions([&] {
        on_message_(*message);
        return DAT_RETURN{DAT_SUCCESS};
    });
}

std::shared_ptr<AddressHandle> Mailbox::address_handle(const transport::Route& route) {
    if (const auto known = address_handles_.find(route); known != address_handles_.end()) return known->second;
    auto handle = std::make_shared<AddressHandle>();
    if (!handle->open(zone_, route)) return nullptr;
    if (address_handles_.size() >= most_address_handles) address_handles_.clear();
    return address_handles_[route] = std::move(handle);
}

bool Mailbox::send(const transport::Route& route, const wire::Message& message) {
    while (sends_.poll()) {}
    if (sends_posted_ - sends_completed_ == depth_) {
        count(DCNT_IA_CM_REQ_FULLQ_POLL);
        return true;
    }
    // This is called from destructors, so it must not throw.
    std::shared_ptr<AddressHandle> handle;
    dat::without_exceptions([&] {
        handle = address_handle(route);
        return DAT_RETURN{DAT_SUCCESS};
    });
    if (!handle) return false;

    const size_t index = sends_posted_ % depth_;
    Buffer& buffer = buffers_[depth_ + index];
    const wire::Encoded encoded = wire::encode(message);
    std::copy_n(encoded.storage.begin(), encoded.size, buffer.begin());
    const transport::Segment segment{reinterpret_cast<uintptr_t>(&buffer), static_cast<uint32_t>(encoded.size),
                                     region_.local_key()};
    if (queue_pair_.post({.operation = transport::Operation::send_datagram,
                          .signalled = true,
                          .length = segment.segment_length,
                          .id = depth_ + index,
                          .segments = {&segment, 1},
                          .remote_key = message.target_queue,
                          .destination = handle.get()})) {
        sending_to_[index] = std::move(handle);
        ++sends_posted_;
    }
    return true;
}

}  // namespace dapl::openib::ucm
