// cursor:  the report, as `arrived` carries it
#include "channel/transfer/destination.hpp"

#include <algorithm>

#include "channel/transfer/receive_streams.hpp"
#include "channel/transfer/refill.hpp"
#include "common/base/text.hpp"

namespace ferry::channel {
namespace {

const ReasonCode<1> cannot_write_disk{"cannot-write-disk", "{node} cannot write to its disk",
                                      "{node} 无法写入磁盘"};
const ReasonCode<2> awaits_settlement{
    "awaits-settlement", "{node} has passed over many messages, and waits for {origin} to take note",
    "{node} 已跳过大量消息，正在等待 {origin} 确认"};
const ReasonCode<2> awaits_refill{"awaits-refill",
                                  "{node} has lost messages, and waits for {origin} to send them again",
                                  "{node} 丢失了部分消息，正在等待 {origin} 重新发送"};

// Each report of consumption costs a commit, and a frame on every link of the path.
constexpr Duration consumption_report_interval = 1s;
// Other nodes must not fill the list of losses, which damage on this node needs too.
constexpr std::uint64_t max_told_losses = 10'000;
constexpr Duration reservation_lapses_after = 60s;

queue::QuotaDemand demand_of(const StreamId& stream, const Fragment& fragment) {
    return {.size = fragment.size,
            .unwritten_bytes = plus(fragment.size - fragment.start.offset, queue::message_overhead_bytes),
            .priority = stream.priority,
            .origin = stream.origin};
}

}  // namespace

Destination::Destination(store::Database& database, queue::QueueManager& queue_manager, Network& network,
                         CreditPool& pool, const Sealing& sealing, StreamId id, std::function<void()> on_idle)
    : Sink(database.context(), network, pool),
      database_(database),
      context_(database.context()),
      id_(std::move(id)),
      sealer_(sealing, id_, id_.origin),
      on_idle_(std::move(on_idle)),
      queue_manager_(queue_manager),
      queue_(queue_manager.end_of_stream(id_.address.queue, id_.origin)),
      delivered_{load_cursor()},
      progress_(database, delivered_, [this] { on_synced(); }),
      reported_(delivered_.report),
      next_(delivered_.report.arrived.number),
      hash_(delivered_.report.hash),
      settled_(delivered_.report.echo),
      delivering_(context_, [this] { on_taken(); }),
      lapsing_(context_,
               [this] {
                   if (ticket_ && ticket_->granted() && !std::exchange(ticket_used_, false)) {
                       ticket_.reset();
                       rewind();  // the sender announces a message only once for each seek
                   } else if (ticket_ && ticket_->granted()) {
                       lapsing_.after(reservation_lapses_after);
                   }
               }),
      recovering_(context_,
                  [this] {
                      disk_error_.reset();
                      rewind();
                  }),
      reviewing_(context_, [this] { review(); }) {
    load_partial();
    watching_consumption_.soon();
    reviewing_.soon();
}

// If the cursor is damaged, the destination behaves as after a wipe: the origin sends again what was not
// consumed.
Report Destination::load_cursor() {
    const auto entry = database_.get(stream_prefix(store::Table::cursor, id_).take());
    if (!entry) {
        return {};
    }
    Decoder in(entry->value.view());
    Report report = Report::decode(in);
    if (!entry->intact || !in.finished()) {
        database_.quarantine(*entry,
                             fmt::format("the cursor of a stream from {}, whose last messages may now "
                                         "arrive twice,",
                                         id_.origin));
        return {};
    }
    return report;
}

void Destination::load_partial() {
    database_.scan(stream_prefix(store::Table::partial, id_).take(), [this](const store::Entry& entry) {
        auto partial = PartialMessage::load(database_, entry, [this] { delivering_.soon(); });
        if (partial && partial->position().number == next_) {
            partial_ = std::move(partial);
        } else if (partial) {
            partial->discard();
        }
    });
}

void Destination::on_offer(Inbound& inbound) {
    const Settlement& settlement = inbound.stream_state.settlement;
    const Result<> checked = sealer_.check(settlement);
    inbound.hold.reset();
    if (checked) {
        follow(settlement);
    } else if (checked.error().code == Code::invalid) {
        inbound.hold = {
            BlockedReason::Cause::forgery, context_.node,
            sealer_.note_forgery(inbound.receiving.peer(), routing::ForgeryMonitor::Kind::acknowledgement)};
        inbound.receiving.reject(inbound, Rejection::forged);
    } else {
        inbound.hold = {BlockedReason::Cause::no_key, id_.origin, checked.error().reason()};
        asking_.within(1min);
    }
    on_taken();
}

void Destination::follow(const Settlement& settlement) {
    probe_ = std::max(probe_, settlement.probe);
    if (settlement.epoch < delivered_.report.epoch) {
        return;
    }
    if (settlement.epoch > delivered_.report.epoch) {
        begin_epoch(settlement);
    }
    if (settlement.first > next_) {
        start_over();
        advance(delivered_.report.arrived.number = settlement.first, delivered_.report.hash = 0);
    }
    settled_ = std::max(settled_, settlement.settled);
    if (settlement.resent != 0 && settlement.resent == Acknowledgement{.wanted = wanted_}.wanted_digest()) {
        queue_manager_.queues().partitions().arrivals().forget_wanted(sealer_.stream_name(),
                                                                      std::exchange(wanted_, {}));
        watching_consumption_.soon();
    }
}

void Destination::begin_epoch(const Settlement& settlement) {
    const std::uint64_t was_settled = std::exchange(settled_, settlement.settled);
    delivered_.report.epoch = settlement.epoch;
    rewind();
    if (!queue_ && queue_.error().code == Code::forbidden) {
        return;
    }
    if (was_settled > settled_) {
        context_.raise({"stream.refill",
                        Level::warning,
                        fmt::format("this node was wiped or restored, so {} sends its messages for {} again",
                                    id_.origin, quote(id_.address.queue)),
                        {{"origin", id_.origin}, {"address", id_.address.text()}}});
    }
    if (settlement.lost.count > 0) {
        queue_manager_.queues().partitions().losses().store(
            {.queue = id_.address.text(), .count = settlement.lost.count, .origin = id_.origin},
            max_told_losses);
        context_.raise(gap_event(id_, settlement.lost));
    }
}

void Destination::review_consumption() {
    queue::ArrivalIndex& arrivals = queue_manager_.queues().partitions().arrivals();
    Report& report = delivered_.report;
    const std::uint64_t watermark = arrivals.watermark(sealer_.stream_name(), weak_guard_.guard([this] {
        watching_consumption_.within(consumption_report_interval);
    }));
    report.consumed = std::max(report.consumed, std::min(watermark, report.arrived.number));
    stage();
    if (auto wanted = arrivals.wanted(sealer_.stream_name(), max_wanted); wanted != wanted_) {
        wanted_ = std::move(wanted);
        report_progress();
    }
}

void Destination::keys_changed() {
    acknowledgement_.tag.clear();
    for (Inbound* inbound : inbounds()) {
        on_offer(*inbound);
    }
}

const Acknowledgement& Destination::acknowledgement() {
    const bool held = blocked_reason() || std::ranges::any_of(inbounds(), [](const Inbound* inbound) {
                          return inbound->receiving.is_held();
                      });
    if (acknowledgement_.tag.empty() || acknowledgement_.report != report() ||
        acknowledgement_.probe != probe_ || acknowledgement_.held != held ||
        acknowledgement_.behind != is_behind() || acknowledgement_.wanted != wanted_) {
        acknowledgement_ = {report(), probe_, held, is_behind(), wanted_};
        sealer_.tag(acknowledgement_);
    }
    return acknowledgement_;
}

bool Destination::take(Inbound& inbound, Record record) {
    if (stalled()) {
        return false;
    }
    Result<RecordContent> content = sealer_.open(record);
    const bool forged = !content && content.error().code == Code::invalid;
    if (forged) {
        sealer_.note_forgery(inbound.receiving.peer(), routing::ForgeryMonitor::Kind::record);
    }
    if (!content || !continues_stream(*content)) {
        inbound.receiving.reject(inbound, forged ? Rejection::forged : Rejection::stale);
        return false;
    }
    inbound.rejection_pause = {};
    take_fragments(content->fragments);
    // An origin cuts its records at the limits, and can still withdraw what it has to send again.
    const bool keeps = !content->fragments.empty() && awaits_room() && inbound.receiving.peer() != id_.origin;
    kept_memory_ =
        keeps ? pool().reserve(record.cost + content->fragments.size() * sizeof(Fragment)) : nullptr;
    const bool taken = kept_memory_ || content->fragments.empty();
    kept_fragments_ = kept_memory_ ? std::move(content->fragments) : std::vector<Fragment>();
    return taken;
}

// False if the record is from another history than what this node has taken (see stream_hashes.hpp).
bool Destination::continues_stream(const RecordContent& content) {
    std::uint64_t before = content.previous_hash;
    for (const Fragment& fragment : content.fragments) {
        const auto agrees = [before](std::uint64_t own) { return own == 0 || before == 0 || own == before; };
        if (fragment.start.number == next_) {
            const bool other_message =
                fragment.kind == Fragment::Kind::bytes && partial_ && !partial_->matches(fragment);
            if (other_message && agrees(hash_)) {
                drop_partial();
            }
            return agrees(hash_) && !other_message;
        }
        // A skip may begin with a message that has just been refused, or taken.
        if (fragment.end().number > next_) {
            return hash_ == 0 || fragment.hash == 0 || hash_ == fragment.hash ||
                   (fragment.start.number == last_step_.first && agrees(last_step_.second));
        }
        before = fragment.hash;
    }
    return true;
}

void Destination::take_fragments(std::vector<Fragment>& fragments) {
    const auto left = std::ranges::find_if(fragments, [this](const Fragment& fragment) {
        const Position at = position();
        return !fragment.is_behind(at) &&
               (fragment.is_ahead(at) || !(fragment.start == at ? take(fragment) : take(fragment.from(at))));
    });
    fragments.erase(fragments.begin(), left);
}

void Destination::take_kept_fragments() {
    if (kept_fragments_.empty() || awaits_room()) {
        return;
    }
    take_fragments(kept_fragments_);
    if (!kept_fragments_.empty() && !awaits_room()) {
        kept_fragments_.clear();
        rewind();
    }
    if (kept_fragments_.empty()) {
        kept_fragments_.shrink_to_fit();
        kept_memory_.reset();
    }
}

void Destination::advance(std::uint64_t end, std::uint64_t hash) {
    last_step_ = {std::exchange(next_, end), std::exchange(hash_, hash)};
}

bool Destination::take(const Fragment& fragment) {
    if (stalled()) {
        return false;
    }
    if (fragment.kind == Fragment::Kind::skip) {
        refuse(fragment.end().number, fragment.hash, Refusal::skipped);
        return true;
    }
    const bool announced = fragment.kind == Fragment::Kind::announce;
    if (!queue_ || (!announced && overrun())) {
        return announced;
    }
    queue::Message message;
    if (const auto refusal = message.decode_envelope(fragment.envelope, id_.origin)
                                 ? refusal_of(fragment, message.origin)
                                 : Refusal::damaged) {
        refuse(next_ + 1, fragment.hash, *refusal);
        return true;
    }
    if (take_whole(fragment, message)) {
        return true;
    }
    const bool reserved = reserve(fragment);
    if (reserved && !announced) {
        append(fragment);
    }
    return reserved || announced;
}

// Fast path: most messages arrive in one fragment, fit in a local queue, and need not wait.
bool Destination::take_whole(const Fragment& fragment, queue::Message& message) {
    if (!*queue_ || !fragment.starts_message() || !fragment.ends_message() ||
        fragment.size > store::max_inline_bytes || ticket_ || !pending_deliveries_.empty() ||
        !quota().admits(demand_of(id_, fragment))) {
        return false;
    }
    message.body = store::Body::of(fragment.data);
    if (message.body.checksum == fragment.checksum) {
        complete(message, fragment);
        queue_manager_.put({.queue = *queue_}, id_.priority, std::move(message));
        delivered_.stored_bytes += fragment.cost();
        advance(next_ + 1, fragment.hash);
        delivered_.report.arrived.number = next_;
        delivered_.report.hash = hash_;
    } else {
        refuse(next_ + 1, fragment.hash, Refusal::damaged);
    }
    return true;
}

queue::Quota& Destination::quota() const {
    return *queue_ ? (*queue_)->quota() : queue_manager_.queues().transit_quota();
}

std::optional<Refusal> Destination::refusal_of(const Fragment& fragment, const std::string& origin) const {
    if (!fragment.envelope.empty() && !queue_manager_.admit(quota().name(), quota().settings(), origin)) {
        return Refusal::forbidden;
    }
    if (!quota().check_size(fragment.size)) {
        return Refusal::too_large;
    }
    if (fragment.expires && *fragment.expires <= context_.clock()) {
        return Refusal::expired;
    }
    // A full disk delays a message but never refuses it, so only the size is checked here.
    return !ticket_ && quota().rejects({fragment.size}) ? std::optional(Refusal::full) : std::nullopt;
}

bool Destination::reserve(const Fragment& fragment) {
    if (!ticket_ || ticket_->demand().size != fragment.size) {
        ticket_.reset();
        ticket_ = std::make_unique<queue::QuotaTicket>(quota(), demand_of(id_, fragment), [this] {
            lapsing_.after(reservation_lapses_after);
            kept_fragments_.empty() ? refresh() : delivering_.soon();
        });
    }
    ticket_used_ = ticket_->granted();
    if (ticket_used_) {
        lapsing_.within(reservation_lapses_after);
    }
    return ticket_used_;
}

void Destination::append(const Fragment& fragment) {
    if (!partial_) {
        partial_ = std::make_unique<PartialMessage>(database_, id_, fragment, [this] { delivering_.soon(); });
    }
    // The ticket goes on covering the bytes that the body's writer may still hold.
    ticket_->wrote(std::min<std::uint64_t>(fragment.data.size(),
                                           minus(fragment.start.offset, queue::body_buffer_bytes)));
    partial_->append(fragment);
    if (fragment.ends_message()) {
        advance(next_ + 1, fragment.hash);
        pending_deliveries_.push_back({next_, hash_, std::nullopt, std::move(partial_), std::move(ticket_)});
        deliver_pending();
    }
}

void Destination::refuse(std::uint64_t end, std::uint64_t hash, Refusal why) {
    drop_partial();
    advance(end, hash);
    pending_deliveries_.push_back({end, hash, why});
    deliver_pending();
}

void Destination::drop_partial() {
    if (partial_) {
        partial_->discard();
    }
    partial_.reset();
    ticket_.reset();
}

void Destination::on_taken() {
    deliver_pending();
    take_kept_fragments();
    if (partial_ && partial_->error()) {
        on_disk_error(*partial_->error());
    }
    stage();
    refresh();
    if (inbounds().empty()) {
        reviewing_.soon();
    }
}

void Destination::reconsider() {
    Result<queue::SharedQueue> end = queue_manager_.end_of_stream(id_.address.queue, id_.origin);
    if (end ? queue_ && *queue_ == *end : !queue_) {
        queue_ = std::move(end);  // the error text or the free quota may have changed
        refresh();
        return;
    }
    if (queue_) {
        start_over();
    }
    queue_ = std::move(end);
    rewind();
    delivering_.soon();
}

void Destination::start_over() {
    kept_fragments_.clear();
    kept_memory_.reset();
    drop_partial();
    drop_pending_deliveries();
}

// Drops the pending deliveries, and fetches them again after a pause.
void Destination::on_disk_error(const Error& error) {
    disk_error_ = error;
    context_.log.of(Component::store)
        .error("cannot store a message from {} for {}: {}", id_.origin, quote(id_.address.queue),
               error.message);
    start_over();
    recovering_.after(5s);
}

// No commit starts between a delivery and this call, so the cursor is committed with its messages.
void Destination::stage() {
    delivered_.report.arrived.offset =
        partial_ && pending_deliveries_.empty() ? partial_->recorded_bytes() : 0;
    if (delivered_.report == progress_.latest().report) {
        return;
    }
    if (delivered_.report.arrived.number != progress_.latest().report.arrived.number) {
        watching_consumption_.within(consumption_report_interval);
    }
    Encoder out;
    delivered_.report.encode(out);
    database_.put(stream_prefix(store::Table::cursor, id_).take(), out.take());
    progress_.set(delivered_);
}

void Destination::on_synced() {
    if (reported_.is_older_than(report())) {
        reported_ = report();
        report_progress();
    } else {
        refresh();
    }
    if (inbounds().empty()) {
        reviewing_.soon();
    }
}

CreditGrant Destination::credit_grant(std::uint64_t ask_bytes, std::uint64_t held_bytes) {
    if (!queue_ || stalled() || awaits_room() || held_back() != nullptr) {
        return {0, {}, stalled()};
    }
    std::uint64_t backlog_bytes = delivered_.stored_bytes - progress_.synced().stored_bytes;
    backlog_bytes += partial_ ? partial_->backlog_bytes() : 0;
    for (const PendingDelivery& delivery : pending_deliveries_) {
        backlog_bytes += delivery.body ? delivery.body->backlog_bytes() + fragment_overhead_bytes : 0;
    }
    queue::Usage free_capacity = quota().free_capacity(id_.priority, id_.origin);
    if (!*queue_) {
        free_capacity.messages =
            std::min(free_capacity.messages, minus(max_pending_deliveries, pending_deliveries_.size()));
    }
    if (ticket_ || partial_) {
        free_capacity.add({1, partial_ ? 0 : ticket_->demand().size});
    }
    return {memory_credit(base_credit_bytes + ask_bytes, held_bytes, backlog_bytes), free_capacity};
}

std::optional<BlockedReason> Destination::blocked_reason() const {
    const auto because = [this](BlockedReason::Cause cause, Reason why) {
        return BlockedReason{cause, context_.node, std::move(why)};
    };
    if (!queue_) {
        return because(queue_.error().code == Code::forbidden ? BlockedReason::Cause::forbidden
                                                              : BlockedReason::Cause::queue_missing,
                       queue_.error().reason());
    }
    if (disk_error_) {
        return because(BlockedReason::Cause::disk, cannot_write_disk(context_.node));
    }
    if (is_behind()) {
        return because(BlockedReason::Cause::unsettled, awaits_refill(context_.node, id_.origin));
    }
    if (too_many_refusals_) {
        return because(BlockedReason::Cause::unsettled, awaits_settlement(context_.node, id_.origin));
    }
    std::optional<queue::QuotaExceeded> shortage =
        held_back() != nullptr ? held_back()->shortage() : std::nullopt;
    if (awaits_room()) {
        shortage = quota().shortage(ticket_->demand());
    }
    if (shortage) {
        return because(shortage->of_disk ? BlockedReason::Cause::disk : BlockedReason::Cause::queue_full,
                       shortage->error.reason());
    }
    return std::nullopt;
}

void Destination::on_unoffered(bool /*withdrawn*/) {
    kept_fragments_.clear();
    kept_memory_.reset();
    if (ticket_ && (!ticket_->granted() || !partial_)) {
        ticket_.reset();
    }
    reviewing_.soon();
}

void Destination::review() {
    if (!inbounds().empty() || progress_.pending() || (!pending_deliveries_.empty() && !too_many_refusals_)) {
        return;
    }
    if (has_partial_record()) {
        forgetting_.within(10min);
        return;
    }
    if (partial_) {
        const Duration left = partial_->touched() + abandoned_after - context_.clock();
        if (left > 0s) {
            reviewing_.after(left);
        } else {
            drop_partial();
            on_taken();
        }
        return;
    }
    drop_pending_deliveries();
    call_copy(on_idle_);
}

// For a message that has its envelope.
void Destination::complete(queue::Message& message, const Fragment& fragment) {
    message.expires = fragment.expires;
    message.due = fragment.due;
    message.came_by = upstream();
    message.source = message.stream_place = {sealer_.stream_name(), fragment.start.number};
    // Transit time varies and is not deducted from a delay, so two delayed messages could swap places. Keep
    // the order of their due times at the origin.
    if (const auto& there = message.envelope.due_at_origin; there && message.due) {
        if (last_delay_ && last_delay_->origin == message.origin && last_delay_->due_at_origin <= *there) {
            message.due = std::max(*message.due, last_delay_->due);
        }
        last_delay_ = {message.origin, *there, *message.due};
    }
}

void Destination::drop_pending_deliveries() {
    for (const PendingDelivery& delivery : std::exchange(pending_deliveries_, {})) {
        if (delivery.body) {
            delivery.body->discard();
        }
    }
    next_ = delivered_.report.arrived.number;
    hash_ = delivered_.report.hash;
    last_step_ = {next_, hash_};
}

void Destination::deliver_pending() {
    Report& report = delivered_.report;
    do {
        report.echo = std::max(report.echo, std::min(settled_, report.arrived.number));
        std::erase_if(report.refused, [&](const RefusedRange& range) { return range.end <= report.echo; });
        if (!report.refused.empty()) {
            report.refused.front().first = std::max(report.refused.front().first, report.echo);
        }
        too_many_refusals_ = false;
    } while (!pending_deliveries_.empty() && deliver_first());
}

bool Destination::deliver_first() {
    PendingDelivery& first = pending_deliveries_.front();
    Report& report = delivered_.report;
    if (first.body && first.body->error()) {
        on_disk_error(*first.body->error());
        return false;
    }
    if (first.body && !first.body->done()) {
        return false;
    }
    if (first.body && !first.refused) {
        deliver_body(first);
    }
    if (first.forwarder) {
        return false;
    }
    if (const auto why = first.refused) {
        std::vector<RefusedRange>& refused = report.refused;
        if (!refused.empty() && refused.back().end == report.arrived.number && refused.back().why == why) {
            refused.back().end = first.end;
        } else if (refused.size() < max_refused_ranges) {
            refused.push_back({report.arrived.number, first.end, *why});
        } else {
            too_many_refusals_ = true;
            return false;
        }
    }
    if (first.body) {
        first.body->discard();
    }
    report.arrived.number = first.end;
    report.hash = first.hash;
    pending_deliveries_.pop_front();
    return true;
}

// On return, the message is in its queue, or `refused` is set, or `forwarder` is still waiting.
void Destination::deliver_body(PendingDelivery& delivery) {
    PartialMessage& body = *delivery.body;
    if (!body.sound()) {
        delivery.refused = Refusal::damaged;
        return;
    }
    if (!delivery.forwarder) {
        queue::Message message{.body = body.body(), .head = body.head()};
        static_cast<void>(
            message.decode_envelope(body.last_fragment().envelope, id_.origin));  // checked by take()
        complete(message, body.last_fragment());
        delivery.ticket.reset();
        if (*queue_) {
            queue_manager_.put({.queue = *queue_}, id_.priority, std::move(message));
        } else {
            delivery.forwarder = std::make_unique<Forwarder>(queue_manager_, id_, std::move(message));
        }
    }
    if (delivery.forwarder) {
        const auto outcome = delivery.forwarder->put([this] { delivering_.soon(); });
        if (!outcome) {
            return;
        }
        delivery.forwarder.reset();
        if (!*outcome) {
            delivery.refused = outcome->error();
            return;
        }
    }
    delivered_.stored_bytes += body.body().bytes.size() + fragment_overhead_bytes;
    if (body.body().file && database_.is_referenced(*body.body().file)) {
        body.hand_over();
    }
}

const Forwarder* Destination::held_back() const {
    return pending_deliveries_.empty() ? nullptr : pending_deliveries_.front().forwarder.get();
}

}  // namespace ferry::channel
