// The core's data path, compiled together with ours.
#include "dapl/entry/data_calls.h"

#include "providers/ofi/queue_pair.h"

void dapl::entry::add_data_calls(DAT_PROVIDER& table) { DataCalls<ofi::RcQp, ofi::RcQp, ofi::Cq>::add_to(table); }
