#include "node/broker/admin/queue_admin.hpp"

#include "common/base/text.hpp"
#include "config/reasons.hpp"
#include "node/broker/admin/replay.hpp"
#include "queue/quota/reservation.hpp"
#include "queue/topic/fanout.hpp"
#include "routing/router.hpp"

namespace ferry::broker {
namespace {

using queue::MessageState;

const ReasonCode<1> too_many_scans{"too-many-scans", "{count} such requests are under way; try again later",
                                   "已有 {count} 个此类请求正在执行，请稍后再试"};
const ReasonCode<1> no_message_in_queue{"no-message-in-queue", "queue {queue} holds no such message",
                                        "队列 {queue} 中没有这条消息"};
const ReasonCode<0> request_was_given_up{
    "request-was-given-up",
    "it is a request whose sender has had a timeout, and may have sent it again; only force sends it",
    "这是一个已向发送方报告超时的请求，发送方可能已经重发；只有强制操作才会发送它"};
const ReasonCode<0> only_dead_letters_retry{"only-dead-letters-retry",
                                            "only the messages in sys.dead-letters can be retried",
                                            "只有 sys.dead-letters 中的消息可以重试"};
const ReasonCode<0> purged_by_operator{"purged-by-operator", "purged by an operator", "已被操作员删除"};
const ReasonCode<1> moved_by_operator{"moved-by-operator", "moved to {address} by an operator",
                                      "已被操作员转移到 {address}"};
const ReasonCode<1> resent_to_nobody{"resent-to-nobody", "nobody subscribes to {address}",
                                     "没有人订阅 {address}"};

StoredMessage describe_stored(queue::Partition& partition, const queue::PartitionEntry& stored,
                              WallTime now) {
    using State = StoredMessage::State;
    const queue::Message& message = stored.message;
    const queue::PartitionOwner& owner = partition.owner();
    const bool outgoing = partition.state().queue.starts_with(transmit_prefix);
    State state = partition.state().delayed ? State::delayed : State::waiting;
    if (owner.message_state(partition, stored.number) != MessageState::free) {
        state = outgoing ? State::sent : State::held;
    }
    const auto left = [now](const std::optional<WallTime>& until) {
        return until ? std::optional(std::max(*until - now, Duration{})) : std::nullopt;
    };
    return {partition.tag(stored).text(),
            state,
            message.dead_reason.empty() ? partition.state().priority : message.dead_priority,
            message.persistent,
            message.body.size,
            message.start(),
            message.origin,
            message.forwarder,
            message.envelope.topic,
            outgoing ? owner.place_of(message) : "",
            std::max(now - message.accepted, Duration{}),
            left(partition.deadline(message)),
            left(message.due),
            owner.failures(partition, stored),
            message.dead_reason,
            message.dead_address};
}

void set_rest(Page& page, const std::string& rest) {
    page.next = rest;
}

template <class Other>
void set_rest(Other& /*result*/, const std::string& /*rest*/) {}

bool is_expired_request(const queue::Message& message) {
    return queue::tells_of_expiry(message.dead_reason) && message.read_head()
                                                              .properties.field(amqp::property::reply_to)
                                                              .text()
                                                              .value_or("")
                                                              .starts_with(temporary_prefix);
}

}  // namespace

template <class T>
void QueueAdmin::answer(Done<T> done, Result<T> result) {
    queue_manager_.database().after_commit(
        [done = std::move(done), result = std::move(result)] { done(result); });
}

template <class T, class Visit>
void QueueAdmin::scan(const Selection& selection, const std::string& from, Done<T> done, Visit visit,
                      const BatchScan::CopiesOf& copies_of) {
    constexpr std::size_t max_scans = 64;
    if (scans_.size() + previews_.size() >= max_scans) {
        answer<T>(std::move(done), fail(Code::full, too_many_scans(max_scans)));
        return;
    }
    const auto result = std::make_shared<T>();
    const std::uint64_t id = ++tasks_started_;
    auto started = BatchScan::start(
        queue_manager_, selection, from, copies_of,
        [result, visit = std::move(visit)](queue::Partition& partition,
                                           const queue::PartitionEntry& stored) mutable {
            return visit(partition, stored, *result);
        },
        [this, id, result, done](const std::string& rest) {
            set_rest(*result, rest);
            scans_.erase(id);
            done(std::move(*result));
        });
    if (started) {
        scans_.emplace(id, std::move(*started));
    } else {
        answer<T>(std::move(done), fail(started.error()));
    }
}

void QueueAdmin::browse(const Selection& selection, const std::string& after, Done<Page> done) {
    scan(selection, after, std::move(done),
         [this, most = std::min<std::uint64_t>(selection.most, 1000), skip = selection.skip,
          bytes = std::uint64_t{0}](queue::Partition& partition, const queue::PartitionEntry& stored,
                                    Page& page) mutable {
             if (page.skipped < skip) {
                 ++page.skipped;
                 return true;
             }
             if (page.messages.size() >= most || bytes >= mebibyte) {
                 return false;
             }
             page.messages.push_back(
                 describe_stored(partition, stored, queue_manager_.database().context().clock()));
             bytes += stored.message.start().size();
             return true;
         });
}

void QueueAdmin::count(const Selection& selection, bool by_address, Done<Counted> done) {
    constexpr std::size_t max_addresses = 1000;
    // Without a condition the partitions' counters have the answer, and the scan only checks the queue.
    const bool all = !by_address && selection.id.empty() && selection.selector.empty() &&
                     selection.address.empty() && selection.search.empty() && selection.through.empty();
    std::uint64_t depth = 0;
    for (const queue::Partition* partition : queue_manager_.queues().partitions().of(selection.queue)) {
        depth += partition->depth();
    }
    const std::string mark = selection.through.empty()
                                 ? BatchScan::high_water_mark(queue_manager_, selection.queue, all)
                                 : selection.through;
    scan<Counted>(
        selection, "",
        [all, depth, mark, done = std::move(done)](Result<Counted> counted) {
            if (counted) {
                counted->messages = all ? depth : counted->messages;
                counted->through = mark;
            }
            done(std::move(counted));
        },
        [all, by_address](queue::Partition& partition, const queue::PartitionEntry& stored,
                          Counted& counted) {
            ++counted.messages;
            if (by_address) {
                const std::string address = BatchScan::address_of(partition, stored.message);
                if (counted.addresses.size() < max_addresses || counted.addresses.contains(address)) {
                    ++counted.addresses[address];
                }
            }
            return !all;
        });
}

void QueueAdmin::read(const Selection& selection, std::uint64_t offset, std::uint64_t length,
                      Done<BodyPart> done) {
    using Found = std::optional<std::pair<StoredMessage, queue::Message>>;
    const auto read_body = [=, this](const Result<Found>& found) {
        if (!found || !*found) {
            done(found ? fail(Code::not_found, no_message_in_queue(quote(selection.queue)))
                       : fail(found.error()));
            return;
        }
        const auto& [told, message] = **found;
        if (length == 0) {
            done(BodyPart{.message = told, .more = true});
            return;
        }
        const auto kept = cursors_.find(told.tag);
        MessagePreview::Cursor start = kept != cursors_.end() && kept->second.content_offset <= offset
                                           ? kept->second
                                           : MessagePreview::Cursor{message.read_head().body_offset};
        const std::uint64_t id = ++tasks_started_;
        previews_.try_emplace(
            id, queue_manager_.database(), message.body, std::move(start), offset, length,
            [this, id, done, described = told](Result<BodyPart> part, MessagePreview::Cursor cursor) {
                constexpr std::size_t max_cursors = 64;
                previews_.erase(id);
                cursors_.erase(described.tag);
                if (cursors_.size() >= max_cursors) {
                    cursors_.clear();
                }
                if (part && part->more) {
                    cursors_.emplace(described.tag, std::move(cursor));
                }
                if (part) {
                    part->message = described;
                }
                done(std::move(part));
            });
    };
    scan<Found>(selection, "", read_body,
                [this](queue::Partition& partition, const queue::PartitionEntry& stored, Found& found) {
                    found.emplace(
                        describe_stored(partition, stored, queue_manager_.database().context().clock()),
                        stored.message);
                    return false;
                });
}

template <class Visit>
void QueueAdmin::act_on(const std::string& name, const Selection& selection, Done<BulkResult> done,
                        Visit visit, const BatchScan::CopiesOf& copies_of) {
    const std::uint64_t id = ++tasks_started_;
    acts_.emplace(id, name);
    scan<BulkResult>(
        selection, "",
        [this, id, done = std::move(done)](Result<BulkResult> tally) {
            acts_.erase(id);
            done(std::move(tally));
        },
        [this, id, most = selection.most, one = !selection.id.empty(), visit = std::move(visit)](
            queue::Partition& partition, const queue::PartitionEntry& stored, BulkResult& tally) mutable {
            if (tally.done >= most) {
                return false;
            }
            if (!acts_.contains(id)) {
                tally.cancelled = true;
                return false;
            }
            if (one) {
                tally.start = stored.message.start();
            }
            if (!stored.is_copy() &&
                partition.owner().message_state(partition, stored.number) == MessageState::held) {
                ++tally.held;
                return true;
            }
            return visit(partition, stored, tally);
        },
        copies_of);
}

std::uint64_t QueueAdmin::cancel(const std::string& queue) {
    return std::erase_if(acts_, [&](const auto& act) { return act.second == queue; });
}

void QueueAdmin::purge(const Selection& selection, Done<BulkResult> done) {
    const auto of_queue = [&](const queue::Partition& partition) {
        return selection.most == unlimited && partition.state().queue == selection.queue;
    };
    const bool whole = selection.most == unlimited && selection.id.empty() && selection.selector.empty() &&
                       selection.address.empty() && selection.search.empty();
    const auto finish = [this, whole, name = selection.queue,
                         done = std::move(done)](Result<BulkResult> tally) {
        if (whole && tally && !tally->cancelled) {
            for (const queue::Partition* partition : queue_manager_.queues().partitions().of(name)) {
                partition->owner().on_purged();
            }
        }
        done(std::move(tally));
    };
    act_on(
        selection.queue, selection, finish,
        [this](queue::Partition& partition, const queue::PartitionEntry& stored, BulkResult& tally) {
            if (stored.is_copy()) {
                partition.drop_copy(stored);
                ++tally.copies;
                return true;
            }
            queue::PartitionOwner& owner = partition.owner();
            const MessageState message_state = owner.message_state(partition, stored.number);
            const Reason why = purged_by_operator();
            ++tally.done;
            tally.may_have_arrived += message_state == MessageState::sent ? 1 : 0;
            queue_manager_.queues().node_quota().event_coalescer().post(
                partition.state().queue,
                {"message.purged",
                 Level::info,
                 fmt::format("a message has been purged from queue {}", quote(partition.state().queue)),
                 {{"queue", partition.state().queue}}});
            queue_manager_.lifecycle().note(
                queue::Step::purged, owner.place_of(stored.message), stored.message,
                why.sentence() + (message_state == MessageState::sent ? "; it may have arrived" : ""));
            owner.withdraw(partition, stored, why);
            return true;
        },
        selection.queue.empty() ? BatchScan::CopiesOf() : of_queue);
}

void QueueAdmin::move(const Selection& selection, const std::string& address, bool force,
                      Done<BulkResult> done) {
    const Result<> sound = address.starts_with(topic_prefix)
                               ? check_topic_name(address.substr(topic_prefix.size()))
                               : queue_manager_.resolve(address).map([](const Address&) {});
    if (!sound) {
        answer<BulkResult>(std::move(done), fail(sound.error()));
        return;
    }
    resend_all(selection, {address, force}, std::move(done));
}

void QueueAdmin::retry(const Selection& selection, bool force, Done<BulkResult> done) {
    if (selection.queue != dead_letters_queue) {
        answer<BulkResult>(std::move(done), fail(Code::invalid, only_dead_letters_retry()));
        return;
    }
    resend_all(selection, {"", force}, std::move(done));
}

void QueueAdmin::resend_all(const Selection& selection, Resending resending, Done<BulkResult> done) {
    act_on(selection.queue, selection, std::move(done),
           [this, most = selection.most, resending = std::move(resending)](
               queue::Partition& partition, const queue::PartitionEntry& stored, BulkResult& tally) mutable {
               resend(partition, stored, resending, tally);
               return resending.full.empty() || tally.done + tally.refused < most;
           });
}

void QueueAdmin::resend(queue::Partition& partition, const queue::PartitionEntry& stored,
                        Resending& resending, BulkResult& tally) {
    queue::PartitionOwner& owner = partition.owner();
    const MessageState message_state = owner.message_state(partition, stored.number);
    const bool doubtful =
        message_state == MessageState::sent || queue::admits_arrival(stored.message.dead_reason);
    if (doubtful && !resending.force) {
        ++tally.may_have_arrived;
        return;
    }
    if (!resending.force && is_expired_request(stored.message)) {
        tally.problem = tally.problem.value_or(Error::of(Code::timed_out, request_was_given_up()));
        ++tally.refused;
        return;
    }
    const std::string& address = resending.address;
    const std::string to = address.empty() ? stored.message.dead_address : address;
    if (resending.full.contains(to)) {
        ++tally.refused;
        return;
    }
    queue::Message message = stored.message;
    const Priority priority =
        message.dead_reason.empty() ? partition.state().priority : message.dead_priority;
    const auto targets = address.empty() ? queue_manager_.plan_again(message, to, priority)
                                         : queue_manager_.plan(address, message, {.priority = priority});
    queue::Reservation reservation(queue_manager_);
    const Result<> reserved = targets.and_then([&](const std::vector<queue::Target>& planned) -> Result<> {
        if (planned.empty()) {
            return fail(Code::not_found, resent_to_nobody(quote(to)));
        }
        reservation.add(planned, message, priority);
        reservation.credit(partition.quota(), message.body.size);
        return reservation.secure_now().and_then([&] { return reservation.check_nothing_is_dropped(); });
    });
    if (!reserved) {
        tally.problem = tally.problem.value_or(reserved.error());
        ++tally.refused;
        if (reserved.error().code == Code::full) {
            resending.full.insert(to);
        }
        return;
    }
    std::map<const queue::Quota*, std::uint64_t> dropped_before;
    for (const queue::Target& target : *targets) {
        const queue::Quota& quota = queue_manager_.quota_of(target);
        dropped_before[&quota] = quota.dropped();
    }
    queue_manager_.lifecycle().note(queue::Step::moved, owner.place_of(message), message, to);
    owner.withdraw(partition, stored, moved_by_operator(quote(to)));
    message.dead_reason = {};
    message.source = {};
    message.dead_address = message.key_record = "";
    message.dead_priority = default_priority;
    message.envelope.forwards = 0;
    static_cast<void>(queue::put_copies(queue_manager_, *targets, std::move(message),
                                        {.address = to, .priority = priority, .keep_unrouted = true}));
    ++tally.done;
    tally.may_have_arrived += doubtful ? 1 : 0;
    for (const auto& [quota, before] : dropped_before) {
        tally.dropped += quota->dropped() - before;
    }
}

void QueueAdmin::replay(const ReplayOrder& order, Done<BulkResult> done) {
    Result<std::shared_ptr<Replay>> prepared = Replay::prepare(queue_manager_, order);
    if (!prepared) {
        answer<BulkResult>(std::move(done), fail(prepared.error()));
        return;
    }
    const auto begin = [this, order, done, job = *prepared](const Result<>& admitted) {
        if (!admitted) {
            answer<BulkResult>(done, fail(admitted.error()));
            return;
        }
        act_on(
            order.address, {.id = order.id, .selector = order.selector, .most = order.most}, done,
            [job](queue::Partition& partition, const queue::PartitionEntry& copy, BulkResult& tally) {
                return job->visit(partition, copy, tally);
            },
            std::bind_front(&Replay::may_hold, job));
    };
    (*prepared)->ask_destination(router_.datagram_rpc(), weak_guard_.guard(begin));
}

void QueueAdmin::add_queue(const std::string& name, const std::string& settings, Done<void> done) {
    answer(std::move(done), queue_manager_.queues().add(name, settings));
}

void QueueAdmin::change_queue(const std::string& name, const std::string& settings, Done<void> done) {
    answer(std::move(done), queue_manager_.queues().change(name, settings));
}

std::map<std::string, std::string> QueueAdmin::added_queues() {
    return queue_manager_.queues().catalog().added_texts();
}

void QueueAdmin::set_queue_stopped(const std::string& name, bool stopped, Done<void> done) {
    answer(std::move(done), queue_manager_.queues().set_stopped(name, stopped));
}

void QueueAdmin::remove_queue(const std::string& name, bool force, Done<void> done) {
    if (queue_manager_.topics().all().contains(name)) {
        remove_subscription(name, force, std::move(done));
        return;
    }
    answer(std::move(done), queue_manager_.queues().remove(name, force));
}

void QueueAdmin::remove_subscription(const std::string& name, bool force, Done<void> done) {
    queue::Topics& topics = queue_manager_.topics();
    answer(std::move(done), topics.look_up(name).and_then([&](const queue::Subscription* found) {
        return queue::Topics::check_owner(found->spec, "", true)
            .and_then([&] {
                return force ? Result<>()
                             : queue::check_unused(*found->queue, the_subscription_named(quote(name)));
            })
            .map([&] { topics.remove(*found); });
    }));
}

void QueueAdmin::forget_subscriber(const std::string& node, Done<void> done) {
    answer(std::move(done), router_.forget_interest(node));
}

}  // namespace ferry::broker
