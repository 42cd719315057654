// relayed:  | position: the cache's end | number: end | number: hops | the settlement |
//           | time: last offered | the acknowledgement | position: last wanted |
#include "channel/transfer/relay.hpp"

#include <algorithm>

#include "channel/transfer/partial_message.hpp"
#include "channel/transfer/receive_streams.hpp"

namespace ferry::channel {
namespace {

const ReasonCode<2> route_loops_through{"route-loops-through",
                                        "the route to {destination} loops through {node}",
                                        "通往 {destination} 的路由在 {node} 形成环路"};
const ReasonCode<1> cannot_use_disk{"cannot-use-disk", "{node} cannot use its disk", "{node} 无法使用其磁盘"};
const ReasonCode<3> relay_cache_full{
    "relay-cache-full",
    "{node} has no room for more until it has passed some on to {next} (relay_bytes: {limit})",
    "{node} 的中继缓存已满，需先向 {next} 转发一部分（relay_bytes: {limit}）"};
const ReasonCode<2> tries_other_neighbour{
    "tries-other-neighbour",
    "{node} takes the stream only from {peer} for now, to find which neighbour alters it",
    "{node} 暂时只从 {peer} 接收该传输流，以查明是哪个邻居在篡改数据"};

constexpr Duration first_turn = 20s;
constexpr Duration max_turn = 10min;
// Most small messages reach their destination within this delay, and so never touch this node's disk.
constexpr Duration save_delay = 250ms;

}  // namespace

std::optional<Relay::Stored> Relay::decode(const store::Entry& entry) {
    Decoder in(entry.value.view());
    Stored stored{{Position::decode(in), in.number(), in.number(), 0, Settlement::decode(in)}};
    stored.offered_at = in.time();
    stored.acknowledgement = Acknowledgement::decode(in);
    stored.wanted = Position::decode(in);
    return entry.intact && in.finished() ? std::optional(std::move(stored)) : std::nullopt;
}

Relay::Relay(store::Database& database, Dispatcher& dispatcher, CreditPool& pool, RelayQuota& relay_quota,
             RelayObserver& observer, const StreamId& id, const Stored& stored, std::function<void()> on_gone)
    : Source(dispatcher, id),
      Sink(database.context(), dispatcher.network(), pool),
      database_(database),
      context_(database.context()),
      relay_quota_(relay_quota),
      place_(relay_quota.join(*this)),
      on_gone_(std::move(on_gone)),
      cache_(database, id, stored.stream_state.hint, relay_quota.totals(), [this] { on_cache_changed(); }),
      observer_(observer),
      acknowledgement_(stored.acknowledgement),
      end_(stored.stream_state.end),
      settlement_(stored.stream_state.settlement),
      hops_(stored.stream_state.hops),
      offered_at_(stored.offered_at),
      wanted_(stored.wanted),
      turn_(first_turn),
      saving_(context_, [this] { save(); }),
      reviewing_(context_, [this] { review(); }),
      recovering_(context_, [this] { refresh(); }),
      choosing_(context_, [this] { choose_upstream(); }) {
    drop_arrived();
    reviewing_.soon();
}

void Relay::save() {
    if (relay_quota_.may_save()) {
        cache_.save();
    }
    offered_at_ = inbounds().empty() ? offered_at_ : context_.clock();
    Encoder out;
    cache_.end().encode(out);
    settlement_.encode(out.number(end_).number(hops_));
    acknowledgement_.encode(out.time(offered_at_));
    wanted_.encode(out);
    database_.put(stream_prefix(store::Table::relayed, id()).take(), out.take());
}

bool Relay::finished() const {
    return cache_.empty() && report().echo >= end_ && report().epoch >= settlement_.epoch &&
           !acknowledgement_.behind;
}

StreamState Relay::stream_state() const {
    return {std::max({arrived(), floor(), cache_.start()}), end_, hops_, 0, settlement_};
}

void Relay::on_offer(Inbound& inbound) {
    withdrawn_ = false;
    upstream_names_.insert(inbound.receiving.peer());
    give_turn_to(chosen_);
    pass_on_rejection();
    if (!inbound.hold) {
        follow_offers(inbound);
    }
}

// Of several offers, that with the newest settlement counts.
void Relay::follow_offers(const Inbound& latest) {
    const auto age = [](const Settlement& one) {
        return std::tuple(one.epoch, one.settled, !one.tag.empty(), one.probe);
    };
    const Settlement* newest = &latest.stream_state.settlement;
    std::uint64_t hops = max_relay_hops;
    Detour detour;
    for (const Inbound* inbound : inbounds()) {
        const StreamState& state = inbound->stream_state;
        if (inbound->hold) {
            continue;
        }
        // Any other neighbour may only be offering what an earlier route has left in its cache. The detour
        // must be able to go through it.
        if (state.detour > 0) {
            detour.upstream.push_back(inbound->receiving.peer());
        }
        hops = std::min(hops, state.hops + 1);
        detour.choice = std::max(detour.choice, state.detour);
        newest = age(state.settlement) > age(*newest) ? &state.settlement : newest;
    }
    const bool new_epoch = newest->epoch > settlement_.epoch;
    const bool news =
        new_epoch || newest->settled > settlement_.settled || latest.stream_state.end > end_ || hops != hops_;
    const bool goes_back = newest->settled < settlement_.settled;
    const bool changed = std::exchange(settlement_, *newest) != *newest;
    hops_ = hops;
    end_ = std::max({end_, settlement_.settled, latest.stream_state.end});
    if (detour.choice > 0) {
        choosing_.within(turn_);
    }
    set_detour(detour.choice > 0 ? std::move(detour) : Detour());
    // The cached records may be sealed for a key that is gone, and are not marked as redelivered.
    // A next hop that is connected has said what it wants, and will say so if that changes.
    if (new_epoch) {
        wanted_ = has_channel() ? wanted_ : floor();
        restart(std::max(wanted_, floor()));
    } else if (goes_back) {
        on_want(wanted_, Rejection::none);
    }
    drop_arrived();
    saving_.within(save_delay);
    if (hops_ >= max_relay_hops) {
        reviewing_.soon();
        return;
    }
    if (news || !offered()) {
        offer();
    }
    if (news || changed) {
        restate();
    }
}

void Relay::pass_on_rejection() {
    for (Inbound* inbound : inbounds()) {
        if (rejection_ != Rejection::none && !inbound->hold) {
            inbound->receiving.reject(*inbound, rejection_);
        }
    }
    rejection_ = inbounds().empty() ? rejection_ : Rejection::none;
}

// While a stream is in trouble, the neighbours that offer it take turns, and one that brings progress stays.
// Only time ends a turn, so a dishonest neighbour cannot shorten that of another.
// Turns grow, because a slow link may need longer for one record. A neighbour that is away keeps its turns,
// because its link may be on-demand.
void Relay::choose_upstream() {
    const bool progressed = std::exchange(progressed_, false);
    if (upstream_names_.size() < 2 || (progressed && chosen_.empty())) {
        return;
    }
    choosing_.after(turn_);
    if (progressed) {
        return;
    }
    auto next = upstream_names_.upper_bound(chosen_);
    if (next == upstream_names_.end()) {
        next = upstream_names_.begin();
        turn_ = std::min(2 * turn_, max_turn);
    }
    give_turn_to(*next);
    rewind();
    if (const auto inbound = std::ranges::find_if(inbounds(), [](const Inbound* one) { return !one->hold; });
        inbound != inbounds().end()) {
        end_ = 0;
        follow_offers(**inbound);
    }
}

// An empty name ends the turns.
void Relay::give_turn_to(const std::string& peer) {
    chosen_ = peer;
    for (Inbound* inbound : inbounds()) {
        inbound->hold.reset();
        if (!chosen_.empty() && inbound->receiving.peer() != chosen_) {
            inbound->hold = {BlockedReason::Cause::other, context_.node,
                             tries_other_neighbour(context_.node, chosen_)};
        }
    }
}

void Relay::drop_arrived() {
    if (cache_.end() < floor()) {
        cache_.restart(floor());
    } else {
        cache_.release(floor());
    }
    refresh();
}

bool Relay::refuses_data() const {
    return recovering_.armed() || overrun() || (relay_quota_.overrun() && !all_passed_on());
}

bool Relay::take(Inbound& inbound, Record record) {
    if (record.start == record.end) {
        return true;
    }
    if (refuses_data()) {
        return false;
    }
    end_ = std::max(end_, record.end.number + (record.end.offset > 0 ? 1 : 0));
    if (record.cost > 0) {
        observer_.cached(id(), record, inbound.receiving.peer());
    }
    cache_.append(std::move(record));
    return true;
}

void Relay::on_taken() {
    if (hops_ < max_relay_hops) {
        offer();
    }
    refresh();
    saving_.within(save_delay);
}

CreditGrant Relay::credit_grant(std::uint64_t ask_bytes, std::uint64_t held_bytes) {
    const std::uint64_t chunk = relay_quota_.chunk_bytes();
    const std::uint64_t wanted = memory_credit(chunk + ask_bytes, held_bytes, cache_.unwritten_bytes());
    if (recovering_.armed() || wanted == 0) {
        return {.stalled = refuses_data()};
    }
    const auto quota = [&] { return relay_quota_.room_for(cache_.bytes(), held_bytes); };
    // Keep some bytes that the next hop has already received: after a crash it asks for them again.
    const std::uint64_t margin = std::min(cache_.bytes() / 4, 16 * mebibyte);
    cache_.release(wanted_, minus(wanted, quota()), margin);
    if (quota() < chunk && all_passed_on()) {
        cache_.release(wanted_);
    }
    std::uint64_t credit = std::min(wanted, quota());
    if (credit < std::min(wanted, chunk)) {
        if (ask_bytes > 0 || !all_passed_on()) {
            shortfall_bytes_ = wanted;
            relay_quota_.note_shortage();
        }
        credit = all_passed_on() ? std::min(wanted, chunk) : 0;
    }
    return {.credit_bytes = credit, .stalled = refuses_data()};
}

void Relay::on_promised(std::uint64_t from_bytes, std::uint64_t to_bytes) {
    Sink::on_promised(from_bytes, to_bytes);
    relay_quota_.promised(from_bytes, to_bytes);
}

std::uint64_t Relay::take_shortfall() {
    if (std::exchange(was_short_, shortfall_bytes_ > 0) != was_short_) {
        refresh();
    }
    return std::exchange(shortfall_bytes_, 0);
}

void Relay::shrink_to(std::uint64_t bytes, bool evict) {
    cache_.release(wanted_, minus(cache_.bytes(), bytes));
    if (const Position end = cache_.end(); evict) {
        cache_.shorten_to(bytes);
        if (cache_.end() != end) {
            rewind();
        }
    }
}

std::optional<BlockedReason> Relay::blocked_reason() const {
    const auto from_next_hop = [this](const Inbound* inbound) {
        return inbound->receiving.peer() == next_hop();
    };
    if (hops_ >= max_relay_hops || std::any_of(inbounds().begin(), inbounds().end(), from_next_hop)) {
        return BlockedReason{BlockedReason::Cause::no_route, context_.node,
                             route_loops_through(id().address.node, context_.node)};
    }
    if (recovering_.armed()) {
        return BlockedReason{BlockedReason::Cause::disk, context_.node, cannot_use_disk(context_.node)};
    }
    if (auto further_on = obstacle(); further_on || !was_short_) {
        return further_on;
    }
    if (const auto shortage = relay_quota_.disk_shortage()) {
        return BlockedReason{BlockedReason::Cause::disk, context_.node, shortage->reason()};
    }
    return BlockedReason{
        BlockedReason::Cause::relay_full, context_.node,
        relay_cache_full(context_.node, next_hop(), format_size(relay_quota_.limit_bytes()))};
}

// A relay cannot cut a record at the destination's limits. So it stops after the record that passes them,
// which the destination keeps in memory.
std::optional<Record> Relay::read(SendWindow& window, std::uint64_t /*record_bytes*/,
                                  const LinkEstimate& /*link*/) {
    const Want& want = window.want;
    const bool within_limits = window.at.number + (window.at.offset > 0 ? 1 : 0) <= want.number_limit &&
                               window.begun_bytes <= want.size_limit;
    std::optional<Record> record =
        within_limits || window.at <= want.position ? cache_.read(window.at) : std::nullopt;
    return record && (record->cost == 0 || window.credit_bytes() > 0) ? record : std::nullopt;
}

void Relay::on_sent(const Record& record) {
    if (record.cost > 0) {
        observer_.forwarded(id(), record, next_hop());
    }
}

void Relay::on_want(Position position, Rejection rejection) {
    wanted_ = position;
    saving_.within(save_delay);
    if (rejection != Rejection::none) {
        restart(std::max(position, floor()));
        rejection_ = std::max(rejection_, rejection);
        pass_on_rejection();
        choosing_.within(turn_);
        report_progress();
    } else if (position >= floor() && (position < cache_.start() || position > cache_.end())) {
        restart(position);
    } else if (shortfall_bytes_ > 0 || was_short_) {
        refresh();
    }
}

void Relay::restart(Position start) {
    cache_.restart(start);
    rewind();
    saving_.within(save_delay);
}

void Relay::on_acknowledgement(const Acknowledgement& acknowledgement) {
    if (acknowledgement == acknowledgement_) {
        return;
    }
    const bool progress =
        report().is_older_than(acknowledgement.report) ||
        (acknowledgement.behind && !acknowledgement_.behind) ||
        (!acknowledgement.wanted.empty() && acknowledgement.wanted != acknowledgement_.wanted);
    const bool goes_back = acknowledgement.report.is_older_than(report());
    progressed_ = progressed_ || report().arrived < acknowledgement.report.arrived;
    acknowledgement_ = acknowledgement;
    if (goes_back) {
        on_want(wanted_, Rejection::none);
    }
    if (progress && !chosen_.empty() && report().echo >= end_) {
        choosing_.cancel();
        turn_ = first_turn;
        give_turn_to({});
    }
    drop_arrived();
    saving_.within(save_delay);
    if (progress) {
        report_progress();
    }
    if (inbounds().empty()) {
        reviewing_.soon();
    }
}

void Relay::on_cache_changed() {
    if (const auto error = cache_.error()) {
        context_.raise(
            {"relay.dropped",
             Level::error,
             fmt::format("dropped what this node held of a stream from {} to {}, to fetch it again: {}",
                         id().origin, id().address.node, error->message),
             {{"origin", id().origin}, {"address", id().address.text()}}});
        restart(std::max({cache_.start(), wanted_, floor()}));
        if (error->code != Code::damaged) {
            recovering_.after(5s);
        }
    }
    wake();
    refresh();
}

void Relay::on_unoffered(bool withdrawn) {
    withdrawn_ = withdrawn;
    offered_at_ = context_.clock();
    saving_.within(save_delay);
    reviewing_.soon();
}

// A finished stream is kept until the origin withdraws it, because the origin may still need the `echo`.
// It stays offered until its messages are consumed, because the origin's link may never be up at the same
// time.
void Relay::review() {
    const bool unoffered = inbounds().empty();
    const Duration left = offered_at_ + abandoned_after - context_.clock();
    if (unoffered && ((finished() && withdrawn_) || left <= 0s)) {
        cache_.restart({});
        database_.erase(stream_prefix(store::Table::relayed, id()).take());
        call_copy(on_gone_);
        return;
    }
    if (hops_ >= max_relay_hops || (unoffered && finished() && report().consumed >= end_)) {
        retire();
        refresh();
    } else if (!offered()) {
        offer();
    }
    if (unoffered) {
        reviewing_.after(left);
    }
}

}  // namespace ferry::channel
