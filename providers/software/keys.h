// What a key means to a transport that checks keys itself. Any thread may use these.
#pragma once

#include <atomic>
#include <memory>

#include "dapl/transport/memory.h"

namespace dapl::software {

inline constexpr uint32_t max_segments = 32;

/// The queue pair that an access comes through, on the side that owns the memory.
struct Scope {
    uint32_t pd{};
    uint32_t queue{};
};

/// What a key gives access to.
struct Grant {
    uint32_t access{};
    uint32_t pd{};
    uint32_t queue{};   ///< The only queue pair that it works through, or 0 for any.
    uint32_t parent{};  ///< For a window, the key of its region.
    uint64_t base{};    ///< The address that consumers know its first byte by.
    uint64_t address{};
    uint64_t length{};

    /// The real address of a range, or 0 unless this gives `right` to all of it.
    [[nodiscard]] uint64_t resolve(uint64_t start, uint64_t size, transport::AccessFlags access, Scope scope) const {
        const uint64_t offset = start - base;
        const bool is_allowed = (access & access) != 0 && pd == scope.pd && (queue == 0 || queue == scope.queue);
        return is_allowed && offset <= length && size <= length - offset ? address + offset : 0;
    }
};

/// Carries out a fetch-and-add, or else a compare-and-swap. Returns the word's earlier value.
inline uint64_t change_word(uint64_t address, bool is_add, uint64_t operand, uint64_t swap) {
    const std::atomic_ref word{*reinterpret_cast<uint64_t*>(address)};
    if (is_add) return word.fetch_add(operand);
    word.compare_exchange_strong(operand, swap);
    return operand;
}

/// Owns a place in a table of keys.
class Key : public transport::Resource {
public:
    /// Returns its new value. It must grant nothing.
    virtual uint32_t grant(const Grant& grant) = 0;
    /// Once this returns, nobody is using it.
    virtual void revoke() = 0;
};

class KeySource {
public:
    virtual Status make_key(std::unique_ptr<Key>& key) = 0;

protected:
    ~KeySource() = default;
};

}  // namespace dapl::software
