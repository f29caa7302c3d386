// The calls that libfabric exports, and the providers that this one has.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "test/fabric/strict/objects.h"

namespace test::faults {
[[gnu::weak]] int failure_of(const char* call);
}

namespace test::fabric {
namespace {

constexpr std::array<Profile, 3> profiles{{
    {.name = "efa",
     .mode = FI_CONTEXT2,
     .mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR,
     .inject_size = 8000,
     .address_size = 32,
     .eq = Profile::needs_eq},
    {.name = "cxi",
     .mode = 0,
     .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED,
     .inject_size = 192,
     .address_size = 8,
     .eq = Profile::may_have_eq},
    {.name = "opx", .mode = FI_CONTEXT2, .mr_mode = 0, .inject_size = 16, .address_size = 16, .eq = Profile::has_no_eq},
}};

struct Info : fi_info {
    Info() : fi_info{} {
        tx_attr = &tx;
        rx_attr = &rx;
        ep_attr = &ep;
        domain_attr = &domain;
        fabric_attr = &fabric;
    }

    fi_tx_attr tx{};
    fi_rx_attr rx{};
    fi_ep_attr ep{};
    fi_domain_attr domain{};
    fi_fabric_attr fabric{};
};

std::atomic<bool> has_ended;
[[gnu::destructor]] void end() { has_ended = true; }

bool suits(const Profile& profile, const fi_info& hints) {
    return hints.caps == FI_MSG && hints.ep_attr->type == FI_EP_RDM && (profile.mode & ~hints.mode) == 0 &&
           (profile.mr_mode & ~hints.domain_attr->mr_mode) == 0 && (hints.tx_attr->msg_order & ~FI_ORDER_SAS) == 0 &&
           hints.domain_attr->data_progress != FI_PROGRESS_AUTO && hints.domain_attr->threading == FI_THREAD_DOMAIN &&
           (hints.domain_attr->name == nullptr || std::strcmp(hints.domain_attr->name, "card0") == 0);
}

}  // namespace

void demand(bool condition, const char* rule) {
    if (condition) return;
    std::fprintf(stderr, "the strict fabric demands that %s\n", rule);
    std::abort();
}

bool fails(const char* call) { return faults::failure_of != nullptr && faults::failure_of(call) != 0; }

void take_signals() {
    for (const int number : {SIGINT, SIGTERM, SIGSEGV, SIGUSR2, SIGRTMIN})
        std::signal(number, [](int) { demand(false, "the program keeps its signal handlers"); });
    std::signal(SIGPIPE, SIG_IGN);
}

Entered::Entered(Domain& domain) : domain_{domain} {
    demand(!has_ended, "no call follows its destructors");
    demand(!domain.is_entered.exchange(true), "one thread at a time uses a domain");
}

const Profile* profile_named(const char* name) {
    for (const Profile& each : profiles) {
        if (name != nullptr && std::strcmp(each.name, name) == 0) return &each;
    }
    return nullptr;
}

}  // namespace test::fabric

using namespace test::fabric;

const char* fi_strerror(int number) {
    return number < FI_EOTHER ? std::strerror(number) : "an error of libfabric's own";
}

fi_info* fi_dupinfo(const fi_info* info) {
    demand(info == nullptr, "fi_dupinfo is used only to allocate");
    return fails("fi_dupinfo") ? nullptr : new Info;
}

void fi_freeinfo(fi_info* info) {
    std::free(info->fabric_attr->prov_name);
    std::free(info->domain_attr->name);
    delete static_cast<Info*>(info);
}

int fi_getinfo(uint32_t version, const char* node, const char* /*service*/, uint64_t /*flags*/, const fi_info* hints,
               fi_info** info) {
    demand(version >= FI_VERSION(1, 5) && hints != nullptr, "the hints say which mr_mode bits are understood");
    take_signals();
    if (fails("fi_getinfo")) return -FI_ENOMEM;
    const Profile* profile = profile_named(hints->fabric_attr->prov_name);
    if (profile == nullptr || node != nullptr || !suits(*profile, *hints)) return -FI_ENODATA;
    auto* found = new Info;
    found->mode = profile->mode;
    found->addr_format = FI_ADDR_EFA;
    found->tx.size = found->rx.size = queue_size;
    found->tx.inject_size = profile->inject_size;
    found->ep.max_msg_size = max_message_size;
    found->domain.mr_mode = profile->mr_mode;
    found->domain.name = strdup("card0");
    found->fabric.prov_name = strdup(profile->name);
    *info = found;
    return 0;
}
