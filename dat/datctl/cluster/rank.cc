#include "dat/datctl/cluster/rank.h"

#include "dat/datctl/cluster/pair_test.h"

namespace datctl::cluster {
namespace {

Json carry_out(const Json& order, std::optional<Links>& links) {
    if (order.at("do") == "test")
        return test_pair(links.value(), order.at("peer"), order.at("timeout"), order.at("seconds"));
    Json failures = Json::object();
    for (const auto& [peer, cause] :
         links.value().connect(order.at("rank"), order.at("job"), order.at("peers"), order.at("timeout")))
        failures[std::to_string(peer)] = cause;
    return {{"failures", failures}};
}

}  // namespace

bool be_rank(const ClusterPlan& plan, const Rendezvous& rendezvous) {
    Json hello{{"hello", protocol_version},
               {"size", plan.size.value()},
               {"rank", plan.rank.value_or(-1)},
               {"host", host_name()},
               {"pid", getpid()}};
    std::optional<Links> links;
    try {
        hello["card"] = links.emplace(plan.adapter).card();
    } catch (const Failure& failure) {
        hello["failure"] = failure.what();
    }
    const std::unique_ptr<Line> line = rendezvous.dial(plan.wait);
    line->send(hello);

    std::string coordinator = "the rank";
    while (const std::optional<Json> order = line->receive(after(plan.timeout + grace))) {
        const std::string verb = order->value("do", "");
        coordinator = order->value("coordinator", coordinator);
        if (verb == "end") return order->at("ok");
        if (verb == "refuse")
            throw Failure{"the rendezvous " + rendezvous.text() + " refuses this rank: " + order->value("cause", "")};
        if (verb != "connect" && verb != "test") continue;
        try {
            line->send(carry_out(*order, links));
        } catch (const Failure& failure) {
            line->send({{"failure", failure.what()}});
        }
    }
    throw Failure{coordinator + " at the rendezvous " + rendezvous.text() +
                  (line->has_ended() ? " has died" : " has stopped answering") + ", so there is no other verdict"};
}

}  // namespace datctl::cluster
