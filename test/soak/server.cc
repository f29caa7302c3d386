// A persistent server, and clients that connect, transfer and disconnect. Every tenth is killed part-way.
// It uses only calls that the reference has too. DAPL_TEST_ADAPTER names the adapter.
//
//   soak-server CYCLES [COMMAND]    the server runs COMMAND after its close, and that must succeed
#include <csignal>
#include <deque>
#include <iostream>

#include "test/support/remote.h"
#include "test/support/temporary_conf.h"

namespace test {
namespace {

constexpr int cycles_of_a_process = 10;
constexpr size_t message_size = 4096;
constexpr long most_growth_kib = 1024;

/// What a request's private data asks of the server.
enum Errand : uint8_t { talk = 1, measure, finish };

struct Holdings {
    size_t descriptors = open_descriptors();
    size_t threads = running_threads();
    long resident_kib = memory_figure("VmRSS");
    long anonymous_kib = memory_figure("RssAnon");
    long virtual_kib = memory_figure("VmSize");
    long messages{};
};

class Server {
public:
    Server() { node_.listen(); }
    Card card() { return card_of(node_, target_.remote()); }

    /// Serves until a request has another errand. It then frees every EP, and says what is left.
    Holdings serve(Errand& errand) {
        for (;;) {
            DAT_CR_HANDLE cr = node_.next_request();
            DAT_CR_PARAM param{};
            must(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
            errand = *static_cast<Errand*>(param.private_data);
            // A killed client's request may come after that of the next.
            keep_only(errand == talk ? 3 : 0);
            if (errand != talk) {
                must(dat_cr_reject(cr, 0, nullptr));
                return {.messages = messages_};
            }
            must(receive(endpoints_.emplace_back(node_.make_ep()), inbox_.local()));
            if (dat_cr_accept(cr, endpoints_.back(), 0, nullptr) != DAT_SUCCESS) std::cerr << "an accept failed\n";
        }
    }

private:
    void keep_only(size_t count) {
        DAT_EVENT event{};
        while (dat_evd_dequeue(node_.receives, &event) == DAT_SUCCESS)
            messages_ += event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS ? 1 : 0;
        for (; endpoints_.size() > count; endpoints_.pop_front()) must(dat_ep_free(endpoints_.front()));
        while (dat_evd_dequeue(node_.connections, &event) == DAT_SUCCESS) {}
    }

    Node node_;
    Buffer& inbox_ = node_.buffer(message_size);
    Buffer& target_ = node_.buffer(message_size);
    std::deque<DAT_EP_HANDLE> endpoints_;
    long messages_{};
};

/// It is killed in its last cycle, at one of four points.
void run_client(const Card& card, int process) {
    Node node;
    const Buffer& source = node.buffer(pattern(message_size, process));
    const Buffer& copy = node.buffer(message_size);
    for (int cycle = 1;; ++cycle) {
        const auto reach = [&](int point) {
            if (cycle == cycles_of_a_process && point == process % 4) raise(SIGKILL);
        };
        DAT_EP_HANDLE ep = node.make_ep();
        start_connect(ep, card, std::array<uint8_t, 1>{talk});
        reach(0);
        expect_event(node.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
        reach(1);
        must(send(ep, source.local()));
        must(write(ep, source.local(), card.memory));
        must(read(ep, copy.local(), card.memory));
        reach(2);
        for (int count = 0; count < 3; ++count) expect_success(node.requests);
        require(copy.bytes == source.bytes, "the data is right");
        must(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
        reach(3);
        expect_event(node.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
        must(dat_ep_free(ep));
    }
}

Holdings ask(const Card& card, Errand errand, const Pipe& answers) {
    const Child client{[&] {
        const Node node;
        start_connect(node.ep, card, std::array<uint8_t, 1>{errand});
        pause();
    }};
    return answers.take<Holdings>();
}

void print(int cycles, const Holdings& held) {
    std::cout << "after " << cycles << " cycles: " << held.descriptors << " descriptors, " << held.threads
              << " threads, " << held.resident_kib << " KiB resident (" << held.anonymous_kib << " not of files), "
              << held.virtual_kib << " KiB virtual" << std::endl;
}

void soak(int cycles, const char* command) {
    const Pipe answers;
    Child server{[&] {
        {
            Server serving;
            answers.put(serving.card());
            for (Errand errand = measure; errand != finish;) answers.put(serving.serve(errand));
        }
        require(command == nullptr || std::system(command) == 0, "nothing is left after the close");
    }};
    const auto card = answers.take<Card>();
    must(try_open(adapter_name().c_str()));  // The clients then start with their libraries loaded.

    int process = 0;
    const auto run_until = [&](int cycle, Errand errand) {
        for (; process * cycles_of_a_process < cycle; ++process) {
            Child client{[&] { run_client(card, process); }};
            require(client.wait() == 128 + SIGKILL, "client " + std::to_string(process) + " gets as far as its death");
        }
        const Holdings held = ask(card, errand, answers);
        print(cycle, held);
        return held;
    };
    ask(card, measure, answers);  // Measuring brings in code of its own.
    const Holdings warm = run_until(cycles / 10, measure);
    const Holdings last = run_until(cycles, finish);
    require(last.messages >= cycles - process, "the server had every message of the clients that lived");
    require(last.descriptors == warm.descriptors && last.threads == warm.threads,
            "descriptors and threads are constant");
    require(last.resident_kib - warm.resident_kib < most_growth_kib &&
                last.virtual_kib - warm.virtual_kib < most_growth_kib,
            "it grew by under 1 MiB");
    require(server.wait() == 0, "the server ends well");
}

}  // namespace
}  // namespace test

int main(int count, char** arguments) try {
    test::require(count > 1, "the number of cycles is given");
    test::soak(std::stoi(arguments[1]), count > 2 ? arguments[2] : nullptr);
    return 0;
} catch (const std::exception& failure) {
    std::cerr << "soak: " << failure.what() << '\n';
    return 1;
}
