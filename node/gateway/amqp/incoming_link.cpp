#include "node/gateway/amqp/incoming_link.hpp"

#include <algorithm>
#include <set>

#include "common/amqp/message.hpp"
#include "common/base/reasons.hpp"
#include "node/gateway/amqp/jms_addresses.hpp"
#include "node/gateway/amqp/source_terminus.hpp"
#include "node/gateway/amqp/transactions.hpp"
#include "node/gateway/common/send_options.hpp"

namespace ferry::node {
namespace {

// Credit is computed from the size of recent messages. When a queue fills, the messages that the sender still
// has credit for then fit in the session's window, and leave room for its other links.
constexpr std::uint64_t credit_bytes = mebibyte;
constexpr std::uint64_t tight_credit_bytes = 64 * kibibyte;  // while the node is short of memory
constexpr std::uint64_t max_credit = 2048;
// A sender of pre-settled messages may close without waiting for more credit, and then drops its unsent
// messages.
constexpr std::uint64_t first_presettled_credit = 256;
constexpr std::uint64_t credit_batch = 64;
constexpr std::uint64_t max_unanswered = 4096;
// Standard clients expect an outcome only after their last byte, so only a long message is refused early.
constexpr std::uint64_t early_refusal_bytes = 16 * mebibyte;
// How long the answer to a detach is delayed while back pressure holds the sender's messages.
constexpr Duration held_back_grace = 1s;

class IncomingLink final : public LinkService {
public:
    IncomingLink(const Caller& caller, std::shared_ptr<amqp::Link> link, std::string address,
                 std::unique_ptr<broker::Producer> producer)
        : caller_(caller),
          link_(std::move(link)),
          address_(std::move(address)),
          awaits_arrival_(link_->terminus()->has(amqp::await_arrival_capability)),
          tells_repeats_(link_->terminus()->has(amqp::tell_repeats_capability)),
          tells_unrouted_(link_->terminus()->has(amqp::tell_unrouted_capability)),
          numbered_(link_->terminus()->has(amqp::serial_numbers_capability)),
          producer_(std::move(producer)) {}

    bool step(Now now) override {
        while (link_->readable() && !fatal_ && (incoming_.refusal || !producer_->backed_up())) {
            take(*link_->read(), now.wall);
            progressed_ = true;
        }
        if (numbered_ && link_->ending()) {
            withdraw();
        }
        link_->report_kept(incoming_.start.size());
        if (fatal_ || (link_->ending() && ready_to_close(now.instant))) {
            fail_transactions_of_dropped_messages();
            link_->close(fatal_.value_or(amqp::Condition()));
            return false;
        }
        grant_credit();
        return true;
    }

    [[nodiscard]] std::optional<Instant> next_deadline() const override { return give_up_at_; }

private:
    // What is needed to send a message's outcome.
    struct Answer {
        bool presettled = false;
        std::optional<std::string> transaction_id;
        std::shared_ptr<OpenTransaction> transaction;
    };

    struct Incoming {
        Answer answer;
        std::string start;  // until the head is whole
        std::uint64_t size = 0;
        bool begun = false;
        std::optional<amqp::Condition> refusal;
    };

    void take(amqp::Part&& part, WallTime now) {
        if (incoming_.size == 0 && part.transaction) {
            incoming_.answer = {.transaction_id = part.transaction,
                                .transaction = caller_.transactions.find(*part.transaction)};
        }
        incoming_.answer.presettled = part.presettled;
        incoming_.size += part.bytes.size();
        if (!part.aborted && !incoming_.refusal) {
            pass_on(part, now);
        }
        if (incoming_.begun && (part.aborted || incoming_.refusal)) {
            producer_->abort();
            incoming_.begun = false;
        }
        if (incoming_.refusal && !part.aborted && (part.last || incoming_.size > early_refusal_bytes)) {
            reject(part.id, *incoming_.refusal, incoming_.answer);
        }
        if (!part.last) {
            return;
        }
        if (incoming_.begun) {
            committing_.add(part.id, incoming_.answer);
            producer_->end();
        }
        presettling_ = part.presettled;
        const std::uint64_t faded_bytes = part.id == 0 ? 0 : recent_bytes_ / 16 * 15;
        recent_bytes_ = std::clamp<std::uint64_t>(std::max(incoming_.size, faded_bytes), 1, credit_bytes);
        incoming_ = {};
    }

    void pass_on(amqp::Part& part, WallTime now) {
        if (!incoming_.begun) {
            const bool in_pieces = !incoming_.start.empty();
            const std::string_view bytes = part.bytes.view();
            incoming_.refusal = begin(part, in_pieces ? incoming_.start.append(bytes) : bytes, now);
            if (!incoming_.begun) {
                incoming_.start += in_pieces ? "" : bytes;
                return;
            }
            if (in_pieces) {
                part.bytes = Bytes(std::exchange(incoming_.start, {}));
            }
        }
        if (const auto written = producer_->write(std::move(part.bytes)); !written) {
            incoming_.refusal = amqp::to_condition(written.error());
        }
    }

    // Begins the message if its head is whole, or says why it is refused.
    std::optional<amqp::Condition> begin(const amqp::Part& part, std::string_view start, WallTime now) {
        if (part.last && start.empty()) {
            return amqp::to_condition({Code::invalid, "the message has no sections at all"});
        }
        const auto scanned = amqp::scan_head(start, part.last);
        if (!scanned || !*scanned) {
            return scanned ? std::nullopt : std::optional(amqp::to_condition(scanned.error()));
        }
        const amqp::Head& head = **scanned;
        const auto& transaction = incoming_.answer.transaction;
        if (part.transaction && (!transaction || transaction->closed)) {
            return unknown_transaction();
        }
        auto send = (address_.empty() ? own_address(head) : address_).and_then([&](std::string address) {
            return send_options(head, std::move(address), caller_.rights, now);
        });
        if (!send) {
            if (send.error().code == Code::forbidden) {
                caller_.log_refusal(send.error());
            }
            return amqp::to_condition(send.error());
        }
        send->on_committed = [this, id = part.id](const Result<>& result) { committed(id, result); };
        if (numbered_) {
            send->sender = link_->name();
            send->serial = part.serial;
        }
        if (tells_repeats_ && !transaction && !send->key.empty()) {
            send->on_repeated = [this, id = part.id] { repeats_.insert(id); };
        }
        if (tells_unrouted_ && !awaits_arrival_) {
            send->on_unrouted = [this](const Error& why) { unrouted_ = why; };
        }
        if (transaction) {
            send->transaction = transaction->work;
        } else if (awaits_arrival_) {
            send->on_arrived = [this, id = part.id](const Result<>& result) { arrived(id, result); };
        }
        producer_->begin(std::move(*send));
        incoming_.begun = true;
        return std::nullopt;
    }

    [[nodiscard]] Result<std::string> own_address(const amqp::Head& head) const {
        const auto to = address_of(head);
        if (!to) {
            return fail(Code::invalid,
                        "a message on a link without an address needs one in its `to` property");
        }
        return caller_.rights.may_send(*to).and_then([&] { return producer_->prepare(*to); }).map([&] {
            return *to;
        });
    }

    void committed(amqp::TransferId id, const Result<>& result) {
        const Answer answer = committing_.remove(id).value_or(Answer());
        // If the sender itself has rolled the transaction back, the failure is not reported as a rejection.
        if (!result && !(answer.transaction && answer.transaction->withdrawn)) {
            reject(id, amqp::to_condition(result.error()), answer);
        } else if (const auto why = std::exchange(unrouted_, std::nullopt)) {
            link_->settle(id, {.state = amqp::State::rejected, .error = amqp::to_condition(*why)});
        } else if (awaits_arrival_ && !answer.transaction) {
            ++awaiting_arrival_;
            link_->report_received(id);
        } else {
            link_->settle(id, {.state = success_of(id), .transaction = answer.transaction_id});
        }
        progressed_ = true;
        caller_.wake();
    }

    void arrived(amqp::TransferId id, const Result<>& result) {
        --awaiting_arrival_;
        if (result) {
            link_->settle(id, {.state = success_of(id)});
        } else {
            const bool unrouted = tells_unrouted_ && result.error().code == Code::unrouted;
            reject(id,
                   {unrouted ? amqp::condition::unrouted : amqp::condition::not_arrived,
                    result.error().message, pack_code(result.error().reason())},
                   {});
        }
        caller_.wake();
    }

    amqp::State success_of(amqp::TransferId id) {
        return repeats_.erase(id) > 0 ? amqp::State::modified : amqp::State::accepted;
    }

    void reject(amqp::TransferId id, const amqp::Condition& why, const Answer& answer) {
        repeats_.erase(id);
        link_->settle(id, {.state = amqp::State::rejected,
                           .error = why,
                           .transaction = answer.transaction ? answer.transaction_id : std::nullopt});
        if (answer.transaction) {
            caller_.transactions.mark_rollback_only(*answer.transaction_id, amqp::to_error(why));
        } else if (answer.presettled && !fatal_) {
            caller_.log_refusal({Code::invalid, why.description});
            fatal_ = why;
        }
    }

    // Withdraws the messages that the broker has not yet taken. Every message that still awaits an outcome
    // will then be stored, so the sender knows that the others were not.
    void withdraw() {
        drop_unread();
        for (std::size_t count = producer_->withdraw(); count > 0; --count) {
            committing_.remove_newest();
        }
    }

    static Error closed_early() { return {Code::failed, "a link closed before its messages were taken"}; }

    void drop_unread() {
        const auto mark_rollback_only = [&](const std::optional<std::string>& id) {
            if (id) {
                caller_.transactions.mark_rollback_only(*id, closed_early());
            }
        };
        mark_rollback_only(incoming_.answer.transaction_id);
        while (const auto part = link_->read()) {
            mark_rollback_only(part->transaction);
        }
    }

    void fail_transactions_of_dropped_messages() {
        drop_unread();
        // A transaction's commit may have begun and be waiting for one of these messages. It must fail.
        for (const auto& [id, answer] : committing_) {
            if (answer.transaction) {
                answer.transaction->work->mark_rollback_only(closed_early());
            }
        }
    }

    void grant_credit() {
        if (std::exchange(first_grant_, false) && link_->presettles()) {
            presettling_ = true;
            link_->grant(first_presettled_credit);
        }
        // Whether a large message fits in its queue is known only after its last byte. So wait for the commit
        // before the next message gets credit.
        if (recent_bytes_ == credit_bytes && !committing_.empty()) {
            return;
        }
        const bool tight = caller_.client_api.memory().of(MemoryUse::incoming).tight();
        const std::uint64_t window = std::clamp<std::uint64_t>(
            (tight ? tight_credit_bytes : credit_bytes) / recent_bytes_, 1, max_credit);
        const std::uint64_t open = link_->credit() + link_->unread_messages();
        const std::uint64_t more =
            minus(std::min(window, minus(max_unanswered, committing_.size() + awaiting_arrival_)), open);
        if (more > 0 && more >= std::min(open, credit_batch) && !producer_->backed_up()) {
            link_->grant(more);
        }
    }

    // Messages that came before the detach are still committed and answered. Under back pressure, a sender
    // that waits for outcomes can see which messages were dropped, so its link closes after a grace period. A
    // sender of pre-settled messages cannot, so it is kept waiting.
    bool ready_to_close(Instant now) {
        if (committing_.empty() && !link_->readable()) {
            return true;
        }
        if (numbered_) {
            return false;
        }
        if (std::exchange(progressed_, false) || presettling_ || !producer_->backed_up()) {
            give_up_at_.reset();
        }
        if (!give_up_at_ && !presettling_ && producer_->backed_up()) {
            give_up_at_ = now + held_back_grace;
        }
        return give_up_at_ && now >= *give_up_at_;
    }

    const Caller& caller_;
    std::shared_ptr<amqp::Link> link_;
    std::string address_;
    bool awaits_arrival_;
    bool tells_repeats_;
    bool tells_unrouted_;
    bool numbered_;
    std::unique_ptr<broker::Producer> producer_;

    Incoming incoming_;
    SequenceMap<amqp::TransferId, Answer> committing_;
    std::set<amqp::TransferId> repeats_;  // until they are settled
    std::optional<Error> unrouted_;       // for the message whose committed() comes next
    std::uint64_t awaiting_arrival_ = 0;
    std::uint64_t recent_bytes_ = credit_bytes;  // the first message is sent alone, to learn its size
    bool first_grant_ = true;
    bool presettling_ = false;
    bool progressed_ = false;
    std::optional<Instant> give_up_at_;
    std::optional<amqp::Condition> fatal_;
};

}  // namespace

NewService serve_incoming_link(const Caller& caller, std::shared_ptr<amqp::Link> link,
                               const amqp::Terminus& asked) {
    if (asked.has(amqp::serial_numbers_capability) && link->name().size() > broker::max_key_bytes) {
        return fail(Code::invalid, "the name of a link with {} may take {} bytes at most",
                    amqp::serial_numbers_capability, broker::max_key_bytes);
    }
    const std::string address = address_of(asked);
    auto producer = caller.client_api.open_producer(caller.client, caller.wake);
    // The link that creates a temporary queue seldom sends, so it does not count as a sender until it does.
    if (!address.empty() && !asked.dynamic) {
        const auto allowed =
            caller.rights.may_send(address).and_then([&] { return producer->prepare(address); });
        if (!allowed) {
            return fail(allowed.error());
        }
    }
    amqp::Terminus honoured{
        .address = asked.address, .capabilities = honoured_kind(asked, address), .dynamic = asked.dynamic};
    for (const std::string_view capability :
         {amqp::await_arrival_capability, amqp::tell_repeats_capability, amqp::tell_unrouted_capability,
          amqp::serial_numbers_capability}) {
        if (asked.has(capability)) {
            honoured.capabilities.emplace_back(capability);
        }
    }
    link->accept(honoured);
    return std::make_unique<IncomingLink>(caller, std::move(link), address, std::move(producer));
}

}  // namespace ferry::node
