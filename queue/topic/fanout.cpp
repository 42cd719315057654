#include "queue/topic/fanout.hpp"

#include <algorithm>

#include "common/base/reasons.hpp"
#include "common/base/text.hpp"
#include "config/topic_access.hpp"

namespace ferry::queue {
namespace {

const ReasonCode<1> no_subscription_takes{"no-subscription-takes",
                                          "no subscription takes a message to {address}",
                                          "没有任何订阅接收发往 {address} 的消息"};
const ReasonCode<2> subscriber_left_out{
    "subscriber-left-out", "{subscriber} subscribes, but no `to` under `topics:` on {node} allows it",
    "{subscriber} 已订阅，但 {node} 的 `topics:` 下没有任何 `to` 允许它"};

// Calls back once: with the first failure, or when all have arrived.
OnArrived gather_arrivals(std::uint64_t copies, OnArrived on_arrived) {
    return [left = std::make_shared<std::uint64_t>(copies),
            on_arrived = std::move(on_arrived)](const Result<>& outcome) {
        const std::uint64_t before = std::exchange(*left, outcome ? minus(*left, 1) : 0);
        if (before > 0 && *left == 0) {
            on_arrived(outcome);
        }
    };
}

Error why_unrouted(QueueManager& queue_manager, const std::string& address) {
    Error why = Error::of(Code::unrouted, no_subscription_takes(quote(address)));
    if (!address.starts_with(topic_prefix)) {
        return why;
    }
    const std::string topic = address.substr(topic_prefix.size());
    for (const RemoteSubscription& far : queue_manager.network().interested(topic)) {
        if (!config::may_get_topic(queue_manager.config(), topic, far.node)) {
            return Error::of(why.code,
                             with_remark(why, subscriber_left_out(far.node, queue_manager.config().node)));
        }
    }
    return why;
}

void tell_after_commit(QueueManager& queue_manager, OnArrived on_arrived, const Result<>& outcome) {
    if (on_arrived) {
        queue_manager.database().after_commit([tell = std::move(on_arrived), outcome] { tell(outcome); });
    }
}

}  // namespace

Result<> put_copies(QueueManager& queue_manager, std::span<const Target> targets, Message&& message,
                    Fanout fanout) {
    const auto is_closed = [](const Target& target) { return target.queue && target.queue->closed(); };
    std::vector<Target> open_targets;
    if (std::ranges::any_of(targets, is_closed)) {
        std::ranges::remove_copy_if(targets, std::back_inserter(open_targets), is_closed);
        targets = open_targets;
    }
    if (targets.empty()) {
        const Error why = why_unrouted(queue_manager, fanout.address);
        queue_manager.lifecycle().unrouted(message, fanout.priority, fanout.address, why.reason(),
                                           fanout.keep_unrouted);
        if (fanout.keep_unrouted && !message.key_record.empty()) {
            queue_manager.keys().add(message.key_record, {fanout.body_checksum});
            queue_manager.keys().conclude(message.key_record, fail(why));
        }
        tell_after_commit(queue_manager, std::move(fanout.on_arrived), fail(why));
        return fail(why);
    }
    const auto travelling = static_cast<std::uint64_t>(
        std::ranges::count_if(targets, [](const Target& target) { return !target.queue; }));
    const auto for_subscribers =
        static_cast<std::size_t>(std::ranges::count_if(targets, &Target::for_far_subscribers));
    const bool may_be_unrouted = for_subscribers == targets.size();
    const bool awaits_subscribers = for_subscribers > 0 && fanout.on_arrived;
    // The sender of a pending message is told `committed` before any subscriber is known. So the message is
    // dead-lettered if it turns out to be unrouted.
    const bool keep =
        fanout.keep_unrouted || (targets.front().pending && !fanout.on_arrived && message.key_record.empty());
    if (!message.key_record.empty() || may_be_unrouted || awaits_subscribers) {
        queue_manager.keys().add(message.key_record, {fanout.body_checksum, travelling, may_be_unrouted,
                                                      keep ? fanout.address : ""});
    }
    OnArrived on_copy_arrived;
    if (awaits_subscribers) {
        queue_manager.keys().await(message.key_record, std::exchange(fanout.on_arrived, {}));
    } else if (travelling > 0 && fanout.on_arrived) {
        on_copy_arrived = gather_arrivals(travelling, std::exchange(fanout.on_arrived, {}));
    }
    queue_manager.database().context().turn.spend(targets.size() - 1);
    for (const Target& target : targets.first(targets.size() - 1)) {
        queue_manager.put(target, fanout.priority, Message(message), on_copy_arrived);
    }
    queue_manager.put(targets.back(), fanout.priority, std::move(message), std::move(on_copy_arrived));
    if (travelling == 0) {
        tell_after_commit(queue_manager, std::move(fanout.on_arrived), {});
    }
    return {};
}

void conclude_unrouted(QueueManager& queue_manager, const Message& copy, Priority priority,
                       const std::string& place) {
    queue_manager.lifecycle().note(Step::unrouted, place, copy, unrouted_detail);
    const std::string address =
        copy.envelope.temporary.empty() ? std::string(topic_prefix) + copy.envelope.topic : place;
    const Error why = why_unrouted(queue_manager, address);
    if (const auto dead_address = queue_manager.keys().conclude_unrouted(copy.key_record, why)) {
        const bool keep = !dead_address->empty();
        queue_manager.lifecycle().unrouted(copy, priority, keep ? *dead_address : address, why.reason(),
                                           keep);
    }
}

}  // namespace ferry::queue
