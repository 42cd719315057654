// fault:  | number: kind | text: file | text: clause | number: partition | number: first | number: count |
//         | text: metadata | fixed: the body's checksum | text: the start of the body |
#include "queue/store/snapshot/snapshot.hpp"

#include <algorithm>
#include <chrono>

#include "common/base/codec.hpp"
#include "queue/store/disk/backup_pin.hpp"
#include "queue/store/disk/checkpoint.hpp"
#include "queue/store/disk/data_folder.hpp"
#include "queue/store/record_checksum.hpp"
#include "queue/store/snapshot/log_scan.hpp"

namespace ferry::store {
namespace {

constexpr std::uint64_t record_header_bytes = 16;
constexpr std::uint64_t max_key_bytes = 511;
// Far above any record. It keeps a damaged size from filling memory.
constexpr std::uint64_t max_value_bytes = 64 * mebibyte;
constexpr std::uint64_t max_unsent_bytes = 64 * kibibyte;
constexpr Duration growth_poll_interval = 100ms;
constexpr Duration max_growth_poll_interval = 30s;
constexpr int pause_per_measure = 4;

std::string segment_key(SegmentId segment) {
    return key(Table::segment).fixed(static_cast<std::uint64_t>(segment)).take();
}

bool is_saved(std::string_view key) {
    return !is_of_the_log(key) && std::ranges::count(unsaved_tables, static_cast<Table>(key.front())) == 0;
}

// Runs in the child process.
class SnapshotReader {
public:
    SnapshotReader(std::string folder, Snapshot::Limits limits, const io::File& output)
        : folder_(std::move(folder)), limits_(limits), output_(output) {}

    Result<> run() {
        // A folder that takes no new file, such as a read-only one, has no running node.
        Result<BackupPin> pin = BackupPin::take(folder_ + '/' + segments_name);
        if (!pin && pin.error().code == Code::unavailable) {
            return fail(pin.error());
        }
        io::File postponing = postpone_checkpoints(folder_);
        Result<StoredState> read = StoredState::read(folder_);
        if (!read) {
            return fail(read.error());
        }
        state_.emplace(std::move(*read));
        std::vector<BodyId> pinned;
        pinned.reserve(state_->segments.size());
        for (const auto& [segment, bytes] : state_->segments) {
            pinned.push_back(static_cast<BodyId>(segment));
        }
        if (pin) {
            pin->narrow_to(pinned);
        }
        send_records();
        postponing = io::File();
        if (sent_ && state_->lmdb.commits_since() > 1) {
            return fail(Code::conflict,
                        "the node changed {}/{} faster than it could be read; try at a quieter time",
                        printable(folder_), records_name);
        }
        send_file_faults();
        return sent_.and_then([this] { return send_messages(); }).and_then([this] { return flush(); });
    }

private:
    void send(std::string_view key, std::string_view value, std::string_view trailer = {}) {
        unsent_ += Encoder().fixed(key.size()).fixed(value.size() + trailer.size()).take();
        unsent_.append(key).append(value).append(trailer);
        if (unsent_.size() >= max_unsent_bytes) {
            sent_ = sent_.and_then([this] { return flush(); });
        }
    }

    void send(const SnapshotFault& fault) {
        const std::string name = Encoder().choice(SnapshotFault::letter).fixed(faults_++).take();
        const std::string value = fault.encode();
        send(name, value, record_trailer(name, value));
    }

    void send_records() {
        Changes newer = std::exchange(state_->recent, {});
        newer.insert(state_->essential.begin(), state_->essential.end());
        auto next = newer.begin();
        const auto send_newer = [&](std::optional<std::string_view> last) {
            for (; next != newer.end() && (!last || next->first <= *last); ++next) {
                if (next->second && is_saved(next->first)) {
                    send(next->first, next->second->view());
                }
            }
        };
        state_->lmdb.check([&](std::string_view name, std::string_view stored) {
            const bool wanted = !is_essential(name) && is_saved(name) && !newer.contains(name) &&
                                name.front() >= 'A' && static_cast<Table>(name.front()) != Table::message;
            if (checked_value(name, stored)) {
                send_newer(name);
            } else if (!wanted) {
                has_damaged_record_ = true;
            }
            if (wanted) {
                send(name, stored);
            }
            return sent_.has_value();
        });
        send_newer(std::nullopt);
    }

    void send_file_faults() {
        if (const std::string& fault = state_->lmdb.fault(); !fault.empty() || has_damaged_record_) {
            send({.file = records_name,
                  .clause = "is mangled: " + (fault.empty() ? "a record fails its checksum" : fault)});
        }
        for (const FileFault& fault : state_->faults) {
            send({.file = fault.file, .clause = fault.clause});
        }
        for (const auto& [name, stored] : state_->essential) {
            const auto segment = static_cast<SegmentId>(key_parts(name).fixed());
            if (name == segment_key(segment) && !state_->segments.contains(segment)) {
                send({.file = segment_name(segment), .clause = "is missing"});
            }
        }
    }

    Result<> send_messages() {
        LogScan scan(folder_, *state_);
        Result<> scanned = scan.index([this] { return check_growth(); }).and_then([&] {
            return scan.visit_all(std::bind_front(&SnapshotReader::send_message, this));
        });
        end_missing_run();
        for (const SegmentId segment : scan.with_bad_sectors()) {
            send({.file = segment_name(segment), .clause = "has sectors that the disk cannot read"});
        }
        for (std::size_t place = 0; place < state_->lost.size(); ++place) {
            send({.kind = SnapshotFault::Kind::commits,
                  .file = segment_name(state_->lost[place].segment),
                  .metadata = scan.metadata_before(place)});
        }
        return scanned.and_then([this] { return sent_; });
    }

    Result<> send_message(PartitionId partition, std::uint64_t number, const LogEntry* entry) {
        if (entry == nullptr && missing_ && missing_->partition == partition &&
            missing_->first + missing_->count == number) {
            ++missing_->count;
            return {};
        }
        end_missing_run();
        if (entry != nullptr && entry->body_intact) {
            const std::string name =
                key(Table::message).fixed(static_cast<std::uint64_t>(partition)).fixed(number).take();
            const std::string value = entry->to_record();
            send(name, value, record_trailer(name, value));
            return sent_;
        }
        SnapshotFault fault{
            .kind = SnapshotFault::Kind::messages, .partition = partition, .first = number, .count = 1};
        if (entry == nullptr) {
            missing_ = std::move(fault);
        } else {
            fault.metadata = entry->metadata;
            fault.body = entry->body;
            send(fault);
        }
        return sent_;
    }

    void end_missing_run() {
        if (const auto run = std::exchange(missing_, std::nullopt)) {
            send(*run);
        }
    }

    // At the time of the snapshot. The active segment has no record while it has no live message.
    [[nodiscard]] bool was_needed(SegmentId segment) const {
        return state_->essential.contains(segment_key(segment)) ||
               (!state_->segments.empty() && segment == state_->segments.rbegin()->first);
    }

    // The newest segment's copy of the essential tables says which segments the node still needs. Its later
    // commits change that, so they are followed too.
    void measure_growth() {
        const auto segments = list_segments(folder_).value_or(std::map<SegmentId, std::uint64_t>());
        if (segments.empty()) {
            return;
        }
        const SegmentId newest = segments.rbegin()->first;
        const std::uint64_t from = newest == replayed_to_.segment ? replayed_to_.offset : 0;
        const Result<Replay> replay = replay_segment(folder_, {newest, from}, BadSectors::read_as_zeros);
        if (!replay || (from == 0 && !replay->changes.contains(segment_header_key))) {
            return;
        }
        // A frame that seems lost may have been written during the replay.
        replayed_to_ = {newest, replay->lost.empty() ? replay->end : replay->lost.front().first};
        if (from == 0) {
            unneeded_.clear();
        }
        held_back_bytes_ = 0;
        for (const auto& [segment, bytes] : segments) {
            const auto record = replay->changes.find(segment_key(segment));
            const bool dropped = record == replay->changes.end()
                                     ? from == 0 && !state_->segments.contains(newest)
                                     : !record->second;
            if (dropped && segment != newest && was_needed(segment)) {
                unneeded_.insert(segment);
            }
            held_back_bytes_ += unneeded_.contains(segment) ? bytes : 0;
        }
    }

    Result<> check_growth() {
        const auto start = std::chrono::steady_clock::now();
        if (start < next_measure_) {
            return {};
        }
        const bool disk_is_low = io::disk_free_bytes(folder_).value_or(unlimited) < limits_.free_bytes;
        if (disk_is_low || limits_.growth_bytes != unlimited) {
            measure_growth();
        }
        // A damaged segment is read again each time, which may be slow, so the pause grows with the work.
        const auto end = std::chrono::steady_clock::now();
        const auto pause = std::chrono::ceil<Duration>(pause_per_measure * (end - start));
        next_measure_ = end + std::clamp(pause, growth_poll_interval, max_growth_poll_interval);
        if (held_back_bytes_ > limits_.growth_bytes) {
            return fail(
                Code::failed,
                "gave up, as the node had to keep over {} of consumed messages in {} for this command; "
                "try at a quieter time or with a faster disk, or raise --max-growth",
                format_size(limits_.growth_bytes), printable(folder_));
        }
        if (held_back_bytes_ > 0 && disk_is_low) {
            return fail(Code::full,
                        "gave up, as {} cannot shrink while it is being read, and its disk has under {} left",
                        printable(folder_), format_size(limits_.free_bytes));
        }
        return {};
    }

    Result<> flush() {
        while (!unsent_.empty()) {
            if (Result<> within = check_growth(); !within) {
                return within;
            }
            const auto count = output_.write_within(growth_poll_interval, unsent_);
            if (!count) {
                return io::system_failure(count.error(), "pass on the records of", folder_);
            }
            unsent_.erase(0, *count);
        }
        return {};
    }

    std::string folder_;
    Snapshot::Limits limits_;
    const io::File& output_;
    std::optional<StoredState> state_;
    std::string unsent_;
    Result<> sent_;
    std::uint64_t faults_ = 0;
    bool has_damaged_record_ = false;  // among those of LMDB that are not sent
    std::optional<SnapshotFault> missing_;
    std::chrono::steady_clock::time_point next_measure_;
    LogPosition replayed_to_;
    std::set<SegmentId> unneeded_;  // by the node, and kept only for this snapshot
    std::uint64_t held_back_bytes_ = 0;
};

// Returns the child's exit report:
//     | number: 0, or the Code plus one | the message |
std::string exit_report(const Result<>& result) {
    Encoder words;
    words.number(result ? 0 : static_cast<std::uint64_t>(result.error().code) + 1);
    return words.raw(result ? "" : result.error().message).take();
}

}  // namespace

Result<std::unique_ptr<Snapshot>> Snapshot::take(const std::string& data_folder, Limits limits) {
    return take_with(data_folder, [data_folder, limits](const io::File& output) {
        return SnapshotReader(data_folder, limits, output).run();
    });
}

Result<std::unique_ptr<Snapshot>> Snapshot::take_with(
    const std::string& data_folder, const std::function<Result<>(const io::File& output)>& send) {
    std::unique_ptr<Snapshot> snapshot(new Snapshot);
    snapshot->folder_ = data_folder;
    auto reader = io::ForkedTask::start([send](const io::File& output) { return exit_report(send(output)); });
    if (!reader) {
        return io::system_failure(reader.error(), "start a process to read", data_folder);
    }
    snapshot->reader_ = std::move(*reader);
    return snapshot;
}

Result<> Snapshot::outcome() {
    const auto [killed, words] = reader_->wait();
    if (words.empty()) {
        return fail(Code::failed, "the process that read {} {}", printable(folder_),
                    killed ? "was killed" : "crashed");
    }
    Decoder in(words);
    const std::uint64_t code = in.number();
    return code == 0 ? Result<>() : fail(Error{static_cast<Code>(code - 1), std::string(in.rest())});
}

std::string SnapshotFault::encode() const {
    Encoder out;
    out.choice(kind).text(file).text(clause).choice(partition).number(first).number(count);
    return out.text(metadata).fixed(body.checksum).text(body.bytes.view().substr(0, block_bytes)).take();
}

std::optional<SnapshotFault> SnapshotFault::decode(std::string_view value) {
    Decoder in(value);
    SnapshotFault fault{in.choice(Kind::commits),
                        std::string(in.text()),
                        std::string(in.text()),
                        static_cast<PartitionId>(in.number()),
                        in.number(),
                        in.number(),
                        std::string(in.text()),
                        {.checksum = in.fixed(), .bytes = Bytes(std::string(in.text()))}};
    return in.finished() ? std::optional(std::move(fault)) : std::nullopt;
}

bool is_of_the_log(std::string_view key) {
    const auto table = static_cast<Table>(key.front());
    return key == checkpoint_key || table == Table::extent || table == Table::extent_place ||
           table == Table::live || table == Table::segment;
}

void RecordParser::feed(std::string_view bytes) {
    if (lost_) {
        return;
    }
    std::string_view unread = rest_.append(bytes);
    while (!lost_ && unread.size() >= record_header_bytes) {
        Decoder in(unread);
        const std::uint64_t key_bytes = in.fixed();
        const std::uint64_t value_bytes = in.fixed();
        lost_ = key_bytes == 0 || key_bytes > max_key_bytes || value_bytes > max_value_bytes;
        const std::string_view key = in.raw(key_bytes);
        const std::string_view stored = in.raw(value_bytes);
        if (lost_ || !in.ok()) {
            break;
        }
        visit_(key, stored);
        unread = in.rest();
    }
    rest_.erase(0, rest_.size() - unread.size());
}

}  // namespace ferry::store
