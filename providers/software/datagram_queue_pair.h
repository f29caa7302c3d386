// The base of a UD QP whose datagrams go through a socket. It owns that socket, and its own lock guards it.
#pragma once

#include "providers/software/queue_pair.h"

namespace dapl::software {

inline constexpr uint32_t datagram_mtu = 4096;

/// `Keys` is as for for_each_iovec().
template <class Keys>
class DatagramQp : public Qp {
public:
    template <class KeyTable>
    DatagramQp(transport::Host& host, const transport::QpAttr& attr, KeyTable& keys)
        : Qp{host, attr},
          keys_{keys},
          watch_{host.reactor(), call<&DatagramQp::on_readable>(this)},
          timer_{host.reactor(), call<&DatagramQp::on_timer>(this)} {}

    Status post(const Request& request) final {
        const std::scoped_lock held{*this};
        if (is_stopped()) return flush_new_request();
        auto& work = requests().template push<Datagram>();
        work.is_inline = is_inline(request);
        work.keep_source(request.segments, &work + 1);
        work.destination = {static_cast<AddressHandle*>(request.destination)->route, request.rkey};
        work.deadline = Clock::now() + send_timeout;
        if (requests().size() == 1) send_posted();
        return Status::ok();
    }

protected:
    struct Destination {
        transport::Route route;
        uint32_t qp_num;
    };

    /// Takes a non-blocking socket that is bound. The top bit of `number` keeps it apart from those of reliable QPs.
    Status start(Descriptor socket, uint32_t number) {
        assert(number >> 31 == 1);
        socket_ = std::move(socket);
        set_number(number);
        return watch_.start(socket_.get());
    }

private:
    /// A datagram that finds no room waits this long before it is dropped.
    static constexpr std::chrono::milliseconds send_timeout{500};
    static constexpr std::chrono::milliseconds retry_interval{1};

    struct Datagram : Work {
        Destination destination;
        Clock::time_point deadline;
    };
    static_assert(sizeof(Datagram) <= sizeof(Send));

    /// Returns as sendmsg(2) does.
    virtual ssize_t send(int socket, const Destination& destination, std::span<const std::byte> bytes) = 0;
    /// Returns the size of the next datagram, or nothing if that is not for this QP.
    virtual std::optional<size_t> receive(int socket, std::span<std::byte> bytes) = 0;

    /// Returns false if there is no room now. As on a fabric, a datagram that can reach nobody is dropped.
    bool try_to_send(const Destination& destination, std::span<const std::byte> bytes) {
        const dat::NoCancellation no_cancellation;
        return send(socket_.get(), destination, bytes) >= 0 || (errno != EAGAIN && errno != ENOBUFS && errno != ENOMEM);
    }

    void send_posted() {
        while (requests().size() > 0) {
            const auto& work = requests().template at<Datagram>(0);
            std::array<std::byte, datagram_mtu> bytes;
            const Range source{work.segments, DAT_MEM_PRIV_LOCAL_READ_FLAG, scope(), 0, work.is_inline};
            const bool is_allowed = gather(keys_, source, bytes.data(), work.length);
            if (is_allowed && !try_to_send(work.destination, {bytes.data(), work.length}) &&
                Clock::now() < work.deadline)
                return timer_.start(retry_interval);
            complete_request(is_allowed ? DAT_DTO_SUCCESS : DAT_DTO_ERR_LOCAL_PROTECTION);
        }
    }
    void on_timer() {
        const std::scoped_lock held{*this};
        send_posted();
    }

    /// As on a fabric, a datagram that finds no receive is dropped.
    void on_readable() {
        using transport::datagram_header_size;
        std::array<std::byte, datagram_header_size + datagram_mtu> bytes;
        const std::optional<size_t> size = receive(socket_.get(), std::span{bytes}.subspan(datagram_header_size));
        if (!size) return;
        std::fill_n(bytes.begin(), datagram_header_size, std::byte{});
        const auto length = static_cast<uint32_t>(datagram_header_size + *size);

        const std::scoped_lock held{*this};
        const Receive* posted = next_receive();
        if (posted == nullptr) return;
        DAT_DTO_COMPLETION_STATUS status = DAT_DTO_ERR_LOCAL_LENGTH;
        if (length <= posted->length) {
            const Range target{posted->segments, DAT_MEM_PRIV_LOCAL_WRITE_FLAG, receive_scope(), 0};
            status = scatter(keys_, target, bytes.data(), length) ? DAT_DTO_SUCCESS : DAT_DTO_ERR_LOCAL_PROTECTION;
        }
        complete_receive(status, length, true);
    }

    void stop_link() final {
        watch_.stop();
        timer_.stop();
        while (requests().size() > 0) complete_request(DAT_DTO_ERR_FLUSHED);
    }

    Keys keys_;
    Descriptor socket_;
    Watch watch_;
    Timer timer_;
};

}  // namespace dapl::software
