// The core's data path, compiled together with ours.
#include "dapl/entry/data_calls.h"

#include "providers/shm/queue_pair.h"

void dapl::entry::add_data_calls(DAT_PROVIDER& table) { DataCalls<shm::RcQp, software::Qp, shm::Cq>::add_to(table); }
