/* Step 2 of the tutorial: the server hands out the key to an area of its memory. The client writes numbers into it,
 * has the server double them, and reads them back.
 *
 *     step2 ADAPTER            the server
 *     step2 ADAPTER ADDRESS    the client
 */
#include "common.h"

enum work { RECEIVE, SEND, WRITE, READ };

static unsigned char area[AREA_SIZE];
static char incoming[MESSAGE_SIZE];
static char outgoing[MESSAGE_SIZE] = "Your turn";

static struct {
    DAT_EP_HANDLE ep;
    struct region inbox, outbox, area;
    DAT_RMR_TRIPLET servers_area;
    int is_done;
} side;

static void post_receive(void) {
    CHECK(dat_ep_post_recv(side.ep, 1, &side.inbox.local, cookie(RECEIVE), DAT_COMPLETION_DEFAULT_FLAG));
}

static void post_send(void) {
    CHECK(dat_ep_post_send(side.ep, 1, &side.outbox.local, cookie(SEND), DAT_COMPLETION_DEFAULT_FLAG));
}

static void on_request(DAT_CR_HANDLE request) {
    DAT_RMR_TRIPLET key = swap_bytes(side.area.remote);
    if (dat_cr_accept(request, side.ep, sizeof key, &key) != DAT_SUCCESS) CHECK(dat_cr_reject(request, 0, NULL));
}

static void on_server_completion(enum work work) {
    if (work != RECEIVE) return;
    double_each_byte(area);
    puts("Doubled the client's numbers.");
    side.is_done = 1;
    post_receive();
    post_send();
}

static void on_client_established(const DAT_CONNECTION_EVENT_DATA* answer) {
    if (answer->private_data_size >= (DAT_COUNT)sizeof side.servers_area)
        side.servers_area = swap_bytes(*(const DAT_RMR_TRIPLET*)answer->private_data);
    if (side.servers_area.segment_length != AREA_SIZE) {
        fputs("step2: the server has sent no key\n", stderr);
        CHECK(dat_ep_disconnect(side.ep, DAT_CLOSE_ABRUPT_FLAG));
        return;
    }

    for (size_t at = 0; at < AREA_SIZE; ++at) area[at] = at % 101;
    CHECK(dat_ep_post_rdma_write(side.ep, 1, &side.area.local, cookie(WRITE), &side.servers_area,
                                 DAT_COMPLETION_DEFAULT_FLAG));
    post_send();
}

/* The read puts its data where the write has taken its own from, so it waits for that completion too. */
static void on_client_completion(enum work work) {
    static int awaited = 2;
    if ((work == WRITE || work == RECEIVE) && --awaited == 0) {
        CHECK(dat_ep_post_rdma_read(side.ep, 1, &side.area.local, cookie(READ), &side.servers_area,
                                    DAT_COMPLETION_DEFAULT_FLAG));
    } else if (work == READ) {
        for (size_t at = 0; at < AREA_SIZE; ++at) {
            if (area[at] != 2 * (at % 101)) fail("step2", "a number is wrong");
        }
        printf("Read back %d doubled numbers.\n", AREA_SIZE);
        side.is_done = 1;
        CHECK(dat_ep_disconnect(side.ep, DAT_CLOSE_GRACEFUL_FLAG));
    }
}

int main(int argc, char** argv) {
    if (argc != 2 && argc != 3) fail("usage", "step2 ADAPTER [ADDRESS]");
    const int is_server = argc == 2;
    const struct adapter adapter = open_adapter(argv[1]);

    DAT_EVD_HANDLE events = NULL;
    CHECK(dat_evd_create(adapter.ia, 16, NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG, &events));
    CHECK(dat_ep_create(adapter.ia, adapter.pz, events, events, events, NULL, &side.ep));
    side.inbox = register_memory(&adapter, incoming, MESSAGE_SIZE, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    side.outbox = register_memory(&adapter, outgoing, MESSAGE_SIZE, DAT_MEM_PRIV_LOCAL_READ_FLAG);
    side.area = register_memory(&adapter, area, AREA_SIZE, DAT_MEM_PRIV_ALL_FLAG);

    post_receive();
    if (is_server) {
        start_listening(&adapter, events);
    } else {
        start_connecting(side.ep, argv[2]);
    }

    for (int is_open = 1; is_open;) {
        const DAT_EVENT event = next_event(events);
        const DAT_DTO_COMPLETION_EVENT_DATA* completion = &event.event_data.dto_completion_event_data;
        switch (event.event_number) {
            case DAT_CONNECTION_REQUEST_EVENT: on_request(event.event_data.cr_arrival_event_data.cr_handle); break;
            case DAT_CONNECTION_EVENT_ESTABLISHED:
                if (!is_server) on_client_established(&event.event_data.connect_event_data);
                break;
            case DAT_DTO_COMPLETION_EVENT:
                if (completion->status != DAT_DTO_SUCCESS) break;
                (is_server ? on_server_completion : on_client_completion)(completion->user_cookie.as_64);
                break;
            default: is_open = 0;
        }
    }

    CHECK(dat_ia_close(adapter.ia, DAT_CLOSE_ABRUPT_FLAG));
    if (!side.is_done) fail("step2", "the connection has ended before the work was done");
    return 0;
}
