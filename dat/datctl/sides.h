// The two sides of ping and perf, as the user has asked for them.
#pragma once

#include <optional>

#include "dat/datctl/client.h"
#include "dat/datctl/commands.h"
#include "dat/datctl/server.h"

namespace datctl {

/// Owns the open adapter of the client, and a server for it where the user has named none.
class ClientSide {
public:
    explicit ClientSide(const Sides& sides);

    /// As the user wrote them.
    [[nodiscard]] const std::vector<std::string>& hosts() const { return hosts_; }
    [[nodiscard]] DAT_CONN_QUAL qualifier() const {
        return own_server_ ? own_server_->location().qualifier : sides_.qualifier;
    }
    /// There can be one client at a time.
    [[nodiscard]] Client connect(const std::string& host, uint32_t largest_message);

private:
    const Sides& sides_;
    std::optional<ChildServer> own_server_;
    Session session_;
    std::vector<std::string> hosts_;
};

}  // namespace datctl
