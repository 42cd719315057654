#include "node/broker/client/publish_batch.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "node/broker/gateway_state.hpp"
#include "queue/topic/fanout.hpp"

namespace ferry::broker {
namespace {

const ReasonCode<2> key_used_for_other_body{
    "key-used-for-other-body",
    "the key {key} has been used for another body sent to {address}; give this message a key of its own",
    "幂等键 {key} 已用于发往 {address} 的另一条内容不同的消息；请为这条消息使用单独的键"};
const ReasonCode<2> transactions_use_too_much{
    "transactions-use-too-much", "the open transactions on {node} take more than {size} of memory",
    "{node} 上未完成的事务占用的内存超过 {size}"};

constexpr std::uint64_t planned_copy_bytes = kibibyte;

bool was_stored(queue::QueueManager& queue_manager, const PendingMessage& outgoing) {
    if (!outgoing.sender_record.empty()) {
        return queue_manager.keys().has_serial(outgoing.sender_record, outgoing.send.serial);
    }
    return !outgoing.message.key_record.empty() &&
           queue_manager.keys().body_sent(outgoing.message.key_record);
}

Remark put_message(queue::QueueManager& queue_manager, PendingMessage& outgoing,
                   std::span<const queue::Target> targets) {
    Send& send = outgoing.send;
    queue::Message& message = outgoing.message;
    message.accepted = queue_manager.database().context().clock();
    if (send.time_to_live) {
        message.expires = message.accepted + std::clamp(*send.time_to_live, Duration{}, max_duration);
    }
    if (!outgoing.sender_record.empty()) {
        queue_manager.keys().add_serial(outgoing.sender_record, send.serial);
    }
    queue_manager.lifecycle().stamp(message);
    queue_manager.lifecycle().note(queue::Step::accepted, send.address, message, send.key);
    const Result<> routed = queue::put_copies(queue_manager, targets, std::move(message),
                                              {send.address, send.priority, outgoing.body_checksum,
                                               send.keep_unrouted, std::move(send.on_arrived)});
    outgoing.upload.hand_over();
    return routed || !send.on_unrouted ? Remark()
                                       : std::bind_front(std::move(send.on_unrouted), routed.error());
}

Remark put_unless_repeated(queue::QueueManager& queue_manager, PendingMessage& outgoing,
                           std::span<const queue::Target> targets, bool repeated) {
    if (outgoing.send.note) {
        store_gateway_state(queue_manager.database(), *outgoing.send.note);
    }
    // Another sender may have used the key while this one waited for room.
    if (!repeated && !was_stored(queue_manager, outgoing)) {
        return put_message(queue_manager, outgoing, targets);
    }
    if (outgoing.send.on_arrived) {
        queue_manager.keys().await(outgoing.message.key_record, std::move(outgoing.send.on_arrived));
    }
    return std::move(outgoing.send.on_repeated);
}

}  // namespace

std::optional<Remark> publish_at_once(queue::QueueManager& queue_manager, PendingMessage& outgoing,
                                      const queue::Target& target) {
    const store::Database& database = queue_manager.database();
    const queue::QuotaDemand demand{
        .size = outgoing.message.body.size,
        .unwritten_bytes = outgoing.message.start().size() + queue::message_overhead_bytes,
        .priority = outgoing.send.priority};
    if (!outgoing.send.key.empty() || database.awaits_held_commit() ||
        !database.context().turn.admits_at_once() ||
        (target.queue ? target.queue->closed()
                      : !queue_manager.network().check_stream(target.far, demand.priority)) ||
        !queue_manager.quota_of(target).admits(demand)) {
        return std::nullopt;
    }
    return put_unless_repeated(queue_manager, outgoing, {&target, 1}, false);
}

bool PublishBatch::has_persistent() const {
    const auto stores = [](const queue::Target& target) {
        return !target.queue ||
               target.queue->quota().settings().non_persistent == config::NonPersistent::store;
    };
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
        return entry.outgoing.message.persistent || std::ranges::any_of(entry.targets, stores);
    });
}

Result<> PublishBatch::check_keys() const {
    std::map<std::string_view, std::uint64_t> bodies;
    for (const Entry& entry : entries_) {
        const PendingMessage& outgoing = entry.outgoing;
        if (outgoing.body_checksum == 0) {
            continue;
        }
        const std::string& record = outgoing.message.key_record;
        const std::uint64_t first =
            bodies.emplace(record, queue_manager_.keys().body_sent(record).value_or(outgoing.body_checksum))
                .first->second;
        if (first != 0 && first != outgoing.body_checksum) {
            return fail(Code::conflict,
                        key_used_for_other_body(quote(outgoing.send.key), quote(outgoing.send.address)));
        }
    }
    return {};
}

Result<> PublishBatch::plan(Entry& entry) {
    const PendingMessage& outgoing = entry.outgoing;
    const std::string& record = outgoing.message.key_record;
    entry.repeated =
        (!record.empty() && !planned_keys_.insert(record).second) || was_stored(queue_manager_, outgoing);
    if (entry.repeated) {
        return {};
    }
    auto targets = queue_manager_.plan(outgoing.send.address, outgoing.message,
                                       {.publisher = outgoing.publisher, .priority = outgoing.send.priority});
    if (!targets) {
        return fail(targets.error());
    }
    entry.targets = std::move(*targets);
    reservation_.add(entry.targets, outgoing.message, outgoing.send.priority);
    if (entry.targets.empty() && outgoing.send.keep_unrouted) {
        reservation_.add({{.queue = queue_manager_.queues().find(std::string(dead_letters_queue))}},
                         outgoing.message, outgoing.send.priority);
    }
    return {};
}

Result<> PublishBatch::check_memory(std::uint64_t bytes) const {
    if (charge_.share().fits(bytes)) {
        return {};
    }
    return fail(Code::full, transactions_use_too_much(queue_manager_.config().node,
                                                      format_size(charge_.share().limit_bytes())));
}

Result<> PublishBatch::count_copies(std::uint64_t copies) {
    queue_manager_.database().context().turn.spend(1);
    copies_ += copies;
    return check_memory(copies * planned_copy_bytes).map([&] { charge_.set(copies_ * planned_copy_bytes); });
}

std::optional<Result<>> PublishBatch::secure(const std::function<void()>& wake) {
    // A large transaction is being committed. This batch could not be synced before it anyway.
    if (store::Database& database = queue_manager_.database(); database.awaits_held_commit()) {
        if (!std::exchange(awaits_commit_, true)) {
            database.after_commit(weak_guard_.guard([this, wake] {
                awaits_commit_ = false;
                wake();
            }));
        }
        return std::nullopt;
    }
    do {
        if (!queue_manager_.database().context().turn.admit(turn_ticket_, wake)) {
            return std::nullopt;
        }
        if (planned_ == entries_.size()) {
            break;
        }
        Entry& entry = entries_[planned_++];
        // One message alone is never refused for its copies, because its sender could not divide it.
        if (Result<> sound = plan(entry).and_then(
                [&] { return entries_.size() > 1 ? count_copies(entry.targets.size()) : Result<>(); });
            !sound) {
            return sound;
        }
    } while (planned_ < entries_.size());
    // Another sender may use a key while this one waits for room, so the keys are checked every time.
    if (Result<> sound = check_keys(); !sound) {
        return sound;
    }
    return reservation_.secure(wake);
}

Remark PublishBatch::put() {
    Remark remark;
    for (Entry& entry : entries_) {
        remark = put_unless_repeated(queue_manager_, entry.outgoing, entry.targets, entry.repeated);
    }
    return remark;
}

bool PublishBatch::put_next() {
    if (put_ == entries_.size()) {
        return false;
    }
    Entry entry = std::move(entries_[put_++]);
    reservation_.note_put(entry.targets, entry.outgoing.message);
    // It is too late to refuse a message whose queue has just been removed, so it becomes a dead letter.
    entry.outgoing.send.keep_unrouted =
        entry.outgoing.send.keep_unrouted ||
        std::ranges::any_of(entry.targets, [](const queue::Target& target) {
            return target.queue && target.queue->closed() && !target.for_subscriber;
        });
    put_unless_repeated(queue_manager_, entry.outgoing, entry.targets, entry.repeated);
    return true;
}

std::uint64_t PublishBatch::hand_over_charge() {
    const std::uint64_t bytes = charge_.bytes();
    charge_.set(0);
    return bytes;
}

}  // namespace ferry::broker
