// Owns the registered memory that is all that libfabric ever sees. The endpoint's lock guards it.
#pragma once

#include <list>

#include "providers/ofi/fabric/objects.h"
#include "providers/ofi/fabric/packet.h"
#include "providers/ofi/fabric/peers.h"

namespace dapl::ofi {

/// Room for one packet. It is also the context of its operation, in which the provider may keep what it likes.
struct Buffer : fi_context2, ListHook<> {
    [[nodiscard]] PacketHeader& header() const { return *reinterpret_cast<PacketHeader*>(start); }
    [[nodiscard]] std::byte* payload() const { return start + sizeof(PacketHeader); }

    std::byte* start{};
    void* descriptor{};
    uint32_t size{};             ///< Of the payload that has arrived.
    std::shared_ptr<Peer> peer;  ///< Only while it is being sent.
};

class BufferPool {
public:
    /// Makes more, and adds them to the list.
    Status grow(const Objects& objects, uint32_t count, List<Buffer>& list);
    /// The memory stays.
    void deregister();

private:
    struct Unmap {
        void operator()(std::byte* start) const;
        size_t size;
    };
    struct Slab {
        std::unique_ptr<std::byte, Unmap> memory;
        Owned<fid_mr> mr;
        std::vector<Buffer> buffers;
    };

    std::list<Slab> slabs_;
};

}  // namespace dapl::ofi
