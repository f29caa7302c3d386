// The lines of a transcript that may differ. Each belongs to a row of doc/compatibility.md.
#pragma once

#include <vector>

namespace test::differential {

/// The last three are regular expressions, which must match whole.
struct KnownDifference {
    const char* row;
    const char* label;  ///< "provider/case/label". Every provider has a name of three letters.
    const char* reference;
    const char* ours;
};

inline const std::vector<KnownDifference> known_differences{
    {"messages", ".../where_messages_go/size_of.*", "0|1", "0|1"},
    {"the details of an error",
     ".../"
     "(connect_arguments|odd_attributes|waiters|wrong_handles|zone_of_a_shared_queue|shared_queue|too_many_software_"
     "events|changing_other_fields|posts_in_the_wrong_state)/.*",
     "INVALID_.*", "INVALID_.*"},
    {"the details of an error", ".../opening_other_lines/.*", "PROVIDER_NOT_FOUND NAME_NOT_REGISTERED",
     "PROVIDER_NOT_FOUND.*"},
    {"the details of an error", ".../too_many_segments/.*", "INTERNAL_ERROR without class",
     "INVALID_PARAMETER INVALID_ARG2"},
    {"the details of an error", ".../(changing_sizes_after_receives/dat_ep_modify|datagrams/send).*", "INVALID_.*",
     "INVALID_.*"},
    {"a qualifier that the same IA has already", ".../qualifier_in_use/by this open: .*", "CONN_QUAL_IN_USE",
     "CONN_QUAL_IN_USE without class"},
    {"`dat_strerror`", ".../error_names/(2148794368|6562[1-4]): .*", "INVALID_PARAMETER.*", "success"},
    {"`dat_strerror`", ".../error_names/65597: .*", ".*_RCV", ".*_RECV"},
    {"attributes of the IA and the provider",
     ".../adapter_attributes/.*(max_ep_per_srq|max_recv_per_srq|max_srqs|zb_supported|vendor_name).*", "0?", ".*"},
    {"attributes of the IA and the provider",
     ".../provider_attributes/"
     "(DAT_COUNTERS|DAT_IB_TRANSPORT_TYPE|DAT_IB_UD|provider.(completion_flags_supported|ep_creator|srq_supported))",
     "0?", ".*"},
    {"attributes of the IA and the provider", ".../provider_attributes/merging", ".*", "1+"},
    {"addresses in an EP or a CR", ".../addresses_of_a_connection/.*param.(comm.type|local_port_qual != 0)", "0", "1"},
    {"addresses in an EP or a CR", "ucm/.*param.remote_ia_address_ptr->sa_family == .*", "0", "1"},
    {"queries of an EVD, a CNO or an SRQ", ".../evd_query/param.evd_state", "5", "53"},
    {"queries of an EVD, a CNO or an SRQ", ".../notifiers/param.proxy_type", "1", "0"},
    {"queries of an EVD, a CNO or an SRQ", ".../shared_queue/param.available_dto_count", "-2", "2"},
    {"`dat_ep_get_status`", ".../idleness/.*_idle", "0|1", "0|1"},
    {"calls that the reference lacks", ".../(calls_that_the_reference_lacks|counters|datagrams|regions)/.*",
     "NOT_IMPLEMENTED.*|INSUFFICIENT_RESOURCES RESOURCE_MEMORY_REGION", "success"},
    {"calls that the reference lacks", ".../handles/dat_.*", "INVALID_HANDLE", "success"},
    {"calls that the reference lacks", ".../handles/type", "0", "9"},
    {"calls that the reference lacks", ".../handles/static_cast.*", "1", ".*"},
    {"lines of `dat.conf`", ".../opening_other_lines/(old|windows): .*", "PROVIDER_NOT_FOUND.*", "success"},
    {"lines of `dat.conf`", ".../listing/room for (0|16): count", "4", "5"},
    {"what an EVD may take", ".../evd_flags/.*dat_evd_create.*", "INVALID_PARAMETER INVALID_ARG4", "success"},
    {"what an EVD may take", ".../software_events/post_software.*", "INVALID_PARAMETER INVALID_ARG1", "success"},
    {"what an EVD may take", ".../async_evd/shared with an open of two: dat_ia_open.*", "INVALID_HANDLE.*", "success"},
    {"an EP with a queue of depth 0, or no receive segments",
     ".../odd_attributes/no (receives|requests|receive segments): .*", "INVALID_PARAMETER INVALID_ARG6", "success"},
    {"an EP with default attributes", ".../default_attributes/attr.(max_.*_iov|srq_soft_hw)", "0|4", "16|-1"},
    {"a request queue whose work has finished", ".../queue_full_of_(finished|suppressed)_requests/.*",
     "INSUFFICIENT_RESOURCES.*", "success"},
    {"a CR and an EP of two lines of `dat.conf`", ".../accepting_on_another_line/dat_cr_accept.*", "success",
     "INVALID_HANDLE INVALID_HANDLE_EP"},
    {"the operation of a plain completion", ".../fields_of_a_completion/operation of a receive", "0", "3"},
    {"a failed receive", ".../fields_of_a_completion/number of a flushed receive", "262144", "1"},
    {"a receive from an SRQ", ".../shared_queue/server.receives ep_handle", "the SRQ", "server EP"},
    {"an unsolicited or unsignalled completion", ".../quiet_receives_as_specified/woken before the timeout", "1", "0"},
    {"a CNO", ".../notifier_(with_events_left|that_comes_late)/.*dat_cno_wait.*", "success|QUEUE_EMPTY.*",
     "success|QUEUE_EMPTY.*"},
    {"a full EVD", ".../overflow_of_a_connection_evd/client.connections", "TIMEOUT_EXPIRED", "event 16386"},
    {"a full EVD", ".../overflow_of_a_connection_evd/client.async_events dat_handle", "an unknown pointer", "the EVD"},
    {"a full EVD", ".../too_many_software_events/side.async_events", "event 32769", "TIMEOUT_EXPIRED"},
    {"a change of LID, P_Key table or subnet manager", ".../harmless_port_events/.*", "event 32770", "TIMEOUT_EXPIRED"},
    {"RDMA sizes and read counts of an EP",
     ".../changing_fields_that_the_reference_keeps/attr.max_rdma_(size|read_in|read_out)", "4|1048576", "2|4096"},
    {"RDMA sizes and read counts of an EP", ".../more_reads_than_the_peer_takes/.*max_rdma_read_out", "2", "4"},
    {"a graceful disconnect", ".../graceful_disconnect_with_work_in_flight/client.requests( status)?",
     "a failed completion|1", "event 1|0"},
    {"a UD connect", ".../datagrams/state", "6|12", "9"},
    {"a UD connect", ".../unanswered_datagram_connect/sides.client.connections", "TIMEOUT_EXPIRED", "event 262148"},
    {"connection events on ucm", "ucm/(nobody_listens|freeing_a_connected_endpoint)/(sides.client.connections|state)",
     "event 262147|6|TIMEOUT_EXPIRED", "event 16387|11|event 16389"},
    {"private data of an accept on ucm", "ucm/longer_private_data_in_the_answer/.*private data is long enough", "0",
     "1"},
    {"`dat_evd_resize`", ".../resizing_(a_dto_evd|an_evd_that_has_events)/end", "hangs|crashes", "finishes"},
    {"`dat_ep_modify` on cma", "cma/changing_(flags_after_receives|other_fields)/end", "crashes|hangs|gives up",
     "finishes"},
    {"the second connection of an EP", ".../connecting_again/second: side->connections", "TIMEOUT_EXPIRED",
     "event 16389"},
    {"a graceful close with a CNO left", ".../closing/end", "crashes", "finishes"},
    {"a provider's library", ".../unloading/dlopen.*", "0", "1"},
};

}  // namespace test::differential
