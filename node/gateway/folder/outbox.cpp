// Deduplication: a file's note is committed together with its message, and records that this version has been
// sent. The note is erased after the file's removal from the outbox is synced. So a crash at any step leaves
// either a file that has no note and was not sent, or a note that says what is left to do.
//
// The work is a cycle: review the notes, scan, read and send the ready files, and clear (delete or move) the
// committed ones. Separately, the originals of sent files are inspected when they are due.
#include "node/gateway/folder/outbox.hpp"

#include <algorithm>
#include <set>

#include "common/base/text.hpp"
#include "common/io/os/files.hpp"
#include "config/node_config.hpp"
#include "node/gateway/folder/original_schedule.hpp"
#include "node/gateway/folder/post_send.hpp"
#include "node/gateway/folder/reader.hpp"
#include "node/gateway/folder/ready_tracker.hpp"
#include "node/gateway/folder/scanner.hpp"

namespace ferry::node::folders {
namespace {

const ReasonCode<1> pending_bytes_reached{"pending-bytes-reached",
                                          "the next file would pass max_pending_bytes: {limit}",
                                          "再发送下一个文件将超过 max_pending_bytes: {limit}"};
const ReasonCode<1> advice_folder_capped{"advice-folder-capped",
                                         "see why the messages for {address} wait, or raise that limit",
                                         "请查明发往 {address} 的消息为何在等待，或调高该上限"};
const ReasonCode<0> advice_folder_uncleared{
    "advice-folder-uncleared", "mend that; the file is not sent again", "请排除该故障；该文件不会重复发送"};
const ReasonCode<2> files_unsent{"files-unsent", "{count} cannot be sent; the latest: {latest}",
                                 "有 {count} 个文件无法发送；最近的一个：{latest}"};
const ReasonCode<0> advice_folder_unsent{"advice-folder-unsent",
                                         "mend, remove or exclude what the folder.unsent events name",
                                         "请修正、移走或排除 folder.unsent 事件所指的文件"};
const ReasonCode<2> file_was_refused{"file-was-refused", "{file} was refused: {cause}",
                                     "{file} 被拒收：{cause}"};
const ReasonCode<0> newer_files_wait{"newer-files-wait",
                                     "newer files of its name wait, and it may lie hidden as .ferry-*.sent",
                                     "同名的新文件正在等待，该文件可能已被隐藏为 .ferry-*.sent"};

constexpr std::size_t max_ready_files = 20'000;  // this many are sorted together
constexpr std::size_t max_files_in_reader = 256;
constexpr std::size_t max_files_under_way = 16'384;
constexpr std::size_t files_per_clearing = 1024;
constexpr std::size_t notes_per_review = 512;
constexpr Duration file_retry = 10s;
constexpr Duration oversize_retry = 1h;
constexpr Duration review_interval = 60s;
constexpr Duration max_gathering = 2s;
constexpr Duration pending_poll = 100ms;
// Deleting a large file can stall a disk that discards blocks, and so hold up the file's own transfer. So the
// deletion waits for the transfer, but only as long as a fast link would take.
constexpr std::uint64_t min_deferred_deletion_bytes = 256 * mebibyte;
constexpr Duration deletion_delay_per_mebibyte = 5ms;
constexpr Duration max_deletion_delay = 30s;

Duration deletion_delay(const config::Outbox& settings, std::uint64_t size) {
    if (settings.after != config::Outbox::After::remove || settings.ready == config::Outbox::Ready::settle ||
        size < min_deferred_deletion_bytes) {
        return {};
    }
    return std::min(deletion_delay_per_mebibyte * static_cast<std::int64_t>(size / mebibyte),
                    max_deletion_delay);
}

std::optional<broker::BodyFile> hand_over_clone(const FileChunk& chunk) {
    if (!chunk.clone) {
        return std::nullopt;
    }
    const store::Body body = chunk.clone->hand_over();
    return broker::BodyFile{static_cast<std::uint64_t>(*body.file), body.size, body.checksum,
                            chunk.pieces.front()};
}

// Times can be equal when files come fast or a file system's clock is coarse. Names then sort naturally: "9"
// before "10".
bool goes_before(const Ready& one, const Ready& other) {
    return one.file.facts.modified != other.file.facts.modified
               ? one.file.facts.modified < other.file.facts.modified
               : is_naturally_less(one.file.path, other.file.path);
}

class Outbox final : public Folder {
public:
    Outbox(const GatewayContext& gateway_context, const std::shared_ptr<RealPaths>& paths,
           const config::Outbox& settings)
        : Folder(gateway_context, paths, "outbox", settings.path, settings.to,
                 io::lies_in(settings.move_to, settings.path) ? "" : settings.move_to),
          settings_(std::make_shared<const config::Outbox>(settings)),
          keeps_(settings.after == config::Outbox::After::keep),
          ready_tracker_(settings),
          originals_(context.gateway_api, "originals of " + note_prefix(), settings, now()),
          reader_(std::make_shared<Reader>(root, settings, context.config.data)),
          producer_(context.client_api.open_producer({.id = "outbox " + settings.path}, [] {})) {
        if (settings.watch) {
            watcher_.emplace(context.loop, [this] { ready_tracker_.request_scan(); });
        }
        scanner_ = std::make_shared<Scanner>(root, settings, watcher_ ? watcher_->watcher() : nullptr);
        // A new database must have its first commit before a clone appears among its files.
        context.client_api.when_synced(weak_guard.guard([this] { store_exists_ = true; }));
    }

private:
    void work() override {
        send_chunks();
        read();
        clear_committed();
        inspect();
        if (!store_exists_ || listing_ || !ready_.empty() || unread_ > 0) {
            return;
        }
        if (scanning_) {
            scan(false);
        } else if (now().instant >= next_review_) {
            review("");
        } else if (now().instant >= ready_tracker_.next_scan()) {
            ready_tracker_.begin_scan(now().instant);
            scan_cost_ = {};
            scan(true);
        } else {
            wake_at(std::min(next_review_, ready_tracker_.next_scan()));
        }
    }

    void drop_work() override {
        if (std::exchange(open_message_, nullptr)) {
            producer_->abort();
        }
        const bool reader_has_files = unread_ > 0;
        round_.cut();
        ready_.clear();
        chunks_.clear();
        unread_ = 0;
        listing_ = scanning_ = reading_ = capped_ = false;
        next_review_ = {};
        deletion_delay_ = {};
        ready_tracker_.request_scan();
        clear_committed();
        if (reader_has_files) {
            worker.run([reader = reader_] { return reader->clear(); }, [](std::size_t) {});
        }
    }

    [[nodiscard]] std::uint64_t under_way() const override { return under_way_.size(); }

    void describe(FolderStatus& status) const override {
        status.pending = std::max(ready_tracker_.waiting(), ready_.size() + unread_ + under_way_.size());
        if (capped_) {
            status.waiting = {"folder-capped",
                              pending_bytes_reached(format_size(settings_->max_pending_bytes)),
                              advice_folder_capped(settings_->to)};
        } else if (uncleared_) {
            status.waiting = {"folder-stuck", *uncleared_, advice_folder_uncleared()};
        } else if (const std::uint64_t failing = ready_tracker_.failing(); failing > 0) {
            status.waiting = {"folder-unsent", files_unsent(format_count(failing), unsent_),
                              advice_folder_unsent()};
        }
        ready_tracker_.describe(status, io::read_clock().instant);
        originals_.describe(status);
    }

    // Finishes what a crash or a failure has left, and erases the notes of kept files that have gone.
    void review(const std::string& after) {
        const std::vector<broker::GatewayState> notes =
            context.gateway_api.list_states(note_prefix(), after, notes_per_review);
        reviewed_notes_ = (after.empty() ? 0 : reviewed_notes_) + std::ssize(notes);
        if (after.empty()) {
            next_review_ = Instant::max();
            reported_uncleared_ = std::exchange(uncleared_, std::nullopt).has_value();
        }
        listing_ = !notes.empty();
        if (notes.empty()) {
            // A millisecond for each note keeps a large folder of kept files cheap.
            next_review_ = std::min(next_review_, now().instant + review_interval + reviewed_notes_ * 1ms);
            return wake_at(now().instant);
        }
        std::vector<FileVersion> sent;
        for (const broker::GatewayState& note : notes) {
            if (FileVersion file = FileVersion::decode(*note.value); under_way_.insert(file.path).second) {
                sent.push_back(std::move(file));
            }
        }
        clear_files(std::move(sent), round_.guard([this, last = notes.back().key] { review(last); }));
    }

    void scan(bool anew) {
        listing_ = scanning_ = true;
        worker.run([scanner = scanner_, anew] { return scanner->scan(anew); },
                   round_.guard([this](Result<ScanBatch> scanned) {
                       scanned ? pick(std::move(*scanned)) : pause(scanned.error());
                   }));
    }

    void pick(ScanBatch scanned) {
        for (const auto& [path, why] : scanned.unreadable) {
            hold({.path = path}, Error::of(Code::failed, why));
        }
        for (ScannedFile& seen : scanned.found) {
            consider(std::move(seen));
        }
        scan_cost_ += scanned.cost;
        if (!scanned.last && ready_.size() < max_ready_files) {
            return scan(false);
        }
        listing_ = false;
        scanning_ = !scanned.last;
        if (scanned.last) {
            ready_tracker_.end_scan(io::read_clock().instant, scan_cost_);
        }
        std::ranges::sort(ready_, goes_before);
        // A listing may give a name twice. If the two entries have different times, only the later version
        // can still be read.
        const auto repeats = std::ranges::unique(
            ready_, [](const Ready& one, const Ready& other) { return one.file.path == other.file.path; });
        ready_.erase(repeats.begin(), repeats.end());
    }

    void consider(ScannedFile seen) {
        const FileVersion& file = seen.file;
        const auto note = context.gateway_api.read_state(note_key(file.path));
        const auto earlier = note ? std::optional(FileVersion::decode(*note)) : std::nullopt;
        if (earlier && !keeps_ && under_way_.contains(file.path)) {
            if (file.facts == earlier->facts) {
                return;
            }
            deletion_delay_ = {};  // a newer file waits for the name
        }
        if (earlier && !keeps_) {
            seen.obstacle = Obstacle::uncleared;
        } else if (earlier &&
                   (file.marker != 0 ? file.marker == earlier->marker : file.facts == earlier->facts)) {
            if (file.facts.modified == earlier->facts.modified) {
                return;
            }
            // A marker is valid for one send only, even if its file changes afterwards.
            seen.obstacle = Obstacle::stale_marker;
        }
        if (ready_tracker_.is_due(seen) && !under_way_.contains(file.path)) {
            ready_.push_back({std::move(seen.file), earlier});
        }
    }

    void read() {
        if (listing_ || reading_ || !chunks_.empty() || (ready_.empty() && unread_ == 0)) {
            return;
        }
        std::vector<Ready> more;
        for (; !ready_.empty() && unread_ < max_files_in_reader; ready_.pop_front(), ++unread_) {
            more.push_back(std::move(ready_.front()));
        }
        reading_ = true;
        worker.run(
            [reader = reader_, more = std::move(more)]() mutable { return reader->read(std::move(more)); },
            round_.guard([this](std::vector<FileChunk> chunks) {
                reading_ = false;
                std::ranges::move(chunks, std::back_inserter(chunks_));
            }));
    }

    void send_chunks() {
        while (!chunks_.empty() && !producer_->backed_up() && may_send(chunks_.front())) {
            FileChunk chunk = std::move(chunks_.front());
            chunks_.pop_front();
            unread_ -= chunk.last ? 1 : 0;
            if (chunk.sent_before) {
                context.gateway_api.write_state({note_key(chunk.file.path), chunk.file.encode()});
                ready_tracker_.forget(chunk.file.path);
            } else if (chunk.problem) {
                give_up(chunk.file, *chunk.problem, chunk.obstacle);
            } else if (chunk.first || open_message_) {
                send(std::move(chunk));
            }
        }
    }

    // A file larger than max_pending_bytes is sent when nothing else is pending.
    bool may_send(const FileChunk& chunk) {
        if (!chunk.first || chunk.problem || chunk.sent_before) {
            return true;
        }
        const std::uint64_t pending = context.gateway_api.pending_bytes(settings_->to) + uncommitted_bytes_;
        capped_ = pending > 0 && plus(pending, chunk.size) > settings_->max_pending_bytes;
        if (capped_) {
            wake_at(now().instant + pending_poll);
        }
        return has_room();
    }

    [[nodiscard]] bool has_room() const { return !capped_ && under_way_.size() < max_files_under_way; }

    void send(FileChunk chunk) {
        if (chunk.first) {
            open_message_ = std::make_shared<FileVersion>(chunk.file);
            producer_->begin({.address = settings_->to,
                              .priority = settings_->priority,
                              .on_committed = [this, file = open_message_, size = chunk.size](
                                                  const Result<>& result) { answered(*file, size, result); },
                              .note = broker::GatewayState{note_key(chunk.file.path), chunk.file.encode()},
                              .file = hand_over_clone(chunk),
                              .keep_unrouted = true});
        }
        Result<> written;
        for (Bytes& piece : chunk.pieces) {
            written = written && !chunk.clone ? producer_->write(std::move(piece)) : written;
        }
        if (!written) {
            open_message_.reset();
            producer_->abort();
            refused(chunk.file, written.error());
        } else if (chunk.last) {
            std::exchange(open_message_, nullptr)->fingerprint = chunk.file.fingerprint;
            under_way_.insert(chunk.file.path);
            uncommitted_bytes_ += chunk.size;
            deletion_delay_ = deletion_delay(*settings_, chunk.size);
            producer_->end();
        }
    }

    void give_up(const FileVersion& file, const Error& why, Obstacle obstacle) {
        if (std::exchange(open_message_, nullptr)) {
            producer_->abort();
        }
        if (why.code != Code::unavailable) {
            hold(file, why);
        } else if (obstacle != Obstacle::none) {
            ready_tracker_.hold(file, obstacle,
                                obstacle == Obstacle::writer ? Instant() : now().instant + file_retry);
        }
    }

    // A file that is too large is held back alone. Any other refusal pauses the whole outbox, so that the
    // files keep their order.
    void refused(const FileVersion& file, const Error& why) {
        const Reason cause = file_was_refused(quote(file.path), why);
        why.code == Code::too_large ? hold(file, Error::of(why.code, cause))
                                    : pause(Error::of(Code::failed, cause));
    }

    void hold(const FileVersion& file, const Error& why) {
        const Duration retry = why.code == Code::too_large ? oversize_retry : file_retry;
        if (ready_tracker_.hold(file, Obstacle::failed, now().instant + retry, why.reason())) {
            unsent_ = why.reason();
            report("folder.unsent", file.path, why.message);
        }
    }

    void answered(const FileVersion& file, std::uint64_t size, const Result<>& result) {
        uncommitted_bytes_ -= size;
        if (!result) {
            under_way_.erase(file.path);
            return refused(file, result.error());
        }
        count_file(size);
        ready_tracker_.forget(file.path);
        // A large file's fingerprint was not known when its note was written.
        if (size > io::source_piece_bytes) {
            context.gateway_api.write_state({note_key(file.path), file.encode()});
        }
        if (keeps_) {
            under_way_.erase(file.path);
            return;
        }
        committed_.push_back(file);
        if (committed_.size() == 1) {
            first_committed_ = now().instant;
            context.loop.post(weak_guard.guard([this] { clear_committed(); }));
        }
    }

    // Deleting a file takes longer than sending it, and both use the one worker. So during a burst, committed
    // files wait, and then many share one sync.
    void clear_committed() {
        if (committed_.empty() || clearing_) {
            return;
        }
        const bool is_sending = reading_ || (!chunks_.empty() && has_room() && !producer_->backed_up());
        if (const Instant due = first_committed_ + deletion_delay_;
            now().instant < due && under_way_.size() == 1 &&
            context.gateway_api.pending_bytes(settings_->to) > 0) {
            wake_at(due);
        } else if (!is_sending || now().instant >= first_committed_ + max_gathering) {
            const auto end = committed_.begin() +
                             static_cast<std::ptrdiff_t>(std::min(committed_.size(), files_per_clearing));
            std::vector<FileVersion> batch;
            std::move(committed_.begin(), end, std::back_inserter(batch));
            committed_.erase(committed_.begin(), end);
            clearing_ = true;
            clear_files(std::move(batch), [this] {
                clearing_ = false;
                clear_committed();
            });
        }
    }

    void clear_files(std::vector<FileVersion> files, std::function<void()> then) {
        const auto sent = std::make_shared<const std::vector<FileVersion>>(std::move(files));
        worker.run([folder = root, moved = archive, settings = settings_,
                    sent] { return clear_sent_files(*folder, moved.get(), *settings, *sent); },
                   [this, sent, then = std::move(then)](const std::vector<Result<ClearResult>>& results) {
                       for (std::size_t index = 0; index < results.size(); ++index) {
                           on_cleared((*sent)[index], results[index]);
                       }
                       then();
                   });
    }

    void on_cleared(const FileVersion& file, const Result<ClearResult>& result) {
        under_way_.erase(file.path);
        if (result && result->gone) {
            // Both notes change in one commit.
            if (result->original) {
                originals_.add(*result->original, io::read_clock());
            }
            if (result->original && result->original->stage != Original::Stage::watched) {
                report_unfinished(file.path);
            }
            ready_tracker_.forget(file.path);
            context.gateway_api.write_state({note_key(file.path), std::nullopt});
            // Scans have skipped any new file with this name in the meantime.
            ready_tracker_.request_scan();
        } else if (!result && result.error().code == Code::not_found) {
            pause(result.error());
        } else if (!result) {
            next_review_ = std::min(next_review_, now().instant + file_retry);
            const Reason why =
                keeps_ ? result.error().reason() : both(result.error().reason(), newer_files_wait());
            if (!std::exchange(uncleared_, why) && !reported_uncleared_) {
                report("folder.uncleared", file.path, why.sentence());
            }
        }
    }

    // The inspection waits for a sync, so that a detected change is durable before its file returns to the
    // outbox.
    void inspect() {
        if (now().instant < originals_.next_due()) {
            return wake_at(originals_.next_due());
        }
        context.client_api.when_synced(
            weak_guard.guard([this, batch = originals_.begin_batch(now().instant)] {
                worker.run([folder = root, moved = archive, settings = settings_,
                            batch] { return inspect_originals(*folder, moved.get(), *settings, batch); },
                           [this](const Inspected& result) { inspected(result); });
            }));
    }

    void inspected(const Inspected& result) {
        const Now time = io::read_clock();
        for (const Inspection& inspection : result.inspections) {
            const OriginalSchedule::News news = originals_.record(inspection, time);
            if (news == OriginalSchedule::News::changed) {
                report_unfinished(inspection.original.file.path);
            } else if (news == OriginalSchedule::News::failing) {
                report("folder.uncleared", inspection.original.file.path, inspection.problem->message);
            }
        }
        originals_.finish_batch(result.free_bytes, time.instant);
    }

    void report_unfinished(const std::string& path) {
        report("folder.unfinished", path,
               fmt::format("{} has changed since it was sent, so the receiver may have an incomplete copy; "
                           "it will be sent again, whole",
                           quote(path)));
    }

    std::shared_ptr<const config::Outbox> settings_;
    bool keeps_;
    ReadyTracker ready_tracker_;
    OriginalSchedule originals_;
    std::optional<io::FileWatcher> watcher_;
    std::shared_ptr<Scanner> scanner_;  // only jobs on the worker may use these two
    std::shared_ptr<Reader> reader_;
    std::unique_ptr<broker::Producer> producer_;
    WeakGuard round_;  // cut to ignore the results of the scans and reads in progress

    bool store_exists_ = false;
    Instant next_review_;
    std::int64_t reviewed_notes_ = 0;
    std::optional<Reason> uncleared_;  // why a sent file is still there
    bool reported_uncleared_ = false;
    Reason unsent_;          // why the latest file was held back
    bool listing_ = false;   // a job of a review or a scan runs
    bool scanning_ = false;  // a scan has begun, and not ended
    Duration scan_cost_{};

    std::deque<Ready> ready_;
    bool reading_ = false;
    std::size_t unread_ = 0;  // files given to the reader whose last chunk is not yet sent
    std::deque<FileChunk> chunks_;
    bool capped_ = false;
    std::shared_ptr<FileVersion> open_message_;
    std::set<std::string> under_way_;  // paths, from the message's end until the file is cleared
    std::uint64_t uncommitted_bytes_ = 0;
    std::deque<FileVersion> committed_;
    bool clearing_ = false;
    Instant first_committed_;
    Duration deletion_delay_{};  // for the file that was sent last, while no other is under way
};

}  // namespace

std::unique_ptr<Folder> make_outbox(const GatewayContext& context, const std::shared_ptr<RealPaths>& paths,
                                    const config::Outbox& settings) {
    return std::make_unique<Outbox>(context, paths, settings);
}

}  // namespace ferry::node::folders
