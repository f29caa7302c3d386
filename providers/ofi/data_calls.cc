// The core's data path, compiled together with ours.
#include "dapl/entry/data_calls.h"

#include "providers/ofi/queue_pair.h"

namespace dapl::entry {

using Calls = DataCalls<ofi::RcQp, software::Qp, software::Cq, software::Srq>;

void add_data_calls(DAT_PROVIDER& table) { Calls::add_to(table); }
DAT_RETURN post_immediate(DAT_EP_HANDLE ep, va_list arguments) { return Calls::write_immediate(ep, arguments); }

}  // namespace dapl::entry
