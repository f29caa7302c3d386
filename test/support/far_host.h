// A second host: a child in a network namespace of its own, which a veth joins to a new one for this process. This side
// has 192.0.2.1 and 2001:db8::1 on "near", and the child 192.0.2.2 and 2001:db8::2 on "far".
#pragma once

#include <sched.h>
#include <unistd.h>

#include <cstdlib>

#include "test/support/process.h"

namespace test {

inline bool runs(const std::string& command) { return std::system(command.c_str()) == 0; }

class FarHost {
public:
    /// Comes first, and moves this process. Returns false if this run cannot do that.
    static bool make_link() {
        return unshare(CLONE_NEWNET) == 0 && runs("ip link set lo up && ip link add name near type veth peer name far");
    }

    explicit FarHost(const std::function<void()>& body)
        : child{[&] {
              require(unshare(CLONE_NEWNET) == 0, "there is another namespace");
              up_.put(true);
              require(down_.take<bool>() && runs(configure("far", "2")), "the link is up");
              body();
          }} {
        // Without gso_max_segs, one packet would hold 64 KiB, and a lossy link would lose few.
        require(up_.take<bool>() && runs("ip link set near gso_max_segs 1 && ip link set far gso_max_segs 1 netns " +
                                         std::to_string(child.pid()) + " && " + configure("near", "1")),
                "the link is up");
        down_.put(true);
    }

    [[nodiscard]] bool runs_there(const std::string& command) const {
        return runs("nsenter -n -t " + std::to_string(child.pid()) + ' ' + command);
    }

private:
    static std::string configure(const std::string& link, const std::string& host) {
        return "ip link set lo up && ip address add 192.0.2." + host + "/24 dev " + link + " && ip link set " + link +
               " up && { ip address add 2001:db8::" + host + "/64 nodad dev " + link + " || true; }";
    }

    Pipe up_;
    Pipe down_;

public:
    Child child;
};

}  // namespace test
