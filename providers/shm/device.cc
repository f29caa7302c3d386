// libdaplshm: DAT between the processes of one host, through shared memory.
#include <sys/prctl.h>

#include "dat/common/settings.h"
#include "providers/shm/connection.h"
#include "providers/shm/memory.h"

namespace dapl::shm {
namespace {

/// Completions go straight to the core, so there is nothing to hold.
class CompletionQueue final : public transport::CompletionQueue {
public:
    explicit CompletionQueue(Scheduler& scheduler) : scheduler_{scheduler} {}

    bool poll() override {
        scheduler_.poll();
        return false;
    }
    Status resize(uint32_t /*length*/) override { return Status::ok(); }
    Status arm(bool /*solicited_only*/) override {
        scheduler_.rest();
        return Status::ok();
    }

private:
    Scheduler& scheduler_;
};

transport::Capabilities capabilities_at(const Address& address) {
    constexpr DAT_COUNT many = 1 << 20;
    transport::Capabilities capabilities;
    DAT_IA_ATTR& limits = capabilities.limits;
    std::strcpy(limits.adapter_name, "shm");
    std::strcpy(limits.vendor_name, "dapl-ng");
    limits.max_eps = limits.max_ep_per_srq = limits.max_evds = limits.max_pzs = limits.max_srqs = many;
    limits.max_evd_qlen = many;
    limits.max_dto_per_ep = limits.max_recv_per_srq = 1 << 16;
    limits.max_rdma_read_per_ep_in = limits.max_rdma_read_per_ep_out = slot_count;
    limits.max_rdma_read_in = limits.max_rdma_read_out = many;
    limits.max_rdma_read_per_ep_in_guaranteed = limits.max_rdma_read_per_ep_out_guaranteed = limits.zb_supported =
        DAT_TRUE;
    limits.max_iov_segments_per_dto = limits.max_iov_segments_per_rdma_read = limits.max_iov_segments_per_rdma_write =
        max_segments;
    limits.max_lmrs = limits.max_rmrs = Keys::capacity - 1;
    limits.max_lmr_block_size = UINT32_MAX;
    limits.max_lmr_virtual_address = limits.max_rmr_target_address = UINT64_MAX;
    limits.max_message_size = limits.max_rdma_size = 1U << 31;

    capabilities.address = address;
    capabilities.shared_queue_segments = max_segments;
    capabilities.request_private_data = capabilities.reply_private_data = capabilities.reject_private_data =
        Hello::max_private_data;
    capabilities.mtu = DatagramQueuePair::mtu;
    capabilities.datagrams = capabilities.atomics = capabilities.immediate_data = true;
    capabilities.zone_windows = capabilities.queue_windows = true;
    capabilities.has_peers_on_this_host = true;
    capabilities.spin_before_sleep = std::chrono::microseconds{dat::setting("DAPL_SHM_SPIN_US", 20, 0, 1000000)};
    capabilities.named = {{"DAT_IB_PROVIDER_NAME", "SHM"}};
    return capabilities;
}

class Device final : public transport::Device, private transport::ConnectionManager {
public:
    explicit Device(transport::Host& host) : local_{host} {}

    Status open(const std::string& interface) {
        // This works even where loopback is down, as in a new network namespace.
        local_.address.v4 = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
        if (interface != "lo") DAPL_TRY(find_local_address(interface, local_.address));
        local_.may_copy = dat::setting("DAPL_SHM_SINGLE_COPY", 1, 0, 1) != 0;
        if (dat::setting("DAPL_SHM_PTRACER", 0, 0, 1) != 0) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
        capabilities_ = capabilities_at(local_.address);
        return local_.keys.open();
    }

    [[nodiscard]] const transport::Capabilities& capabilities() const override { return capabilities_; }
    transport::ConnectionManager& connections() override { return *this; }

    Status create_zone(std::unique_ptr<transport::Zone>& zone) override {
        zone = std::make_unique<Zone>(local_.host, local_.keys, ++last_zone_);
        return Status::ok();
    }

    Status create_completion_queue(void* /*owner*/, uint32_t /*length*/,
                                   std::unique_ptr<transport::CompletionQueue>& queue) override {
        queue = std::make_unique<CompletionQueue>(local_.scheduler);
        return Status::ok();
    }

    Status create_queue_pair(const transport::QueuePairSetup& setup,
                             std::unique_ptr<transport::QueuePair>& queue_pair) override {
        if (setup.is_datagram) return transport::make<DatagramQueuePair>(queue_pair, std::tie(local_, setup));
        last_queue_ = last_queue_ % INT32_MAX + 1;
        return transport::make<ReliableQueuePair>(queue_pair, std::tie(local_, setup), last_queue_);
    }

private:
    Status listen(uint64_t qualifier, transport::ListenerObserver& observer,
                  std::unique_ptr<transport::Listener>& listener) override {
        auto adopt = [this, qualifier](Descriptor socket, transport::SocketService& service) {
            std::unique_ptr<transport::Connection> connection;
            static_cast<void>(
                transport::make<Connection>(connection, std::tie(local_), std::move(socket), qualifier, service));
            return connection;
        };
        const SocketName name{service_socket_kind, qualifier};
        return transport::make<transport::SocketService>(listener, std::tie(local_.host.reactor(), observer, adopt),
                                                         SOCK_SEQPACKET, name.address(), name.size());
    }

    Status connect(const Address& address, uint64_t qualifier, const transport::Offer& offer,
                   std::unique_ptr<transport::Connection>& connection) override {
        if (!address.is_ip()) return error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
        return transport::make<Connection>(connection, std::tie(local_), address, qualifier, offer);
    }

    Local local_;
    transport::Capabilities capabilities_;
    uint32_t last_zone_{};
    uint32_t last_queue_{};
};

}  // namespace
}  // namespace dapl::shm

dapl::Status dapl::transport::open_device(Host& host, const std::vector<std::string>& parameters,
                                          std::unique_ptr<Device>& device) {
    return make<shm::Device>(device, std::tie(host), parameters[0]);
}
