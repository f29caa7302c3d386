/* Sends one message between two endpoints of one process.
 *
 *     cc example.c $(pkg-config --cflags --libs dat2) && ./a.out [ADAPTER]
 */
#include <dat2/udat.h>
#include <stdio.h>
#include <stdlib.h>

#define TRY(call) check(#call, call)

static void check(const char* call, DAT_RETURN result) {
    const char* type = NULL;
    const char* subtype = NULL;
    if (result == DAT_SUCCESS) return;
    dat_strerror(result, &type, &subtype);
    fprintf(stderr, "%s: %s %s\n", call, type, subtype);
    exit(1);
}

/* Waits up to ten seconds for an event, which must be the one expected. */
static DAT_EVENT await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER expected) {
    DAT_EVENT event;
    DAT_COUNT remaining = 0;
    TRY(dat_evd_wait(evd, 10000000, 1, &event, &remaining));
    if (event.event_number != expected) check("an unexpected event", DAT_ABORT);
    return event;
}

int main(int argc, char** argv) {
    static char memory[2][32] = {"Hello, DAT", ""};
    DAT_IA_HANDLE ia = NULL;
    DAT_IA_ATTR adapter;
    DAT_PZ_HANDLE pz = NULL;
    DAT_EVD_HANDLE errors = NULL;
    DAT_EVD_HANDLE events = NULL;
    DAT_EVD_HANDLE arrivals = NULL;
    DAT_EP_HANDLE sender = NULL;
    DAT_EP_HANDLE receiver = NULL;
    DAT_PSP_HANDLE psp = NULL;
    DAT_CONN_QUAL qualifier = 0;
    DAT_LMR_HANDLE lmr = NULL;
    DAT_REGION_DESCRIPTION region;
    DAT_LMR_TRIPLET segment;
    DAT_DTO_COOKIE cookie = {NULL};
    DAT_EVENT event;

    /* An adapter, a protection zone, and two queues of events. */
    TRY(dat_ia_open(argc > 1 ? argv[1] : "ofa-v2-shm", 8, &errors, &ia));
    TRY(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &adapter, 0, NULL));
    TRY(dat_pz_create(ia, &pz));
    TRY(dat_evd_create(ia, 8, NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG, &events));
    TRY(dat_evd_create(ia, 8, NULL, DAT_EVD_DTO_FLAG, &arrivals));

    /* Only registered memory can be sent from or received into. */
    region.for_va = memory;
    TRY(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof memory, pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr,
                       &segment.lmr_context, NULL, NULL, NULL));
    segment.segment_length = sizeof memory[0];

    /* One endpoint connects, and the other accepts. Each then hears that it is established. */
    TRY(dat_ep_create(ia, pz, events, events, events, NULL, &sender));
    TRY(dat_ep_create(ia, pz, arrivals, events, events, NULL, &receiver));
    TRY(dat_psp_create_any(ia, &qualifier, events, DAT_PSP_CONSUMER_FLAG, &psp));
    TRY(dat_ep_connect(sender, adapter.ia_address_ptr, qualifier, DAT_TIMEOUT_INFINITE, 0, NULL, DAT_QOS_BEST_EFFORT,
                       DAT_CONNECT_DEFAULT_FLAG));
    event = await(events, DAT_CONNECTION_REQUEST_EVENT);
    TRY(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, receiver, 0, NULL));
    await(events, DAT_CONNECTION_EVENT_ESTABLISHED);
    await(events, DAT_CONNECTION_EVENT_ESTABLISHED);

    /* A send lands in the oldest receive that is posted. */
    segment.virtual_address = (uintptr_t)memory[1];
    TRY(dat_ep_post_recv(receiver, 1, &segment, cookie, DAT_COMPLETION_DEFAULT_FLAG));
    segment.virtual_address = (uintptr_t)memory[0];
    TRY(dat_ep_post_send(sender, 1, &segment, cookie, DAT_COMPLETION_DEFAULT_FLAG));
    event = await(arrivals, DAT_DTO_COMPLETION_EVENT);
    if (event.event_data.dto_completion_event_data.status == DAT_DTO_SUCCESS) printf("received: %s\n", memory[1]);

    /* An abrupt close frees all that is left. */
    TRY(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
    return 0;
}
