/* Step 1 of the tutorial: two processes connect, and each sends the other a message.
 *
 *     step1 ADAPTER            the server
 *     step1 ADAPTER ADDRESS    the client
 */
#include "common.h"

enum work { RECEIVE, SEND };

int main(int argc, char** argv) {
    if (argc != 2 && argc != 3) fail("usage", "step1 ADAPTER [ADDRESS]");
    const int is_server = argc == 2;
    const struct adapter adapter = open_adapter(argv[1]);

    DAT_EVD_HANDLE events = NULL;
    DAT_EP_HANDLE ep = NULL;
    CHECK(dat_evd_create(adapter.ia, 16, NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG, &events));
    CHECK(dat_ep_create(adapter.ia, adapter.pz, events, events, events, NULL, &ep));

    static char incoming[MESSAGE_SIZE];
    static char outgoing[2][MESSAGE_SIZE] = {"Hello from the client", "Hello from the server"};
    struct region inbox = register_memory(&adapter, incoming, MESSAGE_SIZE, DAT_MEM_PRIV_LOCAL_WRITE_FLAG);
    struct region outbox = register_memory(&adapter, outgoing[is_server], MESSAGE_SIZE, DAT_MEM_PRIV_LOCAL_READ_FLAG);

    CHECK(dat_ep_post_recv(ep, 1, &inbox.local, cookie(RECEIVE), DAT_COMPLETION_DEFAULT_FLAG));
    if (is_server) {
        start_listening(&adapter, events);
    } else {
        start_connecting(ep, argv[2]);
    }

    int is_done = 0;
    for (int is_open = 1; is_open;) {
        const DAT_EVENT event = next_event(events);
        DAT_CR_HANDLE request = event.event_data.cr_arrival_event_data.cr_handle;
        const DAT_DTO_COMPLETION_EVENT_DATA* completion = &event.event_data.dto_completion_event_data;
        switch (event.event_number) {
            case DAT_CONNECTION_REQUEST_EVENT:
                /* The one EP cannot accept a second client. */
                if (dat_cr_accept(request, ep, 0, NULL) != DAT_SUCCESS) CHECK(dat_cr_reject(request, 0, NULL));
                break;
            case DAT_CONNECTION_EVENT_ESTABLISHED:
                if (!is_server)
                    CHECK(dat_ep_post_send(ep, 1, &outbox.local, cookie(SEND), DAT_COMPLETION_DEFAULT_FLAG));
                break;
            case DAT_DTO_COMPLETION_EVENT:
                /* Work that was flushed or has failed needs no action, since a connection event follows. */
                if (completion->status != DAT_DTO_SUCCESS || completion->user_cookie.as_64 != RECEIVE) break;
                printf("Received: %.*s\n", (int)completion->transfered_length, incoming);
                is_done = 1;
                if (is_server) {
                    CHECK(dat_ep_post_recv(ep, 1, &inbox.local, cookie(RECEIVE), DAT_COMPLETION_DEFAULT_FLAG));
                    CHECK(dat_ep_post_send(ep, 1, &outbox.local, cookie(SEND), DAT_COMPLETION_DEFAULT_FLAG));
                } else {
                    CHECK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
                }
                break;
            default: /* Every other connection event is the last one. */ is_open = 0;
        }
    }

    CHECK(dat_ia_close(adapter.ia, DAT_CLOSE_ABRUPT_FLAG));
    if (!is_done) fail("step1", "the connection has ended before a message came");
    return 0;
}
