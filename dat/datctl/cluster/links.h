// Owns the adapter of one rank, its connections to the others, and the memory that they share.
#pragma once

#include <map>

#include "dat/datctl/cluster/line.h"
#include "dat/datctl/consumer.h"

namespace datctl::cluster {

/// Every rank meets at most this many others. In a larger job, its pairs are a sample.
inline constexpr int max_peers = 63;

inline constexpr uint32_t message_size = 4096;
inline constexpr uint32_t block_size = 256 << 10;
inline constexpr int window = 16;

struct Link {
    bool is_dialled{};  ///< By this side.
    DAT_EP_HANDLE ep{};
    DAT_RMR_TRIPLET remote{};  ///< The peer's block that this side may write to.
    std::span<uint8_t> inbox;
    dat::Sentences failure{};
};

class Links {
public:
    explicit Links(const std::string& adapter);

    /// What peers must know of this rank.
    [[nodiscard]] Json card() const;
    /// Connects to all peers at once. Each has a `rank`, its `card`, and whether this side `dials`. Returns why each
    /// that has failed has.
    std::map<int, std::string> connect(int rank, uint32_t job, const Json& peers, double timeout);

    Link& link_to(int rank) { return links_.at(rank); }
    [[nodiscard]] DAT_EVD_HANDLE completions() const { return completions_; }
    // A rank tests one link at a time, so all share these.
    std::span<uint8_t> source() { return block(0); }
    std::span<uint8_t> sink() { return block(1); }
    [[nodiscard]] DAT_LMR_TRIPLET segment(std::span<const uint8_t> bytes) const {
        return {reinterpret_cast<uintptr_t>(bytes.data()), static_cast<uint32_t>(bytes.size()), region_.local_key};
    }
    /// Its cookie is 1, and that of a request is 0.
    void post_receive(const Link& link) const;

private:
    /// The private data of a request, in network byte order.
    struct Caller {
        uint32_t job;
        uint32_t rank;
    };

    static constexpr int block_count = 3;
    std::span<uint8_t> block(size_t index) { return std::span{memory_}.subspan(index * block_size, block_size); }
    Link& add_link(const Json& peer);
    void accept(DAT_CR_HANDLE request, uint32_t job);

    // The adapter writes to these two until it is closed.
    std::vector<uint8_t> memory_;
    std::map<int, Link> links_;
    Consumer consumer_;
    Consumer::Region region_;
    DAT_EVD_HANDLE connections_;  ///< It takes the requests too.
    DAT_EVD_HANDLE completions_;
    Location location_;
};

}  // namespace datctl::cluster
