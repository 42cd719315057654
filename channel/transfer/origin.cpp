// origin:  | the stream's id | number: settled | number: echo | Refill::State, as numbers |
//          A record from format 1 ends after a third number, which is not used.
#include "channel/transfer/origin.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "queue/reasons.hpp"
#include "queue/topic/fanout.hpp"

namespace ferry::channel {
namespace {

const ReasonCode<2> refused_too_large{"refused-too-large", "too large for queue {queue} on {node}",
                                      "消息过大，{node} 上的队列 {queue} 无法接收"};
const ReasonCode<1> damaged_on_way{"damaged-on-way", "damaged on its way: it failed its checksum on {node}",
                                   "传输途中损坏：在 {node} 上未通过校验"};
const ReasonCode<2> refused_full{"refused-full", "queue {queue} on {node} is full (when_full: reject)",
                                 "{node} 上的队列 {queue} 已满（when_full: reject）"};
const ReasonCode<2> refused_forbidden{
    "refused-forbidden",
    "{node} does not take it for {queue}: `from:` must allow both its origin and this node",
    "{node} 拒绝将其放入 {queue}：`from:` 必须同时允许源节点和本节点"};
const ReasonCode<2> refused_unrouted{"refused-unrouted", "{queue} on {node} is gone, or leads nowhere",
                                     "{node} 上的 {queue} 已不存在，或没有任何去向"};
const ReasonCode<0> given_up_before_restore{
    "given-up-before-restore", "not delivered: this node gave it up before it was restored from a copy",
    "未送达：本节点在从备份恢复之前已放弃该消息"};
const ReasonCode<1> cannot_read_body{"cannot-read-body", "{node} cannot read the message's file",
                                     "{node} 无法读取该消息的文件"};
const ReasonCode<2> withdrawn_from_stream{"withdrawn-from-stream", "it was {cause}{doubt}",
                                          "该消息{cause}{doubt}"};
const ReasonCode<0> may_have_arrived_anyway{"may-have-arrived-anyway", "; it may have arrived all the same",
                                            "；但它仍可能已经到达"};
const ReasonCode<1> expired_before_sent{"expired-before-sent", "{cause} before it could be sent",
                                        "{cause}，未能发出"};
const ReasonCode<0> damaged_and_quarantined{"damaged-and-quarantined",
                                            "the message was damaged on disk, and quarantined",
                                            "消息在磁盘上已损坏，已被隔离"};

// An empty stream stays offered this long, so the next message needs no round trip before it is sent.
constexpr Duration linger = 10s;
constexpr std::uint64_t marked_ahead = 1024;
// The origin takes a higher epoch from the destination, and must still be able to count on from it.
constexpr std::uint64_t max_epoch = Decoder::largest_number / 2;

Reason refusal_reason(Refusal why, const Address& address) {
    switch (why) {
        case Refusal::too_large:
            return refused_too_large(quote(address.queue), address.node);
        case Refusal::expired:
            return expired_before_reaching(address.node);
        case Refusal::damaged:
            return damaged_on_way(address.node);
        case Refusal::full:
            return refused_full(quote(address.queue), address.node);
        case Refusal::forbidden:
            return refused_forbidden(address.node, quote(address.queue));
        case Refusal::looped:
            return forwarded_too_often(max_forwards);
        case Refusal::gone:
        case Refusal::unrouted:
            return refused_unrouted(quote(address.queue), address.node);
        case Refusal::skipped:
            break;
    }
    return given_up_before_restore();
}

}  // namespace

std::optional<Origin::Stored> Origin::load(store::Database& database, const queue::Partition& partition) {
    const auto entry = database.get(partition.key(store::Table::origin));
    if (!entry || !entry->intact) {
        return std::nullopt;
    }
    Decoder in(entry->value.view());
    Stored stored{StreamId::decode(in), in.number(), in.number()};
    stored.echo = in.more() ? stored.echo : 0;
    stored.refill = in.more() ? Refill::State::decode(in) : Refill::State{stored.settled, stored.settled};
    return in.finished() ? std::optional(std::move(stored)) : std::nullopt;
}

Origin::Origin(store::ReadAheadPool& read_ahead, queue::QueueManager& queue_manager, Dispatcher& dispatcher,
               const Sealing& sealing, queue::Partition& partition, const Stored& stored, Watchers watchers)
    : Source(dispatcher, stored.id),
      database_(queue_manager.database()),
      context_(database_.context()),
      read_ahead_(read_ahead),
      queue_manager_(queue_manager),
      partition_(partition),
      sealing_(sealing),
      sealer_(std::in_place, sealing, stored.id, stored.id.address.node),
      hashes_(database_, partition),
      stall_detector_(context_, *this, [this] { follow_stall_detector(); }),
      current_run_(stored.id.run == context_.run),
      stream_watchers_(std::move(watchers)),
      // The update of `settled` is delayed: it is not urgent, and each update costs the destination a commit.
      settled_(database_, stored.settled, [this] { restating_.within(100ms); }),
      echo_(stored.echo),
      refill_(queue_manager, partition, id(), stored.refill, [this] { save(); }),
      left_below_(partition.state().end),
      cluster_left_below_(partition.state().delivered_watermark),
      restating_(context_,
                 [this] {
                     restate();
                     reviewing_.soon();
                 }),
      reviewing_(context_, [this] { review(); }),
      lingering_(context_, [this] { retire(); }) {
    partition.attach(*this, queue_manager.queues().transmit(id().address.node));
    if (current_run() || refill_.state().tombstones != stored.refill.tombstones) {
        save();
    }
    follow_incarnation();
    reviewing_.soon();
}

void Origin::save() {
    if (std::exchange(save_due_, true)) {
        return;
    }
    database_.before_commit(weak_guard_.guard([this] {
        save_due_ = false;
        Encoder out;
        id().encode(out);
        refill_.state().encode(out.number(settled_.latest()).number(echo_));
        database_.put(partition_.key(store::Table::origin), out.take());
    }));
}

void Origin::erase() {
    while (!hashes_.drop_below(unlimited)) {
    }
    database_.erase(partition_.key(store::Table::origin));
    queue_manager_.queues().partitions().destroy(partition_);
}

queue::StreamPlace Origin::put(const queue::Message& message, OnArrived on_arrived) {
    const std::uint64_t number = partition_.append(message);
    hashes_.add(number, message);
    // The "may have been sent" watermark is committed with the message, so it costs no extra sync.
    if (!message.cluster.empty() && number < first_kept_here() + marked_ahead && released_) {
        static_cast<void>(may_leave(message, number));
    }
    lingering_.cancel();
    if (on_arrived) {
        watchers_.emplace(number, std::move(on_arrived));
    }
    return {sealer_->stream_name(), number};
}

void Origin::set_released(bool released) {
    if (std::exchange(released_, released) == released) {
        return;
    }
    released ? on_partition_synced() : retire();
}

// A finished stream is offered only to hear of its consumption, which dials no link.
void Origin::on_partition_synced() {
    if (!released_ || starting_anew_ || holding_back_ || partition_.synced_end() == 0) {
        return;
    }
    if (!finished()) {
        offer();
        stall_detector_.watch();
    } else if (awaits_consumption() && !offered()) {
        offer();
    }
}

bool Origin::finished() const {
    return in_step() && !settled_.pending() && std::max(report_.echo, echo_) >= partition_.state().end;
}

void Origin::review() {
    if (forked_ && starting_anew_ && !settling_) {
        start_anew();
    }
    if (const auto cursor = std::exchange(gone_back_to_, std::nullopt)) {
        go_back(*cursor);
    }
    if (!refill_.give_up(settled_.latest(), unlimited)) {
        database_.after_commit(weak_guard_.guard([this] { reviewing_.soon(); }));
    } else if (holding_back_) {
        database_.after_commit(weak_guard_.guard([this, epoch = refill_.state().epoch] {
            holding_back_ = holding_back_ && epoch != refill_.state().epoch;
            on_partition_synced();
            reviewing_.soon();
        }));
    }
    resend_wanted();
    if (finished() && refill_.holds_anything() && echo_ < partition_.state().end) {
        echo_ = partition_.state().end;
        save();
    }
    if (finished() && offered() && !awaits_consumption()) {
        lingering_.within(linger);
    }
    call_copy(stream_watchers_.on_progress);
}

void Origin::follow_incarnation() {
    const bool known = refill_.state().incarnation != 0;
    if (refill_.set_incarnation(sealer_->incarnation())) {
        doubt_destination();
    } else if (!known && refill_.state().incarnation != 0) {
        // After a crash, this node must know whether it was an earlier incarnation that it had sent to.
        syncing_incarnation_ = true;
        database_.after_commit(weak_guard_.guard([this] {
            syncing_incarnation_ = false;
            wake();
        }));
    }
}

void Origin::doubt_destination() {
    if (consumed_below() < partition_.state().end) {
        begin_epoch(refill_.state().epoch + 1);
    }
}

// The epoch need not be synced first. If a crash undoes it, the destination's acknowledgement brings it back.
void Origin::begin_epoch(std::uint64_t epoch) {
    refill_.begin_epoch(epoch, left_below_);
    report_ = {.epoch = epoch};
    echo_ = furthest_offset_ = 0;
    gone_back_to_.reset();
    wanted_ = {};
    close_message();
    lingering_.cancel();
    restate();
    on_partition_synced();
    reviewing_.soon();
}

void Origin::go_back(std::uint64_t cursor) {
    if (refill_.state().confirmed) {
        stream_watchers_.on_gone_back();
    }
    sealing_.sealer.directory().note_gone_back(id().address.node);
    retire();
    holding_back_ = true;
    settled_.reset(std::clamp(cursor, consumed_below(), settled_.latest()));
    begin_epoch(refill_.state().epoch + 1);
    if (const std::uint64_t count = to_refill(); count > 0) {
        context_.raise({"stream.refill",
                        Level::warning,
                        fmt::format("{} was wiped or restored, so {} of the messages for {} are sent again",
                                    id().address.node, format_count(count), quote(id().address.queue)),
                        {{"origin", id().origin}, {"address", id().address.text()}, {"count", count}}});
    }
}

void Origin::resend_wanted() {
    if (wanted_.wanted.empty() || wanted_.wanted.back() >= settled_.latest()) {
        return;
    }
    const Acknowledgement list = std::exchange(wanted_, {});
    for (const std::uint64_t number : list.wanted) {
        refill_.resend(number);
    }
    // Runs of numbers are given up together, so that they raise one event.
    for (auto first = list.wanted.begin(); first != list.wanted.end();) {
        const auto last =
            std::adjacent_find(first, list.wanted.end() - 1,
                               [](std::uint64_t one, std::uint64_t next) { return next != one + 1; });
        static_cast<void>(refill_.give_up(*first, *last + 1));
        first = last + 1;
    }
    database_.after_commit(weak_guard_.guard([this, digest = list.wanted_digest()] {
        resent_ = digest;
        restate();
    }));
}

void Origin::on_copy_dropped(std::uint64_t number, const queue::Message* message) {
    refill_.on_copy_dropped(number, message);
    if (open_ && open_->number == number) {
        close_message();
        wake();
    }
    reviewing_.soon();
}

// During a refill, the copies come before the messages that wait.
std::optional<queue::PartitionEntry> Origin::first_to_send(std::uint64_t from, std::uint64_t to) {
    auto next = from < refill_.state().arrived_end ? partition_.first_copy(from, to) : std::nullopt;
    return next ? std::move(next) : partition_.first(from, to);
}

StreamState Origin::stream_state() const {
    StreamState state{
        .hint = std::max(report_.arrived, Position{settled_.synced(), 0}),
        .end = partition_.synced_end(),
        .settlement = {settled_.synced(), std::min(consumed_below(), settled_.synced()),
                       stall_detector_.probe(), refill_.state().epoch, refill_.state().lost, resent_}};
    sealer_->tag(state.settlement);
    return state;
}

void Origin::keys_changed() {
    follow_incarnation();
    if (const auto acknowledgement = std::exchange(unchecked_, std::nullopt)) {
        on_acknowledgement(*acknowledgement);
    }
    restate();
    wake();
}

void Origin::follow_stall_detector() {
    // Asks again for a key that is missing.
    static_cast<void>(sealer_->can_seal());
    const std::string usual = next_hop();
    set_detour({stall_detector_.detour()});
    restate();
    if (stall_detector_.detour() > 0 && next_hop() != usual) {
        context_.raise(
            {"stream.detour",
             Level::warning,
             fmt::format("messages for {} do not get through by way of {}, so they now go by way of {}",
                         quote(id().address.text()), usual, next_hop()),
             {{"peer", usual}, {"address", id().address.text()}}});
    }
}

std::optional<Record> Origin::read(SendWindow& window, std::uint64_t record_bytes, const LinkEstimate& link) {
    // A new incarnation's key may be known a moment before keys_changed() is called.
    const std::uint64_t incarnation = has_more(window.at) ? sealer_->incarnation() : 0;
    if (incarnation == 0 || incarnation != refill_.state().incarnation || syncing_incarnation_) {
        return std::nullopt;
    }
    RecordContent content{.fragments = fill_record(window, record_bytes)};
    if (content.fragments.empty()) {
        return std::nullopt;
    }
    content.previous_hash = hashes_.before(content.fragments.front().start.number);
    for (Fragment& fragment : content.fragments) {
        fragment.hash = hashes_.at(fragment.start.number + minus(fragment.count, 1));
    }
    // No relay can compress a record again, and a later link may be slower than this one.
    const bool relayed = next_hop() != id().address.node;
    const std::optional<int> level = link.compression_level;
    return sealer_->seal(content, relayed && level ? std::max(*level, 1) : level, context_.clock());
}

// A skip and an announcement need no credit, because a blocked stream needs them to resume. So a skip is a
// record of its own.
std::vector<Fragment> Origin::fill_record(SendWindow& window, std::uint64_t record_bytes) {
    std::vector<Fragment> fragments;
    Position at = window.at;
    std::uint64_t begun_bytes = window.begun_bytes;
    for (std::uint64_t cost = 0; true;) {
        const std::uint64_t credit = minus(window.credit_bytes(), cost);
        const std::uint64_t left = minus(record_bytes, cost);
        auto fragment = fragment_at(at, std::min(left, credit));
        if (!fragment || (fragment->kind == Fragment::Kind::skip && !fragments.empty())) {
            return fragments;
        }
        if (fragment->kind == Fragment::Kind::skip) {
            return {std::move(*fragment)};
        }
        if (fragment->starts_message() && (at.number >= window.want.number_limit ||
                                           plus(begun_bytes, fragment->size) > window.want.size_limit)) {
            if (std::exchange(window.announced, at.number) != at.number) {
                fragments.push_back(
                    {.kind = Fragment::Kind::announce, .start = {at.number, 0}, .size = fragment->size});
            }
            return fragments;
        }
        // A message that would fit the next record whole is not split.
        const bool needless_split = fragment->starts_message() && !fragment->ends_message() &&
                                    fragment->size <= record_bytes && !fragments.empty();
        if (left == 0 || credit == 0 || needless_split) {
            return fragments;
        }
        at = fragment->end();
        cost += fragment->cost();
        begun_bytes = plus(begun_bytes, fragment->starts_message() ? fragment->size : 0);
        if (fragment->ends_message()) {
            left_below_ = std::max(left_below_, at.number);
            cluster_left_below_ = std::max(cluster_left_below_, at.number);
            close_message();
        }
        fragments.push_back(std::move(*fragment));
    }
}

std::optional<Fragment> Origin::fragment_at(Position at, std::uint64_t max_bytes) {
    if (at.number < std::max(settled_.latest(), report_.arrived.number) ||
        at.number >= partition_.synced_end()) {
        return std::nullopt;
    }
    if (!open_ || open_->number != at.number) {
        close_message();
        auto stored = first_to_send(at.number);
        if (!stored || stored->number > at.number) {
            return skip(at, stored ? stored->number : partition_.synced_end());
        }
        if ((!stored->message.cluster.empty() && !stored->is_copy() &&
             !may_leave(stored->message, at.number)) ||
            would_overtake(stored->message)) {
            return std::nullopt;
        }
        open_ = std::move(stored);
        open_->message.envelope.redelivered |= at.number < refill_.state().redelivered_below;
        envelope_ = open_->message.encode_envelope(context_.node);
    }
    const store::Body& body = open_->message.body;
    // After a fork, the receiver's offset may be one in another message.
    at.offset = std::min(at.offset, minus(body.size, 1));
    Fragment fragment{.start = at,
                      .size = body.size,
                      .checksum = body.checksum,
                      .expires = open_->message.expires,
                      .due = open_->message.due,
                      .envelope = envelope_};
    if (max_bytes == 0 || body.size == 0) {
        return fragment;
    }
    const Result<Bytes> bytes = read_body(at.offset);
    unreadable_ = !bytes && bytes.error().code != Code::damaged;
    if (unreadable_) {
        return std::nullopt;
    }
    if (!bytes) {
        const queue::PartitionEntry damaged = *open_;
        close_message();
        if (!damaged.is_copy()) {
            queue_manager_.lifecycle().note(queue::Step::dropped, place_of(damaged.message), damaged.message,
                                            bytes.error().message);
            queue_manager_.keys().conclude(damaged.message.key_record, fail(bytes.error()));
        }
        partition_.quarantine(damaged, bytes.error());
        return skip(at, at.number + 1);
    }
    fragment.data = bytes->slice(0, max_bytes);
    return bytes->empty() ? std::nullopt : std::optional(std::move(fragment));
}

// A "may have been sent" watermark is synced before a cluster queue's message is sent. After a restart,
// messages above the watermark can therefore still move to another member.
bool Origin::may_leave(const queue::Message& message, std::uint64_t number) {
    if (number >= cluster_left_below_ && !queue_manager_.network().may_leave(id().address, message)) {
        return false;
    }
    if (const std::uint64_t mark = partition_.state().delivered_watermark; number >= mark) {
        partition_.set_delivered_watermark(std::min(number + marked_ahead, partition_.state().end));
    }
    return partition_.may_deliver({number, {}});
}

// A topic pattern that has its own stream may have used the shared stream before. To keep the order, its
// messages wait for older messages in the shared stream. The shared stream never waits for this stream.
bool Origin::would_overtake(const queue::Message& message) {
    const auto oldest =
        message.audience.own != 0
            ? queue_manager_.network().oldest_in(queue::topic_stream_to(id().address.node), id().priority)
            : std::nullopt;
    if (!oldest || *oldest > message.accepted) {
        return false;
    }
    retrying_.within(std::clamp<Duration>((context_.clock() - *oldest) / 8, 2ms, 1s));
    return true;
}

Result<Bytes> Origin::read_body(std::uint64_t offset) {
    const store::Body& body = open_->message.body;
    if (!body.file) {
        return body.bytes.slice(offset);
    }
    if (!reader_) {
        reader_ = std::make_unique<store::PooledReader>(read_ahead_, body, [this] { wake(); });
    }
    return reader_->read(offset);
}

// A skip is sent only after the removal is synced. Otherwise a crash could bring back a skipped message.
std::optional<Fragment> Origin::skip(Position at, std::uint64_t end) {
    if (at.number >= synced_gap_.first && at.number < synced_gap_.second) {
        return Fragment{
            .kind = Fragment::Kind::skip, .start = {at.number, 0}, .count = synced_gap_.second - at.number};
    }
    database_.after_commit(weak_guard_.guard([this, gap = std::pair(at.number, end)] {
        synced_gap_ = gap;
        wake();
    }));
    return std::nullopt;
}

void Origin::close_message() {
    open_.reset();
    reader_.reset();
    unreadable_ = false;
}

std::optional<BlockedReason> Origin::waiting() const {
    if (unreadable_) {
        return BlockedReason{BlockedReason::Cause::disk, context_.node, cannot_read_body(context_.node)};
    }
    std::optional<BlockedReason> reason = delay();
    if (!drained() && (!reason || reason->cause == BlockedReason::Cause::no_key)) {
        if (const Result<> key = sealer_->can_seal(); !key) {
            return BlockedReason{BlockedReason::Cause::no_key, id().address.node, key.error().reason()};
        }
    }
    return reason;
}

queue::MessageState Origin::message_state(const queue::Partition& /*partition*/, std::uint64_t number) const {
    if (number < report_.arrived.number) {
        return queue::MessageState::held;
    }
    return number < left_below_ ? queue::MessageState::sent : queue::MessageState::free;
}

std::uint64_t Origin::lowest_unheld(const queue::Partition& /*partition*/) {
    return std::max(settled_.latest(), report_.arrived.number);
}

std::string Origin::place_of(const queue::Message& message) const {
    return queue::address_on_the_way(id().address, message.envelope.topic, message.envelope.temporary);
}

void Origin::withdraw(queue::Partition& /*partition*/, const queue::PartitionEntry& stored,
                      const Reason& why) {
    finish_message(stored, fail(Code::failed, withdrawn_from_stream(why, stored.number < left_below_
                                                                             ? may_have_arrived_anyway()
                                                                             : Reason())));
    wake();
}

OnArrived Origin::hand_over(const queue::PartitionEntry& stored) {
    auto watcher = watchers_.extract(stored.number);
    remove(stored);
    wake();
    return watcher ? std::move(watcher.mapped()) : OnArrived();
}

void Origin::on_timeout(queue::Partition& /*partition*/, const queue::PartitionEntry& expired) {
    if (expired.number < report_.arrived.number) {
        return;  // the outcome is already known, and settle() will apply it
    }
    conclude(expired, expired.number < left_below_
                          ? expired_on_way(id().address.node)
                          : expired_before_sent(partition_.why_expired(expired.message)));
    wake();
}

void Origin::on_want(Position /*position*/, Rejection rejection) {
    if (rejection == Rejection::forged) {
        stall_detector_.suspect();
    }
}

void Origin::on_acknowledgement(const Acknowledgement& acknowledgement) {
    const Result<> checked = sealer_->check(acknowledgement);
    unchecked_.reset();
    if (!checked && checked.error().code == Code::invalid) {
        sealer_->note_forgery(next_hop(), routing::ForgeryMonitor::Kind::acknowledgement);
        stall_detector_.suspect();
    } else if (!checked) {
        unchecked_ = acknowledgement;
    } else if (const Report& report = acknowledgement.report;
               report.epoch >= refill_.state().epoch &&
               report.epoch <= std::max(refill_.state().epoch, max_epoch) && !starting_anew_) {
        if (report.epoch > refill_.state().epoch) {
            begin_epoch(report.epoch);
        }
        if (acknowledgement.behind) {
            gone_back_to_ = report.arrived.number;
            reviewing_.soon();
        } else if (!report.is_older_than(report_)) {
            const bool is_progress =
                report_.is_older_than(report) || report.arrived.offset > furthest_offset_;
            furthest_offset_ = is_progress ? report.arrived.offset : furthest_offset_;
            stall_detector_.acknowledged(acknowledgement, is_progress);
            wanted_.wanted = acknowledgement.wanted;
            take_report(report);
        }
    }
}

// This node was reverted to a snapshot, or restored from a copy. It cannot tell which of its messages have
// arrived. In a run that goes on, most of them are new, so all are sent again. In an earlier run most are
// old, so those that may have arrived become dead letters.
void Origin::on_fork(const Report& report) {
    const std::string what =
        fmt::format("{} has taken {} messages for {}, and they are not those that this node has sent",
                    id().address.node, report.arrived.number, quote(id().address.queue));
    context_.raise(
        {"origin.restored",
         Level::warning,
         current_run()
             ? fmt::format("{}; this node was reverted to a snapshot, and sends the {} that it holds again",
                           what, usage().messages)
             : what + "; this node was restored from a copy",
         {{"peer", next_hop()}, {"address", id().address.text()}}});
    forked_ = true;
    if (current_run()) {
        reviewing_.soon();
        starting_anew_ = true;
    }
}

// The stream goes on under a new id, for which the destination has no cursor. The id is offered only once it
// is synced, or a crash could make the node start anew twice.
void Origin::start_anew() {
    retire();
    close_message();
    set_run(sealing_.sealer.fresh_number());
    sealer_.emplace(sealing_, id(), id().address.node);
    // The new id begins here, so it cannot refill the earlier messages.
    while (!refill_.advance(settled_.latest(), settled_.latest())) {
    }
    report_ = {};
    wanted_ = {};
    echo_ = furthest_offset_ = 0;
    forked_ = false;
    save();
    database_.after_commit(weak_guard_.guard([this] {
        starting_anew_ = false;
        on_partition_synced();
    }));
}

void Origin::take_report(const Report& report) {
    const std::uint64_t own_hash = hashes_.before(report.arrived.number);
    if (!forked_ && (report.arrived.number > partition_.synced_end() ||
                     (own_hash != 0 && report.hash != 0 && report.hash != own_hash))) {
        on_fork(report);
    }
    if (starting_anew_) {
        return;
    }
    report_ = report;
    if (!refill_.state().confirmed && report.arrived.number >= settled_.latest()) {
        refill_.confirm();
    }
    if (!settling_) {
        settle();
    }
}

void Origin::settle() {
    queue::RemovalBudget budget;
    const std::uint64_t end = std::min(report_.arrived.number, partition_.synced_end());
    std::uint64_t settled = settled_.latest();
    while (settled < end && budget.left()) {
        const auto stored = first_to_send(settled, end);
        settled = stored ? stored->number + 1 : end;
        if (!stored) {
            break;
        }
        budget.spend(stored->message.body.bytes.size());
        if (stored->is_copy()) {
            if (const auto refusal = refusal_of(stored->number)) {
                refill_.dead_letter(*stored, reason_for(*refusal, stored->message));
            }
        } else if (refusal_of(stored->number) == Refusal::unrouted &&
                   id().address.queue.starts_with(system_prefix)) {
            queue::conclude_unrouted(queue_manager_, stored->message, id().priority,
                                     place_of(stored->message));
            remove(*stored);
        } else {
            conclude(*stored, failure_of(*stored));
        }
    }
    while (!watchers_.empty() && watchers_.begin()->first < settled) {
        notify(watchers_.begin()->first, fail(Code::damaged, damaged_and_quarantined()));
    }
    if (settled > settled_.latest()) {
        save();
        settled_.set(settled, store::Urgency::relaxed);
    }
    const bool advanced = refill_.advance(settled, report_.consumed);
    settling_ = !hashes_.drop_below(settled) || settled < end || !advanced;
    starting_anew_ = starting_anew_ || (forked_ && !settling_ && !drained());
    if (settling_) {
        database_.after_commit(weak_guard_.guard([this] { settle(); }));
    } else if (drained() || starting_anew_ || !wanted_.wanted.empty()) {
        reviewing_.soon();
    }
}

std::optional<Refusal> Origin::refusal_of(std::uint64_t number) const {
    const auto range =
        std::partition_point(report_.refused.begin(), report_.refused.end(),
                             [number](const RefusedRange& refused) { return refused.end <= number; });
    return range != report_.refused.end() && range->first <= number ? std::optional(range->why)
                                                                    : std::nullopt;
}

// For a message that `arrived` covers: why it is not, or may not be, in its queue. Nothing if it was
// delivered.
std::optional<Reason> Origin::failure_of(const queue::PartitionEntry& stored) const {
    const std::uint64_t number = stored.number;
    if (number < report_.echo || (forked_ && !current_run())) {
        return outcome_unknown_after_restore();
    }
    const auto why = refusal_of(number);
    return why ? std::optional(reason_for(*why, stored.message)) : std::nullopt;
}

Reason Origin::reason_for(Refusal why, const queue::Message& message) const {
    const std::string place = place_of(message);
    return refusal_reason(why, {std::string(without_node(place, id().address.node)), id().address.node});
}

void Origin::conclude(const queue::PartitionEntry& stored, const std::optional<Reason>& failure) {
    if (failure) {
        queue_manager_.lifecycle().dead_letter(stored.message, id().priority, place_of(stored.message),
                                               *failure);
        finish_message(stored, fail(Code::failed, now_dead_letter(*failure, dead_letters_queue)));
    } else {
        queue_manager_.lifecycle().note(queue::Step::confirmed, place_of(stored.message), stored.message,
                                        next_hop());
        finish_message(stored, {});
    }
}

void Origin::finish_message(const queue::PartitionEntry& stored, const Result<>& outcome) {
    queue_manager_.keys().conclude(stored.message.key_record, outcome);
    if (watchers_.contains(stored.number)) {
        notify(stored.number, outcome);
    }
    remove(stored, outcome.has_value());
}

void Origin::remove(const queue::PartitionEntry& stored, bool arrived) {
    arrived ? refill_.keep(stored, stored.number < report_.consumed) : partition_.remove(stored);
    if (open_ && open_->number == stored.number) {
        close_message();
    }
}

void Origin::notify(std::uint64_t number, Result<> outcome) {
    database_.after_commit([watcher = std::move(watchers_.extract(number).mapped()),
                            outcome = std::move(outcome)] { watcher(outcome); });
}

}  // namespace ferry::channel
