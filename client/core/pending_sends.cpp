#include "client/core/pending_sends.hpp"

#include "client/core/reasons.hpp"
#include "common/amqp/message.hpp"

namespace ferry::client {
namespace {

const ReasonCode<0> answer_was_lost{
    "answer-was-lost", "its answer was lost, and the node would not know a repeat after limits.key_lifetime",
    "应答已丢失，且超过 limits.key_lifetime 后节点无法识别重复的消息"};

using Kind = Receipt::Kind;

// As much as AMQP allows, since some clients keep only a body's last section.
constexpr std::uint64_t max_section_bytes = UINT32_MAX;
// Double buffering: one piece is read while the other is written.
constexpr std::size_t pieces_ahead = 2;

Now both_clocks() {
    return {instant_now(), std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now())};
}

// Uses both clocks: the steady clock stops while the machine sleeps, and the wall clock may be set back.
Duration time_since(Now then) {
    const Now now = both_clocks();
    return std::max(now.instant - then.instant, now.wall - then.wall);
}

}  // namespace

void PendingSends::add(std::shared_ptr<OutgoingMessage> outgoing) {
    bytes_ += outgoing->start.size();
    messages_.push_back(std::move(outgoing));
}

void PendingSends::on_attached(const amqp::Link& link) {
    link_has_serials_ = link.terminus()->has(amqp::serial_numbers_capability);
    link_tells_repeats_ = link.terminus()->has(amqp::tell_repeats_capability);
}

bool PendingSends::write(amqp::Link& link) {
    const std::uint64_t before = progress_;
    while ((writing_ || begin_next(link)) && write_more(link)) {
        link.end();
        OutgoingMessage& outgoing = *writing_->outgoing;
        outgoing.on_link = true;
        if (!std::exchange(outgoing.was_whole, true)) {
            outgoing.left_at = both_clocks();
        }
        writing_.reset();
    }
    forget_concluded();
    return progress_ != before;
}

bool PendingSends::begin_next(amqp::Link& link) {
    for (; next_ < messages_.size(); ++next_) {
        OutgoingMessage& outgoing = *messages_[next_];
        if (outgoing.last || outgoing.withdrawn) {
            continue;
        }
        if (const auto bar = reason_not_to_send(outgoing)) {
            drop(outgoing, nullptr, *bar);
            continue;
        }
        if (!link.can_begin()) {
            return false;
        }
        // A transient message gets no sequence number, because the node would have to sync the number to
        // disk.
        if (outgoing.serial == 0 && link_has_serials_ && driver_.reconnects() && outgoing.persistent &&
            !outgoing.keyed && !outgoing.binding) {
            outgoing.serial = ++last_serial_;
        }
        const auto transaction = outgoing.binding ? outgoing.binding->transaction : std::nullopt;
        writing_ = Writing{messages_[next_++], link.begin(transaction, outgoing.serial)};
        begun_.add(writing_->transfer, writing_->outgoing);
        ++attempts_;
        return true;
    }
    return false;
}

std::optional<Error> PendingSends::reason_not_to_send(const OutgoingMessage& outgoing) const {
    if (outgoing.binding && outgoing.binding->generation != driver_.generation()) {
        return Error::of(Code::unavailable, connection_was_lost());
    }
    // A tenth of the deduplication window is reserved for the time in transit.
    if (outgoing.in_doubt &&
        (!link_has_serials_ || time_since(outgoing.left_at) >= driver_.key_lifetime() / 10 * 9)) {
        return Error::of(Code::unavailable, answer_was_lost());
    }
    return std::nullopt;
}

// Returns true once the link has taken the whole message.
bool PendingSends::write_more(amqp::Link& link) {
    Writing& message = *writing_;
    while (!message.past_start || !message.pieces.empty()) {
        const std::string_view bytes = message.past_start ? message.pieces.front() : message.outgoing->start;
        const std::size_t taken = link.write(bytes.substr(message.offset));
        progress_ += taken;
        message.offset += taken;
        if (message.offset < bytes.size()) {
            return false;
        }
        message.offset = 0;
        if (std::exchange(message.past_start, true)) {
            message.pieces.pop_front();
        }
    }
    return message.fed_bytes == message.outgoing->body.size;
}

std::optional<PendingSends::Want> PendingSends::want() const {
    if (!writing_ || writing_->fed_bytes == writing_->outgoing->body.size ||
        writing_->pieces.size() >= pieces_ahead) {
        return std::nullopt;
    }
    return Want{writing_->outgoing, writing_->fed_bytes, attempts_};
}

void PendingSends::feed(const Want& want, std::string piece) {
    if (!writing_ || want.attempt != attempts_) {
        return;
    }
    Writing& message = *writing_;
    while (!piece.empty()) {
        const std::uint64_t in_section = message.fed_bytes % max_section_bytes;
        if (in_section == 0) {
            const std::uint64_t left = message.outgoing->body.size - message.fed_bytes;
            message.pieces.push_back(amqp::data_prefix(std::min(left, max_section_bytes)));
        }
        const auto size =
            static_cast<std::size_t>(std::min<std::uint64_t>(piece.size(), max_section_bytes - in_section));
        std::string rest = piece.substr(size);
        piece.resize(size);
        message.fed_bytes += size;
        message.pieces.push_back(std::exchange(piece, std::move(rest)));
    }
}

void PendingSends::take_answers(amqp::Link& link) {
    while (const auto heard = link.poll_disposition()) {
        const auto& [transfer, said] = *heard;
        const std::shared_ptr<OutgoingMessage>* found = begun_.find(transfer);
        // on_lost() handles the messages that the node released when the link closed.
        const bool dropped = link_has_serials_ && said.state == amqp::State::released;
        if (found == nullptr || said.state == amqp::State::none || dropped) {
            continue;
        }
        const std::shared_ptr<OutgoingMessage> outgoing = *found;
        ++progress_;
        if (said.state != amqp::State::received) {
            begun_.remove(transfer);
        }
        // The node may refuse a long message before all of it is written.
        if (writing_ && writing_->outgoing == outgoing) {
            link.abort();
            writing_.reset();
        }
        if (!outgoing->last) {
            take_answer(*outgoing, said);
        }
    }
    forget_concluded();
}

void PendingSends::take_answer(OutgoingMessage& outgoing, const amqp::Disposition& said) {
    using amqp::State;
    const bool dead =
        said.error.name == amqp::condition::not_arrived || said.error.name == amqp::condition::unrouted;
    const bool key_was_used = link_tells_repeats_ && said.state == State::modified;
    const bool on_its_way = awaits_arrival_ && said.state == State::received;
    Receipt receipt{.number = outgoing.number,
                    // If the message is in doubt, our own first attempt may have used the key.
                    .repeated = key_was_used && !outgoing.in_doubt,
                    .declared = said.state == State::declared ? said.transaction.value_or("") : ""};
    if (said.state == State::rejected && !dead) {
        // The node may refuse a resent message, as for a full disk, before it sees that it is a duplicate. So
        // a refusal does not prove that the first attempt was not stored.
        outgoing.on_link = false;
        if (outgoing.in_doubt) {
            drop(outgoing, nullptr, amqp::to_error(said.error));
        } else {
            conclude(outgoing, {outgoing.number, Kind::refused, amqp::to_error(said.error)});
        }
    } else if (!dead && !key_was_used && !on_its_way && said.state != State::accepted &&
               said.state != State::declared) {
        drop(outgoing, nullptr, {Code::failed, "the node gave a message back without confirming it"});
    } else if (!awaits_arrival_ || (outgoing.binding && outgoing.binding->transaction)) {
        receipt.error = dead ? amqp::to_error(said.error) : Error();
        conclude(outgoing, std::move(receipt));
    } else {
        if (!std::exchange(outgoing.committed, true)) {
            on_receipt_(outgoing, receipt);
        }
        if (!on_its_way) {
            receipt.kind = dead ? Kind::dead : Kind::arrived;
            receipt.error = dead ? amqp::to_error(said.error) : Error();
            conclude(outgoing, std::move(receipt));
        }
    }
}

// A committed streamed body is not sent again only to get its arrival receipt.
bool PendingSends::can_repeat(const OutgoingMessage& outgoing) const {
    return (outgoing.serial != 0 || (outgoing.keyed && !outgoing.binding && link_has_serials_)) &&
           !(outgoing.committed && outgoing.body.size > 0);
}

void PendingSends::on_lost(bool answered, const Error& why) {
    begun_.clear();
    writing_.reset();
    next_ = 0;
    for (const std::shared_ptr<OutgoingMessage>& outgoing : messages_) {
        // A node that tracks sequence numbers confirms every stored message before it answers a close. After
        // such a close, an unconfirmed message is known not to be stored.
        if (std::exchange(outgoing->on_link, false) &&
            (!answered || !link_has_serials_ || outgoing->committed)) {
            outgoing->in_doubt = true;
        }
        const bool binding_lost = outgoing->binding && !driver_.connected();
        if (!outgoing->last && !outgoing->withdrawn &&
            (binding_lost || (outgoing->in_doubt && !can_repeat(*outgoing)))) {
            drop(*outgoing, nullptr, why);
        }
    }
    forget_concluded();
}

void PendingSends::give_up(const Error& why) {
    for (const std::shared_ptr<OutgoingMessage>& outgoing : std::exchange(messages_, {})) {
        drop(*outgoing, nullptr, why);
    }
    on_lost(false, why);
}

void PendingSends::abort(amqp::Link& link) {
    if (writing_) {
        link.abort();
        begun_.remove(writing_->transfer);
        writing_.reset();
    }
}

void PendingSends::drop(OutgoingMessage& outgoing, amqp::Link* link, const Error& why) {
    if (outgoing.last) {
        return;
    }
    if (link != nullptr && writing_ && writing_->outgoing.get() == &outgoing) {
        abort(*link);
    }
    const Kind uncommitted = outgoing.in_doubt || outgoing.on_link ? Kind::unknown : Kind::unsent;
    conclude(outgoing, {outgoing.number, outgoing.committed ? Kind::in_transit : uncommitted, why});
}

void PendingSends::conclude(OutgoingMessage& outgoing, Receipt receipt) {
    bytes_ -= std::exchange(outgoing.start, {}).size();
    outgoing.last = std::move(receipt);
    on_receipt_(outgoing, *outgoing.last);
}

void PendingSends::forget_concluded() {
    while (!messages_.empty() && messages_.front()->last) {
        messages_.pop_front();
        next_ -= next_ > 0 ? 1 : 0;
    }
}

}  // namespace ferry::client
