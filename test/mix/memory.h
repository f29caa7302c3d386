// Owns the registered memory of an arena. Whatever no request owns is blank, and must stay so. Its owner's lock guards
// it.
#pragma once

#include <optional>

#include "test/mix/plan.h"
#include "test/support/node.h"

namespace test::mix {

class Memory {
public:
    Memory(const Node& node, const Arena& arena, size_t side);

    void fill(size_t buffer, Payload payload);
    [[nodiscard]] std::vector<DAT_LMR_TRIPLET> segments(size_t buffer) const;
    /// The whole arena, as the peer names it.
    [[nodiscard]] DAT_RMR_TRIPLET remote() const { return registered_.remote(); }

    /// The library may no longer touch the buffer. The first call keeps what it holds, and blanks it.
    void take_back(size_t buffer);
    void take_all_back();
    /// Takes all back straight after the free.
    void free_lmr();

    // These look at what has been kept, and throw if it is wrong.
    /// The rest of the buffer must have been blank.
    void expect(size_t buffer, Payload payload, const std::string& what) const;
    /// For work that has failed, and may have moved any part of its payload.
    void expect_nothing_private(size_t buffer, const std::string& what) const;
    void expect_blank() const;

private:
    const Arena& arena_;
    size_t side_;
    Buffer registered_;
    std::vector<std::optional<std::vector<uint8_t>>> kept_;
};

}  // namespace test::mix
