#include "queue/store/body/body_format.hpp"

#include <algorithm>

#include "common/amqp/codes.hpp"
#include "common/amqp/message.hpp"
#include "common/base/checksum.hpp"
#include "common/base/codec.hpp"

namespace ferry::store {
namespace {

const ReasonCode<1> sidecar_damaged{"sidecar-damaged", "the sidecar of body file {id} is missing or damaged",
                                    "消息体文件 {id} 的附属文件缺失或已损坏"};

constexpr std::uint64_t prefix_start = 8;
constexpr std::uint64_t opening_bytes = 8;
constexpr std::uint64_t block_record_bytes = 48;
constexpr std::string_view data_descriptor{"\x00\x53\x75", 3};

// The state at the end of a block.
struct BlockRecord {
    std::uint64_t size = 0;
    std::uint64_t checksum = 0;
    std::uint64_t content_bytes = 0;
    std::uint64_t next_section = 0;  // below `size` while its opening is incomplete; zero: no more is cut
    std::string opening;

    [[nodiscard]] std::string encode(BodyId id) const {
        std::string bytes = Encoder()
                                .fixed(size)
                                .fixed(checksum)
                                .fixed(content_bytes)
                                .fixed(next_section)
                                .raw(opening)
                                .take();
        bytes.resize(block_record_bytes - 8);
        return bytes + Encoder().fixed(ferry::checksum(bytes, static_cast<std::uint64_t>(id))).take();
    }
};

struct BlockRecords {
    std::uint64_t start = 0;  // of block 0's record in the sidecar
    std::vector<BlockRecord> sound;
};

// Reads the record before block `first`, which for block 0 is empty, and up to `count` more.
Result<BlockRecords> read_block_records(BodyStorage& storage, BodyId id, std::uint64_t first,
                                        std::uint64_t count) {
    const auto header = storage.read(BodyPart::sidecar, 0, prefix_start);
    if (!header) {
        return fail(header.error());
    }
    BlockRecords records{prefix_start + std::min(Decoder(header->view()).fixed(), block_bytes), {}};
    std::uint64_t block = minus(first, 1);
    const auto bytes = storage.read(BodyPart::sidecar, records.start + block * block_record_bytes,
                                    (first + count - block) * block_record_bytes);
    if (!bytes) {
        return fail(bytes.error());
    }
    records.sound.resize(first == 0 ? 1 : 0);
    for (Decoder all(bytes->view()); all.more(); ++block) {
        const std::string_view stored = all.raw(block_record_bytes);
        Decoder in(stored);
        BlockRecord record{in.fixed(), in.fixed(), in.fixed(), in.fixed(),
                           std::string(in.raw(opening_bytes))};
        if (record.encode(id) != stored || (record.size - 1) / block_bytes != block ||
            record.content_bytes > record.size) {
            break;
        }
        records.sound.push_back(std::move(record));
    }
    return records;
}

// Reads the record of the block that ends at `size`.
Result<BlockRecords> read_last_record(BodyStorage& storage, BodyId id, std::uint64_t size) {
    auto records = read_block_records(storage, id, (size + block_bytes - 1) / block_bytes, 0);
    if (records && (records->sound.empty() || records->sound.front().size != size)) {
        return fail(Code::damaged, sidecar_damaged(fmt::format("{:016x}", static_cast<std::uint64_t>(id))));
    }
    return records;
}

// Consecutive bytes of a message, in pieces.
struct MessagePieces {
    std::span<const Bytes> pieces;
    std::uint64_t offset = 0;

    template <class Visit>
    void visit(std::uint64_t from, std::uint64_t to, const Visit& each) const {
        std::uint64_t at = offset;
        for (const Bytes& piece : pieces) {
            const std::uint64_t first = std::max(from, at);
            if (const std::uint64_t end = std::min(to, at + piece.size()); first < end) {
                each(piece.slice(first - at, end - first));
            }
            at += piece.size();
        }
    }

    [[nodiscard]] std::string joined(std::uint64_t from, std::uint64_t to) const {
        std::string bytes;
        visit(from, to, [&](const Bytes& piece) { bytes += piece.view(); });
        return bytes;
    }
};

// Returns the prefix among a message's first bytes. It is empty if they are not AMQP, or the body is neither
// bytes nor text.
std::string cut_prefix(std::string first_block, BlockRecord& record) {
    const auto head = amqp::scan_head(first_block, false);
    if (!head || !*head) {
        return {};
    }
    const std::size_t at = (*head)->body_offset;
    const auto found = amqp::peek_described(std::string_view(first_block).substr(at)).value_or(std::nullopt);
    if (!found || (found->descriptor != amqp::section::data && found->descriptor != amqp::section::value)) {
        return {};
    }
    if (found->type != amqp::Type::binary &&
        (found->type != amqp::Type::string || found->descriptor == amqp::section::data)) {
        return {};
    }
    const std::uint64_t next_section = at + found->prefix_bytes + found->content_bytes;
    record.next_section = next_section < first_block.size() ? 0 : next_section;
    record.opening = first_block.substr(at, opening_bytes);
    first_block.resize(at + found->prefix_bytes);
    return first_block;
}

// Returns the range of the block, from `record.size` to `end`, that holds the opening of a data section.
std::pair<std::uint64_t, std::uint64_t> cut_opening(const MessagePieces& message, std::uint64_t end,
                                                    BlockRecord& record) {
    const std::uint64_t section = record.next_section;
    if (section == 0 || section >= end) {
        return {end, end};
    }
    const std::uint64_t from = std::max(section, record.size);
    const bool may_repeat = from > section || record.opening.starts_with(data_descriptor);
    record.opening.resize(from - section);
    record.opening += message.joined(from, std::min(section + opening_bytes, end));
    const auto found = amqp::peek_described(record.opening);
    if (may_repeat && found && !*found && record.opening.size() < opening_bytes) {
        return {from, end};
    }
    record.next_section = 0;
    if (!may_repeat || !found || !*found || (*found)->descriptor != amqp::section::data ||
        (*found)->type != amqp::Type::binary) {
        return {end, end};
    }
    const std::uint64_t to = section + (*found)->prefix_bytes;
    record.next_section = to + (*found)->content_bytes < end ? 0 : to + (*found)->content_bytes;
    return {from, to};
}

// Puts the framing back among the content of consecutive blocks.
Bytes with_framing(Bytes content, const std::vector<BlockRecord>& records, std::string_view prefix) {
    const std::uint64_t size = records.back().size - records.front().size;
    if (size == records.back().content_bytes - records.front().content_bytes) {
        return content;
    }
    std::string bytes;
    bytes.reserve(size);
    Decoder in(content.view());
    for (std::size_t index = 1; index < records.size(); ++index) {
        const BlockRecord& before = records[index - 1];
        const BlockRecord& after = records[index];
        const std::string_view own = in.raw(after.content_bytes - before.content_bytes);
        const std::size_t at = std::min<std::uint64_t>(minus(before.next_section, before.size), own.size());
        const std::string_view framing =
            before.size == 0 ? prefix
                             : std::string_view(after.opening)
                                   .substr(std::min(minus(before.size, before.next_section), opening_bytes));
        bytes.append(own.substr(0, at))
            .append(framing.substr(0, after.size - before.size - own.size()))
            .append(own.substr(at));
    }
    return Bytes(std::move(bytes));
}

}  // namespace

Result<std::uint64_t> write_blocks(BodyStorage& storage, BodyId id, std::uint64_t offset,
                                   std::span<const Bytes> pieces) {
    FERRY_ASSERT(offset % block_bytes == 0);
    BlockRecord record;
    std::uint64_t sidecar_offset = 0;
    if (offset > 0) {
        auto last = read_last_record(storage, id, offset);
        if (!last) {
            return fail(last.error());
        }
        record = std::move(last->sound.front());
        sidecar_offset = last->start + offset / block_bytes * block_record_bytes;
    }
    const MessagePieces message{pieces, offset};
    const std::uint64_t content_offset = record.content_bytes;
    std::uint64_t size = offset;
    for (const Bytes& piece : pieces) {
        size += piece.size();
    }
    Encoder sidecar;
    std::vector<Bytes> content;
    const auto keep = [&](Bytes piece) {
        record.content_bytes += piece.size();
        content.push_back(std::move(piece));
    };
    while (record.size < size) {
        const std::uint64_t end = std::min(record.size + block_bytes, size);
        std::pair<std::uint64_t, std::uint64_t> framing;
        if (record.size == 0) {
            const std::string prefix = cut_prefix(message.joined(0, end), record);
            sidecar.fixed(prefix.size()).raw(prefix);
            framing = {0, prefix.size()};
        } else {
            framing = cut_opening(message, end, record);
        }
        message.visit(record.size, framing.first, keep);
        message.visit(framing.second, end, keep);
        RunningChecksum sum;
        message.visit(record.size, end, [&](const Bytes& piece) { sum.add(piece.view()); });
        record.checksum = checksum(sum.value(), record.checksum);
        record.size = end;
        sidecar.raw(record.encode(id));
    }
    const Bytes records(sidecar.take());
    return storage.write(BodyPart::content, content_offset, content)
        .and_then([&] { return storage.write(BodyPart::sidecar, sidecar_offset, {&records, 1}); })
        .map([&] { return record.checksum; });
}

Result<Blocks> read_blocks(BodyStorage& storage, BodyId id, std::uint64_t offset, std::uint64_t length) {
    FERRY_ASSERT(offset % block_bytes == 0);
    const auto records =
        read_block_records(storage, id, offset / block_bytes, (length + block_bytes - 1) / block_bytes);
    if (!records || records->sound.size() < 2 || records->sound.front().size != offset) {
        return records.map([](const BlockRecords&) { return Blocks(); });
    }
    const std::vector<BlockRecord>& sound = records->sound;
    const std::uint64_t from = sound.front().content_bytes;
    const auto prefix =
        storage.read(BodyPart::sidecar, prefix_start, offset == 0 ? records->start - prefix_start : 0);
    auto content =
        storage.read(BodyPart::content, from,
                     std::min(minus(sound.back().content_bytes, from), sound.back().size - offset));
    if (!prefix || !content) {
        return fail(prefix ? content.error() : prefix.error());
    }
    const Bytes bytes = with_framing(std::move(*content), sound, prefix->view());
    Decoder in(bytes.view());
    auto last = sound.begin();
    for (auto next = last + 1; next != sound.end(); last = next++) {
        if (checksum(checksum(in.raw(next->size - last->size)), last->checksum) != next->checksum ||
            !in.ok()) {
            break;
        }
    }
    return Blocks{bytes.slice(0, last->size - offset), last->checksum};
}

Result<BodyExtent> extent_of(BodyStorage& storage, BodyId id, std::uint64_t size) {
    return read_last_record(storage, id, size).map([size](const BlockRecords& records) {
        const BlockRecord& last = records.sound.front();
        return BodyExtent{last.content_bytes,
                          records.start + (size + block_bytes - 1) / block_bytes * block_record_bytes,
                          last.next_section == size};
    });
}

}  // namespace ferry::store
