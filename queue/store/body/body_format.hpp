// Sidecar format of a large body. The content file holds the application's plain bytes, so an inbox can take
// that file as it is. The sidecar holds the AMQP framing, and a checksum for each block of the message:
//
//     sidecar  | fixed: size of the prefix | prefix: the head, and the opening of the first section |
//              | a record for each block, of which the last may be short |
//     record   | fixed: the message's bytes so far | fixed: their checksum, as in Body |
//              | fixed: the content file's bytes so far | fixed: where the next section opens, or zero |
//              | 8 bytes: the latest section's opening | fixed: the record's checksum, seeded with the id |
//
// Records have one size, so any block can be read, and writing can resume after any block, without a scan.
// The price is that a block gives up at most one opening. Other framing, such as a footer or the openings of
// small sections, stays in the content file. Such a body reads back the same, but it is not plain.
#pragma once

#include <span>
#include <string>

#include "common/base/units.hpp"
#include "queue/store/store.hpp"

namespace ferry::store {

constexpr std::uint64_t block_bytes = 64 * kibibyte;

enum class BodyPart { content, sidecar };

// The two files of one body. Calls block. A read is short only at the end, and a missing file reads as empty.
class BodyStorage {
public:
    virtual ~BodyStorage() = default;
    virtual Result<Bytes> read(BodyPart part, std::uint64_t offset, std::size_t length) = 0;
    virtual Result<> write(BodyPart part, std::uint64_t offset, std::span<const Bytes> pieces) = 0;
};

// Adds blocks at `offset` in the message, which is at the end of a whole block. Only a message's last block
// may be short. Returns the checksum of the message so far.
[[nodiscard]] Result<std::uint64_t> write_blocks(BodyStorage& storage, BodyId id, std::uint64_t offset,
                                                 std::span<const Bytes> pieces);

struct Blocks {
    Bytes bytes;
    std::uint64_t checksum = 0;  // of the message up to the end of `bytes`
};

// Reads the blocks that cover `length` bytes of the message from `offset`, which is the start of a block. The
// result ends before the first block that is missing or fails its checksum.
[[nodiscard]] Result<Blocks> read_blocks(BodyStorage& storage, BodyId id, std::uint64_t offset,
                                         std::uint64_t length);

struct BodyExtent {
    std::uint64_t content_bytes = 0;
    std::uint64_t sidecar_bytes = 0;
    bool plain = false;  // the content file holds all of the application's bytes, and nothing else
};

// How much of each file holds the message's first `size` bytes. Code::damaged if the sidecar does not say.
[[nodiscard]] Result<BodyExtent> extent_of(BodyStorage& storage, BodyId id, std::uint64_t size);

}  // namespace ferry::store
