// The files of a data folder or a backup, and the records in them.
#include <algorithm>

#include "common/amqp/message.hpp"
#include "common/base/checksum.hpp"
#include "node/backup/consistency_check.hpp"
#include "node/backup/manifest.hpp"
#include "node/broker/trace/entry.hpp"
#include "node/gateway/folder/originals.hpp"
#include "node/gateway/folder/temp_files.hpp"
#include "node/gateway/http/tus/upload_record.hpp"
#include "node/history/row.hpp"
#include "node/migration/old_log.hpp"
#include "node/migration/old_record.hpp"
#include "queue/deduplication/sequence_set.hpp"
#include "queue/message.hpp"
#include "queue/partition/loss.hpp"
#include "queue/store/disk/checkpoint.hpp"
#include "queue/store/disk/data_folder.hpp"
#include "queue/store/disk/frame.hpp"
#include "queue/store/disk/lmdb_file.hpp"
#include "queue/store/disk/lmdb_reader.hpp"
#include "queue/store/record_checksum.hpp"
#include "tests/fuzz/scratch.hpp"
#include "tests/fuzz/targets.hpp"

namespace ferry::fuzz {
namespace {

// A backup's manifest, with a checksum that fits. No path in it leads out of the data folder.
bool take_manifest(std::string_view input) {
    static const Scratch scratch;
    scratch.write(store::manifest_name,
                  std::string(input) + store::record_trailer(store::manifest_name, input));
    const auto manifest = node::backup::Manifest::read(scratch.path);
    for (const node::backup::ListedFile& file : manifest.value_or(node::backup::Manifest()).files) {
        FERRY_ASSERT(io::resolve_path("/data", file.path).string().starts_with("/data/"));
    }
    return manifest.has_value();
}

std::string sample_manifest() {
    const Scratch scratch;
    const node::backup::Manifest manifest{.node = "hub", .files = {{.path = "logs/audit", .mode = 0600}}};
    FERRY_ASSERT(manifest.write(scratch.path).has_value());
    const std::string stored = io::read_file(scratch.path + '/' + store::manifest_name, kibibyte).value();
    return std::string(store::checked_value(store::manifest_name, stored).value());
}

// | number: synced frames | and for each frame of format 1's log | number | text: index | text: values |. It
// gets checksums that fit. A synced frame that is not there must be reported.
bool take_old_log(std::string_view input) {
    static const Scratch scratch;
    const auto with_checksum = [](Encoder& fields) { return fields.fixed(checksum(fields.view())).take(); };
    Decoder in(input);
    const std::uint64_t synced = in.number();
    std::set<std::uint64_t> numbers;
    std::string log;
    while (in.more() && log.size() < mebibyte) {
        const std::uint64_t number = in.number();
        const std::string_view index = in.text(kibibyte);
        const std::string_view values = in.text(kibibyte);
        const std::string header = with_checksum(Encoder()
                                                     .fixed(1)
                                                     .fixed(number)
                                                     .fixed(index.size())
                                                     .fixed(values.size())
                                                     .fixed(checksum(index))
                                                     .fixed(checksum(values)));
        log.append(header).append(header).append(index).append(index).append(values);
        log.resize(log.size() + store::log_page_bytes - log.size() % store::log_page_bytes);
        numbers.insert(number);
    }
    scratch.write(node::migration::old_log_name, log);
    scratch.write(node::migration::old_tip_name, with_checksum(Encoder().fixed(1).fixed(synced)));
    const bool is_whole = numbers.size() >= synced && (numbers.empty() || *numbers.rbegin() < numbers.size());
    FERRY_ASSERT(node::migration::replay_old_log(scratch.path, 1).value().lost_commits != is_whole);
    return is_whole;
}

std::string sample_old_log() {
    const std::string index = Encoder().text("kept").number(4).text("erased").number(0).take();
    return Encoder().number(2).number(0).text(index).text("abc").number(1).text(index).text("def").take();
}

constexpr store::SegmentId sample_segment_id{3};

// A segment of two synced frames. Each of its commits is replayed, or a loss is reported.
bool take_segment(std::string_view input) {
    static const Scratch scratch;
    scratch.write(store::segment_name(sample_segment_id), input);
    scratch.write(fmt::format("{}/{}", store::segments_name, store::tip_name),
                  store::encode_tip({sample_segment_id, 2 * store::log_page_bytes}));
    const store::Replay replay = store::replay_segment(scratch.path, {sample_segment_id, 0}).value();
    FERRY_ASSERT(replay.changes.size() == 2 || !replay.lost.empty());
    return replay.lost.empty();
}

std::string sample_segment() {
    std::string bytes;
    for (const char* key : {"first", "second"}) {
        const store::Commit commit{.changes = {{key, Bytes(std::string(600, 'v'))}},
                                   .entries = {Bytes("entry")}};
        const store::Frame frame({sample_segment_id, bytes.size()}, commit);
        for (const std::string_view part : frame.parts()) {
            bytes += part;
        }
    }
    return bytes;
}

// LMDB's file. One without a fault has its keys in order.
bool take_lmdb(std::string_view input) {
    static const Scratch scratch;
    store::LmdbReader reader = store::LmdbReader::open(scratch.write(store::records_name, input)).value();
    std::vector<std::string> keys;
    reader.check([&](std::string_view key, std::string_view /*stored*/) {
        keys.emplace_back(key);
        return true;
    });
    FERRY_ASSERT(!reader.fault().empty() || std::ranges::is_sorted(keys));
    reader.scan("z", [](std::string_view key, std::string_view /*stored*/) {
        FERRY_ASSERT(key.starts_with('z'));
        return true;
    });
    return reader.fault().empty();
}

// It has a branch page, two leaves and an overflow page.
std::string sample_lmdb() {
    const Scratch scratch;
    const std::string path = scratch.path + '/' + store::records_name;
    store::LmdbFile file(path);
    FERRY_ASSERT(file.open().has_value());
    store::LmdbFile::Batch batch(file);
    for (std::size_t number = 0; number < 12; ++number) {
        const std::string key = fmt::format("z{:02}", number);
        const std::string value(number == 0 ? 3000 : 400, 'v');
        batch.write(key, Bytes(value + store::record_trailer(key, value)));
    }
    FERRY_ASSERT(batch.commit().has_value());
    return io::read_file(path, mebibyte).value();
}

// | text: key | value |, with a checksum that fits.
bool take_record(std::string_view input) {
    Decoder in(input);
    const std::string key(in.text());
    const std::string value(in.rest());
    if (key.empty()) {
        return false;
    }
    node::backup::Findings findings;
    node::backup::ConsistencyCheck audit(findings, "records");
    audit.record(key, value + store::record_trailer(key, value));
    audit.check_references();
    static_cast<void>(queue::SequenceSet(value).has(1));
    static_cast<void>(node::folders::Original::decode(value));
    static_cast<void>(node::folders::Draft::decode(value));
    const std::string checkpoint = value + store::record_trailer(store::checkpoint_key, value);
    const std::array others{
        node::migration::decode_old_message(Bytes(value)).has_value(),
        store::Checkpoint::decode(checkpoint).has_value(), queue::Loss::decode(value).has_value(),
        node::http::UploadRecord::decode(value).has_value(), node::history::Row::parse(value).has_value()};
    const auto entry = store::LogEntry::from_record(0, Bytes(value));
    const auto message = entry ? queue::Message::decode(*entry) : std::nullopt;
    if (message) {
        const store::LogEntry encoded = message->encode(0);
        FERRY_ASSERT(queue::Message::decode(encoded).value().encode(0).to_record() == encoded.to_record());
    }
    return broker::trace::Batch::decode(value) || message || std::ranges::count(others, true) > 0;
}

std::vector<std::string> sample_records() {
    queue::Message message{.body = store::Body::of(Bytes(amqp::text_message("x"))), .origin = "hub"};
    message.envelope.topic = "adt.admit";
    broker::trace::Batch batch;
    batch.add({.address = "results", .identity = broker::trace::Identity{"id", "hub", {}, 1, {2, 3}}});
    Encoder old_message;
    message.body.encode(old_message.text("z").text("hub").time({}).flag(false).text("expired").text("q"));
    return {old_message.take(),
            Encoder().text("z").raw(node::http::UploadRecord{.length = 9}.encode()).take(),
            Encoder()
                .text(store::key(store::Table::message).fixed(1).fixed(2).take())
                .raw(message.encode(2).to_record())
                .take(),
            Encoder().text("z").raw(batch.take()).take(),
            Encoder().text("z").raw(queue::Loss{"results", 1, 2}.encode()).take(),
            Encoder()
                .text("z")
                .raw(R"({"time":"2030-01-31T08:00:00.000Z","ms":60000,"partial":false,)"
                     R"("queues":[["results",1,2]],"links":[]})")
                .take()};
}

}  // namespace

std::vector<Target> data_folder_targets() {
    return {{"manifest", take_manifest, {sample_manifest()}},
            {"old-log", take_old_log, {sample_old_log()}},
            {"segment", take_segment, {sample_segment()}},
            {"lmdb", take_lmdb, {sample_lmdb()}},
            {"record", take_record, sample_records()}};
}

}  // namespace ferry::fuzz
