// Random calls, checked against a model of the rules for EPs, CRs and EVDs.
#include <array>
#include <deque>
#include <random>

#include "test/support/fixtures.h"

namespace test {
namespace {

constexpr size_t depth = 3;

struct ModelEndpoint {
    Node* node{};
    DAT_EP_HANDLE handle{};
    DAT_EP_STATE state = DAT_EP_STATE_UNCONNECTED;
    ModelEndpoint* peer{};
    DAT_CR_HANDLE request{};  ///< Its own, at the other node, while it is connecting.
    std::deque<uint64_t> receives{};
};

DAT_RETURN_SUBTYPE subtype_of(DAT_EP_STATE state) {
    switch (state) {
        case DAT_EP_STATE_UNCONNECTED: return DAT_INVALID_STATE_EP_UNCONNECTED;
        case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING: return DAT_INVALID_STATE_EP_ACTCONNPENDING;
        case DAT_EP_STATE_CONNECTED: return DAT_INVALID_STATE_EP_CONNECTED;
        default: return DAT_INVALID_STATE_EP_DISCONNECTED;
    }
}

class Model : public TwoNodes, public testing::WithParamInterface<unsigned> {
protected:
    Model() {
        for (size_t index = 0; index < endpoints_.size(); ++index)
            make(endpoints_[index], index % 2 == 0 ? client : server);
    }

    void step() {
        using Step = void (Model::*)(ModelEndpoint&);
        constexpr std::array<Step, 15> steps{
            &Model::start,      &Model::start,        &Model::accept,       &Model::accept,    &Model::accept,
            &Model::reject,     &Model::post_receive, &Model::post_receive, &Model::post_send, &Model::post_send,
            &Model::disconnect, &Model::reset,        &Model::reset,        &Model::replace,   &Model::use_dispatcher};
        (this->*steps[pick(steps.size())])(endpoints_[pick(endpoints_.size())]);
        for (const ModelEndpoint& each : endpoints_) EXPECT_EQ(state_of(each.handle), each.state);
    }

    size_t messages_{};

private:
    size_t pick(size_t count) { return random_() % count; }
    Node& other_than(const Node* node) { return node == &client ? server : client; }
    DAT_LMR_TRIPLET segment_of(const Node* node) { return node == &client ? client_segment_ : server_segment_; }

    static void make(ModelEndpoint& endpoint, Node& node) {
        DAT_EP_ATTR attributes = node.defaults();
        attributes.max_recv_dtos = depth;
        endpoint = {&node, node.make_ep(&attributes)};
    }

    /// Returns whether the call was allowed.
    static bool check(DAT_RETURN actual, const ModelEndpoint& endpoint, bool is_allowed) {
        EXPECT_TRUE(is_allowed ? gives(actual, DAT_SUCCESS)
                               : gives(actual, DAT_INVALID_STATE, subtype_of(endpoint.state)));
        return is_allowed;
    }

    static void expect_connection_event(const ModelEndpoint& endpoint, DAT_EVENT_NUMBER number) {
        EXPECT_EQ(expect_event(endpoint.node->connections, number).event_data.connect_event_data.ep_handle,
                  endpoint.handle);
    }

    static void expect_receive(ModelEndpoint& endpoint, DAT_DTO_COMPLETION_STATUS status) {
        const auto done = next_completion(endpoint.node->receives);
        EXPECT_EQ(std::tuple(done.ep_handle, done.user_cookie.as_64, done.status),
                  std::tuple(endpoint.handle, endpoint.receives.front(), status));
        endpoint.receives.pop_front();
    }

    static void expect_flush(ModelEndpoint& endpoint) {
        while (!endpoint.receives.empty()) expect_receive(endpoint, DAT_DTO_ERR_FLUSHED);
    }

    /// Follows the end of an EP's connection or attempt, on both sides.
    static void expect_end(ModelEndpoint& endpoint, DAT_EVENT_NUMBER number) {
        if (endpoint.request != nullptr) must(dat_cr_reject(std::exchange(endpoint.request, nullptr), 0, nullptr));
        for (ModelEndpoint* side : {&endpoint, endpoint.peer}) {
            if (side == nullptr) continue;
            expect_connection_event(*side, number);
            expect_flush(*side);
            side->state = DAT_EP_STATE_DISCONNECTED;
            side->peer = nullptr;
        }
    }

    void start(ModelEndpoint& endpoint) {
        Node& target = other_than(endpoint.node);
        const DAT_RETURN actual =
            dat_ep_connect(endpoint.handle, target.limits.ia_address_ptr, target.listen(), DAT_TIMEOUT_INFINITE, 0,
                           nullptr, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
        if (!check(actual, endpoint, endpoint.state == DAT_EP_STATE_UNCONNECTED)) return;
        endpoint.state = DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
        endpoint.request = target.next_request();
    }

    void accept(ModelEndpoint& endpoint) {
        auto* caller = std::find_if(endpoints_.begin(), endpoints_.end(), [&](const auto& each) {
            return each.request != nullptr && each.node != endpoint.node;
        });
        if (caller == endpoints_.end()) return;
        if (!check(dat_cr_accept(caller->request, endpoint.handle, 0, nullptr), endpoint,
                   endpoint.state == DAT_EP_STATE_UNCONNECTED))
            return;
        caller->request = nullptr;
        caller->peer = &endpoint;
        endpoint.peer = caller;
        for (ModelEndpoint* side : {caller, &endpoint}) {
            expect_connection_event(*side, DAT_CONNECTION_EVENT_ESTABLISHED);
            side->state = DAT_EP_STATE_CONNECTED;
        }
    }

    void reject(ModelEndpoint& endpoint) {
        if (endpoint.request != nullptr && pick(2) == 0) expect_end(endpoint, DAT_CONNECTION_EVENT_PEER_REJECTED);
    }

    void post_receive(ModelEndpoint& endpoint) {
        const DAT_RETURN actual = receive(endpoint.handle, segment_of(endpoint.node), ++last_cookie_);
        if (endpoint.receives.size() == depth) {
            EXPECT_DAT(actual, DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
            return;
        }
        must(actual);
        endpoint.receives.push_back(last_cookie_);
        if (endpoint.state == DAT_EP_STATE_DISCONNECTED) expect_flush(endpoint);
    }

    void post_send(ModelEndpoint& endpoint) {
        const bool is_connected = endpoint.state == DAT_EP_STATE_CONNECTED;
        if (is_connected && endpoint.peer->receives.empty()) post_receive(*endpoint.peer);
        if (!check(send(endpoint.handle, segment_of(endpoint.node)), endpoint,
                   is_connected || endpoint.state == DAT_EP_STATE_DISCONNECTED))
            return;
        EXPECT_EQ(next_completion(endpoint.node->requests).status,
                  is_connected ? DAT_DTO_SUCCESS : DAT_DTO_ERR_FLUSHED);
        if (is_connected) expect_receive(*endpoint.peer, DAT_DTO_SUCCESS);
        messages_ += is_connected ? 1 : 0;
    }

    void disconnect(ModelEndpoint& endpoint) {
        const DAT_RETURN actual =
            dat_ep_disconnect(endpoint.handle, pick(2) == 0 ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG);
        if (check(actual, endpoint, endpoint.state != DAT_EP_STATE_UNCONNECTED) &&
            endpoint.state != DAT_EP_STATE_DISCONNECTED) {
            expect_end(endpoint, DAT_CONNECTION_EVENT_DISCONNECTED);
        }
    }

    static bool is_idle(const ModelEndpoint& endpoint) {
        return endpoint.state == DAT_EP_STATE_UNCONNECTED || endpoint.state == DAT_EP_STATE_DISCONNECTED;
    }

    void reset(ModelEndpoint& endpoint) {  // NOLINT(readability-convert-member-functions-to-static)
        if (check(dat_ep_reset(endpoint.handle), endpoint, is_idle(endpoint)))
            endpoint.state = DAT_EP_STATE_UNCONNECTED;
    }

    void replace(ModelEndpoint& endpoint) {  // NOLINT(readability-convert-member-functions-to-static)
        must(dat_ep_free(endpoint.handle));
        if (!is_idle(endpoint)) expect_end(endpoint, DAT_CONNECTION_EVENT_DISCONNECTED);
        expect_flush(endpoint);
        make(endpoint, *endpoint.node);
    }

    void use_dispatcher(ModelEndpoint& /*endpoint*/) {
        DAT_EVENT event{};
        const size_t choice = pick(5);
        if (choice == 0) {
            const size_t length = 1 + pick(4);
            EXPECT_EQ(DAT_GET_TYPE(dat_evd_resize(software_, static_cast<DAT_COUNT>(length))),
                      length < queued_.size() ? DAT_INVALID_STATE : DAT_SUCCESS);
            if (length >= queued_.size()) length_ = length;
        } else if (choice == 1) {
            EXPECT_DAT(dat_evd_dequeue(software_, &event), queued_.empty() ? DAT_QUEUE_EMPTY : DAT_SUCCESS);
            if (queued_.empty()) return;
            EXPECT_EQ(event.event_data.software_event_data.pointer, queued_.front());
            queued_.pop_front();
        } else {
            event.event_number = DAT_SOFTWARE_EVENT;
            event.event_data.software_event_data.pointer = reinterpret_cast<void*>(++last_cookie_);
            EXPECT_DAT(dat_evd_post_se(software_, &event), queued_.size() == length_ ? DAT_QUEUE_FULL : DAT_SUCCESS);
            if (queued_.size() < length_) queued_.push_back(event.event_data.software_event_data.pointer);
        }
    }

    std::mt19937 random_{GetParam()};
    std::array<ModelEndpoint, 4> endpoints_;
    DAT_LMR_TRIPLET client_segment_ = client.buffer(8).local();
    DAT_LMR_TRIPLET server_segment_ = server.buffer(8).local();
    uint64_t last_cookie_{};
    size_t length_ = 2;
    DAT_EVD_HANDLE software_ = client.make_evd(DAT_EVD_SOFTWARE_FLAG, 2);
    std::deque<void*> queued_;
};

TEST_P(Model, AgreesWithRandomCalls) {
    for (int count = 0; count < 500 && !HasFailure(); ++count) step();
    EXPECT_GT(messages_, 0U);
    for (const Node* node : {&client, &server}) {
        for (DAT_EVD_HANDLE evd :
             {node->connections, node->receives, node->requests, node->arrivals, node->async_events})
            EXPECT_TRUE(stays_empty(evd));
    }
}

INSTANTIATE_TEST_SUITE_P(Seeded, Model, testing::Values(1, 2, 3));

}  // namespace
}  // namespace test
