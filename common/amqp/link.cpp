#include "common/amqp/link.hpp"

#include <algorithm>

#include "common/amqp/engine.hpp"
#include "common/amqp/proton.hpp"
#include "common/base/codec.hpp"

namespace ferry::amqp {
namespace {

// Fills a frame, with room for the performative.
constexpr std::size_t piece_bytes = max_frame_bytes - 64;
constexpr std::size_t max_unframed_bytes = 64 * kibibyte;
// Proton scans all queued messages each time it is asked for output.
constexpr int max_unframed_messages = 32;
constexpr std::size_t max_unconfirmed_messages = 4096;
// A sender of pre-settled messages may close as soon as it has used its credit. It then drops any messages
// that the session window has held back. So the window grows to cover that credit.
constexpr std::uint64_t max_presettled_credit = 256;
constexpr std::uint64_t presettled_message_bytes = 2 * max_frame_bytes;
constexpr std::uint64_t max_window_bytes = 32 * mebibyte;

std::string_view tag_of(pn_delivery_t* delivery) {
    const pn_delivery_tag_t tag = pn_delivery_tag(delivery);
    return {tag.start, tag.size};
}

}  // namespace

Link::Link(Engine& engine, Session& session, pn_link_t* link)
    : engine_(&engine),
      session_(&session),
      link_(link),
      sends_(pn_link_is_sender(link)),
      name_(text_of(pn_link_name(link))) {
    pn_link_set_context(link_, this);
    // While nobody holds a link, Proton runs the finalizers of it and its session several times for each
    // message.
    pn_incref(link_);
}

void Link::on_attach() {
    const bool source = sends_ == (engine_->options_.side == Side::server);
    terminus_ = read_terminus(source ? pn_link_remote_source(link_) : pn_link_remote_target(link_));
}

void Link::on_detach() {
    peer_detached_ = true;
    Ending ending = peer_ending(pn_link_remote_condition(link_));
    ending.for_good = (pn_link_state(link_) & PN_REMOTE_CLOSED) != 0;
    on_end(ending);
}

void Link::on_end(const Ending& ending) {
    if (!ending_) {
        ending_ = ending;
    }
}

void Link::accept(const Terminus& honoured) {
    if (!usable()) {
        return;
    }
    write_terminus(sends_ ? pn_link_source(link_) : pn_link_target(link_), honoured);
    pn_terminus_set_address(
        sends_ ? pn_link_target(link_) : pn_link_source(link_),
        pn_terminus_get_address(sends_ ? pn_link_remote_target(link_) : pn_link_remote_source(link_)));
    pn_link_set_snd_settle_mode(link_, pn_link_remote_snd_settle_mode(link_));
    pn_link_set_rcv_settle_mode(link_, pn_link_remote_rcv_settle_mode(link_));
    settles_second_ = !sends_ && pn_link_remote_rcv_settle_mode(link_) == PN_RCV_SECOND;
    presettles_ = pn_link_remote_snd_settle_mode(link_) == PN_SND_SETTLED;
    peer_presettles_ = presettles_ && !sends_;
    pn_link_open(link_);
}

void Link::refuse(const Condition& why) {
    if (usable()) {
        // Attach with a null terminus, so that the client's call to open the link fails, and not a later
        // call.
        pn_terminus_set_type(sends_ ? pn_link_source(link_) : pn_link_target(link_), PN_UNSPECIFIED);
        pn_link_open(link_);
        close(why);
    }
}

void Link::close(const Condition& why) {
    if (!usable()) {
        return;
    }
    while (read()) {
    }
    closed_ = true;
    kept_bytes_ = 0;
    write_condition(pn_link_condition(link_), why);
    const bool in_kind = peer_detached_ && (pn_link_state(link_) & PN_REMOTE_CLOSED) == 0 && why.name.empty();
    if (in_kind || (keeps_source_ && !ending_)) {
        pn_link_detach(link_);
    } else if (peer_detached_ || !ending_) {
        pn_link_close(link_);
    }
}

void Link::disconnect() {
    while (read()) {
    }
    // Freeing a link settles its messages, and some senders take a settlement without a state for success.
    for (const auto& [id, delivery] : unsettled_) {
        if (!sends_ && pn_delivery_local_state(delivery) == 0) {
            pn_delivery_update(delivery, PN_RELEASED);
        }
    }
    unsettled_.clear();
    unconfirmed_.clear();
    pn_link_set_context(link_, nullptr);
    pn_decref(std::exchange(link_, nullptr));
    current_ = nullptr;
}

std::uint64_t Link::credit() const {
    if (!usable() || ending_) {
        return 0;
    }
    return sends_ ? std::max(pn_link_credit(link_) - (current_ != nullptr ? 1 : 0), 0) : granted_;
}

void Link::settle(TransferId id, const Disposition& outcome) {
    pn_delivery_t* const* found = unsettled_.find(id);
    if (found == nullptr) {
        return;
    }
    pn_delivery_t* delivery = *found;
    write_local_state(delivery, outcome);
    if (delivery == current_) {
        settle_current_ = true;
    } else {
        forget(id);
    }
}

void Link::forget(TransferId id) {
    pn_delivery_t* delivery = unsettled_.remove(id).value_or(nullptr);
    if (delivery == nullptr) {
        return;
    }
    if (!settles_second_ || pn_delivery_settled(delivery)) {
        pn_delivery_settle(delivery);
        return;
    }
    unconfirmed_.push_back(delivery);
    if (unconfirmed_.size() > max_unconfirmed_messages) {
        pn_delivery_settle(unconfirmed_.front());
        unconfirmed_.pop_front();
    }
}

void Link::on_settled_first(pn_delivery_t* delivery) {
    const auto found = std::ranges::find(unconfirmed_, delivery);
    if (found != unconfirmed_.end() && pn_delivery_settled(delivery)) {
        unconfirmed_.erase(found);
        pn_delivery_settle(delivery);
    }
}

void Link::grant(std::uint64_t messages) {
    const std::uint64_t more =
        peer_presettles_ ? std::min(messages, minus(max_presettled_credit, granted_)) : messages;
    if (usable() && !ending_ && more > 0) {
        granted_ += more;
        if (peer_presettles_) {
            widen_window();
        }
        pn_link_flow(link_, static_cast<int>(more));
    }
}

// The window never shrinks, since frames may be in flight.
void Link::widen_window() {
    std::uint64_t bytes = session_window_bytes;
    for (const auto& link : session_->links) {
        bytes += link->peer_presettles_ ? link->credit() * presettled_message_bytes : 0;
    }
    session_->window_bytes =
        static_cast<std::size_t>(std::clamp<std::uint64_t>(bytes, session_->window_bytes, max_window_bytes));
    session_->apply_window();
}

std::optional<std::uint32_t> Link::before_flow(const Frame& flow) {
    const std::uint32_t count = sequence_field(flow, flow_field::delivery_count);
    const std::uint32_t asked = sequence_field(flow, flow_field::link_credit);
    echo_owed_ = echo_owed_ || flow.fields.field(flow_field::echo).boolean().value_or(false);
    if (!sends_) {
        peer_count_ = count;
        return std::nullopt;
    }
    // Proton would stop in the middle of a message whose credit is taken back.
    const std::uint32_t begun =
        peer_count_ - static_cast<std::uint32_t>(pn_link_credit(link_)) + (current_ != nullptr ? 1 : 0);
    const std::uint32_t needed = std::max(asked, sequence_lead(begun, count));
    peer_count_ = count + needed;
    drain_owed_ = asked == 0 && flow.fields.field(flow_field::drain).boolean().value_or(false);
    return needed == asked ? std::nullopt : std::optional(needed);
}

std::optional<LinkFlow> Link::owed_flow() const {
    if (!owes_flow() || (sends_ && (current_ != nullptr || pn_link_queued(link_) > 0))) {
        return std::nullopt;
    }
    if (!sends_) {
        return LinkFlow{name_, false, peer_count_};
    }
    const auto left = static_cast<std::uint32_t>(pn_link_credit(link_));
    return LinkFlow{name_, true, peer_count_ - left, left, pn_link_get_drain(link_)};
}

void Link::drain() {
    if (usable()) {
        pn_link_drain(link_, 0);
    }
}

void Link::on_flow() {
    if (!sends_) {
        granted_ = std::min<std::uint64_t>(granted_, std::max(pn_link_remote_credit(link_), 0));
    }
}

bool Link::on_transfer() {
    pn_delivery_t* delivery = pn_link_current(link_);
    if (delivery == nullptr) {
        return true;
    }
    if (current_ == nullptr) {
        if (granted_ == 0) {
            return false;
        }
        --granted_;
        ++unread_messages_;
        current_ = delivery;
        unsettled_.add(next_id_++, delivery);
        current_transaction_ =
            pn_delivery_remote_state(delivery) == 0 ? std::nullopt : read_remote_state(delivery).transaction;
    }
    Part part{.id = next_id_ - 1,
              .aborted = pn_delivery_aborted(delivery),
              .presettled = pn_delivery_settled(delivery),
              .transaction = current_transaction_};
    if (const std::string_view tag = tag_of(delivery);
        tag.size() == sizeof(TransferId) + sizeof(part.serial)) {
        part.serial = read_big_endian(tag.substr(sizeof(TransferId)));
    }
    part.last = part.aborted || !pn_delivery_partial(delivery);
    if (!part.aborted) {
        Buffer buffer(pn_delivery_pending(delivery));
        pn_link_recv(link_, buffer.span().data(), buffer.span().size());
        part.bytes = Bytes(std::move(buffer));
    }
    if (part.last) {
        peer_presettles_ = peer_presettles_ || (part.presettled && !part.aborted);
        pn_link_advance(link_);
        current_ = nullptr;
        if (std::exchange(settle_current_, false) || part.aborted || part.presettled) {
            forget(part.id);
        }
    }
    keep(std::move(part));
    return true;
}

void Link::report_dropped(const std::optional<std::string>& transaction) const {
    if (transaction && engine_->options_.on_dropped) {
        engine_->options_.on_dropped(*transaction);
    }
}

void Link::keep(Part&& part) {
    if (closed_) {
        report_dropped(part.transaction);
    } else if (part.last || !part.bytes.empty()) {
        session_->unread_bytes += part.bytes.size() + bookkeeping_bytes;
        parts_.push_back(std::move(part));
    }
}

std::optional<Part> Link::read() {
    std::optional<Part> part;
    if (!parts_.empty()) {
        part = std::move(parts_.front());
        parts_.pop_front();
        session_->unread_bytes -= part->bytes.size() + bookkeeping_bytes;
        unread_messages_ -= part->last ? 1 : 0;
    }
    return part;
}

void Link::report_received(TransferId id) {
    if (pn_delivery_t* const* found = unsettled_.find(id)) {
        pn_delivery_update(*found, PN_RECEIVED);
    }
}

bool Link::has_unread_in(const std::string& transaction) const {
    return !sends_ && usable() &&
           ((current_ != nullptr && !ending_ && current_transaction_ == transaction) ||
            std::ranges::any_of(parts_, [&](const Part& part) { return part.transaction == transaction; }));
}

// Proton buffers without limit, and frames as much as the peer's window allows. So this function limits both
// its input and its output.
bool Link::congested() {
    const auto piled_up = [&] {
        return pn_session_outgoing_bytes(session_->session) >= max_unframed_bytes ||
               pn_link_queued(link_) >= max_unframed_messages;
    };
    if (piled_up()) {
        engine_->pump();
    }
    return piled_up() || engine_->output_full();
}

bool Link::can_begin() {
    return current_ == nullptr && credit() > 0 && !congested();
}

TransferId Link::begin(const std::optional<std::string>& transaction, std::uint64_t serial) {
    FERRY_ASSERT(sends_ && usable() && current_ == nullptr);
    const auto tag =
        std::bit_cast<std::array<char, 16>>(std::array{big_endian(next_id_), big_endian(serial)});
    current_ = pn_delivery(link_, pn_dtag(tag.data(), serial != 0 ? tag.size() : sizeof(TransferId)));
    if (transaction) {
        write_local_state(current_, {.transaction = transaction});
    }
    unsettled_.add(next_id_, current_);
    return next_id_++;
}

std::size_t Link::write(std::string_view bytes) {
    std::size_t taken = 0;
    while (taken < bytes.size() && usable() && !ending_) {
        if (pn_delivery_pending(current_) >= piece_bytes) {
            engine_->pump();
            if (pn_delivery_pending(current_) > 0 || engine_->output_full()) {
                break;
            }
        }
        const std::string_view piece = bytes.substr(taken, piece_bytes - pn_delivery_pending(current_));
        pn_link_send(link_, piece.data(), piece.size());
        taken += piece.size();
    }
    return taken;
}

void Link::end() {
    if (!usable()) {
        return;
    }
    pn_link_advance(link_);
    if (std::exchange(settle_current_, false) || presettles_ || pn_delivery_settled(current_)) {
        forget(next_id_ - 1);
    }
    current_ = nullptr;
}

void Link::abort() {
    if (usable()) {
        unsettled_.remove(next_id_ - 1);
        settle_current_ = false;
        pn_delivery_abort(std::exchange(current_, nullptr));
    }
}

std::optional<std::uint64_t> Link::peer_max_message_bytes() const {
    const std::uint64_t most = usable() ? pn_link_remote_max_message_size(link_) : 0;
    return most > 0 ? std::optional(most) : std::nullopt;
}

void Link::on_disposition(pn_delivery_t* delivery) {
    const TransferId id = read_big_endian(tag_of(delivery).substr(0, sizeof(TransferId)));
    if (unsettled_.find(id) == nullptr) {
        return;
    }
    Disposition& heard =
        dispositions_.insert_or_assign(dispositions_.end(), id, read_remote_state(delivery))->second;
    heard.wanted_more = credit() > 0 && !pn_link_get_drain(link_);
    heard.stopped = ending_ || pn_link_get_drain(link_);
    if (closed_) {
        report_dropped(heard.transaction);
    }
    // Settling a message that is half sent would send it off as if it were whole.
    if (heard.settled && delivery != current_) {
        forget(id);
    }
}

std::optional<std::pair<TransferId, Disposition>> Link::poll_disposition() {
    if (dispositions_.empty()) {
        return std::nullopt;
    }
    auto entry = dispositions_.extract(dispositions_.begin());
    return std::pair(entry.key(), std::move(entry.mapped()));
}

void Link::answer_drain() {
    if (credit() == 0 || !pn_link_get_drain(link_) || current_ != nullptr) {
        return;
    }
    // Proton loses the answer to a drain if it still has queued messages.
    engine_->pump();
    if (pn_link_queued(link_) == 0) {
        pn_link_drained(link_);
    }
}

}  // namespace ferry::amqp
