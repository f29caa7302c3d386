// A reliable QP. It owns the two halves of the data path, which its connection gives a wire. The engine's lock
// guards it.
#pragma once

#include "providers/ofi/receiver.h"
#include "providers/ofi/sender.h"

namespace dapl::ofi {

class RcQp final : public Qp {
public:
    RcQp(Engine& engine, const transport::QpAttr& attr, uint32_t number)
        : Qp{engine.host(), attr, engine.lock()},
          engine_{engine},
          sender_{*this, engine.keys()},
          receiver_{*this, engine} {
        set_number(number);
    }

    Status post(const transport::Request& request) override {
        const std::scoped_lock held{lock()};
        if (is_stopped()) [[unlikely]] {
            complete_request(request.id, DAT_DTO_ERR_FLUSHED);
        } else {
            engine_.note_activity();
            sender_.post(request);
        }
        return Status::ok();
    }

    Sender& sender() { return sender_; }
    Receiver& receiver() { return receiver_; }

private:
    void stop_link() override {
        sender_.stop();
        receiver_.stop();
    }
    void resume() override { receiver_.resume(); }
    [[nodiscard]] bool peer_lacks_receive() const override { return sender_.is_paused(); }

    Engine& engine_;
    Sender sender_;
    Receiver receiver_;
};

}  // namespace dapl::ofi
