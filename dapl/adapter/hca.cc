#include "dapl/adapter/hca.h"

#include "dapl/adapter/adapter.h"
#include "dat/common/settings.h"

namespace dapl {
namespace {

/// Each kind comes before those that it uses. A bound window holds on to its queue pair.
constexpr std::array destruction_order{DAT_HANDLE_TYPE_CR,  DAT_HANDLE_TYPE_PSP, DAT_HANDLE_TYPE_RSP,
                                       DAT_HANDLE_TYPE_CSP, DAT_HANDLE_TYPE_RMR, DAT_HANDLE_TYPE_EP,
                                       DAT_HANDLE_TYPE_SRQ, DAT_HANDLE_TYPE_LMR, DAT_HANDLE_TYPE_PZ,
                                       DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_CNO};

constexpr std::chrono::seconds tick_interval{1};

}  // namespace

Hca::Hca(AdapterLine& line)
    : line_{line},
      anchor_{make_anchor(line.table, Inbox::calls)},
      reactor_{anchor_->lock},
      agents_{anchor_->lock},
      inbox_{*anchor_, reactor_},
      inspector_{reactor_, [this](Report& report) { describe(report); }},
      tick_timer_{reactor_, call<&Hca::tick>(this)} {
    anchor_->inbox = &inbox_;
}

Hca::~Hca() {
    agents_.stop();
    reactor_.stop();
    const std::scoped_lock lock{reactor_};
    free_closed_adapters();
    device_.reset();
    dat::log_storms(dat::Storms::all);
}

Status Hca::open() {
    if (line_.parameters.empty()) {
        return fail(error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE), "its line names no device or interface");
    }
    register_membarrier();
    const StandardStreamsPlug plug;
    DAPL_TRY(reactor_.open());
    DAPL_TRY(transport::open_device(*this, line_.parameters, device_));
    capabilities_ = &device_->capabilities();
    attributes_ = std::make_unique<Attributes>(*capabilities_, line_.info);
    DAPL_TRY(wakeups_.open());
    warn_after_ = std::chrono::seconds{dat::setting("DAPL_PENDING_WARNING_S", 10)};
    tick_timer_.start(tick_interval);
    if (dat::setting("DAPL_INSPECT", 1) != 0) inspector_.open();
    const std::scoped_lock lock{reactor_};
    return reactor_.start(dat::inspection::service_thread_name, Thread::stack_for_our_code);
}

Status Hca::start_agents() {
    if (agents_.thread().has_started()) return Status::ok();
    DAPL_TRY(agents_.open());
    return agents_.start("dapl-agent", Thread::stack_for_consumer_code);
}

Status Hca::open_adapter(AdapterLine& line, const Prepare& prepare, DAT_IA_HANDLE& ia) {
    const bool shares = dat::setting("DAPL_SHARED_OPENS", 1) != 0;
    std::unique_lock lock{line.opens_lock, std::defer_lock};
    if (shares) {
        lock.lock();
        Hca* hca = line.shared_hca;
        if (hca != nullptr && hca->process_ == getpid() && !hca->is_lost_) return hca->add_adapter(prepare, ia);
    }
    auto hca = std::make_unique<Hca>(line);
    DAPL_TRY(hca->open());
    DAPL_TRY(hca->add_adapter(prepare, ia));
    Hca* owned_by_its_adapters = hca.release();
    if (shares) line.shared_hca = owned_by_its_adapters;
    return Status::ok();
}

Status Hca::add_adapter(const Prepare& prepare, DAT_IA_HANDLE& ia) {
    const std::scoped_lock lock{reactor_};
    auto adapter = std::make_unique<Adapter>(*this);
    DAPL_TRY(prepare(*adapter));
    link(*adapter);
    ia = adapter.release()->handle();
    ++opens_;
    return Status::ok();
}

void Hca::finish_close(Adapter& adapter) {
    Hca& hca = adapter.hca();
    hca.free_objects_of_closed_adapters();
    hca.wait_for_agent_of_closed_adapter();

    std::unique_ptr<Hca> unused;  // It goes once the lock is free.
    const std::scoped_lock opens{hca.line_.opens_lock};
    {
        const std::scoped_lock lock{hca.reactor_};
        adapter.end_close();
        hca.free_closed_adapters();
    }
    if (--hca.opens_ > 0) return;
    unused.reset(&hca);
    if (hca.line_.shared_hca == &hca) hca.line_.shared_hca = nullptr;
}

void Hca::free_objects_of_closed_adapters() {
    const std::scoped_lock closing{closing_lock_};
    // A round lets go of the lock, so the service thread may have made a CR by its end. A round that frees
    // nothing may have met a PZ that a visitor was still making or freeing an LMR in.
    for (int idle_rounds = 0; idle_rounds < 2; ++idle_rounds) {
        anchor_->wait_for_visitors();
        const std::scoped_lock lock{reactor_};
        for (const Kind kind : destruction_order) {
            if (free_objects_of_closed_adapters(kind)) idle_rounds = -1;
        }
    }
}

bool Hca::free_objects_of_closed_adapters(Kind kind) {
    List<Object, Hca> revoked;
    {
        const std::scoped_lock lock{anchor_->objects_lock};
        objects_[kind].remove_and_dispose_if(
            [](const Object& each) { return each.adapter().is_closed() && !each.is_in_use(); },
            [&](Object* each) {
                each->revoke();
                revoked.push_back(*each);
            });
        if (revoked.empty()) return false;
    }
    {
        // A visitor that is freeing one of them takes it out of this list.
        const auto unlocked = let_go_of(reactor_);
        anchor_->wait_for_visitors();
    }
    while (!revoked.empty()) {
        Object& object = revoked.front();
        object.dismiss_waiters();
        object.adapter().destroy(object);
    }
    return true;
}

/// The consumer may free what its agent uses as soon as the close returns.
void Hca::wait_for_agent_of_closed_adapter() {
    const std::scoped_lock lock{reactor_};
    while (agent_owner_ != nullptr && agent_owner_->is_closed() && !agents_.thread().is_this_thread()) {
        const auto unlocked = let_go_of(reactor_);
        std::this_thread::sleep_for(std::chrono::microseconds{50});
    }
}

bool Hca::is_in_agent_of(const Adapter& adapter) const {
    return agents_.thread().is_this_thread() && (agent_owner_ == &adapter || agent_owner_->is_closed());
}

void Hca::free_closed_adapters() {
    objects_[DAT_HANDLE_TYPE_IA].remove_and_dispose_if(
        [&](const Object& each) { return each.adapter().can_be_freed() && &each.adapter() != agent_owner_; },
        std::default_delete<Object>{});
}

void Hca::link(Object& object) {
    const std::scoped_lock lock{anchor_->objects_lock};
    object.set_id(++last_ids_[object.kind()]);
    objects_[object.kind()].push_back(object);
}

void Hca::unlink(Object& object) {
    const std::scoped_lock lock{anchor_->objects_lock};
    object.unlink();
}

transport::PeerName Hca::name_server(const Address& address, uint64_t qualifier) {
    const AddressName name = device_->connections().name_of(address);
    return {.address = name, .qualifier = qualifier, .is_ipv6 = address.family() == AF_INET6 && name == address.name()};
}

transport::PeerName Hca::name_client(const transport::Peer& peer, uint64_t qualifier) {
    transport::PeerName name = name_server(peer.address, qualifier);
    name.is_client = true;
    name.learn(peer);
    return name;
}

void Hca::tick() {
    const Tick tick{Clock::now(), warn_after_};
    for (const Kind kind : {DAT_HANDLE_TYPE_EP, DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_CR, DAT_HANDLE_TYPE_PZ}) {
        for (Object& each : objects_[kind]) each.on_tick(tick);
    }
    dat::log_storms(dat::Storms::due);
    tick_timer_.start(tick_interval);
}

void Hca::describe(Report& report) {
    report.begin("adapter")
        .text("name", name())
        .text("device", capabilities_->limits.adapter_name)
        .text("address", device_->connections().name_of(capabilities_->address).data())
        .flag("device_lost", is_lost_);
    // EVDs come before EPs, since they take in the completions that nobody has polled for.
    for (const Kind kind :
         {DAT_HANDLE_TYPE_IA, DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_EP, DAT_HANDLE_TYPE_SRQ, DAT_HANDLE_TYPE_PSP,
          DAT_HANDLE_TYPE_RSP, DAT_HANDLE_TYPE_CSP, DAT_HANDLE_TYPE_CR, DAT_HANDLE_TYPE_PZ}) {
        for (Object& each : objects_[kind]) each.report(report);
    }
}

void Hca::count(DAT_IA_COUNTERS counter) {
    for (Object& each : objects_[DAT_HANDLE_TYPE_IA]) each.adapter().count(counter);
}

void Hca::report_to_every_adapter(DAT_COUNT reason) {
    count(DCNT_IA_ASYNC_ERROR);
    for (Object& each : objects_[DAT_HANDLE_TYPE_IA])
        each.adapter().post_async(DAT_ASYNC_ERROR_IA_CATASTROPHIC, each.adapter().public_handle(), reason);
}

void Hca::fault(transport::Fault fault, void* owner) {
    using enum transport::Fault;
    assert(anchor_->lock.is_held_here());
    auto* subject = static_cast<Object*>(owner);
    if (subject != nullptr) subject->on_fault(fault, subject);
    if (fault == address_changed) attributes_->set_address(capabilities_->address);
    if (fault == port_down || fault == address_lost) report_to_every_adapter(DAT_IA_OTHER_ERROR);
    if (fault == device_lost) {
        is_lost_ = true;
        report_to_every_adapter(DAT_IA_CATASTROPHIC_ERROR);
    }
    if (fault != device_lost && fault != cq_overrun && fault != srq_error) return;
    for (Object& each : objects_[DAT_HANDLE_TYPE_EP]) each.on_fault(fault, subject);
}

}  // namespace dapl
