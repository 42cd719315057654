#include "client/core/sender.hpp"

#include <fmt/compile.h>

#include <algorithm>

#include "client/core/reasons.hpp"
#include "common/amqp/message.hpp"
#include "common/io/crypto/random.hpp"

namespace ferry::client {
namespace {

const ReasonCode<0> body_size_differs{"body-size-differs", "the body does not have the size that was given",
                                      "消息体的大小与事先给定的不符"};
const ReasonCode<1> waiting_for_taking{
    "waiting-for-taking", "{cause} waiting for the node to take the message; its queue may be full",
    "{cause}，节点仍未接收该消息；其队列可能已满"};

constexpr std::size_t window_bytes = 16 * mebibyte;
constexpr Duration idle_interval = 2s;
// How long to wait for the node to say whether it has stored a withdrawn message.
constexpr Duration withdrawal_timeout = 2s;

bool has_key(const Envelope& envelope) {
    const auto is_key = [](const auto& property) { return property.first == amqp::key_property; };
    return std::ranges::any_of(envelope.properties, is_key);
}

}  // namespace

Body text_body(std::string_view text) {
    return {.sections = amqp::text_section(text)};
}

Body data_body(std::string_view bytes) {
    constexpr std::size_t usual_head_bytes = 128;  // which is put in front later
    std::string sections = amqp::data_prefix(bytes.size());
    sections.reserve(usual_head_bytes + bytes.size());
    return {.sections = std::move(sections.append(bytes))};
}

Result<std::unique_ptr<Sender>> Sender::open(Connection& connection, const std::string& address,
                                             Options options, Timeout timeout) {
    auto sender = std::make_unique<Sender>(connection.driver_, address, std::move(options));
    Lock lock = connection.driver_->lock();
    if (const Result<> opened = sender->recovering_link_.open(lock, sender->options_.cancel, timeout);
        !opened) {
        return fail(opened.error());
    }
    const auto& answer = sender->recovering_link_.last_link()->terminus();
    if (sender->options_.await_arrival && answer && !answer->has(amqp::await_arrival_capability)) {
        return fail(Code::failed, "the server does not report arrivals");
    }
    return sender;
}

Sender::Sender(std::shared_ptr<ConnectionDriver> driver, std::string address, Options options)
    : driver_(std::move(driver)),
      address_(std::move(address)),
      options_(std::move(options)),
      name_(io::random_hex(12)),
      pending_(*driver_, options_.await_arrival,
               [this](const OutgoingMessage& outgoing, const Receipt& receipt) { note(outgoing, receipt); }),
      recovering_link_(driver_, {.attach = [this](amqp::Engine& engine) { return attach(engine); },
                                 .on_attached = [this](amqp::Link& link) { pending_.on_attached(link); },
                                 .work =
                                     [this](amqp::Link& link) {
                                         pending_.take_answers(link);
                                         if (recovering_link_.link() != nullptr) {
                                             pending_.write(link);
                                         }
                                     },
                                 .on_lost =
                                     [this](bool answered) {
                                         recovering_link_.failure()
                                             ? pending_.give_up(recovering_link_.trouble())
                                             : pending_.on_lost(answered, recovering_link_.trouble());
                                     }}) {}

std::shared_ptr<amqp::Link> Sender::attach(amqp::Engine& engine) const {
    amqp::Terminus target{.address = address_, .coordinator = options_.coordinator};
    for (const auto& [wanted, capability] :
         {std::pair(options_.await_arrival, amqp::await_arrival_capability),
          std::pair(options_.tell_repeats, amqp::tell_repeats_capability),
          std::pair(options_.tell_unrouted, amqp::tell_unrouted_capability),
          std::pair(options_.buffers || driver_->reconnects(), amqp::serial_numbers_capability)}) {
        if (wanted && !options_.coordinator) {
            target.capabilities.emplace_back(capability);
        }
    }
    return engine.attach_terminus(true, target, name_);
}

std::string Sender::id_of(std::uint64_t number) const {
    return fmt::format(FMT_COMPILE("{}-{}"), name_, number + 1);
}

bool Sender::usable() const {
    const Lock lock = driver_->lock();
    return !recovering_link_.failure();
}

std::shared_ptr<OutgoingMessage> Sender::wrap(const Envelope* envelope, Body body) {
    auto outgoing = std::make_shared<OutgoingMessage>();
    outgoing->number = begun_;
    if (envelope != nullptr) {
        const bool is_bare =
            !envelope->reply_to.empty() && envelope->reply_to.find_first_of("@:") == std::string::npos;
        outgoing->id = envelope->id.empty() ? id_of(begun_) : envelope->id;
        outgoing->persistent = envelope->persistent;
        outgoing->keyed = has_key(*envelope);
        outgoing->start = amqp::encode_head(
            {.priority = envelope->priority,
             .time_to_live = envelope->time_to_live,
             .now = envelope->time_to_live ? io::read_clock().wall : WallTime(),
             .id = outgoing->id,
             .encoded_correlation_id = envelope->encoded_correlation_id,
             .properties = envelope->properties,
             .encoded_properties = envelope->typed_properties,
             .durable = envelope->persistent,
             .delay = envelope->delay,
             // A wildcard subscriber reads the topic from this field.
             .to = address_.starts_with(topic_prefix) ? address_ : envelope->to,
             .subject = envelope->subject,
             .reply_to = is_bare ? Address{envelope->reply_to, driver_->node()}.text() : envelope->reply_to,
             .content_type = envelope->content_type,
             .group = envelope->group});
    }
    std::string sections =
        body.read && body.size == 0 ? amqp::data_prefix(0) : std::exchange(body.sections, {});
    outgoing->start = std::move(sections.insert(0, outgoing->start));
    outgoing->body = std::move(body);
    return outgoing;
}

bool Sender::has_room(std::size_t bytes) const {
    if (pending_.span() >= options_.window ||
        (pending_.span() > 0 && pending_.bytes() + bytes > window_bytes)) {
        return false;
    }
    return options_.buffers || (pending_.all_written() && recovering_link_.link() != nullptr &&
                                recovering_link_.link()->can_begin());
}

Sender::Sent Sender::send(const Envelope* envelope, Body body, Deadline& deadline,
                          std::optional<TransactionBinding> binding, bool pipelined) {
    std::shared_ptr<OutgoingMessage> outgoing = wrap(envelope, std::move(body));
    outgoing->binding = std::move(binding);
    Lock lock = driver_->lock();
    if (driver_->cancelled(options_.cancel)) {
        return interruption();
    }
    if (pipelined && failures_.size() >= max_window) {
        return fail(Code::failed, "{} earlier messages have failed; flush to hear which", failures_.size());
    }
    const Result<> room = wait_for(
        lock, deadline, [&] { return recovering_link_.failure() || has_room(outgoing->start.size()); });
    if (!room || recovering_link_.failure()) {
        return fail(room ? *recovering_link_.failure() : room.error());
    }
    if (outgoing->binding &&
        (outgoing->binding->generation != driver_->generation() || !driver_->connected())) {
        return fail(Code::unavailable, connection_was_lost());
    }
    ++begun_;
    outgoing->pipelined = pipelined;
    pending_.add(outgoing);
    if (pipelined && options_.buffers) {
        // The I/O thread writes it, so that Proton's data stays in one core's cache.
        driver_->wake_soon(options_.window);
    } else {
        write();
    }
    if (!outgoing->body.read) {
        return outgoing;
    }
    if (const Result<> whole =
            wait_for(lock, deadline, [&] { return outgoing->was_whole || outgoing->last; });
        !whole && !outgoing->was_whole) {
        withdraw(lock, *outgoing, whole.error());
    }
    if (!outgoing->was_whole) {
        return fail(outgoing->last->error);
    }

    return outgoing;
}

void Sender::write() {
    if (amqp::Link* link = recovering_link_.link(); link != nullptr && pending_.write(*link)) {
        driver_->wake();
    }
}

Receipt Sender::await(OutgoingMessage& outgoing, Deadline& deadline) {
    Lock lock = driver_->lock();
    if (const Result<> heard = wait_for(lock, deadline, [&] { return outgoing.last.has_value(); }); !heard) {
        withdraw(lock, outgoing, heard.error());
    }
    return *outgoing.last;
}

Receipt Sender::send_and_await(const Envelope* envelope, Body body, Deadline& deadline,
                               std::optional<TransactionBinding> binding) {
    const Sent sent = send(envelope, std::move(body), deadline, std::move(binding));
    return sent ? await(**sent, deadline) : Receipt{.kind = Receipt::Kind::unsent, .error = sent.error()};
}

// A message that waits at a full queue could be stored long after its sender has given up. Closing the link
// makes the node drop that message, and confirm all that it has stored.
void Sender::withdraw(Lock& lock, OutgoingMessage& outgoing, const Error& why) {
    Error reason = why;
    if (why.code == Code::timed_out && recovering_link_.link() == nullptr &&
        !recovering_link_.trouble().message.empty()) {
        const Error& trouble = driver_->connected() ? recovering_link_.trouble() : driver_->trouble();
        reason = Error::of(why.code, both(why.reason(), trouble.reason()));
    }
    outgoing.withdrawn = true;
    if (!outgoing.last && outgoing.on_link && !outgoing.committed && options_.buffers) {
        if (amqp::Link* link = recovering_link_.link()) {
            pending_.abort(*link);
            recovering_link_.replace();
        }
        static_cast<void>(driver_->wait_uninterruptibly(lock, withdrawal_timeout,
                                                        [&] { return outgoing.last || !outgoing.on_link; }));
        if (why.code == Code::timed_out && !outgoing.on_link && !outgoing.in_doubt) {
            reason = Error::of(reason.code, waiting_for_taking(reason));
        }
    }
    pending_.drop(outgoing, recovering_link_.link(), reason);
    pending_.forget_concluded();
    driver_->wake();
}

// While waiting, this reads the body of the message that is being written, and reports receipts.
Result<> Sender::wait_for(Lock& lock, Deadline& deadline, const std::function<bool()>& done) {
    Instant idle_at = Instant::max();
    for (;;) {
        tell_receipts(lock);
        if (done()) {
            return {};
        }
        const std::uint64_t before = pending_.progress();
        Timeout span = deadline.left();
        if (options_.on_idle) {
            idle_at = std::min(idle_at, instant_now() + idle_interval);
            span = std::min(span.value_or(idle_interval), idle_at - instant_now());
        }
        if (const auto want = pending_.want(); want && !driver_->cancelled(options_.cancel)) {
            read_piece(lock, *want);
            deadline.note_progress();
            continue;
        }
        if (driver_->cancelled(options_.cancel)) {
            return interruption();
        }
        const auto moved = driver_->wait(lock, options_.cancel, span, [&] {
            return pending_.progress() != before || pending_.want() || !untold_.empty() || done();
        });
        if (!moved) {
            return fail(moved.error());
        }
        if (pending_.progress() != before) {
            deadline.note_progress();
            idle_at = Instant::max();
        }
        if (deadline.over() && !done()) {
            return deadline.timed_out();
        }
        if (!*moved && options_.on_idle) {
            idle_at = Instant::max();
            lock.unlock();
            options_.on_idle();
            lock.lock();
        }
    }
}

void Sender::read_piece(Lock& lock, const PendingSends::Want& want) {
    const Body& body = want.outgoing->body;
    lock.unlock();
    Result<std::string> piece = body.read(want.offset);
    lock.lock();
    if (piece && (piece->empty() || piece->size() > body.size - want.offset)) {
        piece = fail(Code::failed, body_size_differs());
    }
    if (!piece) {
        withdraw(lock, *want.outgoing, piece.error());
        return;
    }
    pending_.feed(want, std::move(*piece));
    write();
}

void Sender::note(const OutgoingMessage& outgoing, const Receipt& receipt) {
    if (options_.on_receipt && receipt.kind <= Receipt::Kind::dead) {
        untold_.push_back(receipt);
    }
    if (outgoing.pipelined && !receipt.succeeded()) {
        failures_.push_back(receipt);
    }
}

void Sender::tell_receipts(Lock& lock) {
    while (!untold_.empty()) {
        const std::vector<Receipt> receipts = std::exchange(untold_, {});
        lock.unlock();
        std::ranges::for_each(receipts, options_.on_receipt);
        lock.lock();
    }
}

Result<std::uint64_t> Sender::await_link(Deadline& deadline) {
    Lock lock = driver_->lock();
    const Result<> there = wait_for(
        lock, deadline, [&] { return recovering_link_.link() != nullptr || recovering_link_.failure(); });
    if (!there || recovering_link_.failure()) {
        return fail(there ? *recovering_link_.failure() : there.error());
    }
    return driver_->generation();
}

Result<> Sender::poll() {
    Lock lock = driver_->lock();
    tell_receipts(lock);
    return recovering_link_.failure() ? fail(*recovering_link_.failure()) : Result<>();
}

Result<> Sender::flush(Deadline& deadline) {
    Lock lock = driver_->lock();
    return wait_for(lock, deadline, [&] { return pending_.span() == 0; });
}

std::optional<Receipt> Sender::take_failure() {
    const Lock lock = driver_->lock();
    const auto oldest = std::ranges::min_element(failures_, {}, &Receipt::number);
    if (oldest == failures_.end()) {
        return std::nullopt;
    }
    Receipt receipt = std::move(*oldest);
    failures_.erase(oldest);
    return receipt;
}

void Sender::drain(Timeout timeout) {
    Lock lock = driver_->lock();
    static_cast<void>(driver_->wait_uninterruptibly(lock, timeout, [&] { return pending_.span() == 0; }));
}

Result<> Sender::close(Timeout timeout) {
    Lock lock = driver_->lock();
    write();
    if (amqp::Link* link = recovering_link_.link()) {
        pending_.abort(*link);
    }
    Result<> closed = recovering_link_.close(lock, timeout);
    tell_receipts(lock);
    return closed;
}

}  // namespace ferry::client
