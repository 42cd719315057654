// fault:  | number: kind | text: file | text: clause | number: partition | number: first | number: count |
//         | text: metadata | fixed: the body's checksum | text: the start of the body |
#include "queue/store/snapshot/snapshot.hpp"

#include <algorithm>

#include "common/base/codec.hpp"
#include "queue/store/disk/backup_pin.hpp"
#include "queue/store/disk/checkpoint.hpp"
#include "queue/store/disk/data_folder.hpp"
#include "queue/store/record_checksum.hpp"
#include "queue/store/snapshot/growth_watch.hpp"
#include "queue/store/snapshot/log_scan.hpp"

namespace ferry::store {
namespace {

constexpr std::uint64_t record_header_bytes = 16;
constexpr std::uint64_t max_key_bytes = 511;
// Far above any record. It keeps a damaged size from filling memory.
constexpr std::uint64_t max_value_bytes = 64 * mebibyte;
constexpr std::uint64_t max_unsent_bytes = 64 * kibibyte;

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
        growth_.emplace(folder_, *state_, limits_);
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
        Result<> scanned = scan.index([this] { return growth_->check(); }).and_then([&] {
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

    Result<> flush() {
        while (!unsent_.empty()) {
            if (Result<> within = growth_->check(); !within) {
                return within;
            }
            const auto count = output_.write_within(GrowthWatch::poll_interval, unsent_);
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
    std::optional<GrowthWatch> growth_;
    std::string unsent_;
    Result<> sent_;
    std::uint64_t faults_ = 0;
    bool has_damaged_record_ = false;  // among those of LMDB that are not sent
    std::optional<SnapshotFault> missing_;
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
