// Reads a file or a folder in chunks as a message body, and detects torn reads (a change during the reading).
#pragma once

#include <memory>
#include <string>

#include "common/base/bytes.hpp"
#include "common/base/units.hpp"
#include "common/io/folder/tree.hpp"

namespace ferry::io {

constexpr std::size_t source_piece_bytes = 256 * kibibyte;

class Source {
public:
    virtual ~Source() = default;

    [[nodiscard]] virtual std::uint64_t size() const = 0;
    [[nodiscard]] virtual bool done() const = 0;
    // Returns the next bytes; call it at least once. If the source has changed since it was opened, the last
    // read fails with Code::unavailable.
    [[nodiscard]] virtual Result<Bytes> read() = 0;
    // A hash of the content and, for a folder, of its files' names and times. Always known once done() is
    // true.
    [[nodiscard]] virtual std::optional<std::uint64_t> fingerprint() const = 0;

    // These three describe a folder as it was when opened. stamp() does for a folder what FileStat does for a
    // file: any change alters it, even a chmod.
    [[nodiscard]] virtual std::uint64_t stamp() const { return 0; }
    [[nodiscard]] virtual bool holds_file_being_written() const { return false; }
    [[nodiscard]] virtual FileTime last_written() const { return {}; }
};

// `entry` is a regular file or a folder, and `shown` its path in errors. Names in a folder are decoded from
// `charset`, or else must be UTF-8.
[[nodiscard]] Result<std::unique_ptr<Source>> open_source(Descriptor entry, const std::string& shown,
                                                          const std::string& charset = "");

// Reads as much of `source` as is needed to get its fingerprint.
[[nodiscard]] Result<std::uint64_t> fingerprint_of(Source& source);

[[nodiscard]] tl::unexpected<Error> changed_while_read(std::string_view shown);

// Whether any process has a file open for writing. This is unknown on a network share, and for another user's
// file unless this process has CAP_LEASE. Windows goes by the share mode, so on a share it sees some writers.
enum class Writers { none, some, unknown };
[[nodiscard]] Writers writers_of(const Descriptor& file);

}  // namespace ferry::io
