// The base of a UD QP whose datagrams go through a socket. It owns that socket, and its own lock guards it.
#pragma once

#include <deque>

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
          timer_{host.reactor(), call<&DatagramQp::send_delayed>(this)} {}

    Status post(const transport::Request& request) final {
        const std::scoped_lock held{*this};
        if (is_stopped()) return flush_new_request();
        std::array<std::byte, datagram_mtu> storage;
        const Range source{request.segments, DAT_MEM_PRIV_LOCAL_READ_FLAG, scope(), 0, is_inline(request)};
        const auto status =
            gather(keys_, source, storage.data(), request.length) ? DAT_DTO_SUCCESS : DAT_DTO_ERR_LOCAL_PROTECTION;
        const std::span<const std::byte> bytes{storage.data(), status == DAT_DTO_SUCCESS ? request.length : 0};
        const Destination destination{static_cast<AddressHandle*>(request.destination)->route, request.rkey};

        if (delayed_.empty() && (status != DAT_DTO_SUCCESS || try_to_send(destination, bytes))) {
            requests().template push<Send>();
            complete_request(status);
        } else {
            delayed_.push_back({.status = status,
                                .destination = destination,
                                .bytes = {bytes.begin(), bytes.end()},
                                .deadline = Clock::now() + send_timeout});
            requests().template push<Send>();
            if (delayed_.size() == 1) timer_.start(retry_interval);
        }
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

    struct Delayed {
        DAT_DTO_COMPLETION_STATUS status;
        Destination destination;
        std::vector<std::byte> bytes;
        Clock::time_point deadline;
    };

    /// Returns as sendmsg(2) does.
    virtual ssize_t send(int socket, const Destination& destination, std::span<const std::byte> bytes) = 0;
    /// Returns the size of the next datagram, or nothing if that is not for this QP.
    virtual std::optional<size_t> receive(int socket, std::span<std::byte> bytes) = 0;

    /// Returns false if there is no room now. As on a fabric, a datagram that can reach nobody is dropped.
    bool try_to_send(const Destination& destination, std::span<const std::byte> bytes) {
        const dat::NoCancellation no_cancellation;
        return send(socket_.get(), destination, bytes) >= 0 || (errno != EAGAIN && errno != ENOBUFS && errno != ENOMEM);
    }

    void send_delayed() {
        const std::scoped_lock held{*this};
        for (; !delayed_.empty(); delayed_.pop_front()) {
            const Delayed& first = delayed_.front();
            if (first.status == DAT_DTO_SUCCESS && !try_to_send(first.destination, first.bytes) &&
                Clock::now() < first.deadline)
                return timer_.start(retry_interval);
            complete_request(first.status);
        }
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
        for (; !delayed_.empty(); delayed_.pop_front()) complete_request(DAT_DTO_ERR_FLUSHED);
    }

    Keys keys_;
    Descriptor socket_;
    std::deque<Delayed> delayed_;
    Watch watch_;
    Timer timer_;
};

}  // namespace dapl::software
