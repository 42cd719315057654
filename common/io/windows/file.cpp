// The Windows half of file.hpp. It uses no direct I/O, reflinks or hard links.
#include "common/io/os/file.hpp"

#include <algorithm>

#include "common/base/units.hpp"
#include "common/io/crypto/random.hpp"
#include "common/io/os/files.hpp"
#include "common/io/os/monotonic_clock.hpp"
#include "common/io/os/path.hpp"
#include "common/io/windows/security.hpp"

namespace ferry::io {
namespace {

constexpr std::size_t max_call_bytes = 16 * mebibyte;
constexpr std::uint64_t end_of_file = UINT64_MAX;
// A lock forbids others to read its range, so the ranges lie far beyond any content.
constexpr std::uint64_t lock_offset = std::uint64_t{1} << 62;
constexpr std::uint64_t visible_lock_offset = lock_offset + 1;

OVERLAPPED position_at(std::uint64_t offset) {
    OVERLAPPED position{};
    position.Offset = static_cast<DWORD>(offset);
    position.OffsetHigh = static_cast<DWORD>(offset >> 32);
    return position;
}

bool gives_group_nothing(Permissions permissions) {
    return (permissions & 0070) == 0;
}

SystemResult<File> open_file_at(NativeHandle folder, const std::string& name, OpenOptions options) {
    Opening how{.access = options.mode == OpenMode::write ? 0 : ACCESS_MASK{FILE_GENERIC_READ},
                .options = FILE_NON_DIRECTORY_FILE,
                .links = options.no_follow ? Links::refuse : Links::follow,
                .is_private = options.create && gives_group_nothing(options.permissions)};
    how.access |= options.mode == OpenMode::read ? 0 : FILE_GENERIC_WRITE;
    if (options.create) {
        how.disposition = options.exclusive ? FILE_CREATE : FILE_OPEN_IF;
    }
    return opened_or_error(open_at(folder, name, how)).map([](Descriptor file) {
        return File(std::move(file));
    });
}

SystemResult<FileStatus> status_of_open(const Descriptor& entry) {
    BY_HANDLE_FILE_INFORMATION found{};
    FILE_BASIC_INFO times{};
    if (!succeeded(GetFileInformationByHandle(handle_of(entry), &found) != 0 &&
                   GetFileInformationByHandleEx(handle_of(entry), FileBasicInfo, &times, sizeof(times)) !=
                       0)) {
        return last_system_error();
    }
    const bool is_folder = (found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
    return FileStatus{
        .is_regular = !is_folder && !is_link(entry.get()) && GetFileType(handle_of(entry)) == FILE_TYPE_DISK,
        .size = std::uint64_t{found.nFileSizeHigh} << 32 | found.nFileSizeLow,
        .links = found.nNumberOfLinks,
        .device = found.dwVolumeSerialNumber,
        .permissions = is_folder ? 0700U : 0600U,
        .modified = std::chrono::floor<Duration>(file_time_of(times.LastWriteTime)),
        .changed = std::chrono::floor<Duration>(file_time_of(times.ChangeTime))};
}

SystemResult<std::size_t> read_from(const Descriptor& file, OVERLAPPED* position, std::span<char> buffer) {
    DWORD count = 0;
    const bool read =
        ReadFile(handle_of(file), buffer.data(), static_cast<DWORD>(std::min(buffer.size(), max_call_bytes)),
                 &count, position) != 0;
    return done_or_error(
               succeeded(read || GetLastError() == ERROR_HANDLE_EOF || GetLastError() == ERROR_BROKEN_PIPE))
        .map([&] { return std::size_t{count}; });
}

bool write_from(const Descriptor& file, std::uint64_t offset, std::string_view bytes) {
    for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
        OVERLAPPED position = position_at(offset);
        if (!succeeded(WriteFile(handle_of(file), bytes.data(),
                                 static_cast<DWORD>(std::min(bytes.size(), max_call_bytes)), &count,
                                 &position) != 0)) {
            return false;
        }
        offset += offset == end_of_file ? 0 : count;
    }
    return true;
}

SystemResult<bool> lock_byte(const Descriptor& file, std::uint64_t offset, DWORD flags) {
    OVERLAPPED position = position_at(offset);
    const bool locked = LockFileEx(handle_of(file), flags, 0, 1, 0, &position) != 0;
    return done_or_error(succeeded(locked || GetLastError() == ERROR_LOCK_VIOLATION)).map([&] {
        return locked;
    });
}

SystemResult<std::uint64_t> free_bytes_below(const std::wstring& folder) {
    ULARGE_INTEGER bytes{};
    const std::wstring ended = folder.ends_with(L'\\') ? folder : folder + L'\\';
    return done_or_error(succeeded(GetDiskFreeSpaceExW(ended.c_str(), &bytes, nullptr, nullptr) != 0))
        .map([&] { return std::uint64_t{bytes.QuadPart}; });
}

SystemResult<> not_on_windows() {
    return tl::make_unexpected(std::make_error_code(std::errc::not_supported));
}

}  // namespace

SystemResult<File> File::open(const std::string& path, OpenOptions options) {
    return open_file_at(current_folder, path, options);
}

SystemResult<File> File::open_temporary(const std::string& folder) {
    return opened_or_error(
               open_at(current_folder, folder + "/.ferry-" + random_hex(8),
                       {.access = FILE_GENERIC_WRITE | FILE_READ_DATA | FILE_READ_ATTRIBUTES | DELETE,
                        .disposition = FILE_CREATE,
                        .options = FILE_NON_DIRECTORY_FILE | FILE_DELETE_ON_CLOSE,
                        .is_private = true}))
        .map([](Descriptor file) { return File(std::move(file)); });
}

SystemResult<FileStatus> File::status() const {
    return status_of_open(descriptor_);
}

SystemResult<std::size_t> File::read_once(std::span<char> buffer) const {
    return read_from(descriptor_, nullptr, buffer);
}

SystemResult<std::size_t> File::read_once_at(std::uint64_t offset, std::span<char> buffer) const {
    OVERLAPPED position = position_at(offset);
    return read_from(descriptor_, &position, buffer);
}

// Windows gathers only whole pages, so the parts are joined.
SystemResult<> File::write_at(std::uint64_t offset, std::span<const Bytes> parts) const {
    std::string joined;
    for (const Bytes& part : parts) {
        joined += part.view();
        if (joined.size() >= mebibyte || &part == &parts.back()) {
            if (!write_from(descriptor_, offset, joined)) {
                return last_system_error();
            }
            offset += joined.size();
            joined.clear();
        }
    }
    return {};
}

SystemResult<> File::write_once_at(std::uint64_t offset, std::string_view bytes) const {
    return done_or_error(write_from(descriptor_, offset, bytes));
}

// No call waits for room in a pipe that is in PIPE_NOWAIT mode.
SystemResult<std::size_t> File::write_within(Duration timeout, std::string_view bytes) const {
    const auto size = static_cast<DWORD>(std::min<std::size_t>(bytes.size(), 64 * kibibyte));
    for (const Instant end = read_instant() + timeout;; Sleep(1)) {
        DWORD count = 0;
        if (!succeeded(WriteFile(handle_of(descriptor_), bytes.data(), size, &count, nullptr) != 0)) {
            return last_system_error();
        }
        if (count > 0 || read_instant() >= end) {
            return count;
        }
    }
}

SystemResult<> File::truncate(std::uint64_t size) const {
    FILE_END_OF_FILE_INFO end{{.QuadPart = static_cast<LONGLONG>(size)}};
    return done_or_error(succeeded(
        SetFileInformationByHandle(handle_of(descriptor_), FileEndOfFileInfo, &end, sizeof(end)) != 0));
}

// NTFS gives a file its blocks as soon as it grows.
SystemResult<> File::allocate(std::uint64_t size) const {
    return status().and_then([&](const FileStatus& now) { return truncate(std::max(size, now.size)); });
}

SystemResult<> File::sync() const {
    return done_or_error(flush(descriptor_.get()));
}

SystemResult<> File::sync_data() const {
    return sync();
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): the POSIX half uses the file
SystemResult<> File::clone_from(const Descriptor& /*source*/) const {
    return not_on_windows();
}

// Windows takes no hints about its cache. It slows a writer down by itself.
void File::start_write_back(std::uint64_t /*offset*/, std::uint64_t /*length*/) const {}

SystemResult<> File::await_write_back(std::uint64_t /*offset*/, std::uint64_t /*length*/) const {
    return {};
}

void File::drop_cached(std::uint64_t /*offset*/, std::uint64_t /*length*/) const {}
// NOLINTEND(readability-convert-member-functions-to-static)

SystemResult<bool> File::try_lock() const {
    return lock_byte(descriptor_, lock_offset, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY);
}

// is_locked() takes a shared lock for a moment, which is waited out here.
SystemResult<bool> File::try_lock_visibly() const {
    for (const Instant end = read_instant() + 100ms;; Sleep(1)) {
        auto taken =
            lock_byte(descriptor_, visible_lock_offset, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY);
        if (taken != false || read_instant() >= end) {
            return taken;
        }
    }
}

bool File::is_locked() const {
    const SystemResult<bool> taken = lock_byte(descriptor_, visible_lock_offset, LOCKFILE_FAIL_IMMEDIATELY);
    if (OVERLAPPED position = position_at(visible_lock_offset); taken == true) {
        UnlockFileEx(handle_of(descriptor_), 0, 1, 0, &position);
    }
    return taken == false;
}

SystemResult<Directory> Directory::open(const std::string& path) {
    Descriptor folder =
        open_at(current_folder, path, {.access = FILE_TRAVERSE, .options = FILE_DIRECTORY_FILE});
    return folder ? SystemResult<Directory>(Directory(std::move(folder))) : last_system_error();
}

SystemResult<File> Directory::open_file(const std::string& name, OpenOptions options) const {
    return open_file_at(descriptor_.get(), name, options);
}

SystemResult<> Directory::remove_file(const std::string& name) const {
    return done_or_error(remove_at(descriptor_.get(), name, FILE_NON_DIRECTORY_FILE));
}

// A share cannot sync a folder. It applies changes to folders at once.
SystemResult<> Directory::sync() const {
    return done_or_error(flush(descriptor_.get()) || errno == EINVAL || errno == ENOTSUP);
}

SystemResult<std::uint64_t> Directory::free_bytes() const {
    return free_bytes_below(final_path_of(descriptor_.get()));
}

// Only a file can be locked, so a hidden one stands for the folder.
SystemResult<Descriptor> lock_directory(const std::string& path) {
    return opened_or_error(
               open_at(current_folder, path + "/.ferry-lock",
                       {.access = FILE_GENERIC_READ, .disposition = FILE_OPEN_IF, .is_private = true}))
        .and_then([](Descriptor file) {
            return lock_byte(file, lock_offset, LOCKFILE_EXCLUSIVE_LOCK).map([&](bool) {
                return std::move(file);
            });
        });
}

bool path_exists(const std::string& path) {
    return static_cast<bool>(open_at(current_folder, path, {}));
}

SystemResult<FileStatus> status_of(const std::string& path) {
    return opened_or_error(open_at(current_folder, path, {})).and_then(status_of_open);
}

SystemResult<FileStatus> link_status_of(const std::string& path) {
    return opened_or_error(open_at(current_folder, path, {.links = Links::open_itself}))
        .and_then(status_of_open);
}

SystemResult<std::uint64_t> disk_free_bytes(const std::string& path) {
    return free_bytes_below(to_wide(system_path(path)));
}

SystemResult<> make_directory(const std::string& path, Permissions permissions) {
    return done_or_error(static_cast<bool>(open_at(current_folder, path,
                                                   {.disposition = FILE_CREATE,
                                                    .options = FILE_DIRECTORY_FILE,
                                                    .is_private = gives_group_nothing(permissions)})));
}

SystemResult<> remove_file(const std::string& path) {
    return done_or_error(remove_at(current_folder, path, FILE_NON_DIRECTORY_FILE));
}

SystemResult<> rename_path(const std::string& from, const std::string& to) {
    return done_or_error(rename_at(current_folder, from, current_folder, to, true));
}

SystemResult<> link_open_file(const Descriptor& /*file*/, const std::string& /*path*/) {
    return not_on_windows();
}

SystemResult<> set_permissions(const std::string& path, Permissions permissions) {
    return done_or_error(!gives_group_nothing(permissions) || make_private(path));
}

SystemResult<> set_file_times(const std::string& path, WallTime time) {
    const Descriptor file = open_at(current_folder, path, {.access = FILE_WRITE_ATTRIBUTES});
    const LARGE_INTEGER ticks = ticks_of(std::chrono::floor<std::chrono::seconds>(time));
    FILE_BASIC_INFO times{.LastAccessTime = ticks, .LastWriteTime = ticks};
    return done_or_error(file && succeeded(SetFileInformationByHandle(handle_of(file), FileBasicInfo, &times,
                                                                      sizeof(times)) != 0));
}

// A read at an offset moves the file's position too, so this cannot go by the position.
bool write_all(const Descriptor& file, std::string_view bytes) {
    return write_from(file, end_of_file, bytes);
}

std::optional<std::size_t> read_at(const Descriptor& file, std::uint64_t offset, std::span<char> buffer) {
    const std::size_t length = buffer.size();
    std::size_t filled = 0;
    for (SystemResult<std::size_t> got = 1; got != std::size_t{0} && filled < length; filled += *got) {
        OVERLAPPED position = position_at(offset + filled);
        if (got = read_from(file, &position, buffer.subspan(filled)); !got) {
            return std::nullopt;
        }
    }
    return filled;
}

bool rename_unless_taken(NativeHandle from_folder, const char* from, NativeHandle to_folder, const char* to) {
    return rename_at(from_folder, from, to_folder, to, false);
}

}  // namespace ferry::io
