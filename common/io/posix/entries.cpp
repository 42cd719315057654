// The POSIX half of tree.hpp and entries.hpp.
#include "common/io/detail/entries.hpp"

#include <dirent.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csignal>
#include <new>

#include "common/base/checksum.hpp"
#include "common/base/codec.hpp"
#include "common/io/folder/atomic_publish.hpp"
#include "common/io/folder/mounts.hpp"
#include "common/io/posix/newer_calls.hpp"

namespace ferry::io {
namespace {

constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
constexpr int look_flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_STATX_FORCE_SYNC;
constexpr mode_t new_folder_mode = 0770;  // less the umask
// A smaller batch is synced file by file, which does not wait for the writes of other programs.
constexpr std::size_t least_synced_together = 32;

std::optional<dev_t> device_of(const Descriptor& entry) {
    struct stat found{};
    return fstat(entry.get(), &found) == 0 ? std::optional(found.st_dev) : std::nullopt;
}

FileTime file_time_of(const statx_timestamp& time) {
    return file_time_at(time.tv_sec, time.tv_nsec);
}

// The NFS file handle: the inode number and its generation. Empty if there is none.
std::string handle_of(int folder) {
    alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> space{};
    auto* handle = new (space.data()) file_handle;
    handle->handle_bytes = MAX_HANDLE_SZ;
    int mount = 0;
    if (name_to_handle_at(folder, "", handle, &mount, AT_EMPTY_PATH) != 0) {
        return {};
    }
    return {space.data(), sizeof(file_handle) + handle->handle_bytes};
}

// Before Linux 4.11. To open a file makes a share's client ask the server, as AT_STATX_FORCE_SYNC does.
bool stat_without_statx(int folder, const std::string& name, struct statx& found) {
    struct stat old{};
    if (fstatat(folder, name.c_str(), &old, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0) {
        return false;
    }
    if (!name.empty() && (S_ISREG(old.st_mode) || S_ISDIR(old.st_mode)) && is_on_share(folder)) {
        const Descriptor entry = open_file_or_folder(folder, name);
        if (entry ? fstat(entry.get(), &old) != 0 : errno == ENOENT) {
            return false;
        }
    }
    found.stx_mode = static_cast<std::uint16_t>(old.st_mode);
    found.stx_size = old.st_size;
    found.stx_ino = old.st_ino;
    found.stx_nlink = static_cast<std::uint32_t>(old.st_nlink);
    found.stx_mtime = {old.st_mtim.tv_sec, static_cast<std::uint32_t>(old.st_mtim.tv_nsec)};
    found.stx_ctime = {old.st_ctim.tv_sec, static_cast<std::uint32_t>(old.st_ctim.tv_nsec)};
    return true;
}

class DirectoryStream final : public Listing {
public:
    explicit DirectoryStream(DIR* stream) : stream_(stream) {}
    DirectoryStream(const DirectoryStream&) = delete;
    DirectoryStream& operator=(const DirectoryStream&) = delete;
    ~DirectoryStream() override { closedir(stream_); }

    [[nodiscard]] NativeHandle folder() const override { return dirfd(stream_); }

    SystemResult<std::optional<Entry>> next() override {
        errno = 0;
        const dirent* found = readdir(stream_);
        if (found == nullptr) {
            return done_or_error(errno == 0).map([] { return std::optional<Entry>(); });
        }
        return Entry{found->d_name, found->d_type == DT_UNKNOWN
                                        ? stat_of(folder(), found->d_name).value_or(FileStat()).kind ==
                                              FileStat::Kind::folder
                                        : found->d_type == DT_DIR};
    }

private:
    DIR* stream_;
};

}  // namespace

SystemResult<FileStat> stat_of(int folder, const std::string& name) {
    struct statx found{};
    if (statx(folder, name.c_str(), look_flags, STATX_BASIC_STATS, &found) != 0 &&
        !((errno == ENOSYS || errno == EINVAL || errno == EPERM) &&
          stat_without_statx(folder, name, found))) {
        return last_system_error();
    }
    FileStat facts{.size = found.stx_size,
                   .inode = found.stx_ino,
                   .links = found.stx_nlink,
                   .modified = file_time_of(found.stx_mtime),
                   .changed = file_time_of(found.stx_ctime)};
    if (S_ISREG(found.stx_mode) || S_ISDIR(found.stx_mode)) {
        facts.kind = S_ISREG(found.stx_mode) ? FileStat::Kind::file : FileStat::Kind::folder;
    }
    return facts;
}

std::optional<FileTime> creation_time_of(int folder, const std::string& name) {
    struct statx found{};
    if (statx(folder, name.c_str(), look_flags, STATX_BTIME, &found) != 0 ||
        (found.stx_mask & STATX_BTIME) == 0 || found.stx_btime.tv_sec == 0) {
        return std::nullopt;
    }
    return file_time_of(found.stx_btime);
}

// A file system's id may change with a reboot. So it is used only if the creation time is missing, or is in
// whole seconds, as it may be for a disk's root.
std::uint64_t identity_of(int folder) {
    const auto facts = stat_of(folder);
    const auto birth = creation_time_of(folder);
    const std::string handle = birth ? "" : handle_of(folder);
    struct statfs system{};
    if (!facts || (!birth && handle.empty()) || fstatfs(folder, &system) != 0) {
        return 0;
    }
    const auto born = birth.value_or(FileTime()).time_since_epoch();
    Encoder out;
    out.fixed(facts->inode).fixed(born.count()).text(handle);
    if (born == std::chrono::floor<std::chrono::seconds>(born)) {
        out.fixed(std::bit_cast<std::uint64_t>(system.f_fsid));
    }
    return checksum(out.take()) | 1;
}

bool is_on_local_disk(const Descriptor& entry) {
    constexpr std::array<std::uint32_t, 4> kinds{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                                 TMPFS_MAGIC};
    struct statfs system{};
    return fstatfs(entry.get(), &system) == 0 &&
           std::ranges::count(kinds, static_cast<std::uint32_t>(system.f_type)) > 0;
}

void SyncBatch::add_folder(int folder) {
    struct stat found{};
    if (fstat(folder, &found) == 0 && !held_folders_.emplace(found.st_dev, found.st_ino).second) {
        return;
    }
    hold(Descriptor(fcntl(folder, F_DUPFD_CLOEXEC, 0)));
}

// Each fsync() flushes the disk's cache, so on a local disk one syncfs() replaces many. On old kernels
// syncfs() hides errors, so each file is still checked for its own error, and one fsync() flushes the last
// writes. Some shares cannot sync a folder; they apply changes to folders at once.
void SyncBatch::sync_held() {
    const std::vector<Descriptor> held = std::exchange(held_, {});
    std::optional<dev_t> synced_device;
    if (held.size() >= least_synced_together && is_on_local_disk(held.front())) {
        error_number_ = syncfs(held.front().get()) == 0 ? error_number_ : errno;
        synced_device = device_of(held.front());
    } else {
        // All write-backs start first, so that the file system's journal commits once for them.
        for (const Descriptor& entry : held) {
            start_write_back(entry, 0, 0);
        }
    }
    for (const Descriptor& entry : held) {
        const bool covered = synced_device && &entry != &held.front() && device_of(entry) == synced_device;
        const int status =
            covered ? sync_file_range(entry.get(), 0, 0, SYNC_FILE_RANGE_WAIT_AFTER) : fsync(entry.get());
        if (status != 0 && errno != EINVAL) {
            error_number_ = errno;
        }
    }
    held_folders_.clear();
}

SystemResult<Descriptor> open_root(const std::string& path) {
    return opened_or_error(Descriptor(open(path.c_str(), folder_flags)));
}

SystemResult<Descriptor> open_named_entry(const std::string& path) {
    return opened_or_error(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
}

SystemResult<> remove_file_in(int folder, const std::string& name) {
    return done_or_error(unlinkat(folder, name.c_str(), 0) == 0);
}

SystemResult<> remove_folder_in(int folder, const std::string& name) {
    return done_or_error(unlinkat(folder, name.c_str(), AT_REMOVEDIR) == 0);
}

SystemResult<> rename_entry(int from_folder, const std::string& from, int to_folder, const std::string& to) {
    return done_or_error(renameat(from_folder, from.c_str(), to_folder, to.c_str()) == 0);
}

SystemResult<> make_private_folder(int parent, const std::string& name) {
    return done_or_error(mkdirat(parent, name.c_str(), S_IRWXU) == 0);
}

bool is_private_folder(const Descriptor& folder) {
    struct stat found{};
    return fstat(folder.get(), &found) == 0 && found.st_uid == geteuid() &&
           (found.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

bool may_pass_on_group(const Descriptor& folder) {
    struct stat found{};
    return fstat(folder.get(), &found) != 0 || (found.st_mode & S_ISGID) != 0;
}

SystemResult<> check_writable(const Descriptor& folder) {
    return done_or_error(faccessat(folder.get(), ".", W_OK, AT_EACCESS) == 0);
}

Descriptor open_subfolder(int folder, const std::string& name, bool follows_link) {
    return Descriptor(
        openat(folder, name.empty() ? "." : name.c_str(), folder_flags | (follows_link ? 0 : O_NOFOLLOW)));
}

bool make_subfolder(int folder, const std::string& name) {
    return mkdirat(folder, name.c_str(), new_folder_mode) == 0;
}

Descriptor open_file_or_folder(int folder, const std::string& name) {
    return Descriptor(
        openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

Descriptor create_file_in(int folder, const std::string& name) {
    return Descriptor(openat(folder, name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, new_file_mode));
}

Descriptor create_unnamed_file_in(int folder) {
    static const bool can_name_later = access("/proc/self/fd", X_OK) == 0;
    return Descriptor(can_name_later ? openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, new_file_mode)
                                     : -1);
}

bool link_into(const Descriptor& file, int folder, const std::string& name) {
    const std::string self = fmt::format("/proc/self/fd/{}", file.get());
    return linkat(AT_FDCWD, self.c_str(), folder, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void set_modified(const Descriptor& file, std::optional<FileTime> modified) {
    if (modified) {
        const auto seconds = std::chrono::floor<std::chrono::seconds>(*modified);
        const std::array times{timespec{0, UTIME_OMIT},
                               timespec{seconds.time_since_epoch().count(), (*modified - seconds).count()}};
        futimens(file.get(), times.data());
    }
}

void start_write_back(const Descriptor& file, std::uint64_t offset, std::uint64_t length) {
    sync_file_range(file.get(), static_cast<off_t>(offset), static_cast<off_t>(length),
                    SYNC_FILE_RANGE_WRITE);
}

bool is_spelled_so(int /*folder*/, const std::string& /*name*/) {
    return true;
}

// Probes with a read lease, which is refused while the file has a writer (on a share, also for other
// reasons). A writer that opens the file during the probe causes a signal, so SIGURG is chosen, which is
// ignored by default.
Writers writers_of(const Descriptor& file) {
    if (is_on_share(file.get()) || fcntl(file.get(), F_SETSIG, SIGURG) != 0) {
        return Writers::unknown;
    }
    if (fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0) {
        return errno == EAGAIN ? Writers::some : Writers::unknown;
    }
    fcntl(file.get(), F_SETLEASE, F_UNLCK);
    return Writers::none;
}

std::unique_ptr<Listing> Listing::open(Descriptor folder) {
    DIR* stream = fdopendir(folder.get());
    if (stream == nullptr) {
        return nullptr;
    }
    folder.release();
    return std::make_unique<DirectoryStream>(stream);
}

}  // namespace ferry::io
