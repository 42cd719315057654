// The POSIX half of file.hpp. The crash tests intercept these libc functions by name
// (tests/system/support/*.c), so a change to an equivalent function can hide a write from them.
#include "common/io/os/file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "common/io/os/files.hpp"
#include "common/io/posix/newer_calls.hpp"

namespace ferry::io {
namespace {

SystemResult<> zero_or_error(int status) {
    return status == 0 ? SystemResult<>() : last_system_error();
}

SystemResult<std::size_t> count_or_error(ssize_t count) {
    return count >= 0 ? SystemResult<std::size_t>(static_cast<std::size_t>(count)) : last_system_error();
}

SystemResult<File> file_or_error(int number) {
    return number >= 0 ? SystemResult<File>(File(Descriptor(number))) : last_system_error();
}

// `open` takes the flags. A file system without direct I/O refuses O_DIRECT with EINVAL.
template <class Open>
SystemResult<File> open_with_options(OpenOptions options, const Open& open) {
    int flags = O_CLOEXEC | O_RDONLY;
    if (options.mode != OpenMode::read) {
        flags = O_CLOEXEC | (options.mode == OpenMode::write ? O_WRONLY : O_RDWR);
    }
    flags |= (options.create ? O_CREAT : 0) | (options.exclusive ? O_EXCL : 0) |
             (options.append ? O_APPEND : 0) | (options.no_follow ? O_NOFOLLOW : 0) |
             (options.no_wait ? O_NONBLOCK : 0);
    const int number = open(flags | (options.direct ? O_DIRECT : 0));
    return file_or_error(number < 0 && options.direct && errno == EINVAL ? open(flags) : number);
}

WallTime wall_time_of(const timespec& time) {
    return WallTime(std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_nsec / 1000));
}

SystemResult<FileStatus> status_or_error(int status, const struct stat& found) {
    if (status != 0) {
        return last_system_error();
    }
    return FileStatus{.is_regular = S_ISREG(found.st_mode),
                      .size = static_cast<std::uint64_t>(found.st_size),
                      .links = found.st_nlink,
                      .device = found.st_dev,
                      .permissions = found.st_mode & 0777U,
                      .owner = {found.st_uid, found.st_gid},
                      .modified = wall_time_of(found.st_mtim),
                      .changed = wall_time_of(found.st_ctim)};
}

SystemResult<std::uint64_t> free_bytes_or_error(int status, const struct statvfs& disk) {
    return zero_or_error(status).map([&] { return std::uint64_t{disk.f_bavail} * disk.f_frsize; });
}

static_assert(current_folder == AT_FDCWD);

}  // namespace

SystemResult<File> File::open(const std::string& path, OpenOptions options) {
    return open_with_options(options,
                             [&](int flags) { return ::open(path.c_str(), flags, options.permissions); });
}

SystemResult<File> File::open_temporary(const std::string& folder) {
    SystemResult<File> file = file_or_error(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    if (!file) {  // not every file system has O_TMPFILE
        std::string name = folder + "/spool-XXXXXX";
        file = file_or_error(::mkostemp(name.data(), O_CLOEXEC));
        if (file && ::unlink(name.c_str()) != 0) {
            return last_system_error();
        }
    }
    return file;
}

SystemResult<FileStatus> File::status() const {
    struct stat found{};
    return status_or_error(::fstat(descriptor_.get(), &found), found);
}

SystemResult<std::size_t> File::read_once(std::span<char> buffer) const {
    return count_or_error(::read(descriptor_.get(), buffer.data(), buffer.size()));
}

SystemResult<std::size_t> File::read_once_at(std::uint64_t offset, std::span<char> buffer) const {
    return count_or_error(
        ::pread(descriptor_.get(), buffer.data(), buffer.size(), static_cast<off_t>(offset)));
}

SystemResult<> File::write_at(std::uint64_t offset, std::span<const Bytes> parts) const {
    std::vector<iovec> rest;
    rest.reserve(parts.size());
    for (const Bytes& part : parts) {
        rest.push_back({const_cast<char*>(part.view().data()), part.size()});
    }
    for (auto next = rest.begin(); next != rest.end();) {
        const auto count = static_cast<int>(std::min<std::ptrdiff_t>(rest.end() - next, IOV_MAX));
        const ssize_t written = ::pwritev(descriptor_.get(), &*next, count, static_cast<off_t>(offset));
        if (written < 0 && errno != EINTR) {
            return last_system_error();
        }
        std::size_t left = std::max<ssize_t>(written, 0);
        offset += left;
        for (; next != rest.end() && next->iov_len <= left; ++next) {
            left -= next->iov_len;
        }
        if (left > 0) {
            *next = {static_cast<char*>(next->iov_base) + left, next->iov_len - left};
        }
    }
    return {};
}

SystemResult<> File::write_once_at(std::uint64_t offset, std::string_view bytes) const {
    const ssize_t count = ::pwrite(descriptor_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count == static_cast<ssize_t>(bytes.size())) {
        return {};
    }
    return count < 0 ? last_system_error()
                     : tl::make_unexpected(std::make_error_code(std::errc::no_space_on_device));
}

SystemResult<std::size_t> File::write_within(Duration timeout, std::string_view bytes) const {
    pollfd room{descriptor_.get(), POLLOUT, 0};
    ::poll(&room, 1, static_cast<int>(timeout / 1ms));
    const ssize_t count = ::write(descriptor_.get(), bytes.data(), bytes.size());
    return count_or_error(count < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : count);
}

SystemResult<> File::truncate(std::uint64_t size) const {
    return zero_or_error(::ftruncate(descriptor_.get(), static_cast<off_t>(size)));
}

SystemResult<> File::allocate(std::uint64_t size) const {
    return zero_or_error(::fallocate(descriptor_.get(), 0, 0, static_cast<off_t>(size)));
}

SystemResult<> File::clone_from(const Descriptor& source) const {
    return zero_or_error(::ioctl(descriptor_.get(), FICLONE, source.get()));
}

SystemResult<> File::sync() const {
    return zero_or_error(::fsync(descriptor_.get()));
}

SystemResult<> File::sync_data() const {
    return zero_or_error(::fdatasync(descriptor_.get()));
}

void File::start_write_back(std::uint64_t offset, std::uint64_t length) const {
    ::sync_file_range(descriptor_.get(), static_cast<off_t>(offset), static_cast<off_t>(length),
                      SYNC_FILE_RANGE_WRITE);
}

// Some sandboxes lack the call, or forbid it.
SystemResult<> File::await_write_back(std::uint64_t offset, std::uint64_t length) const {
    const int status =
        ::sync_file_range(descriptor_.get(), static_cast<off_t>(offset), static_cast<off_t>(length),
                          SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    return zero_or_error(status != 0 && (errno == ENOSYS || errno == EPERM) ? 0 : status);
}

void File::drop_cached(std::uint64_t offset, std::uint64_t length) const {
    ::posix_fadvise(descriptor_.get(), static_cast<off_t>(offset), static_cast<off_t>(length),
                    POSIX_FADV_DONTNEED);
}

SystemResult<bool> File::try_lock() const {
    const bool locked = ::flock(descriptor_.get(), LOCK_EX | LOCK_NB) == 0;
    return locked || errno == EWOULDBLOCK ? SystemResult<bool>(locked) : last_system_error();
}

// Unlike flock(), an OFD lock can be tested without taking it. A kernel before 3.15 has none. There
// is_locked() takes a shared flock() for a moment, which the taker of the lock waits out.
SystemResult<bool> File::try_lock_visibly() const {
    struct flock lock{.l_type = F_WRLCK};
    const bool locked = ::fcntl(descriptor_.get(), F_OFD_SETLK, &lock) == 0;
    if (locked || errno != EINVAL) {
        return locked || errno == EAGAIN || errno == EACCES ? SystemResult<bool>(locked)
                                                            : last_system_error();
    }
    SystemResult<bool> taken = try_lock();
    for (int tries = 0; tries < 100 && taken == false; ++tries) {
        std::this_thread::sleep_for(1ms);
        taken = try_lock();
    }
    return taken;
}

bool File::is_locked() const {
    struct flock lock{.l_type = F_RDLCK};
    if (::fcntl(descriptor_.get(), F_OFD_GETLK, &lock) == 0) {
        return lock.l_type != F_UNLCK;
    }
    if (errno == EINVAL && ::flock(descriptor_.get(), LOCK_SH | LOCK_NB) == 0) {
        ::flock(descriptor_.get(), LOCK_UN);
        return false;
    }
    return errno == EWOULDBLOCK;
}

SystemResult<Directory> Directory::open(const std::string& path) {
    Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return folder ? SystemResult<Directory>(Directory(std::move(folder))) : last_system_error();
}

SystemResult<File> Directory::open_file(const std::string& name, OpenOptions options) const {
    return open_with_options(options, [&](int flags) {
        return ::openat(descriptor_.get(), name.c_str(), flags, options.permissions);
    });
}

SystemResult<> Directory::remove_file(const std::string& name) const {
    return zero_or_error(::unlinkat(descriptor_.get(), name.c_str(), 0));
}

SystemResult<> Directory::sync() const {
    return zero_or_error(::fsync(descriptor_.get()));
}

SystemResult<std::uint64_t> Directory::free_bytes() const {
    struct statvfs disk{};
    return free_bytes_or_error(::fstatvfs(descriptor_.get(), &disk), disk);
}

SystemResult<Descriptor> lock_directory(const std::string& path) {
    Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return zero_or_error(folder ? ::flock(folder.get(), LOCK_EX) : -1).map([&] { return std::move(folder); });
}

bool path_exists(const std::string& path) {
    return ::faccessat(AT_FDCWD, path.c_str(), F_OK, AT_EACCESS) == 0;
}

SystemResult<FileStatus> status_of(const std::string& path) {
    struct stat found{};
    return status_or_error(::stat(path.c_str(), &found), found);
}

SystemResult<FileStatus> link_status_of(const std::string& path) {
    struct stat found{};
    return status_or_error(::lstat(path.c_str(), &found), found);
}

SystemResult<std::uint64_t> disk_free_bytes(const std::string& path) {
    struct statvfs disk{};
    return free_bytes_or_error(::statvfs(path.c_str(), &disk), disk);
}

SystemResult<> make_directory(const std::string& path, Permissions permissions) {
    return zero_or_error(::mkdir(path.c_str(), permissions));
}

SystemResult<> remove_file(const std::string& path) {
    return zero_or_error(::unlink(path.c_str()));
}

SystemResult<> rename_path(const std::string& from, const std::string& to) {
    return zero_or_error(std::rename(from.c_str(), to.c_str()));
}

SystemResult<> link_open_file(const Descriptor& file, const std::string& path) {
    const std::string self = fmt::format("/proc/self/fd/{}", file.get());
    return zero_or_error(::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW));
}

SystemResult<> set_permissions(const std::string& path, Permissions permissions) {
    return zero_or_error(::chmod(path.c_str(), permissions));
}

SystemResult<> set_file_times(const std::string& path, WallTime time) {
    const timespec second{time.time_since_epoch() / 1s, 0};
    const std::array times{second, second};
    return zero_or_error(::utimensat(AT_FDCWD, path.c_str(), times.data(), 0));
}

bool write_all(const Descriptor& file, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t count = ::write(file.get(), bytes.data(), bytes.size());
        if (count < 0 && errno != EINTR) {
            return false;
        }
        bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    return true;
}

std::optional<std::size_t> read_at(const Descriptor& file, std::uint64_t offset, std::span<char> buffer) {
    const std::size_t length = buffer.size();
    std::size_t filled = 0;
    for (ssize_t got = -1; got != 0 && filled < length; filled += std::max<ssize_t>(got, 0)) {
        got = ::pread(file.get(), &buffer[filled], length - filled, static_cast<off_t>(offset + filled));
        if (got < 0 && errno != EINTR) {
            return std::nullopt;
        }
    }
    return filled;
}

// Needs fallbacks: some file systems lack RENAME_NOREPLACE, some of those also lack hard links, and a folder
// can never be hard-linked.
bool rename_unless_taken(int from_folder, const char* from, int to_folder, const char* to) {
    if (::renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE) == 0) {
        return true;
    }
    if (errno != EINVAL && errno != ENOSYS) {
        return false;
    }
    if (::linkat(from_folder, from, to_folder, to, 0) == 0) {
        ::unlinkat(from_folder, from, 0);
        return true;
    }
    if (struct stat taken{}; ::fstatat(to_folder, to, &taken, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = EEXIST;
        return false;
    }
    return errno == ENOENT && ::renameat(from_folder, from, to_folder, to) == 0;
}

}  // namespace ferry::io
