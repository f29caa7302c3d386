// What a device can do, where no attribute tells or the attribute is wrong. It is found out by trying.
#pragma once

#include "providers/openib/verbs.h"

namespace dapl::openib {

class Port;

struct Abilities {
    bool resizes_cq{};
    bool arms_for_solicited{};
    bool creates_address_handles{};
    bool allocates_mws{};
};

/// The port's attributes and GIDs have been read.
Status probe(const Port& port, Abilities& abilities);

}  // namespace dapl::openib
