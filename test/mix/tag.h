// What the mix puts into the cookies of its work, and into its software events.
#pragma once

#include <bit>

#include "test/support/node.h"

namespace test::mix {

struct Tag {
    /// An `end_of` event follows the connection event, and so must follow every completion of that queue.
    enum class Kind : uint16_t { request, receive, shared_receive, end_of_requests, end_of_receives, stop };

    Kind kind;
    uint16_t link;
    uint32_t index;

    [[nodiscard]] DAT_DTO_COOKIE as_cookie() const { return cookie(std::bit_cast<uint64_t>(*this)); }

    void post_to(DAT_EVD_HANDLE evd) const {
        DAT_EVENT event{};
        event.event_number = DAT_SOFTWARE_EVENT;
        event.event_data.software_event_data.pointer = std::bit_cast<void*>(*this);
        must(dat_evd_post_se(evd, &event));
    }

    static Tag of(const DAT_EVENT& event) {
        if (event.event_number == DAT_SOFTWARE_EVENT)
            return std::bit_cast<Tag>(event.event_data.software_event_data.pointer);
        return std::bit_cast<Tag>(event.event_data.dto_completion_event_data.user_cookie.as_64);
    }
};

}  // namespace test::mix
