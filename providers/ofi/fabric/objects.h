// Chooses a libfabric provider, and owns an enabled FI_EP_RDM endpoint of it with all that it is bound to.
#pragma once

#include "providers/ofi/fabric/fabric.h"
#include "providers/ofi/fabric/library.h"

namespace dapl::ofi {

struct Objects {
    Status open(const FabricChoice& choice);

    Owned<fi_info> info;
    Owned<fid_fabric> fabric;
    Owned<fid_eq> eq;  ///< Null where the provider has none.
    Owned<fid_domain> domain;
    Owned<fid_cq> cq;
    Owned<fid_av> av;
    Owned<fid_ep> ep;
    int wait_descriptor = -1;  ///< The CQ's, where the provider has one.
};

}  // namespace dapl::ofi
