#include "node/gateway/amqp/outgoing_link.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "common/amqp/head_rewriter.hpp"
#include "common/base/text.hpp"
#include "common/base/weak_guard.hpp"
#include "node/broker/api/reasons.hpp"
#include "node/gateway/amqp/jms_addresses.hpp"
#include "node/gateway/amqp/source_terminus.hpp"
#include "node/gateway/amqp/transactions.hpp"
#include "node/gateway/amqp/unsubscribe.hpp"

namespace ferry::node {
namespace {

constexpr std::uint64_t max_unsettled = 4096;

class OutgoingLink final : public LinkService {
public:
    OutgoingLink(const Caller& caller, std::shared_ptr<amqp::Link> link, SourceRequest request,
                 std::unique_ptr<broker::Consumer> consumer)
        : caller_(caller),
          link_(std::move(link)),
          consumer_(std::move(consumer)),
          for_jms_(caller.speaks_jms && names_a_kind(*link_->terminus())),
          reports_seen_(for_jms_ || request.honoured.has(amqp::capability::reports_seen)) {
        if (!request.honoured.durable) {
            link_->accept(request.honoured);
            return;
        }
        durable_name_ = std::move(request.receive.subscription->name);
        consumer_->when_synced([this, honoured = std::move(request.honoured), go_on = pause()] {
            link_->accept(honoured);
            go_on();
        });
    }

    bool step(Now now) override {
        now_ = now.wall;
        if (!consumer_) {
            return syncing_ || !finish();
        }
        take_outcomes();
        if (syncing_) {
            return true;
        }
        if (const auto why = consumer_->ended(); why && !link_->ending() && !fatal_) {
            fatal_ = amqp::to_condition(*why);
        }
        if (!link_->ending() && !fatal_) {
            deliver();
        }
        confirm_outcomes();
        return (!link_->ending() && !fatal_) || !finish();
    }

    void abandon() override {
        if (consumer_) {
            take_outcomes();
            give_back();
        }
    }

private:
    struct Outgoing {
        explicit Outgoing(broker::Delivery&& taken) : delivery(std::move(taken)) {}

        broker::Delivery delivery;
        std::uint64_t offset = 0;  // of the next byte to read
        std::string start;         // until the head is whole
        std::string stamp;         // the rewritten head, which is written before `bytes`
        Bytes bytes;
        bool stamped = false;
        std::optional<amqp::TransferId> transfer;
        std::optional<amqp::Disposition> early_outcome;
    };

    // Pauses the link until the returned function is called.
    std::function<void()> pause() {
        syncing_ = true;
        return weak_guard_.guard([this] {
            syncing_ = false;
            caller_.wake();
        });
    }

    void deliver() {
        // The receiver has taken back its credit, so release the message for another receiver.
        if (outgoing_ && !outgoing_->transfer && link_->credit() == 0) {
            settle(std::exchange(outgoing_, std::nullopt)->delivery.id, broker::Outcome::released);
        }
        while (!outgoing_ || send_more()) {
            const std::uint64_t credit = std::min(link_->credit(), minus(max_unsettled, unsettled_.size()));
            set_credit(credit);
            if (credit > 0 && !link_->can_begin()) {
                return;
            }
            std::optional<broker::Delivery> next = credit > 0 ? consumer_->next() : std::nullopt;
            if (!next) {
                if (credit == 0 || consumer_->exhausted()) {
                    link_->answer_drain();
                    set_credit(std::min(credit, link_->credit()));
                }
                return;
            }
            --broker_credit_;
            outgoing_.emplace(std::move(*next));
        }
    }

    void set_credit(std::uint64_t credit) {
        if (std::exchange(broker_credit_, credit) != credit) {
            consumer_->set_credit(credit);
        }
    }

    // True once the outgoing message has been sent or dropped.
    bool send_more() {
        Outgoing& message = *outgoing_;
        while (!message.stamped || write_out(message)) {
            if (message.stamped && message.offset == message.delivery.size) {
                end_message();
                return true;
            }
            const bool at_end = message.offset == message.delivery.size;
            Result<Bytes> bytes = at_end ? Bytes() : consumer_->read(message.delivery.id, message.offset);
            if (!bytes) {
                // Some clients hang on an aborted transfer, so close the link if the transfer has begun.
                if (message.transfer) {
                    fatal_ = amqp::to_condition(bytes.error());
                }
                outgoing_.reset();
                return !fatal_;
            }
            if (bytes->empty() && !at_end) {
                return false;
            }
            message.offset += bytes->size();
            message.bytes = std::move(*bytes);
            if (!message.stamped) {
                stamp(message);
            }
        }
        return false;
    }

    // Rewrites the sections before the bare message, once the whole head has been read.
    void stamp(Outgoing& message) {
        const broker::Delivery& delivery = message.delivery;
        const bool in_pieces = !message.start.empty();
        const std::string_view start =
            in_pieces ? message.start.append(message.bytes.view()) : message.bytes.view();
        const auto scanned = amqp::scan_head(start, message.offset == delivery.size);
        if (scanned && !*scanned) {
            message.start = std::string(start);
            return;
        }
        const amqp::Head head = scanned ? **scanned : amqp::Head();
        const bool is_dead = !delivery.dead_reason.empty();
        const std::string dead_reason = is_dead ? delivery.dead_reason.sentence() : std::string();
        const std::string dead_code = is_dead ? pack_code(delivery.dead_reason) : std::string();
        const amqp::DeliveryFields stamp{
            .failed_deliveries = delivery.failed_deliveries,
            .time_to_live = delivery.time_to_live,
            .origin = delivery.origin,
            .dead_reason = dead_reason,
            .dead_code = dead_code,
            .dead_address = delivery.dead_address,
            .body_bytes = delivery.size - head.body_offset,
            .forwarder = delivery.forwarder,
            .topic = delivery.topic,
            .replayed = delivery.replayed,
            .addresses = complete_addresses(head, delivery, caller_.node, for_jms_),
            // Qpid JMS skips an expired message for ever. That would affect dead letters,
            // retried messages, and messages from a sender whose clock is behind.
            .drops_expiry = for_jms_ && head.expiry_has_passed(now_)};
        message.stamp = rewriter_.rewrite(start, head, stamp);
        const std::size_t replaced_bytes = amqp::replaced_head_bytes(head, stamp);
        // Another node can send bytes that are not AMQP. Wrapped in a data section they can be received, and
        // do not block the queue.
        if (!scanned && delivery.size <= UINT32_MAX) {
            message.stamp += amqp::data_prefix(delivery.size);
        }
        message.bytes = (in_pieces ? Bytes(std::move(message.start)) : message.bytes).slice(replaced_bytes);
        message.stamped = true;
    }

    // True if the link has taken all that was read.
    bool write_out(Outgoing& message) {
        if (!message.transfer) {
            const std::uint64_t size =
                message.stamp.size() + message.bytes.size() + message.delivery.size - message.offset;
            if (const auto most = link_->peer_max_message_bytes(); most && size > *most) {
                fatal_ = amqp::to_condition(
                    {Code::too_large,
                     fmt::format("the next message has {} bytes, and this receiver takes {} at most", size,
                                 *most)});
            }
            if (fatal_ || !link_->can_begin()) {
                return false;
            }
            message.transfer = link_->begin();
        }
        message.stamp.erase(0, link_->write(message.stamp));
        if (message.stamp.empty()) {
            message.bytes = message.bytes.slice(link_->write(message.bytes.view()));
        }
        return message.stamp.empty() && message.bytes.empty();
    }

    void end_message() {
        const Outgoing& message = *outgoing_;
        link_->end();
        if (link_->presettles()) {
            settle(message.delivery.id, broker::Outcome::accepted);
        } else {
            unsettled_.add(*message.transfer, message.delivery.id);
            if (message.early_outcome) {
                apply(*message.transfer, *message.early_outcome);
            }
        }
        outgoing_.reset();
    }

    void take_outcomes() {
        while (const auto heard = link_->poll_disposition()) {
            if (outgoing_ && outgoing_->transfer == heard->first) {
                outgoing_->early_outcome = heard->second;
                if (const auto& transaction = heard->second.transaction) {
                    caller_.transactions.mark_rollback_only(
                        *transaction, {Code::invalid, "a message had an outcome before all of it was sent"});
                }
            } else {
                apply(heard->first, heard->second);
            }
        }
    }

    void confirm_outcomes() {
        if (!to_confirm_.empty()) {
            consumer_->when_synced([this, outcomes = std::exchange(to_confirm_, {})] {
                for (const auto& [transfer, state] : outcomes) {
                    link_->settle(transfer, {.state = state});
                }
                caller_.wake();
            });
        }
    }

    void apply(amqp::TransferId transfer, const amqp::Disposition& heard) {
        const bool decided = heard.settled || heard.state > amqp::State::received;
        if (!decided && unsettled_.find(transfer) != nullptr) {
            seen_.insert(transfer);
        }
        const auto delivery = decided ? unsettled_.remove(transfer) : std::nullopt;
        if (!delivery) {
            // The message is already back in its queue. If the transaction committed, the message would be
            // processed twice.
            if (given_back_ && heard.transaction) {
                caller_.transactions.mark_rollback_only_for_closed_link(*heard.transaction);
            }
            return;
        }
        seen_.erase(transfer);
        settled_any_ = true;
        transacted_ = transacted_ || heard.transaction;
        const auto transaction = heard.transaction ? caller_.transactions.find(*heard.transaction) : nullptr;
        if (transaction) {
            consumer_->settle_in(*transaction->work, *delivery, outcome_of(heard), reason_in(heard));
            if (!heard.settled) {
                caller_.transactions.settle_later(*transaction, {link_, transfer, heard.state});
            }
            return;
        }
        // An outcome in a transaction that is not open can never take effect.
        const bool is_void = heard.transaction.has_value();
        settle(*delivery, is_void ? broker::Outcome::failed : outcome_of(heard), reason_in(heard));
        if (!heard.settled) {
            to_confirm_.emplace_back(transfer, is_void ? amqp::State::modified : heard.state);
        }
    }

    [[nodiscard]] broker::Outcome outcome_of(const amqp::Disposition& heard) const {
        switch (heard.state) {
            case amqp::State::accepted:
                return broker::Outcome::accepted;
            case amqp::State::rejected:
                return broker::Outcome::rejected;
            case amqp::State::released:
                return outcome_of_release(heard);
            case amqp::State::modified:
                if (heard.undeliverable_here) {
                    return broker::Outcome::unwanted;
                }
                return heard.failed ? broker::Outcome::failed : broker::Outcome::postponed;
            default:
                return broker::Outcome::failed;
        }
    }

    // A receiver stops the link before it releases messages that it has only prefetched. If it releases a
    // message and keeps receiving, its application has seen that message.
    [[nodiscard]] broker::Outcome outcome_of_release(const amqp::Disposition& heard) const {
        if (heard.stopped || (for_jms_ ? transacted_ : link_->ending().has_value())) {
            return broker::Outcome::released;
        }
        if (!for_jms_) {
            return broker::Outcome::postponed;
        }
        // Qpid JMS releases a message whose listener has thrown. But with a full prefetch buffer it has no
        // credit to drain, so a stop looks the same. The message is then delivered alone the next time, which
        // tells the two cases apart.
        return heard.wanted_more ? broker::Outcome::failed : broker::Outcome::suspected;
    }

    // For a message that has no outcome as the link ends.
    [[nodiscard]] broker::Outcome outcome_at_end(amqp::TransferId transfer) const {
        const std::optional<amqp::Ending>& ending = link_->ending();
        if (fatal_ || (ending && ending->error.name == amqp::condition::forced)) {
            return broker::Outcome::interrupted;
        }
        if (!ending || !ending->orderly) {
            return broker::Outcome::abandoned;
        }
        if (reports_seen_ && !seen_.contains(transfer)) {
            return broker::Outcome::released;
        }
        // A receiver that has settled other messages and closes cleanly may never have seen this message.
        return settled_any_ ? broker::Outcome::suspected : broker::Outcome::abandoned;
    }

    static Reason reason_in(const amqp::Disposition& heard) {
        if (heard.state != amqp::State::rejected) {
            return {};
        }
        const std::string& said =
            heard.error.description.empty() ? heard.error.name : heard.error.description;
        return said.empty() ? receiver_rejected() : with_label(receiver_rejected(), quote(said));
    }

    void settle(broker::DeliveryId id, broker::Outcome outcome, const Reason& reason = {}) {
        consumer_->settle(id, outcome, reason);
        sync_owed_ = true;
    }

    void give_back() {
        given_back_ = true;
        set_credit(0);
        if (const auto message = std::exchange(outgoing_, std::nullopt)) {
            broker::Outcome outcome =
                message->transfer ? outcome_at_end(*message->transfer) : broker::Outcome::released;
            if (message->early_outcome && message->early_outcome->state > amqp::State::received) {
                outcome = outcome_of(*message->early_outcome);
            } else if (message->early_outcome && outcome == broker::Outcome::released) {
                outcome = broker::Outcome::abandoned;
            }
            // A receiver cannot accept or reject a message that it has received only in part.
            const bool removes = outcome == broker::Outcome::accepted || outcome == broker::Outcome::rejected;
            settle(message->delivery.id, removes ? broker::Outcome::failed : outcome);
        }
        for (const auto& [transfer, id] : std::exchange(unsettled_, {})) {
            settle(id, outcome_at_end(transfer));
        }
    }

    // True once the link is closed.
    bool finish() {
        if (consumer_) {
            give_back();
            if (std::exchange(sync_owed_, false)) {
                consumer_->when_synced(pause());
                return false;
            }
            const std::uint64_t unread = consumer_->depth();
            consumer_.reset();
            if (durable_name_ && !fatal_ && asks_to_unsubscribe(*link_)) {
                unsubscribe(unread);
            }
        }
        if (!syncing_) {
            link_->close(fatal_.value_or(amqp::Condition()));
        }
        return !syncing_;
    }

    // Many clients close a link when they only mean to stop receiving. So a subscription that holds messages
    // is not deleted.
    void unsubscribe(std::uint64_t unread) {
        if (unread > 0) {
            fatal_ = amqp::to_condition(
                {Code::failed,
                 fmt::format("subscription {} stays, since it holds {} message{}; to delete it all the same, "
                             "unsubscribe by its name",
                             quote(durable_name_->name), unread, unread == 1 ? "" : "s")});
            return;
        }
        if (const Result<> ended = caller_.client_api.unsubscribe(caller_.client, *durable_name_); ended) {
            caller_.client_api.when_synced(pause());
        } else {
            fatal_ = amqp::to_condition(ended.error());
        }
    }

    const Caller& caller_;
    std::shared_ptr<amqp::Link> link_;
    std::unique_ptr<broker::Consumer> consumer_;  // null once it has given everything back
    bool for_jms_;
    // Before a clean close, the receiver reports each message that its application has seen.
    bool reports_seen_;
    std::optional<broker::SubscriptionName> durable_name_;

    std::uint64_t broker_credit_ = 0;
    std::optional<Outgoing> outgoing_;
    amqp::HeadRewriter rewriter_;
    SequenceMap<amqp::TransferId, broker::DeliveryId> unsettled_;
    std::set<amqp::TransferId> seen_;  // unsettled messages that the receiver has reported as seen
    // Outcomes from a receiver that waits for the node to settle first, which it does once they are synced.
    std::vector<std::pair<amqp::TransferId, amqp::State>> to_confirm_;
    WallTime now_;
    bool settled_any_ = false;
    bool transacted_ = false;
    bool given_back_ = false;
    bool sync_owed_ = false;
    bool syncing_ = false;
    std::optional<amqp::Condition> fatal_;
    WeakGuard weak_guard_;
};

}  // namespace

NewService serve_outgoing_link(const Caller& caller, std::shared_ptr<amqp::Link> link,
                               const amqp::Terminus& asked) {
    auto request = read_source(asked, link->name(), caller.client);
    if (!request) {
        return fail(request.error());
    }
    // JMS requires that a changed subscription start empty. No other client expects that.
    if (auto& subscription = request->receive.subscription) {
        subscription->keeps_messages = !caller.speaks_jms;
    }
    auto consumer = caller.rights.may_receive(request->receive.address).and_then([&] {
        return caller.client_api.open_consumer(caller.client, request->receive, caller.wake);
    });
    if (!consumer) {
        return fail(consumer.error());
    }
    return std::make_unique<OutgoingLink>(caller, std::move(link), std::move(*request), std::move(*consumer));
}

}  // namespace ferry::node
