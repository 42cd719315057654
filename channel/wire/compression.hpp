// zstd for batches. A small batch is compressed against the last bytes of its own stream on this
// channel, so a slow link gets small frames and a good ratio. Streams share no history, so the size of
// one's frames says nothing about another's contents.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "channel/wire/frames.hpp"
#include "config/node_config.hpp"

namespace ferry::channel {

// The slower the link, the more time a byte saved is worth. None: off.
[[nodiscard]] std::optional<int> compression_level(const config::Compression& setting,
                                                   std::uint64_t bytes_per_second);

// zstd's working memory, which all of a node's channels share.
class Zstd {
public:
    Zstd();
    ~Zstd();

    // Nothing if it would not be smaller.
    [[nodiscard]] std::optional<Bytes> compress(std::string_view plain, std::string_view history, int level);
    [[nodiscard]] Result<Bytes> decompress(std::string_view packed, std::string_view history);

private:
    struct Contexts;
    std::unique_ptr<Contexts> contexts_;
};

// One stream's sending side.
class Packer {
public:
    void pack(Zstd& zstd, Bytes plain, std::optional<int> level, Data& frame);
    // About how many plain bytes make `wire_bytes`.
    [[nodiscard]] std::uint64_t plain_bytes(std::uint64_t wire_bytes) const {
        return wire_bytes * ratio_percent_ / 100;
    }

private:
    std::string history_;
    std::uint64_t ratio_percent_ = 100;
    std::uint64_t rest_frames_ = 0;  // to go plain before the next try
    std::uint64_t next_rest_frames_ = 1;
};

// One stream's receiving side.
class Unpacker {
public:
    [[nodiscard]] Result<Bytes> unpack(Zstd& zstd, const Data& frame);

private:
    std::string history_;
};

}  // namespace ferry::channel
