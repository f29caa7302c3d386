// The core's data path, compiled together with ours.
#include "dapl/entry/data_calls.h"

#include "providers/openib/queue_pair.h"

void dapl::entry::add_data_calls(DAT_PROVIDER& table) { DataCalls<openib::Qp, openib::Qp, openib::Cq>::add_to(table); }
