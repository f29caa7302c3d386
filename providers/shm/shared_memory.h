// Owns the mapping of a sealed memfd. The file has no name, and goes with its last mapping.
#pragma once

#include <cstddef>

#include "dapl/support/descriptor.h"

namespace dapl::shm {

class SharedMemory : boost::noncopyable {
public:
    /// What `ulimit -f` allows.
    static size_t max_size();

    SharedMemory() = default;
    ~SharedMemory();

    /// Makes zeroed memory. `file` is what to send to a peer.
    Status create(const char* name, size_t size, Descriptor& file);
    /// Maps a peer's file for reading, if its size is within those bounds and cannot shrink under us.
    Status adopt(const Descriptor& file, size_t min_size, size_t max_size);
    /// For that many bytes at its start.
    Status make_writable(size_t size);

    [[nodiscard]] size_t size() const { return size_; }
    template <class T>
    [[nodiscard]] T& as() const {
        return *static_cast<T*>(address_);
    }

private:
    Status map(const Descriptor& file, size_t size, int protection);

    void* address_{};
    size_t size_{};
};

}  // namespace dapl::shm
