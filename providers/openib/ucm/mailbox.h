// The datagram queue pair that carries an adapter's connection messages. It owns the buffers and
// the address handles for them. Used under the adapter's lock.
#pragma once

#include <functional>
#include <map>

#include "providers/openib/queue_pair.h"
#include "providers/openib/wire/message.h"

namespace dapl::openib::ucm {

class Mailbox final : private transport::Host {
public:
    Mailbox(Device& device, std::function<void(const wire::Message&)> on_message);
    /// Gives what has been sent a moment to leave.
    ~Mailbox();
    Mailbox(const Mailbox&) = delete;
    Mailbox& operator=(const Mailbox&) = delete;

    Status open(uint32_t depth);
    [[nodiscard]] uint32_t queue_number() const { return queue_pair_.number(); }

    /// Returns false if there is no way to the peer. A message may be lost all the same.
    bool send(const transport::Route& route, const wire::Message& message);

private:
    /// Older versions carry more private data, and must not overrun a receive.
    using Buffer = std::array<uint8_t, 320>;

    Status post_receive(uint32_t index);
    void collect();
    void on_readable();
    std::shared_ptr<AddressHandle> address_handle(const transport::Route& route);

    // The completion queue reports here.
    Reactor& reactor() override { return device_.host().reactor(); }
    void complete(const transport::Completion& completion) override;
    void fault(transport::Fault fault, void* owner) override { device_.host().fault(fault, owner); }
    void count(DAT_IA_COUNTERS counter) override { device_.host().count(counter); }

    Device& device_;
    std::function<void(const wire::Message&)> on_message_;
    uint32_t depth_{};
    std::vector<Buffer> buffers_;  ///< Those for receives, then as many for sends.
    Zone zone_;
    Region region_;
    std::map<transport::Route, std::shared_ptr<AddressHandle>> address_handles_;
    std::vector<std::shared_ptr<AddressHandle>> sending_to_;  ///< For each send buffer in use.
    uint64_t sends_posted_{};
    uint64_t sends_completed_{};
    CompletionQueue sends_;
    CompletionQueue receives_;
    QueuePair queue_pair_;
    Watch watch_;
    Timer retry_;
};

}  // namespace dapl::openib::ucm
