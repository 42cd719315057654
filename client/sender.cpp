#include "client/sender.hpp"

#include <algorithm>

#include "amqp/message.hpp"
#include "amqp/writer.hpp"
#include "base/text.hpp"
#include "client/wire.hpp"
#include "io/random.hpp"

namespace ferry::client {
namespace {

// As much as AMQP allows, since some clients keep only a body's last section.
constexpr std::uint64_t max_section_bytes = UINT32_MAX;
// Lets the node start on some messages while more are being made.
constexpr std::uint64_t messages_per_write = 128;
constexpr Duration idle_interval = 2s;

}  // namespace

Result<std::unique_ptr<Sender>> Sender::open(Connection& connection, const std::string& address,
                                             Options options) {
    std::vector<std::string> capabilities;
    if (options.await_arrival) {
        capabilities.emplace_back(amqp::await_arrival_capability);
    }
    if (options.tell_repeats) {
        capabilities.emplace_back(amqp::tell_repeats_capability);
    }
    auto link = connection.wire_->attach_sender(address, capabilities);
    if (!link) {
        return fail(link.error());
    }
    if (options.await_arrival && !(*link)->terminus()->has(amqp::await_arrival_capability)) {
        (*link)->close();
        return fail(Code::failed, "the server does not report arrivals");
    }
    options.tell_repeats = options.tell_repeats && (*link)->terminus()->has(amqp::tell_repeats_capability);
    return std::make_unique<Sender>(*connection.wire_, std::move(*link), std::move(options));
}

Sender::Sender(Wire& wire, std::shared_ptr<amqp::Link> link, Options options)
    : wire_(wire), link_(std::move(link)), options_(std::move(options)), id_prefix_(io::random_hex(12)) {
    if (const std::string& address = link_->terminus()->address; address.starts_with(topic_prefix)) {
        topic_ = address;
    }
}

Sender::~Sender() {
    link_->close();
}

std::string Sender::id_of(std::uint64_t number) const {
    return fmt::format("{}-{}", id_prefix_, number + 1);
}

Result<std::string> Sender::send_text(const Envelope& envelope, std::string_view text) {
    if (text.size() > max_section_bytes) {
        return fail(Code::too_large, "a text must be under 4 GiB");
    }
    auto id = start(envelope, amqp::text_section(text));
    if (id) {
        end();
    }
    return id;
}

Result<std::string> Sender::begin(const Envelope& envelope, std::uint64_t size) {
    left_in_section_ = std::min(size, max_section_bytes);
    auto id = start(envelope, amqp::data_prefix(left_in_section_));
    left_in_body_ = id ? size : 0;
    return id;
}

Result<std::string> Sender::start(const Envelope& envelope, std::string_view body) {
    FERRY_ASSERT(!writing_);
    const bool pause = begun_ % messages_per_write == messages_per_write - 1;
    if (auto ready = pause ? poll() : Result<>(); !ready) {
        return fail(ready.error());
    }
    if (auto ready = link_->can_begin() ? Result<>() : wait_for([&] { return link_->can_begin(); }); !ready) {
        return fail(ready.error());
    }
    amqp::NewHead head{.priority = envelope.priority,
                       .time_to_live = envelope.time_to_live,
                       .now = envelope.time_to_live ? io::read_clock().wall : WallTime(),
                       .id = envelope.id.empty() ? id_of(begun_) : envelope.id,
                       .encoded_correlation_id = envelope.correlation_id.empty()
                                                     ? ""
                                                     : amqp::Writer().string(envelope.correlation_id).take(),
                       .properties = envelope.properties,
                       .encoded_properties = envelope.typed_properties,
                       .durable = envelope.persistent,
                       .delay = envelope.delay,
                       .to = topic_,
                       .subject = envelope.subject,
                       .reply_to = envelope.reply_to,
                       .content_type = envelope.content_type,
                       .group = envelope.group};
    open_.emplace_hint(open_.end(), link_->begin(), false);
    ++begun_;
    writing_ = true;
    refused_midway_.reset();
    return put(amqp::encode_head(head)).and_then([&] { return put(body); }).map([&] {
        return std::move(head.id);
    });
}

Result<> Sender::write(std::string_view bytes) {
    FERRY_ASSERT(writing_ && bytes.size() <= left_in_body_);
    Result<> result;
    while (result && !bytes.empty()) {
        if (left_in_section_ == 0) {
            left_in_section_ = std::min(left_in_body_, max_section_bytes);
            result = put(amqp::data_prefix(left_in_section_));
            continue;
        }
        const std::string_view piece = bytes.substr(0, left_in_section_);
        bytes.remove_prefix(piece.size());
        left_in_section_ -= piece.size();
        left_in_body_ -= piece.size();
        result = put(piece);
    }
    return result;
}

Result<> Sender::put(std::string_view bytes) {
    const auto moved = [&] {
        const std::size_t taken = link_->write(bytes);
        bytes.remove_prefix(taken);
        return taken > 0 || refused_midway_;
    };
    moved();
    Result<> result;
    while (result && !bytes.empty() && !refused_midway_) {
        result = wait_for(moved);
    }
    if (refused_midway_) {
        result = fail(*refused_midway_);
    }
    if (!result) {
        abort();
    }
    return result;
}

void Sender::end() {
    FERRY_ASSERT(writing_ && left_in_body_ == 0);
    writing_ = false;
    link_->end();
}

void Sender::abort() {
    if (std::exchange(writing_, false)) {
        link_->abort();
        open_.erase(begun_ - 1);
        left_in_body_ = 0;
    }
}

// A receipt counts as movement, and starts the time again.
Result<> Sender::wait_for(const std::function<bool()>& done) {
    bool finished = false;
    Duration idle{};
    while (!finished) {
        Timeout span = options_.timeout ? Timeout(*options_.timeout - idle) : std::nullopt;
        if (options_.on_idle) {
            span = std::min(span.value_or(idle_interval), idle_interval);
        }
        const auto moved = wire_.wait(link_.get(), span, [&] {
            const bool heard = take_receipts();
            finished = done();
            return heard || finished;
        });
        if (!moved) {
            return fail(moved.error());
        }
        idle = *moved ? Duration() : idle + *span;
        if (!*moved && options_.timeout && idle >= *options_.timeout) {
            return fail(Code::timed_out, "timed out after {}", format_duration(*options_.timeout));
        }
        if (!*moved) {
            options_.on_idle();
        }
    }
    return {};
}

Result<> Sender::poll() {
    Result<> polled = wire_.poll();
    take_receipts();
    return polled;
}

Result<> Sender::flush() {
    return wait_for([&] { return open_.empty(); }).and_then([&] {
        return first_failure_ ? fail(*first_failure_) : Result<>();
    });
}

Result<> Sender::close(Timeout timeout) {
    abort();
    Result<> closed = wire_.detach(*link_, timeout);
    take_receipts();
    return closed;
}

bool Sender::take_receipts() {
    bool any = false;
    while (const auto heard = link_->poll_disposition()) {
        const auto& [number, said] = *heard;
        const auto message = open_.find(number);
        if (message == open_.end() || said.state == amqp::State::none) {
            continue;
        }
        any = true;
        const bool dead = said.error.name == amqp::condition::not_arrived;
        const bool repeated = options_.tell_repeats && said.state == amqp::State::modified;
        const bool committed = said.state == amqp::State::accepted || dead || repeated ||
                               (options_.await_arrival && said.state == amqp::State::received);
        if (committed && !std::exchange(message->second, true)) {
            report(number, Receipt::Kind::committed, {}, repeated);
        }
        if (said.state == amqp::State::received) {
            continue;
        }
        open_.erase(message);
        if (said.state == amqp::State::rejected) {
            report(number, dead ? Receipt::Kind::dead : Receipt::Kind::refused, amqp::to_error(said.error));
        } else if (committed && options_.await_arrival) {
            report(number, Receipt::Kind::arrived, {}, repeated);
        } else if (!committed && !first_failure_) {
            first_failure_ = Error{Code::failed, "the node gave a message back without confirming it"};
        }
    }
    return any;
}

void Sender::report(std::uint64_t number, Receipt::Kind kind, const Error& error, bool repeated) {
    if (kind == Receipt::Kind::refused || kind == Receipt::Kind::dead) {
        first_failure_ = first_failure_.value_or(error);
        if (writing_ && number == begun_ - 1) {
            refused_midway_ = error;
        }
    }
    if (options_.on_receipt) {
        options_.on_receipt({number, kind, error, repeated});
    }
}

}  // namespace ferry::client
