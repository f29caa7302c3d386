// The base of a software transport's queue pairs. It owns its posted receives, unless it shares a queue.
// Used under the adapter's lock.
#pragma once

#include "providers/software/memory.h"
#include "providers/software/receive_queue.h"

namespace dapl::software {

class Qp : public transport::Qp {
public:
    Qp(transport::Host& host, const transport::QpAttr& setup);

    [[nodiscard]] const transport::QpAttr& setup() const { return setup_; }
    [[nodiscard]] Scope scope() const { return {pd_, number()}; }
    ReceiveQueue& receives() { return receives_; }

    Status post_receive(transport::WorkId id, transport::Segments segments) final {
        return receives_.post(id, segments);
    }

protected:
    void set_number(uint32_t number) { describe(number, setup_.requests.segments, setup_.receives.segments); }

private:
    transport::QpAttr setup_;
    uint32_t pd_;
    ReceiveQueue own_receives_;
    ReceiveQueue& receives_;
};

}  // namespace dapl::software
