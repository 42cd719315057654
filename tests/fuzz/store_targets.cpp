// The parsers of the message log and of large bodies. Random bytes would never pass a checksum, so the entry
// target adds it.
#include "common/amqp/message.hpp"
#include "common/base/checksum.hpp"
#include "queue/store/body/body_format.hpp"
#include "queue/store/disk/frame.hpp"
#include "queue/store/log/log_index.hpp"
#include "tests/fuzz/targets.hpp"

namespace ferry::fuzz {
namespace {

constexpr store::LogPosition sample_start{store::SegmentId{7}, 4096};

std::string sample_batch() {
    store::LogEntry entry{3, "metadata", store::Body::of(Bytes("a body"))};
    store::BatchEncoder batch(store::PartitionId{2}, sample_start);
    batch.add(entry);
    ++entry.number;
    batch.add(entry);
    std::string bytes;
    batch.finish([&](const Bytes& part) { bytes += part.view(); });
    return bytes;
}

bool scan_all(const std::string& bytes) {
    const auto read = [](store::LogPosition /*from*/, std::size_t length) {
        return Bytes(std::string(length / 2, 'x'));
    };
    const std::vector<store::ScannedEntry> found = store::scan_entries(sample_start, Bytes(bytes), read);
    for (const auto& [partition, offset, entry] : found) {
        FERRY_ASSERT(entry.body.file || !entry.body_intact ||
                     store::Body::of(entry.body.bytes).checksum == entry.body.checksum);
        FERRY_ASSERT(entry.body_intact || entry.body.bytes.empty());
    }
    return !found.empty();
}

bool take_log_entries(std::string_view input) {
    constexpr std::size_t marker_bytes = 4;
    Decoder in(input);
    const std::string_view marker = in.raw(marker_bytes);
    const std::string_view head = in.text();
    in.fixed();
    const std::uint64_t seed =
        checksum(sample_start.offset, static_cast<std::uint64_t>(sample_start.segment));
    scan_all(Encoder().raw(marker).text(head).fixed(checksum(head, seed)).raw(in.rest()).take());
    return scan_all(std::string(input));
}

bool take_log_records(std::string_view input) {
    store::Changes changes;
    store::LiveSet live;
    if (live.load(1, input)) {
        std::uint64_t count = 0;
        for (auto number = live.first(0); number; number = live.first(0)) {
            FERRY_ASSERT(live.remove(*number));
            ++count;
        }
        FERRY_ASSERT(count > 0 && live.size() == 0);
        return true;
    }
    return store::Extent::decode(store::key(store::Table::extent).fixed(1).fixed(2).take(), input) ||
           store::decode_changes(input, "", changes);
}

class BodyInMemory : public store::BodyStorage {
public:
    Result<Bytes> read(store::BodyPart part, std::uint64_t offset, std::size_t length) override {
        const std::string& bytes = parts[part];
        return Bytes(bytes.substr(std::min<std::uint64_t>(offset, bytes.size()), length));
    }

    Result<> write(store::BodyPart part, std::uint64_t offset, std::span<const Bytes> pieces) override {
        parts[part].resize(offset);
        for (const Bytes& piece : pieces) {
            parts[part] += piece.view();
        }
        return {};
    }

    std::map<store::BodyPart, std::string> parts;
};

// | text: start | number: filling | text: end | damage to the sidecar |. The filling moves the end across a
// block's edge. Any message reads back the same, and a damaged sidecar gives no other bytes.
bool take_body(std::string_view input) {
    constexpr store::BodyId id{7};
    Decoder in(input);
    std::string message(in.text());
    message.append(in.number(2 * store::block_bytes), 'x');
    message += in.text();
    if (!in.ok() || message.empty()) {
        return false;
    }
    BodyInMemory storage;
    for (std::uint64_t offset = 0; offset < message.size(); offset += store::block_bytes) {
        const Bytes block(message.substr(offset, store::block_bytes));
        FERRY_ASSERT(store::write_blocks(storage, id, offset, {&block, 1}).has_value());
    }
    const std::uint64_t from =
        input.size() % 2 == 0 ? 0 : (message.size() - 1) / store::block_bytes * store::block_bytes;
    const std::string_view rest = std::string_view(message).substr(from);
    const auto read = [&] { return store::read_blocks(storage, id, from, rest.size()).value().bytes; };
    FERRY_ASSERT(read().view() == rest);
    const bool plain = store::extent_of(storage, id, message.size()).value().plain;

    std::string& sidecar = storage.parts[store::BodyPart::sidecar];
    const std::string_view damage = in.rest();
    for (std::size_t at = 0; at < std::min(damage.size(), sidecar.size()); ++at) {
        sidecar[at] = static_cast<char>(sidecar[at] ^ damage[at]);
    }
    FERRY_ASSERT(rest.starts_with(read().view()));
    return plain;
}

std::string sample_body() {
    constexpr std::uint64_t filling = 2 * store::block_bytes - 40;
    return Encoder()
        .text(amqp::encode_head({}) + amqp::data_prefix(filling))
        .number(filling)
        .text(amqp::data_prefix(300) + std::string(300, 'y'))
        .raw(std::string(16, '\0'))
        .take();
}

}  // namespace

std::vector<Target> store_targets() {
    return {{"log-entries", take_log_entries, {sample_batch()}},
            {"body", take_body, {sample_body()}},
            {"log-records",
             take_log_records,
             {Encoder().number(0).number(200).number(3).number(1).take(),
              Encoder().number(1).fixed(7).number(4096).number(100).number(2).take(),
              Encoder().text("key").number(6).raw("value").text("gone").number(0).take()}}};
}

}  // namespace ferry::fuzz
