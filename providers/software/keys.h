// What a key means to a transport that checks keys itself. Any thread may use these.
#pragma once

#include <memory>

#include "dapl/transport/memory.h"

namespace dapl::software {

using transport::Operation;
using transport::Request;

inline constexpr uint32_t max_segments = 32;

/// The QP that an access comes through, on the side that owns the memory.
struct Scope {
    uint32_t pd{};
    uint32_t qp_num{};
};

/// What a key gives access to.
struct Grant {
    uint32_t access{};
    uint32_t pd{};
    uint32_t qp_num{};  ///< The only QP that an MW works through, or 0 for any.
    uint32_t parent{};  ///< For an MW, the key of its MR.
    uint64_t base{};    ///< The address that consumers know its first byte by.
    uint64_t address{};
    uint64_t length{};

    /// The real address of a range, or 0 unless this gives `wanted` to all of it. `is_valid(key)` looks up a parent.
    template <class IsValid>
    [[nodiscard]] uint64_t resolve(const transport::Segment& range, transport::AccessFlags wanted, Scope scope,
                                   IsValid is_valid) const {
        const uint64_t offset = range.virtual_address - base;
        if ((access & wanted) == 0 || pd != scope.pd) [[unlikely]]
            return 0;
        if (parent != 0) [[unlikely]] {
            if (!is_valid(parent) || (qp_num != 0 && qp_num != scope.qp_num)) return 0;
        }
        if (offset > length || range.segment_length > length - offset) [[unlikely]]
            return 0;
        return address + offset;
    }
};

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
