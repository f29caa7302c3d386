// Puts what a verbs port can do into DAT's terms.
#pragma once

#include "providers/openib/port.h"

namespace dapl::openib {

transport::Capabilities capabilities_of(const Port& port, const char* manager_name);

}  // namespace dapl::openib
