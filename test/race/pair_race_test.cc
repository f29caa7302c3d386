// Every pair of calls on every kind of object, made at once by two threads. The two results must be those of
// making the calls one after the other, in either order. RACES / 100 says how often each pair is raced.
#include <unistd.h>

#include <atomic>
#include <random>
#include <set>
#include <thread>

#include "test/support/fixtures.h"
#include "test/support/process.h"

namespace test {
namespace {

/// What the calls have to work with. The raced object is `subject`.
struct Stage {
    Stage() { connect(node, node.ep, peer, peer.ep); }

    DAT_RETURN create_lmr(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_LMR_HANDLE& lmr) {
        return dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {memory.bytes.data()}, memory.bytes.size(), pz,
                              DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, nullptr, nullptr, nullptr, nullptr);
    }
    DAT_RETURN bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, size_t length) {
        const DAT_LMR_TRIPLET range = memory.local(0, length);
        DAT_RMR_CONTEXT context = 0;
        const DAT_RETURN result =
            dat_rmr_bind(rmr, lmr, &range, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, node.ep, {}, plain, &context);
        binds += result == DAT_SUCCESS ? 1 : 0;
        return result;
    }
    /// A failed bind would end the connection that the next one needs.
    void await_binds() {
        for (; binds > 0; --binds) next_event(node.requests);
        if (state_of(node.ep) == DAT_EP_STATE_CONNECTED) return;
        node.connections = node.make_evd(DAT_EVD_CONNECTION_FLAG);
        peer.connections = peer.make_evd(DAT_EVD_CONNECTION_FLAG);
        connect(node, node.ep = node.make_ep(), peer, peer.ep = peer.make_ep());
    }
    /// An EP whose events are in nobody's way.
    DAT_EP_HANDLE spare_ep(const Node& owner, DAT_EVD_HANDLE& connections) const {
        connections = owner.make_evd(DAT_EVD_CONNECTION_FLAG);
        DAT_EVD_HANDLE completions = owner.make_evd(DAT_EVD_DTO_FLAG);
        DAT_EP_HANDLE ep = nullptr;
        must(dat_ep_create(owner.ia, owner.pz, completions, completions, connections, &small, &ep));
        return ep;
    }

    Node node;
    Node peer;
    Buffer& memory = node.buffer(64);
    Buffer& target = peer.buffer(64);
    DAT_EP_ATTR small = [this] {
        DAT_EP_ATTR attributes = node.defaults();
        attributes.max_recv_dtos = attributes.max_request_dtos = 4;
        return attributes;
    }();
    DAT_HANDLE subject{};
    DAT_HANDLE other{};  ///< A second object that belongs to this round.
    std::atomic<int> binds{};
};

using Call = std::pair<const char*, DAT_RETURN (*)(Stage&)>;

struct ObjectKind {
    const char* name;
    void (*make)(Stage&);
    std::vector<Call> calls;
};

/// Calls `function(subject, arguments..., &result)`.
template <class Result, class Function, class... Arguments>
DAT_RETURN get(const Stage& stage, Function function, Arguments... arguments) {
    Result result{};
    return function(stage.subject, arguments..., &result);
}

DAT_RETURN create_srq(const Stage& stage, DAT_PZ_HANDLE pz, DAT_SRQ_HANDLE& srq) {
    DAT_SRQ_ATTR attributes{4, 1, 0};
    return dat_srq_create(stage.node.ia, pz, &attributes, &srq);
}

DAT_RETURN create_ep(const Stage& stage, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE evd) {
    DAT_EP_HANDLE ep = nullptr;
    return dat_ep_create(stage.node.ia, pz, evd, evd, nullptr, &stage.small, &ep);
}

// clang-format off
const std::vector<ObjectKind>& kinds() {
    static const std::vector<ObjectKind> all{
    {"Ia", [](Stage& s) {
        DAT_EVD_HANDLE async_events = nullptr;
        must(dat_ia_open(const_cast<char*>(adapter_name().c_str()), 8, &async_events, &s.subject));
        must(dat_pz_create(s.subject, &s.other));
    }, {
        {"close", [](Stage& s) { return dat_ia_close(s.subject, DAT_CLOSE_ABRUPT_FLAG); }},
        {"close gracefully", [](Stage& s) { return dat_ia_close(s.subject, DAT_CLOSE_GRACEFUL_FLAG); }},
        {"query", [](Stage& s) { DAT_IA_ATTR limits{}; return dat_ia_query(s.subject, nullptr, DAT_IA_FIELD_ALL, &limits, 0, nullptr); }},
        {"create a CNO", [](Stage& s) { return get<DAT_CNO_HANDLE>(s, dat_cno_create, DAT_OS_WAIT_PROXY_AGENT_NULL); }},
        {"create an LMR", [](Stage& s) { DAT_LMR_HANDLE lmr{}; return s.create_lmr(s.subject, s.other, lmr); }},
        {"free its PZ", [](Stage& s) { return dat_pz_free(s.other); }}}},
    {"Pz", [](Stage& s) { must(dat_pz_create(s.node.ia, &s.subject)); }, {
        {"free", [](Stage& s) { return dat_pz_free(s.subject); }},
        {"query", [](Stage& s) { return get<DAT_PZ_PARAM>(s, dat_pz_query, DAT_PZ_FIELD_ALL); }},
        {"create an LMR", [](Stage& s) { DAT_LMR_HANDLE lmr{}; return s.create_lmr(s.node.ia, s.subject, lmr); }},
        {"create an RMR", [](Stage& s) { return get<DAT_RMR_HANDLE>(s, dat_rmr_create); }},
        {"create an EP", [](Stage& s) { return create_ep(s, s.subject, s.node.receives); }},
        {"create an SRQ", [](Stage& s) { DAT_SRQ_HANDLE srq{}; return create_srq(s, s.subject, srq); }}}},
    {"Lmr", [](Stage& s) {
        must(s.create_lmr(s.node.ia, s.node.pz, s.subject));
        must(dat_rmr_create(s.node.pz, &s.other));
    }, {
        {"free", [](Stage& s) { return dat_lmr_free(s.subject); }},
        {"query", [](Stage& s) { return get<DAT_LMR_PARAM>(s, dat_lmr_query, DAT_LMR_FIELD_ALL); }},
        {"bind an RMR", [](Stage& s) { return s.bind(s.other, s.subject, 8); }},
        {"register again", [](Stage& s) {
            DAT_LMR_HANDLE lmr{};
            return dat_lmr_create(s.node.ia, DAT_MEM_TYPE_LMR, {s.subject}, 0, s.node.pz, DAT_MEM_PRIV_ALL_FLAG,
                                  DAT_VA_TYPE_VA, &lmr, nullptr, nullptr, nullptr, nullptr);
        }},
        {"set its context", [](Stage& s) { return dat_set_consumer_context(s.subject, {}); }},
        {"get its type", [](Stage& s) { return get<DAT_HANDLE_TYPE>(s, dat_get_handle_type); }}}},
    {"Rmr", [](Stage& s) {
        must(dat_rmr_create(s.node.pz, &s.subject));
        must(s.create_lmr(s.node.ia, s.node.pz, s.other));
        must(s.bind(s.subject, s.other, 8));
        s.await_binds();
    }, {
        {"free", [](Stage& s) { return dat_rmr_free(s.subject); }},
        {"query", [](Stage& s) { return get<DAT_RMR_PARAM>(s, dat_rmr_query, DAT_RMR_FIELD_ALL); }},
        {"bind", [](Stage& s) { return s.bind(s.subject, s.memory.lmr, 8); }},
        {"unbind", [](Stage& s) { return s.bind(s.subject, s.memory.lmr, 0); }},
        {"free its LMR", [](Stage& s) { return dat_lmr_free(s.other); }}}},
    {"Evd", [](Stage& s) {
        s.subject = s.node.make_evd(DAT_EVD_SOFTWARE_FLAG | DAT_EVD_DTO_FLAG, 4);
        must(dat_cno_create(s.node.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &s.other));
    }, {
        {"free", [](Stage& s) { return dat_evd_free(s.subject); }},
        {"query", [](Stage& s) { return get<DAT_EVD_PARAM>(s, dat_evd_query, DAT_EVD_FIELD_ALL); }},
        {"dequeue", [](Stage& s) { return get<DAT_EVENT>(s, dat_evd_dequeue); }},
        {"wait", [](Stage& s) { DAT_EVENT event{}; return get<DAT_COUNT>(s, dat_evd_wait, 0, 1, &event); }},
        {"post", [](Stage& s) { DAT_EVENT event{}; event.event_number = DAT_SOFTWARE_EVENT; return dat_evd_post_se(s.subject, &event); }},
        {"resize", [](Stage& s) { return dat_evd_resize(s.subject, 100); }},
        {"disable", [](Stage& s) { return dat_evd_disable(s.subject); }},
        {"make unwaitable", [](Stage& s) { return dat_evd_set_unwaitable(s.subject); }},
        {"give it a CNO", [](Stage& s) { return dat_evd_modify_cno(s.subject, s.other); }},
        {"create an EP", [](Stage& s) { return create_ep(s, s.node.pz, s.subject); }}}},
    {"Cno", [](Stage& s) {
        must(dat_cno_create(s.node.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &s.subject));
        s.other = s.node.make_evd(DAT_EVD_SOFTWARE_FLAG, 4);
    }, {
        {"free", [](Stage& s) { return dat_cno_free(s.subject); }},
        {"query", [](Stage& s) { return get<DAT_CNO_PARAM>(s, dat_cno_query, DAT_CNO_FIELD_ALL); }},
        {"wait", [](Stage& s) {
            // A wait that a free has cut short succeeds, with no EVD. It then counts as having come second.
            DAT_EVD_HANDLE evd{};
            const DAT_RETURN result = dat_cno_wait(s.subject, 0, &evd);
            return result == DAT_SUCCESS && evd == nullptr ? DAT_RETURN{DAT_INVALID_HANDLE} : result;
        }},
        {"change its agent", [](Stage& s) { return dat_cno_modify_agent(s.subject, DAT_OS_WAIT_PROXY_AGENT_NULL); }},
        {"give it an EVD", [](Stage& s) { return dat_evd_modify_cno(s.other, s.subject); }}}},
    {"Srq", [](Stage& s) { must(create_srq(s, s.node.pz, s.subject)); }, {
        {"free", [](Stage& s) { return dat_srq_free(s.subject); }},
        {"query", [](Stage& s) { return get<DAT_SRQ_PARAM>(s, dat_srq_query, DAT_SRQ_FIELD_ALL); }},
        {"post", [](Stage& s) { auto segment = s.memory.local(); return dat_srq_post_recv(s.subject, 1, &segment, {}); }},
        {"resize", [](Stage& s) { return dat_srq_resize(s.subject, 16); }},
        {"set its watermark", [](Stage& s) { return dat_srq_set_lw(s.subject, 2); }},
        {"create an EP", [](Stage& s) {
            DAT_EP_HANDLE ep{};
            return dat_ep_create_with_srq(s.node.ia, s.node.pz, s.node.receives, nullptr, nullptr, s.subject, &s.small, &ep);
        }}}},
    {"UnconnectedEp", [](Stage& s) { s.subject = s.spare_ep(s.node, s.other); }, {
        {"free", [](Stage& s) { return dat_ep_free(s.subject); }},
        {"query", [](Stage& s) { return get<DAT_EP_PARAM>(s, dat_ep_query, DAT_EP_FIELD_ALL); }},
        {"modify", [](Stage& s) {
            DAT_EP_PARAM param{};
            param.ep_attr.max_recv_dtos = 9;
            return dat_ep_modify(s.subject, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param);
        }},
        {"receive", [](Stage& s) { return receive(s.subject, s.memory.local()); }},
        {"send", [](Stage& s) { return send(s.subject, s.memory.local()); }},
        {"reset", [](Stage& s) { return dat_ep_reset(s.subject); }},
        {"set its watermarks", [](Stage& s) { return dat_ep_set_watermark(s.subject, 2, 3); }},
        {"free its connection EVD", [](Stage& s) { return dat_evd_free(s.other); }}}},
    {"ConnectedEp", [](Stage& s) {
        DAT_EP_HANDLE passive = s.spare_ep(s.peer, s.peer.connections);
        connect(s.node, s.subject = s.spare_ep(s.node, s.node.connections), s.peer, passive);
    }, {
        {"free", [](Stage& s) { return dat_ep_free(s.subject); }},
        {"disconnect", [](Stage& s) { return dat_ep_disconnect(s.subject, DAT_CLOSE_ABRUPT_FLAG); }},
        {"get its status", [](Stage& s) { DAT_EP_STATE state{}; DAT_BOOLEAN idle{}; return get<DAT_BOOLEAN>(s, dat_ep_get_status, &state, &idle); }},
        {"receive", [](Stage& s) { return receive(s.subject, s.memory.local()); }},
        {"write", [](Stage& s) { return write(s.subject, s.memory.local(0, 0), s.target.remote(0, 0)); }},
        {"reset", [](Stage& s) { return dat_ep_reset(s.subject); }}}},
    {"Psp", [](Stage& s) {
        DAT_CONN_QUAL qualifier{};
        s.other = s.node.make_evd(DAT_EVD_CR_FLAG, 4);
        must(dat_psp_create_any(s.node.ia, &qualifier, s.other, DAT_PSP_CONSUMER_FLAG, &s.subject));
    }, {
        {"free", [](Stage& s) { return dat_psp_free(s.subject); }},
        {"query", [](Stage& s) { return get<DAT_PSP_PARAM>(s, dat_psp_query, DAT_PSP_FIELD_ALL); }},
        {"free its EVD", [](Stage& s) { return dat_evd_free(s.other); }}}},
    {"Cr", [](Stage& s) {
        DAT_EVD_HANDLE unread{};
        s.node.start_connect(s.spare_ep(s.node, unread), s.peer);
        s.subject = s.peer.next_request();
        s.other = s.spare_ep(s.peer, unread);
    }, {
        {"accept", [](Stage& s) { return dat_cr_accept(s.subject, s.other, 0, nullptr); }},
        {"reject", [](Stage& s) { return dat_cr_reject(s.subject, 0, nullptr); }},
        {"query", [](Stage& s) { return get<DAT_CR_PARAM>(s, dat_cr_query, DAT_CR_FIELD_ALL); }},
        {"free the EP", [](Stage& s) { return dat_ep_free(s.other); }}}},
    };
    return all;
}
// clang-format on

using Results = std::pair<DAT_RETURN, DAT_RETURN>;

class Pairs : public testing::TestWithParam<size_t> {
protected:
    /// Runs `play(first, second)` on a new object, and gives the types of the two results.
    template <class Play>
    Results on_new_object(const Call& one, const Call& other, Play play) {
        alarm(patience / 1'000'000);  // A hang ends the program.
        kind_.make(*stage_);
        Results results;
        play([&] { results.first = DAT_GET_TYPE(one.second(*stage_)); },
             [&] { results.second = DAT_GET_TYPE(other.second(*stage_)); });
        stage_->await_binds();
        if (GetParam() == 0) dat_ia_close(stage_->subject, DAT_CLOSE_ABRUPT_FLAG);
        alarm(0);
        return results;
    }

    /// The results of both orders. A device may or may not have carried out a bind by the time of the second call.
    std::set<Results> in_turn(const Call& one, const Call& other) {
        std::set<Results> results;
        for (const bool waits : {false, true}) {
            const auto play = [&](auto first, auto second) {
                first();
                if (waits) stage_->await_binds();
                second();
            };
            results.insert(on_new_object(one, other, play));
            results.insert(on_new_object(one, other, [&](auto first, auto second) { play(second, first); }));
        }
        return results;
    }

    /// Each thread spins for a seeded while, once both are there.
    void race(const std::function<void()>& first, const std::function<void()>& second) {
        std::atomic<int> arrived{};
        const auto run = [&](const std::function<void()>& call, unsigned spins) {
            for (++arrived; arrived < 2;) std::this_thread::yield();
            while (spins-- > 0) arrived.load();
            call();
        };
        const unsigned range = 1U << random_() % 14;
        const std::jthread thread{run, first, random_() % range};
        run(second, random_() % range);
    }

    const Setting quiet_{"DAPL_LOG", "silent"};
    const Setting few_receives_{"DAPL_UCM_QP_SIZE", "16"};
    const ObjectKind& kind_ = kinds()[GetParam()];
    std::optional<Stage> stage_;
    std::mt19937 random_{GetParam()};
};

TEST_P(Pairs, OfCallsAtOnceGiveTheResultsOfOneOrderOrTheOther) {
    const char* chosen = std::getenv("RACES");
    const unsigned rounds = std::max(2UL, (chosen != nullptr ? std::stoul(chosen) : 200) / 100);
    for (auto one = kind_.calls.begin(); one != kind_.calls.end(); ++one) {
        for (auto other = one; other != kind_.calls.end(); ++other) {
            stage_.emplace();
            const std::set serial = in_turn(*one, *other);
            for (unsigned round = 0; round < rounds; ++round) {
                const Results raced =
                    on_new_object(*one, *other, [&](auto first, auto second) { race(first, second); });
                ASSERT_TRUE(serial.contains(raced)) << one->first << ": " << describe(raced.first) << ", "
                                                    << other->first << ": " << describe(raced.second);
            }
        }
    }
}

INSTANTIATE_TEST_SUITE_P(Of, Pairs, testing::Range<size_t>(0, kinds().size()),
                         [](const auto& each) { return kinds()[each.param].name; });

}  // namespace
}  // namespace test
