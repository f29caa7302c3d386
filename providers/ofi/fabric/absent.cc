// Takes the place of this folder where libfabric's headers were not found.
#include "providers/ofi/fabric/fabric.h"

dapl::Status dapl::ofi::open_fabric(transport::Host& /*host*/, PolledLinks& /*polled*/, const FabricChoice& choice,
                                    std::chrono::milliseconds /*timeout*/, std::unique_ptr<Fabric>& /*fabric*/) {
    return fail(error(DAT_PROVIDER_NOT_FOUND, DAT_RESOURCE_DEVICE),
                "there is no provider \"%s\", since dapl-ng was built without libfabric (configure it --with-fabric)",
                choice.provider.c_str());
}
