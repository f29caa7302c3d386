#include "dat/datctl/failure.h"

namespace datctl {
namespace {

const char* in_words(DAT_RETURN result) {
    switch (DAT_GET_TYPE(result)) {
        case DAT_CONN_QUAL_IN_USE: return "another program listens on that qualifier";
        case DAT_CONN_QUAL_UNAVAILABLE: return "no such qualifier is to be had";
        case DAT_INSUFFICIENT_RESOURCES: return "the adapter is short of memory, descriptors or queues";
        case DAT_INVALID_ADDRESS: return "the adapter cannot use that address";
        case DAT_INVALID_PARAMETER: return "the adapter does not take that value";
        case DAT_INVALID_STATE: return "the connection is in no state for it";
        case DAT_LENGTH_ERROR: return "it is longer than the adapter allows";
        case DAT_MODEL_NOT_SUPPORTED:
        case DAT_NOT_IMPLEMENTED: return "the adapter cannot do that";
        case DAT_PRIVILEGES_VIOLATION: return "this user may not do that";
        case DAT_PROVIDER_NOT_FOUND: return "there is no such adapter, or its device or its library is absent";
        default: return "the provider has refused it, and DAPL_LOG=debug may show why";
    }
}

}  // namespace

std::string describe(DAT_RETURN result) {
    const char* type = "";
    const char* subtype = "";
    dat_strerror(result, &type, &subtype);
    return std::string{in_words(result)} + " (" + type + (*subtype != '\0' ? ", " : "") + subtype + ')';
}

std::string describe(DAT_DTO_COMPLETION_STATUS status) {
    switch (status) {
        case DAT_DTO_ERR_FLUSHED: return "the connection was lost";
        case DAT_DTO_ERR_TRANSPORT: return "the server does not answer (is its host down or cut off?)";
        case DAT_DTO_ERR_REMOTE_ACCESS: return "the server has refused access to its memory";
        case DAT_DTO_ERR_REMOTE_RESPONDER: return "the server could not carry out a transfer";
        case DAT_DTO_ERR_RECEIVER_NOT_READY: return "the server has posted no receive";
        case DAT_DTO_ERR_LOCAL_LENGTH: return "a message was longer than its buffer";
        default: return "the adapter could not carry out a transfer (DTO status " + std::to_string(status) + ')';
    }
}

void give_up(const char* call, DAT_RETURN result) { throw Failure{call + (" failed: " + describe(result))}; }

const char* describe(DAT_EVENT_NUMBER ending) {
    switch (ending) {
        case DAT_CONNECTION_EVENT_NON_PEER_REJECTED: return "nothing listens there (is datctl serving on that host?)";
        case DAT_CONNECTION_EVENT_PEER_REJECTED: return "the server has rejected us (its own output says why)";
        case DAT_CONNECTION_EVENT_TIMED_OUT: return "the connect timed out (is a firewall in the way?)";
        default: return "it cannot be reached (is its host down, or is a firewall in the way?)";
    }
}

}  // namespace datctl
