// Memory that shares no cache line with any other. What a post or a poll writes lives in it, so that threads
// with their own EPs and EVDs do not slow each other down.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

namespace dapl {

inline constexpr size_t cache_line = 64;

constexpr size_t round_up_to_lines(size_t size) { return (size + cache_line - 1) & ~(cache_line - 1); }

/// Returns null where there is no memory. Old allocators replace posix_memalign, and not the aligned_alloc that
/// an aligned `new` would call.
inline void* try_allocate_lines(size_t size) {
    void* block = nullptr;
    return posix_memalign(&block, cache_line, round_up_to_lines(size)) == 0 ? block : nullptr;
}

inline void* allocate_lines(size_t size) {
    if (void* block = try_allocate_lines(size)) return block;
    throw std::bad_alloc{};
}

/// A base for such objects.
struct alignas(cache_line) CacheAligned {
    static void* operator new(size_t size) { return allocate_lines(size); }
    static void operator delete(void* block) { std::free(block); }
};

struct FreeLines {
    void operator()(void* block) const { std::free(block); }
};
/// An array of plain data, which is not touched until it is used.
template <class T>
using Lines = std::unique_ptr<T[], FreeLines>;

template <class T>
Lines<T> make_lines(size_t count) {
    return Lines<T>{static_cast<T*>(allocate_lines(count * sizeof(T)))};
}

}  // namespace dapl
