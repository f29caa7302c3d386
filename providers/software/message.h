// What a requester asks of its peer's responder. Each link has its own encoding of it.
#pragma once

#include <array>

#include "dapl/transport/work.h"

namespace dapl::software {

enum class Opcode : uint8_t { send = 1, write, read, fetch_add, compare_swap };

/// Of an atomic.
struct Operands {
    uint64_t operand;  ///< The addend, or the value to compare with.
    uint64_t swap;
};

/// A link may carry its data in several fragments, each of which repeats this.
struct Message {
    enum Flag : uint8_t { solicited = 1, with_immediate = 2, with_invalidate = 4 };
    static constexpr uint8_t all_flags = 7;

    Opcode opcode;
    uint8_t flags;
    uint32_t length;
    uint32_t key;
    uint32_t immediate;
    uint64_t address;
    Operands operands{};

    static Message of(const transport::Request& request) {
        // Indexed by Operation. A bind sends nothing.
        constexpr std::array opcodes{Opcode::send,      Opcode::send,         Opcode::send,
                                     Opcode::write,     Opcode::write,        Opcode::read,
                                     Opcode::fetch_add, Opcode::compare_swap, Opcode::write};
        using enum transport::Operation;
        const transport::Operation operation = request.operation;
        const bool is_empty = request.length == 0;
        return {
            .opcode = operation == read && is_empty ? Opcode::write : opcodes[static_cast<size_t>(operation)],
            .flags = static_cast<uint8_t>(((request.flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0 ? solicited : 0) |
                                          (operation == write_immediate ? with_immediate : 0) |
                                          (operation == send_invalidate ? with_invalidate : 0)),
            .length = request.length,
            .key = request.rkey,
            .immediate = request.immediate,
            .address = request.remote_address,
            .operands = {request.operand, request.swap}};
    }

    [[nodiscard]] bool has(uint8_t any_of) const { return (flags & any_of) != 0; }
    [[nodiscard]] bool is_atomic() const { return opcode >= Opcode::fetch_add; }
    [[nodiscard]] bool has_response() const { return opcode >= Opcode::read; }
    [[nodiscard]] bool needs_receive() const {
        return opcode == Opcode::send || (opcode == Opcode::write && has(with_immediate));
    }
};

}  // namespace dapl::software
