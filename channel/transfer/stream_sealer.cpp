#include "channel/transfer/stream_sealer.hpp"

namespace ferry::channel {
namespace {

const ReasonCode<0> record_malformed{"record-malformed", "its content is malformed", "其内容格式有误"};

using routing::Purpose;

static_assert(record_name_bytes == routing::Sealer::key_ids_bytes + routing::Sealer::salt_bytes);

}  // namespace

StreamSealer::StreamSealer(const Sealing& sealing, const StreamId& id, std::string other_end)
    : sealing_(sealing), name_(id.name()), other_end_(std::move(other_end)) {
    Encoder out;
    id.encode(out);
    stream_ = out.take();
}

std::string StreamSealer::associated_data(const Record& record) const {
    Encoder out;
    record.encode_header(out.raw(stream_));
    return out.take();
}

Record StreamSealer::seal(const RecordContent& content, std::optional<int> level, WallTime now) {
    Record record{
        .start = content.fragments.front().start, .end = content.fragments.back().end(), .sealed_at = now};
    for (const Fragment& fragment : content.fragments) {
        record.cost += fragment.kind == Fragment::Kind::bytes ? fragment.cost() : 0;
        record.begun_bytes += fragment.starts_message() ? fragment.size : 0;
    }
    const std::string plain = content.encode(now);
    const std::optional<Bytes> packed = packer_.pack(sealing_.zstd, plain, level);
    record.compressed = packed.has_value();
    record.sealed =
        sealing_.sealer
            .seal(other_end_, Purpose::record, associated_data(record), packed ? packed->view() : plain)
            .value();
    return record;
}

Result<RecordContent> StreamSealer::open(const Record& record) const {
    return sealing_.sealer.open(other_end_, Purpose::record, associated_data(record), record.sealed.view())
        .and_then([&](Bytes opened) {
            return record.compressed
                       ? sealing_.zstd.decompress(opened.view(), record.cost + max_record_overhead_bytes)
                       : Result<Bytes>(std::move(opened));
        })
        .and_then([&](const Bytes& plain) -> Result<RecordContent> {
            std::optional<RecordContent> content =
                RecordContent::decode(plain, record.start, record.sealed_at);
            if (!content || content->fragments.back().end() != record.end) {
                return fail(Code::invalid, record_malformed());
            }
            return std::move(*content);
        });
}

void StreamSealer::tag(Settlement& settlement) const {
    settlement.tag =
        sealing_.sealer.tag(other_end_, Purpose::settlement, stream_ + settlement.content()).value_or("");
}

void StreamSealer::tag(Acknowledgement& acknowledgement) const {
    acknowledgement.tag =
        sealing_.sealer.tag(other_end_, Purpose::acknowledgement, stream_ + acknowledgement.content())
            .value_or("");
}

Result<> StreamSealer::check(const Settlement& settlement) const {
    return sealing_.sealer.check_tag(other_end_, Purpose::settlement, stream_ + settlement.content(),
                                     settlement.tag);
}

Result<> StreamSealer::check(const Acknowledgement& acknowledgement) const {
    return sealing_.sealer.check_tag(other_end_, Purpose::acknowledgement,
                                     stream_ + acknowledgement.content(), acknowledgement.tag);
}

}  // namespace ferry::channel
