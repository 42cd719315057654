#include "client/core/receiver.hpp"

#include <algorithm>

namespace ferry::client {
namespace {

const ReasonCode<0> node_stopped_answering{"node-stopped-answering", "the node has stopped answering",
                                           "节点已停止应答"};
const ReasonCode<1> body_too_large{"body-too-large", "the message's body is larger than {limit}",
                                   "消息体超过 {limit}"};

constexpr std::uint64_t grant_batch = 64;
constexpr Duration drain_timeout = 5s;
// A prefetch of this much work hides the round trip to a busy node, and keeps little from other receivers.
constexpr Duration prefetched_work = 20ms;

}  // namespace

Result<std::unique_ptr<Receiver>> Receiver::open(Connection& connection, const amqp::Source& source,
                                                 Options options, Timeout timeout) {
    auto receiver = std::make_unique<Receiver>(connection.driver_, source, std::move(options));
    Lock lock = connection.driver_->lock();
    if (const Result<> opened = receiver->recovering_link_.open(lock, receiver->options_.cancel, timeout);
        !opened) {
        return fail(opened.error());
    }
    return receiver;
}

Receiver::Receiver(std::shared_ptr<ConnectionDriver> driver, amqp::Source source, Options options)
    : driver_(std::move(driver)),
      source_(std::move(source)),
      options_(std::move(options)),
      recovering_link_(driver_,
                       {.attach = [this](amqp::Engine& engine) { return engine.attach_receiver(source_); },
                        .on_attached = [this](amqp::Link& link) { on_attached(link); }},
                       options_.ends_with_link) {}

void Receiver::on_attached(amqp::Link& link) {
    const bool unnamed_subscription =
        source_.address.starts_with(topic_prefix) && source_.subscription.empty();
    restarted_ = links_++ > 0 && (source_.browse || source_.dynamic || unnamed_subscription);
    address_ = link.terminus()->address;
    generation_ = driver_->generation();
    first_number_ = next_number_;
    given_.clear();
    inside_message_ = inside_head_ = settled_ = false;
    grant_credit(options_.prefetch);
}

void Receiver::grant_credit(std::uint64_t ahead) {
    amqp::Link* link = recovering_link_.link();
    if (link == nullptr) {
        return;
    }
    const std::uint64_t open = link->credit() + link->unread_messages();
    const std::uint64_t more = minus(std::min(ahead, minus(options_.limit, taken_)), open);
    if (more > 0 && more >= std::min(open, grant_batch)) {
        link->grant(more);
        driver_->wake_soon(open);
    }
}

void Receiver::follow_pace() {
    const Instant now = instant_now();
    if (const Duration took = now - pace_start_.first; took >= prefetched_work) {
        paced_prefetch_ = std::min<std::uint64_t>(
            (taken_ - pace_start_.second) * prefetched_work.count() / took.count(), options_.max_prefetch);
        pace_start_ = {now, taken_};
    }
}

std::string Receiver::address() const {
    const Lock lock = driver_->lock();
    return address_;
}

TransactionBinding Receiver::binding() const {
    const Lock lock = driver_->lock();
    return {generation_};
}

bool Receiver::attached() const {
    const Lock lock = driver_->lock();
    return recovering_link_.link() != nullptr;
}

bool Receiver::take_restart() {
    const Lock lock = driver_->lock();
    return std::exchange(restarted_, false);
}

// Returns the link if a part can be read from it. Without reconnection, the rest of a message that has
// arrived can be read even after the connection has ended.
amqp::Link* Receiver::readable_link() const {
    const bool any = options_.read_after_end || (inside_message_ && !driver_->reconnects());
    amqp::Link* link = any ? recovering_link_.last_link() : recovering_link_.link();
    return link != nullptr && link->readable() ? link : nullptr;
}

amqp::Part Receiver::take_part(amqp::Link& link) {
    amqp::Part part = *link.read();
    inside_message_ = !part.last;
    part.id += first_number_;
    next_number_ = part.id + 1;
    taken_ += part.last && !part.aborted ? 1 : 0;
    // Transfers may be waiting for the room that this has made.
    if (!part.last) {
        driver_->wake();
    }
    return part;
}

// Discards the remaining parts of a message that was not read to its end.
void Receiver::pass_over_parts() {
    while (inside_message_ && !inside_head_ && readable_link() != nullptr) {
        static_cast<void>(take_part(*readable_link()));
    }
}

Result<bool> Receiver::await_message(Lock& lock, Timeout timeout) {
    if (driver_->cancelled(options_.cancel)) {
        return interruption();
    }
    bool coming = false;
    const auto over = driver_->wait(lock, options_.cancel, timeout, [&] {
        pass_over_parts();
        follow_pace();
        grant_credit(std::max<std::uint64_t>({options_.prefetch, paced_prefetch_, 1}));
        coming = !restarted_ && readable_link() != nullptr;
        return coming || restarted_ || recovering_link_.failure();
    });
    if (over && !coming && !restarted_ && recovering_link_.failure()) {
        return fail(*recovering_link_.failure());
    }
    return over.map([&](bool) { return coming; });
}

Result<bool> Receiver::ready(Timeout timeout) {
    Lock lock = driver_->lock();
    return await_message(lock, timeout);
}

Result<bool> Receiver::drain(Lock& lock) {
    if (recovering_link_.link() == nullptr || restarted_) {
        return false;
    }
    recovering_link_.link()->drain();
    const auto answered = driver_->wait(lock, options_.cancel, drain_timeout, [&, links = links_] {
        pass_over_parts();
        const amqp::Link* link = recovering_link_.link();
        return link == nullptr || links != links_ || link->readable() || link->credit() == 0;
    });
    if (!answered || recovering_link_.failure()) {
        return fail(answered ? *recovering_link_.failure() : answered.error());
    }
    if (!*answered) {
        return fail(Code::timed_out, node_stopped_answering());
    }
    return !restarted_ && readable_link() != nullptr;
}

Result<const Received*> Receiver::next(Timeout timeout) {
    const Deadline deadline(timeout);
    Lock lock = driver_->lock();
    for (;;) {
        const auto coming = await_message(lock, deadline.left()).and_then([&](bool there) {
            return there ? true : drain(lock);
        });
        if (!coming || !*coming) {
            return coming.map([](bool) -> const Received* { return nullptr; });
        }
        const std::uint64_t links = links_;
        const Result<> head = read_head(lock);
        // A message that was cut off by a lost link is redelivered, so the loop waits for it.
        if (head || recovering_link_.failure() || (links == links_ && recovering_link_.link() != nullptr)) {
            return head.map([&]() -> const Received* { return &received_; });
        }
    }
}

Result<amqp::Part> Receiver::next_part(Lock& lock, Timeout timeout) {
    const auto cut_off = [&, links = links_] {
        return links != links_ || recovering_link_.link() == nullptr;
    };
    const auto there = driver_->wait(lock, options_.cancel, timeout,
                                     [&] { return readable_link() != nullptr || cut_off(); });
    if (!there || !*there) {
        return there ? Deadline(timeout).timed_out() : fail(there.error());
    }
    if (cut_off() && (readable_link() == nullptr || recovering_link_.link() != nullptr)) {
        return fail(recovering_link_.trouble());
    }
    amqp::Part part = take_part(*readable_link());
    more_parts_ = !part.last;
    if (part.aborted) {
        return fail(Code::failed, "the server took back a message that it had begun to send");
    }
    return part;
}

// After an interruption, the next call resumes the same head.
Result<> Receiver::read_head(Lock& lock) {
    if (!std::exchange(inside_head_, true)) {
        head_bytes_.clear();
    }
    unread_ = {};
    body_ = {};
    for (;;) {
        const auto part = next_part(lock, std::nullopt);
        if (!part) {
            inside_head_ = inside_head_ && inside_message_;
            return fail(part.error());
        }
        head_bytes_ += part->bytes.view();
        const auto head = amqp::scan_head(head_bytes_, part->last, amqp::max_delivered_head_bytes);
        inside_head_ = head && !*head;
        if (!head) {
            return fail(Code::failed, "{}", head.error().message);
        }
        if (*head) {
            received_ = {part->id, **head};
            given_.insert(part->id);
            unread_ = std::string_view(head_bytes_).substr((*head)->body_offset);
            return {};
        }
    }
}

Result<std::string_view> Receiver::read(Timeout timeout) {
    while (!unread_.empty() || more_parts_) {
        if (unread_.empty()) {
            Lock lock = driver_->lock();
            auto part = received_.number < first_number_ ? fail(recovering_link_.trouble())
                                                         : next_part(lock, timeout);
            if (!part) {
                return fail(part.error());
            }
            part_bytes_ = std::move(part->bytes);
            unread_ = part_bytes_.view();
        } else if (auto content = body_.take(unread_); !content || !content->empty()) {
            return content;
        }
    }
    return body_.finish().map([] { return std::string_view(); });
}

Result<std::string> Receiver::read_all(std::size_t max_bytes) {
    std::string body;
    for (;;) {
        const auto piece = read();
        if (!piece) {
            return fail(piece.error());
        }
        if (piece->empty()) {
            return body;
        }
        if (body.size() + piece->size() > max_bytes) {
            return fail(Code::too_large, body_too_large(format_size(max_bytes)));
        }
        body += *piece;
    }
}

bool Receiver::holds(std::uint64_t number) const {
    const Lock lock = driver_->lock();
    return number >= first_number_ && recovering_link_.link() != nullptr;
}

bool Receiver::settle(std::uint64_t number, const amqp::Disposition& outcome, bool makes_room) {
    if (number < first_number_ || recovering_link_.link() == nullptr) {
        return false;
    }
    given_.erase(number);
    recovering_link_.link()->settle(number - first_number_, outcome);
    options_.limit = plus(options_.limit, makes_room ? 1 : 0);
    settled_ = settled_ || !outcome.transaction;
    driver_->wake_soon(std::max<std::uint64_t>(options_.prefetch, paced_prefetch_));
    return true;
}

bool Receiver::accept(std::uint64_t number, const std::optional<TransactionBinding>& binding) {
    const Lock lock = driver_->lock();
    if (!binding) {
        return settle(number, {.state = amqp::State::accepted}, false);
    }
    if (binding->generation != generation_ ||
        !settle(number, {.state = amqp::State::accepted, .transaction = binding->transaction}, false)) {
        return false;
    }
    // The acknowledgement is on another session than the commit, so it is written now to keep it ahead.
    driver_->engine().gather_output();
    return true;
}

bool Receiver::put_back(std::uint64_t number) {
    const Lock lock = driver_->lock();
    return settle(number, {.state = amqp::State::modified, .failed = true}, false);
}

bool Receiver::postpone(std::uint64_t number) {
    const Lock lock = driver_->lock();
    return settle(number, {.state = amqp::State::modified}, false);
}

bool Receiver::pass_over(std::uint64_t number) {
    const Lock lock = driver_->lock();
    return settle(number, {.state = amqp::State::modified, .failed = true, .undeliverable_here = true}, true);
}

bool Receiver::reject(std::uint64_t number, const Error& why) {
    const Lock lock = driver_->lock();
    return settle(number, {.state = amqp::State::rejected, .error = amqp::to_condition(why)}, true);
}

bool Receiver::has_settled() const {
    const Lock lock = driver_->lock();
    return settled_;
}

Result<> Receiver::close(Timeout timeout) {
    Lock lock = driver_->lock();
    if (amqp::Link* link = recovering_link_.link()) {
        for (const std::uint64_t number : std::exchange(given_, {})) {
            link->report_received(number - first_number_);
        }
    }
    return recovering_link_.close(lock, timeout);
}

}  // namespace ferry::client
