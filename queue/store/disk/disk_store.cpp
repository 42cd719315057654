#include "queue/store/disk/disk_store.hpp"

#include <deque>
#include <mutex>

#include "common/io/os/files.hpp"
#include "common/io/os/thread_pool.hpp"
#include "queue/store/body/body_files.hpp"
#include "queue/store/disk/backup_pin.hpp"
#include "queue/store/disk/data_folder.hpp"
#include "queue/store/disk/memtable.hpp"
#include "queue/store/disk/segment_files.hpp"
#include "queue/store/keys.hpp"

namespace ferry::store {
namespace {

class DiskStore final : public Store {
public:
    DiskStore(const std::string& folder, io::File lock, io::Directory bodies, std::function<void()> wake,
              std::uint64_t segment_bytes)
        : folder_(folder),
          lock_(std::move(lock)),
          memtable_(folder, segment_bytes),
          segment_reader_(folder),
          files_(folder + '/' + bodies_name, std::move(bodies)),
          remover_(folder, [this](BodyId body) { files_.remove(body); }),
          segment_remover_(
              folder + '/' + segments_name,
              [this](BodyId id) {
                  static_cast<void>(io::remove_file(segment_path(folder_, static_cast<SegmentId>(id))));
              }),
          wake_(std::move(wake)) {}

    ~DiskStore() override {
        memtable_.give_up();
        while (!committer_.wait(1h)) {
        }
        if (memtable_.close()) {
            finish_commit();
        }
    }

    Result<> open() {
        const auto listed = memtable_.open().and_then([this] { return list_segments(folder_); });
        if (!listed) {
            return fail(listed.error());
        }
        segments_ = *listed;
        log_end_ = memtable_.log_end();
        for (const auto& [segment, bytes] : *listed) {
            log_bytes_ += bytes;
            remove_if_unused(segment);
        }
        finish_commit();
        return {};
    }

    Result<std::optional<Record>> seek(std::string_view from, std::string_view to) override {
        return memtable_.seek(from, to);
    }

    void commit(OperationId id, std::shared_ptr<const Commit> commit) override {
        if (const Result<> staged = memtable_.stage(commit->changes, log_bytes_); !staged) {
            complete(id, staged);
            return;
        }
        committing_ = id;
        const std::string table = key(Table::segment).take();
        for (auto change = commit->changes.lower_bound(table);
             change != commit->changes.end() && change->first.starts_with(table); ++change) {
            if (!change->second) {
                emptied_.push_back(static_cast<SegmentId>(key_parts(change->first).fixed()));
            }
        }
        committer_.post(0,
                        [this, id, commit = std::move(commit)] { complete(id, memtable_.persist(*commit)); });
    }

    LogPosition log_end() override { return {log_end_.segment, log_end_.offset + frame_header_bytes}; }
    Result<Bytes> read_log(LogPosition from, std::size_t length) override {
        return segment_reader_.read(from, length);
    }
    std::uint64_t reserved_bytes() override { return reserved_bytes_; }

    std::optional<std::uint64_t> segment_bytes(SegmentId segment) override {
        const auto found = segments_.find(segment);
        return found == segments_.end() ? std::nullopt : std::optional(found->second);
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
        post(body, [this, body] { remover_.remove(body); });
    }

    Result<std::vector<BodyId>> list_bodies() override { return files_.list(); }
    std::uint64_t free_bytes() override { return files_.free_bytes(); }

    std::optional<Completion> poll_completion() override {
        std::unique_lock guard(mutex_);
        if (completions_.empty()) {
            return std::nullopt;
        }
        Completion completion = std::move(completions_.front());
        completions_.pop_front();
        guard.unlock();
        if (completion.id == committing_ && completion.result) {
            completion.result = memtable_.finish_checkpoint().map([this] {
                finish_commit();
                return Bytes();
            });
        }
        return completion;
    }

private:
    // Copies what the event loop may read while the next commit runs, and removes the segments that are empty
    // now.
    void finish_commit() {
        const SegmentId former = std::exchange(log_end_, memtable_.log_end()).segment;
        reserved_bytes_ = memtable_.reserved_bytes();
        set_size(log_end_.segment, memtable_.active_file_bytes());
        if (former != log_end_.segment) {
            set_size(former, io::status_of(segment_path(folder_, former)).value_or(io::FileStatus()).size);
            emptied_.push_back(former);
        }
        for (const SegmentId segment : std::exchange(emptied_, {})) {
            remove_if_unused(segment);
        }
    }

    void set_size(SegmentId segment, std::uint64_t bytes) {
        log_bytes_ += bytes - std::exchange(segments_[segment], bytes);
    }

    void remove_if_unused(SegmentId segment) {
        const std::string name = segment_key(segment);
        if (const auto record = memtable_.seek(name, name + '\0');
            !record || *record || segment == log_end_.segment) {
            return;
        }
        set_size(segment, 0);
        segments_.erase(segment);
        segment_reader_.close(segment);
        file_workers_.post(0, [this, segment] { segment_remover_.remove(static_cast<BodyId>(segment)); });
    }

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

    std::string folder_;
    io::File lock_;
    Memtable memtable_;
    SegmentReader segment_reader_;
    std::map<SegmentId, std::uint64_t> segments_;  // with their sizes
    std::uint64_t log_bytes_ = 0;                  // the sum of those
    std::vector<SegmentId> emptied_;               // by the running commit
    LogPosition log_end_;
    std::uint64_t reserved_bytes_ = 0;
    std::optional<OperationId> committing_;
    BodyFiles files_;
    BodyRemover remover_;
    BodyRemover segment_remover_;  // a backup pins segments as it pins bodies
    std::function<void()> wake_;
    std::mutex mutex_;
    std::deque<Completion> completions_;
    // Declared last, so that their jobs finish before the other members are destroyed.
    io::ThreadPool committer_{1};
    io::ThreadPool file_workers_{4};
};

}  // namespace

Result<std::unique_ptr<Store>> open_disk_store(const std::string& folder, std::function<void()> wake,
                                               std::uint64_t segment_bytes) {
    auto lock = make_folder(folder, 0700).and_then([&] { return lock_folder(folder); });
    if (!lock) {
        return fail(lock.error());
    }
    const std::string bodies_path = folder + '/' + bodies_name;
    auto bodies = check_fit_to_run(folder)
                      .and_then([&] { return make_folder(folder + '/' + segments_name, 0700); })
                      .and_then([&] { return make_folder(bodies_path, 0700); })
                      .and_then([&] { return open_folder(bodies_path); });
    if (!bodies) {
        return fail(bodies.error());
    }
    auto store = std::make_unique<DiskStore>(folder, std::move(*lock), std::move(*bodies), std::move(wake),
                                             segment_bytes);
    if (const auto opened = store->open(); !opened) {
        return fail(opened.error());
    }
    return store;
}

}  // namespace ferry::store
