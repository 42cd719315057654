// The data folder:  ferry.lock, records.mdb and LMDB's records.mdb-lock, bodies/.
#include "queue/store/disk_store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "queue/store/body_files.hpp"
#include "queue/store/records.hpp"
#include "queue/store/workers.hpp"

namespace ferry::store {
namespace {

Result<> sync_folder(const std::filesystem::path& path) {
    const io::Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder || ::fsync(folder.get()) != 0) {
        return io::system_failure(errno, "sync the folder", path.native());
    }
    return {};
}

// A new folder survives a power cut only once its parent is synced.
Result<> make_folder(const std::filesystem::path& path, mode_t mode) {
    std::error_code unreadable;
    if (std::filesystem::is_directory(path, unreadable) || !path.has_relative_path()) {
        return {};
    }
    if (auto parent = make_folder(path.parent_path(), 0777); !parent) {
        return parent;
    }
    if (::mkdir(path.c_str(), mode) != 0) {
        const int error = errno;
        if (!std::filesystem::is_directory(path, unreadable)) {
            return io::system_failure(error, "make the folder", path.native());
        }
    }
    return sync_folder(path.parent_path());
}

Result<io::Descriptor> lock_folder(const std::string& folder) {
    const std::string path = folder + "/ferry.lock";
    io::Descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!lock) {
        return io::system_failure(errno, "open", path);
    }
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) {
        return lock;
    }
    if (errno != EWOULDBLOCK) {
        return io::system_failure(errno, "lock", path);
    }
    return fail(Code::unavailable,
                "the data folder {} is in use by another ferry process; stop that one with `ferry stop`, or "
                "give this node its own `data`",
                printable(folder));
}

class DiskStore final : public Store {
public:
    DiskStore(const std::string& folder, io::Descriptor lock, io::Descriptor bodies,
              std::function<void()> wake)
        : lock_(std::move(lock)),
          records_(folder + "/records.mdb"),
          files_(folder + "/bodies", std::move(bodies)),
          wake_(std::move(wake)) {}

    Result<> open() { return records_.open(); }

    Result<std::optional<Record>> seek(std::string_view from, std::string_view to) override {
        return records_.seek(from, to);
    }

    void commit(OperationId id, std::shared_ptr<const Changes> changes) override {
        committer_.post(
            0, [this, id, changes = std::move(changes)] { complete(id, records_.commit(*changes)); });
    }

    void write_body(OperationId id, BodyId body, std::uint64_t offset, std::vector<Bytes> parts) override {
        post(body, [this, id, body, offset, parts = std::move(parts)] {
            complete(id, files_.write(body, offset, parts));
        });
    }

    void sync_body(OperationId id, BodyId body) override {
        post(body, [this, id, body] { complete(id, files_.sync(body)); });
    }

    void read_body(OperationId id, BodyId body, std::uint64_t offset, std::size_t length) override {
        post(body, [this, id, body, offset, length] { complete(id, files_.read(body, offset, length)); });
    }

    void remove_body(BodyId body) override {
        post(body, [this, body] { files_.remove(body); });
    }

    Result<std::vector<BodyId>> list_bodies() override { return files_.list(); }
    std::uint64_t free_bytes() override { return files_.free_bytes(); }

    std::optional<Completion> poll_completion() override {
        const std::lock_guard guard(mutex_);
        if (completions_.empty()) {
            return std::nullopt;
        }
        Completion completion = std::move(completions_.front());
        completions_.pop_front();
        return completion;
    }

private:
    void post(BodyId body, std::function<void()> job) {
        file_workers_.post(static_cast<std::uint64_t>(body), std::move(job));
    }

    void complete(OperationId id, const Result<>& result) {
        complete(id, result ? Result<Bytes>() : Result<Bytes>(fail(result.error())));
    }

    void complete(OperationId id, Result<Bytes> result) {
        {
            const std::lock_guard guard(mutex_);
            completions_.push_back({id, std::move(result)});
        }
        wake_();
    }

    io::Descriptor lock_;
    Records records_;
    BodyFiles files_;
    std::function<void()> wake_;
    std::mutex mutex_;
    std::deque<Completion> completions_;
    // Last, so that their jobs end while the rest still stands.
    Workers committer_{1};
    Workers file_workers_{4};
};

}  // namespace

Result<std::unique_ptr<Store>> open_disk_store(const std::string& folder, std::function<void()> wake) {
    auto lock = make_folder(folder, 0700).and_then([&] { return lock_folder(folder); });
    if (!lock) {
        return fail(lock.error());
    }
    const std::string bodies_path = folder + "/bodies";
    if (const auto made = make_folder(bodies_path, 0700); !made) {
        return fail(made.error());
    }
    io::Descriptor bodies(::open(bodies_path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!bodies) {
        return io::system_failure(errno, "open", bodies_path);
    }
    auto store = std::make_unique<DiskStore>(folder, std::move(*lock), std::move(bodies), std::move(wake));
    if (const auto opened = store->open().and_then([&] { return sync_folder(folder); }); !opened) {
        return fail(opened.error());
    }
    return store;
}

}  // namespace ferry::store
