#include "providers/ofi/fabric/buffer_pool.h"

#include <sys/mman.h>

namespace dapl::ofi {

void BufferPool::Unmap::operator()(std::byte* start) const {
    if (!is_library_gone) munmap(start, size);  // Otherwise the endpoint is still open.
}

Status BufferPool::grow(const Objects& objects, uint32_t count, List<Buffer>& list) {
    const size_t size = size_t{count} * max_packet_size;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return fail_errno(errno, "mmap", "the fabric's buffers", DAT_RESOURCE_MEMORY);
    Slab slab{.memory{static_cast<std::byte*>(start), Unmap{size}}, .mr{}, .buffers{}};
    // After a fork, the card must not be left with the child's copy of a page.
    if (madvise(start, size, MADV_DONTFORK) != 0)
        return fail_errno(errno, "madvise", "the fabric's buffers", DAT_RESOURCE_MEMORY);

    const uint64_t key = slabs_.size() + 1;  // For a provider that does not choose its own.
    DAPL_TRY(check("fi_mr_reg", open_into(slab.mr, [&](auto made) {
                       return fi_mr_reg(objects.domain.get(), start, size, FI_SEND | FI_RECV, 0, key, 0, made, nullptr);
                   })));
    if ((objects.info->domain_attr->mr_mode & FI_MR_ENDPOINT) != 0) {
        DAPL_TRY(check("fi_mr_bind", fi_mr_bind(slab.mr.get(), &objects.ep->fid, 0)));
        DAPL_TRY(check("fi_mr_enable", fi_mr_enable(slab.mr.get())));
    }

    slab.buffers.resize(count);
    Slab& kept = slabs_.emplace_back(std::move(slab));
    std::byte* next = kept.memory.get();
    for (Buffer& each : kept.buffers) {
        each.start = std::exchange(next, next + max_packet_size);
        each.descriptor = fi_mr_desc(kept.mr.get());
        list.push_back(each);
    }
    return Status::ok();
}

void BufferPool::deregister() {
    for (Slab& each : slabs_) each.mr.reset();
}

}  // namespace dapl::ofi
