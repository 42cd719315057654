// Platform abstraction for files: an open file, an open directory, and calls by path. All calls block.
//
// A failure is a std::error_code, which callers compare with std::errc. It allocates nothing, and the caller
// chooses the sentence, usually with system_failure() of failure.hpp.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/base/bytes.hpp"
#include "common/base/time.hpp"
#include "common/io/os/accounts.hpp"
#include "common/io/os/failure.hpp"

namespace ferry::io {

// As for chmod, such as 0600. On Windows, permissions that give the group nothing become an access control
// list for the administrators, the service and this user. With any others, the file inherits its folder's
// list.
using Permissions = std::uint32_t;

enum class OpenMode { read, write, read_write };

struct OpenOptions {
    OpenMode mode = OpenMode::read;
    bool create = false;
    bool exclusive = false;  // with `create`: fails if the name exists
    bool append = false;
    bool no_follow = false;  // fails if the name is a symbolic link
    bool no_wait = false;    // does not wait for the other end of a named pipe
    bool direct = false;     // bypasses the page cache, if Linux and the file system support that
    Permissions permissions = 0600;
};

struct FileStatus {
    bool is_regular = false;
    std::uint64_t size = 0;
    std::uint64_t links = 0;
    std::uint64_t device = 0;
    Permissions permissions = 0;
    Account owner;
    WallTime modified;
    WallTime changed;  // of the content or the metadata
};

class File {
public:
    File() = default;
    explicit File(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

    [[nodiscard]] static SystemResult<File> open(const std::string& path, OpenOptions options = {});
    // A file without a name, which is freed when it is closed.
    [[nodiscard]] static SystemResult<File> open_temporary(const std::string& folder);

    explicit operator bool() const { return static_cast<bool>(descriptor_); }
    [[nodiscard]] Descriptor duplicate() const;
    [[nodiscard]] SystemResult<FileStatus> status() const;

    // These three are short only at the end of the file. read() reads pipes too.
    [[nodiscard]] SystemResult<std::string> read(std::size_t length) const;
    [[nodiscard]] SystemResult<std::string> read_at(std::uint64_t offset, std::size_t length) const;
    [[nodiscard]] SystemResult<std::size_t> read_at(std::uint64_t offset, std::span<char> buffer) const;
    // These two make one attempt, and return the number of bytes.
    [[nodiscard]] SystemResult<std::size_t> read_once(std::span<char> buffer) const;
    [[nodiscard]] SystemResult<std::size_t> read_once_at(std::uint64_t offset, std::span<char> buffer) const;

    // Only for a file that is new, empty or opened with `append`.
    [[nodiscard]] SystemResult<> write(std::string_view bytes) const;
    [[nodiscard]] SystemResult<> write_at(std::uint64_t offset, std::span<const Bytes> parts) const;
    // Makes one attempt, as direct I/O cannot resume in mid-page. A short write counts as a full disk.
    [[nodiscard]] SystemResult<> write_once_at(std::uint64_t offset, std::string_view bytes) const;
    // For a non-blocking pipe. Returns the number of bytes, which is zero if no room came in time.
    [[nodiscard]] SystemResult<std::size_t> write_within(Duration timeout, std::string_view bytes) const;

    [[nodiscard]] SystemResult<> truncate(std::uint64_t size) const;
    // Grows the file to this size, with blocks of its own that are not written.
    [[nodiscard]] SystemResult<> allocate(std::uint64_t size) const;
    // Reflink: makes this file share the blocks of `source`.
    [[nodiscard]] SystemResult<> clone_from(const Descriptor& source) const;

    [[nodiscard]] SystemResult<> sync() const;
    // Syncs only the content, and the metadata that is needed to read it.
    [[nodiscard]] SystemResult<> sync_data() const;
    // A hint that promises no durability. A length of zero means all the rest.
    void start_write_back(std::uint64_t offset, std::uint64_t length) const;
    // Promises no durability either. An error that it reports may not be reported again by sync().
    [[nodiscard]] SystemResult<> await_write_back(std::uint64_t offset, std::uint64_t length) const;
    // A hint to drop the range's clean pages from the page cache.
    void drop_cached(std::uint64_t offset, std::uint64_t length) const;

    // Exclusive locks, held until the file is closed. Both return false if another holder has the lock. The
    // two kinds are independent, and is_locked() sees only the second.
    [[nodiscard]] SystemResult<bool> try_lock() const;
    [[nodiscard]] SystemResult<bool> try_lock_visibly() const;
    [[nodiscard]] bool is_locked() const;

private:
    Descriptor descriptor_;
};

class Directory {
public:
    [[nodiscard]] static SystemResult<Directory> open(const std::string& path);

    [[nodiscard]] SystemResult<File> open_file(const std::string& name, OpenOptions options) const;
    [[nodiscard]] SystemResult<> remove_file(const std::string& name) const;
    // Makes the names in it survive a power cut.
    [[nodiscard]] SystemResult<> sync() const;
    [[nodiscard]] SystemResult<std::uint64_t> free_bytes() const;

private:
    explicit Directory(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

    Descriptor descriptor_;
};

// Waits for an exclusive lock on a folder, which lasts until the descriptor is closed.
[[nodiscard]] SystemResult<Descriptor> lock_directory(const std::string& path);

[[nodiscard]] bool path_exists(const std::string& path);
[[nodiscard]] SystemResult<FileStatus> status_of(const std::string& path);
// Does not follow a symbolic link.
[[nodiscard]] SystemResult<FileStatus> link_status_of(const std::string& path);
// The bytes that an ordinary user may still write to the disk.
[[nodiscard]] SystemResult<std::uint64_t> disk_free_bytes(const std::string& path);

// None of these syncs. rename_path() replaces a file at `to`.
[[nodiscard]] SystemResult<> make_directory(const std::string& path, Permissions permissions);
[[nodiscard]] SystemResult<> remove_file(const std::string& path);
[[nodiscard]] SystemResult<> rename_path(const std::string& from, const std::string& to);
// Hard link: gives an open file one more name, or an unnamed file its first. It needs Linux and /proc.
[[nodiscard]] SystemResult<> link_open_file(const Descriptor& file, const std::string& path);
[[nodiscard]] SystemResult<> set_permissions(const std::string& path, Permissions permissions);
// Sets the times of access and modification, in whole seconds.
[[nodiscard]] SystemResult<> set_file_times(const std::string& path, WallTime time);

}  // namespace ferry::io
