#include "channel/wire/piece.hpp"

#include <algorithm>

namespace ferry::channel {

void StreamId::encode(Encoder& out) const {
    out.text(origin).fixed(run).text(address.node).text(address.queue).number(priority);
}

StreamId StreamId::decode(Decoder& in) {
    StreamId id{in.node_name(), in.fixed()};
    id.address.node = in.node_name();
    id.address.queue = in.text(max_queue_name_bytes);
    in.require(check_queue_name(id.address.queue).has_value());
    id.priority = static_cast<Priority>(in.number(highest_priority));
    return id;
}

Position Piece::end() const {
    if (kind == Kind::skip) {
        return {start.number + count, 0};
    }
    return ends_message() ? Position{start.number + 1, 0}
                          : Position{start.number, start.offset + data.size()};
}

bool Piece::is_behind(Position at) const {
    if (kind == Kind::announce) {
        return start < at;
    }
    // The second case is an offset beyond the message, which only a faulty peer names.
    return end() <= at ||
           (kind == Kind::bytes && at.number == start.number && at.offset > 0 && at.offset >= size);
}

bool Piece::is_ahead(Position at) const {
    return kind == Kind::skip ? start.number > at.number : start > at;
}

Piece Piece::from(Position at) const {
    Piece rest = *this;
    rest.start = at;
    if (kind == Kind::skip) {
        rest.count -= at.number - start.number;
    } else {
        rest.data = data.slice(at.offset - start.offset);
    }
    return rest;
}

std::string encode_pieces(const std::vector<Piece>& pieces, WallTime now) {
    Encoder out;
    std::size_t bytes = 0;
    for (const Piece& piece : pieces) {
        bytes += piece.cost();
    }
    out.reserve(bytes);
    pieces.front().start.encode(out);
    for (const Piece& piece : pieces) {
        out.choice(piece.kind);
        if (piece.kind == Piece::Kind::skip) {
            out.number(piece.count);
            continue;
        }
        out.number(piece.size);
        if (piece.kind == Piece::Kind::bytes) {
            // Milliseconds, rounded up, plus one; zero stands for a message that never expires.
            const Duration left = std::clamp(piece.expires.value_or(now) - now, Duration{}, longest_duration);
            out.fixed(piece.checksum)
                .number(piece.expires ? (left + 999us) / 1ms + 1 : 0)
                .text(piece.data.view());
        }
    }
    return out.take();
}

std::optional<std::vector<Piece>> decode_pieces(const Bytes& bytes, WallTime now) {
    constexpr std::size_t most_pieces = 65'536;
    Decoder in(bytes.view());
    std::vector<Piece> pieces;
    for (Position at = Position::decode(in); in.more(); at = pieces.back().end()) {
        Piece piece{in.choice(Piece::Kind::announce), at};
        if (piece.kind == Piece::Kind::skip) {
            piece.count = in.number();
            in.require(piece.count > 0);
        } else if (piece.kind == Piece::Kind::announce) {
            piece.size = in.number();
            in.require(at.offset == 0 && !in.more());
        } else {
            piece.size = in.number();
            piece.checksum = in.fixed();
            if (const std::uint64_t left = in.number(longest_duration / 1ms + 1); left > 0) {
                piece.expires = now + 1ms * static_cast<std::int64_t>(left - 1);
            }
            piece.data = bytes.share(in.text());
            in.require(at.offset + piece.data.size() <= piece.size &&
                       (piece.size == 0 || !piece.data.empty()));
        }
        // Every number that follows from a piece must be one that the next node accepts too.
        in.require(piece.end().number < Decoder::largest_number && pieces.size() < most_pieces);
        pieces.push_back(std::move(piece));
    }
    return in.finished() && !pieces.empty() ? std::optional(std::move(pieces)) : std::nullopt;
}

}  // namespace ferry::channel
