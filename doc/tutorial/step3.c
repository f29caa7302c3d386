/* Step 3 of the tutorial: the server of step 2 for many clients at once, with an SRQ and a CNO. Its clients are those
 * of step 2, unchanged.
 *
 *     step3 ADAPTER [COUNT]    ends once COUNT clients have left, or never
 */
#include "common.h"

enum { MAX_CLIENTS = 200, RECEIVE_COUNT = 32 };
/* The cookie of a receive is the index of its buffer. */
enum { SEND = RECEIVE_COUNT };

static char incoming[RECEIVE_COUNT][MESSAGE_SIZE];
static char outgoing[MESSAGE_SIZE] = "Your turn";

static struct {
    struct adapter adapter;
    DAT_EVD_HANDLE connections, completions;
    DAT_SRQ_HANDLE srq;
    struct region inboxes, outbox;
    int present, gone;
} server;

struct client {
    DAT_EP_HANDLE ep;
    struct region region;
    unsigned char area[AREA_SIZE];
};

static struct client* client_of(DAT_EP_HANDLE ep) {
    DAT_CONTEXT context;
    CHECK(dat_get_consumer_context(ep, &context));
    return context.as_ptr;
}

static void post_receive(size_t index) {
    DAT_LMR_TRIPLET buffer = {(uintptr_t)incoming[index], MESSAGE_SIZE, server.inboxes.local.lmr_context};
    CHECK(dat_srq_post_recv(server.srq, 1, &buffer, cookie(index)));
}

static void free_client(struct client* client) {
    CHECK(dat_ep_free(client->ep));
    CHECK(dat_lmr_free(client->region.lmr));
    free(client);
    --server.present;
}

static void on_request(DAT_CR_HANDLE request) {
    struct client* client = server.present < MAX_CLIENTS ? calloc(1, sizeof *client) : NULL;
    if (client == NULL) {
        CHECK(dat_cr_reject(request, 0, NULL));
        return;
    }
    ++server.present;
    client->region = register_memory(&server.adapter, client->area, AREA_SIZE, DAT_MEM_PRIV_ALL_FLAG);
    CHECK(dat_ep_create_with_srq(server.adapter.ia, server.adapter.pz, server.completions, server.completions,
                                 server.connections, server.srq, NULL, &client->ep));
    CHECK(dat_set_consumer_context(client->ep, (DAT_CONTEXT){.as_ptr = client}));

    DAT_RMR_TRIPLET key = swap_bytes(client->region.remote);
    if (dat_cr_accept(request, client->ep, sizeof key, &key) == DAT_SUCCESS) return;
    CHECK(dat_cr_reject(request, 0, NULL));
    free_client(client);
}

static void take_completions(void) {
    for (DAT_EVENT event; dat_evd_dequeue(server.completions, &event) == DAT_SUCCESS;) {
        const DAT_DTO_COMPLETION_EVENT_DATA* completion = &event.event_data.dto_completion_event_data;
        if (completion->user_cookie.as_64 == SEND) continue;
        /* The buffer goes back even if its receive has failed, since the other clients need it. */
        post_receive(completion->user_cookie.as_64);
        if (completion->status != DAT_DTO_SUCCESS) continue;

        struct client* client = client_of(completion->ep_handle);
        double_each_byte(client->area);
        /* A client that does not take its answers fills the queue, and is dropped. */
        if (dat_ep_post_send(client->ep, 1, &server.outbox.local, cookie(SEND), DAT_COMPLETION_DEFAULT_FLAG) !=
            DAT_SUCCESS)
            CHECK(dat_ep_disconnect(client->ep, DAT_CLOSE_ABRUPT_FLAG));
    }
}

static void on_connection_event(const DAT_EVENT* event) {
    if (event->event_number == DAT_CONNECTION_REQUEST_EVENT) {
        on_request(event->event_data.cr_arrival_event_data.cr_handle);
    } else if (event->event_number != DAT_CONNECTION_EVENT_ESTABLISHED) {
        /* Its last completions are on the other EVD, and must be taken while its EP exists. */
        take_completions();
        free_client(client_of(event->event_data.connect_event_data.ep_handle));
        printf("Client %d has left.\n", ++server.gone);
        fflush(stdout);
    }
}

int main(int argc, char** argv) {
    const int count = argc == 3 ? atoi(argv[2]) : 0;
    if (argc != 2 && count <= 0) fail("usage", "step3 ADAPTER [COUNT]");
    server.adapter = open_adapter(argv[1]);
    DAT_IA_HANDLE ia = server.adapter.ia;

    DAT_CNO_HANDLE cno = NULL;
    CHECK(dat_cno_create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
    CHECK(dat_evd_create(ia, 2 * MAX_CLIENTS, cno, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG, &server.connections));
    CHECK(dat_evd_create(ia, RECEIVE_COUNT + 16 * MAX_CLIENTS, cno, DAT_EVD_DTO_FLAG, &server.completions));
    CHECK(dat_evd_modify_cno(server.adapter.async_events, cno));

    DAT_SRQ_ATTR size = {.max_recv_dtos = RECEIVE_COUNT, .max_recv_iov = 1};
    CHECK(dat_srq_create(ia, server.adapter.pz, &size, &server.srq));
    server.inboxes = register_memory(&server.adapter, incoming, sizeof incoming, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    server.outbox = register_memory(&server.adapter, outgoing, sizeof outgoing, DAT_MEM_PRIV_LOCAL_READ_FLAG);
    for (size_t index = 0; index < RECEIVE_COUNT; ++index) post_receive(index);
    start_listening(&server.adapter, server.connections);

    while (count == 0 || server.gone < count) {
        DAT_EVD_HANDLE evd = NULL;
        DAT_EVENT event;
        CHECK(dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &evd));
        if (evd == server.completions) {
            take_completions();
        } else if (dat_evd_dequeue(evd, &event) != DAT_SUCCESS) {
            continue;
        } else if (evd == server.connections) {
            on_connection_event(&event);
        } else if (event.event_number == DAT_ASYNC_ERROR_IA_CATASTROPHIC) {
            fail("step3", "the adapter or its port has failed");
        }
    }

    CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    return 0;
}
