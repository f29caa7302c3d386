// Another implementation's providers, from the folder in OTHER_LIBRARIES, on the card profiles. It is meant
// for the reference. Against itself, that shows that a profile asks no more than its card did. Against
// ours, it shows that the two still connect on that card.
#include <filesystem>

#include "test/cards/fixtures.h"

namespace test {
namespace {

/// Two ports that the reference can join.
struct Link {
    const char* name;
    const char* library;
    const char* client;
    const char* server;
    const char* setting = "DAPL_UNUSED";  ///< What its users had to set.
    const char* value = "";
};

constexpr auto cma = "libdaplofa.so.2";
constexpr auto scm = "libdaploscm.so.2";
constexpr auto ucm = "libdaploucm.so.2";

// Its ucm never worked on RoCE or with a GRH, since it addresses a peer by LID alone.
constexpr std::array links{
    Link{"ib_cma", cma, "127.0.0.1 0", "127.0.0.1 0"},
    Link{"ib_scm", scm, "ib0 1", "ib0 1"},
    Link{"ib_ucm", ucm, "ib0 1", "ib0 1"},
    Link{"mlx4_cma", cma, "127.0.0.5 0", "127.0.0.5 0"},
    Link{"mlx4_scm", scm, "mlx4_0 1", "mlx4_0 2"},
    Link{"mlx4_to_mlx5", scm, "mlx4_0 1", "mlx5_0 1"},
    Link{"mlx5_to_mlx4", scm, "mlx5_0 1", "mlx4_0 1"},
    Link{"mlx5_cma", cma, "127.0.0.6 0", "127.0.0.6 0"},
    Link{"mlx5_scm", scm, "mlx5_0 1", "mlx5_0 1"},
    Link{"mlx5_vf_cma", cma, "127.0.0.7 0", "127.0.0.7 0"},
    Link{"mlx5_vf_scm", scm, "mlx5_1 1", "mlx5_1 1", "DAPL_GLOBAL_ROUTING", "1"},
    Link{"cxgb4", cma, "127.0.0.8 0", "127.0.0.8 0"},
    Link{"bnxt_re_cma", cma, "127.0.0.9 0", "127.0.0.9 0"},
    Link{"bnxt_re_scm", scm, "bnxt_re0 1", "bnxt_re0 1", "DAPL_MAX_INLINE", "64"},
    Link{"irdma_scm", scm, "irdma0 1", "irdma0 1", "DAPL_MAX_INLINE", "0"},
    Link{"irdma_iwarp", cma, "127.0.0.11 0", "127.0.0.11 0", "DAPL_MAX_INLINE", "0"},
    Link{"mana_cma", cma, "127.0.0.13 0", "127.0.0.13 0"},
};

enum class Other { both, client, server };

void transfer_each_way(Node& client, Node& server) {
    for (const size_t size : {8, 60, 5000, 200'000}) {
        for (const DAT_COUNT count : {1, 4}) {  // The most that the reference gives an EP by default.
            Buffer& source = client.buffer(pattern(size, count));
            Buffer& inbox = server.buffer(size);
            Buffer& target = server.buffer(size);
            Buffer& copy = server.buffer(size);
            const DAT_RMR_TRIPLET remote = target.remote();
            must(dat_ep_post_recv(server.ep, count, inbox.pieces(count).data(), {}, plain));
            must(dat_ep_post_rdma_write(client.ep, count, source.pieces(count).data(), {}, &remote,
                                        DAT_COMPLETION_SUPPRESS_FLAG));
            must(dat_ep_post_send(client.ep, count, source.pieces(count).data(), {}, plain));
            expect_success(client.requests);
            require(expect_success(server.receives).transfered_length == size, "the length is right");
            must(read(server.ep, copy.local(), source.remote()));
            expect_success(server.requests);
            require(inbox.bytes == source.bytes && target.bytes == source.bytes && copy.bytes == source.bytes,
                    "the data is right");
        }
    }
}

/// It resizes no DTO EVD, since the reference deadlocks in that on any device.
void run_a_job(Node& client, Node& server) {
    server.qualifier = 20'000 + getpid() % 10'000;
    must(dat_psp_create(server.ia, server.qualifier, server.arrivals, DAT_PSP_CONSUMER_FLAG, &server.psp));
    connect(client, client.ep, server, server.ep);
    transfer_each_way(client, server);

    must(receive(client.ep, client.buffer(8).local()));
    must(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
    for (const Node* node : {&client, &server}) expect_event(node->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
    require(next_completion(client.receives).status == DAT_DTO_ERR_FLUSHED, "the receive is flushed");
}

struct OtherImplementation : testing::TestWithParam<std::tuple<Link, Other>> {};

TEST_P(OtherImplementation, RunsAJob) {
    const Link link = std::get<Link>(GetParam());
    const Other other = std::get<Other>(GetParam());
    const char* folder = std::getenv("OTHER_LIBRARIES");
    const std::filesystem::path theirs = std::filesystem::path{folder != nullptr ? folder : ""} / link.library;
    if (folder == nullptr || !exists(theirs)) GTEST_SKIP() << "OTHER_LIBRARIES names no folder with " << link.library;

    // Ours is named by its path too, since the two have one soname.
    const std::filesystem::path ours =
        std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../.libs" / link.library;
    const TemporaryConf conf{conf_line("client", other != Other::server ? theirs : ours, link.client) +
                             conf_line("server", other != Other::client ? theirs : ours, link.server)};
    Child child{[&] {
        alarm(30);
        const Setting needed{link.setting, link.value};
        Node client{"client"};
        Node server{"server"};
        try {
            run_a_job(client, server);
        } catch (const std::exception& failure) {
            std::cerr << failure.what() << '\n';
            std::_Exit(1);
        }
        std::_Exit(0);  // The reference can hang in its teardown.
    }};
    EXPECT_EQ(child.wait(), 0);
}

std::string name_of(const testing::TestParamInfo<OtherImplementation::ParamType>& each) {
    constexpr std::array roles{"_on_both_sides", "_as_client", "_as_server"};
    return std::string{std::get<Link>(each.param).name} + roles.at(static_cast<size_t>(std::get<Other>(each.param)));
}

INSTANTIATE_TEST_SUITE_P(Each, OtherImplementation,
                         testing::Combine(testing::ValuesIn(links),
                                          testing::Values(Other::both, Other::client, Other::server)),
                         name_of);

}  // namespace
}  // namespace test
