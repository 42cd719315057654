#include "client/receiver.hpp"

#include <algorithm>

#include "client/wire.hpp"

namespace ferry::client {
namespace {

constexpr std::uint64_t grant_batch = 64;
constexpr Duration drain_timeout = 5s;

}  // namespace

Result<std::unique_ptr<Receiver>> Receiver::open(Connection& connection, const amqp::Source& source,
                                                 Options options) {
    return connection.wire_->attach_receiver(source).map([&](std::shared_ptr<amqp::Link> link) {
        return std::make_unique<Receiver>(*connection.wire_, std::move(link), options);
    });
}

Receiver::Receiver(Wire& wire, std::shared_ptr<amqp::Link> link, Options options)
    : wire_(wire), link_(std::move(link)), options_(options) {
    grant_credit();
}

Receiver::~Receiver() {
    link_->close();
}

void Receiver::grant_credit() {
    const std::uint64_t open = link_->credit() + link_->unread_messages();
    const std::uint64_t more = minus(std::min(options_.prefetch, minus(options_.limit, taken_)), open);
    if (more > 0 && more >= std::min(open, grant_batch)) {
        link_->grant(more);
    }
}

Result<bool> Receiver::ready(Timeout timeout) {
    while (more_parts_) {
        if (const auto skipped = next_part(); !skipped) {
            return fail(skipped.error());
        }
    }
    grant_credit();
    const auto there = [&] {
        return link_->readable() && (options_.read_after_end || (!link_->ending() && !wire_.ended()));
    };
    return there() ? true : wire_.wait(link_.get(), timeout, there);
}

Result<bool> Receiver::drain() {
    link_->drain();
    return wire_
        .wait(link_.get(), drain_timeout,
              [&] { return link_->readable() || (link_->credit() == 0 && !link_->ending()); })
        .and_then([&](bool answered) -> Result<bool> {
            if (!answered) {
                return fail(Code::timed_out, "the node has stopped answering");
            }
            return link_->readable();
        });
}

Result<const Received*> Receiver::next(Timeout timeout) {
    const auto coming = ready(timeout).and_then([&](bool there) { return there ? true : drain(); });
    if (!coming) {
        return fail(coming.error());
    }
    if (!*coming) {
        return nullptr;
    }
    return read_head().map([&]() -> const Received* { return &received_; });
}

Result<amqp::Part> Receiver::next_part() {
    if (!link_->readable()) {
        if (const auto there = wire_.wait(link_.get(), std::nullopt, [&] { return link_->readable(); });
            !there) {
            return fail(there.error());
        }
    }
    amqp::Part part = *link_->read();
    more_parts_ = !part.last;
    if (part.aborted) {
        return fail(Code::failed, "the server took back a message that it had begun to send");
    }
    taken_ += part.last ? 1 : 0;
    return part;
}

Result<> Receiver::read_head() {
    head_bytes_.clear();
    body_ = {};
    for (;;) {
        const auto part = next_part();
        if (!part) {
            return fail(part.error());
        }
        head_bytes_ += part->bytes;
        const auto head = amqp::scan_head(head_bytes_, part->last, amqp::max_delivered_head_bytes);
        if (!head) {
            return fail(Code::failed, "{}", head.error().message);
        }
        if (*head) {
            received_ = {part->id, **head};
            unread_ = std::string_view(head_bytes_).substr((*head)->body_offset);
            return {};
        }
    }
}

Result<std::string_view> Receiver::read() {
    while (!unread_.empty() || more_parts_) {
        if (unread_.empty()) {
            auto part = next_part();
            if (!part) {
                return fail(part.error());
            }
            part_bytes_ = std::move(part->bytes);
            unread_ = part_bytes_;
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
            return fail(Code::too_large, "the message's body is larger than {}", format_size(max_bytes));
        }
        body += *piece;
    }
}

void Receiver::accept(std::uint64_t number) {
    link_->settle(number, {.state = amqp::State::accepted});
}

void Receiver::put_back(std::uint64_t number) {
    link_->settle(number, {.state = amqp::State::modified, .failed = true});
}

void Receiver::pass_over(std::uint64_t number) {
    link_->settle(number, {.state = amqp::State::modified, .failed = true, .undeliverable_here = true});
    options_.limit = plus(options_.limit, 1);
}

void Receiver::reject(std::uint64_t number, const Error& why) {
    link_->settle(number, {.state = amqp::State::rejected, .error = amqp::to_condition(why)});
    options_.limit = plus(options_.limit, 1);
}

Result<> Receiver::close(Timeout timeout) {
    return wire_.detach(*link_, timeout);
}

}  // namespace ferry::client
