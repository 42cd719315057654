#include "client/wire.hpp"

#include <algorithm>

#include "amqp/sasl.hpp"
#include "io/connect.hpp"
#include "io/random.hpp"

namespace ferry::client {
namespace {

constexpr Duration node_idle_timeout = 2min;
constexpr Duration watch_interval = 100ms;

tl::unexpected<Error> no_answer(Duration timeout) {
    return fail(Code::timed_out, "the node did not answer within {}", format_duration(timeout));
}

}  // namespace

Result<> Wire::connect(const Target& target) {
    open_timeout_ = target.timeout;
    if (auto reached = dial(target).and_then([&] { return log_in(target); }); !reached) {
        return reached;
    }
    const bool local = !target.socket_path.empty();
    engine_.emplace(amqp::Engine::Options{.side = amqp::Side::client,
                                          .container_id = "ferry-" + io::random_hex(8),
                                          .idle_timeout = local ? Timeout() : node_idle_timeout});
    return wait(nullptr, open_timeout_, [&] { return engine_->opened(); }).and_then([&](bool opened) {
        return opened ? Result<>() : no_answer(open_timeout_);
    });
}

Result<> Wire::dial(const Target& target) {
    std::optional<Result<std::unique_ptr<io::Stream>>> dialled;
    if (!target.socket_path.empty()) {
        dialled = io::connect_unix(loop_, target.socket_path);
    } else {
        auto tls = target.tls ? io::client_tls(target.ca.empty() ? std::nullopt : std::optional(target.ca))
                              : io::SharedTls();
        if (!tls) {
            return fail(tls.error());
        }
        const auto attempt = io::connect_tcp(loop_, target.endpoint, {.timeout = target.timeout, .tls = *tls},
                                             [&](auto result) { dialled = std::move(result); });
        loop_.run_until([&] { return dialled.has_value(); });
    }
    if (!*dialled) {
        return fail(dialled->error());
    }
    stream_ = std::move(**dialled);
    stream_->start({.on_data = [this](std::string_view bytes) { input_ += bytes; },
                    .on_end = [this](const Error& why) { stream_end_ = why; }});
    return {};
}

Result<> Wire::log_in(const Target& target) {
    amqp::SaslClient sasl({target.user, target.password});
    Result<bool> admitted = false;
    const auto answered = [&] {
        if (admitted && !*admitted) {
            admitted = sasl.receive(input_);
            stream_->write(sasl.take_output());
        }
        return !admitted || *admitted || stream_end_;
    };
    if (!loop_.run_until(answered, target.timeout)) {
        return no_answer(target.timeout);
    }
    if (!admitted) {
        return fail(admitted.error().code == Code::forbidden ? Code::forbidden : Code::failed, "{}",
                    admitted.error().message);
    }
    return *admitted ? Result<>() : fail(Code::failed, "{} before the login", stream_end_->message);
}

// Takes in what has come, asks `done`, and sends; again, for as long as that alone makes room.
bool Wire::exchange(const std::function<bool()>& done) {
    for (;;) {
        const Instant now = io::read_clock().instant;
        engine_->receive(input_);
        engine_->advance(now);
        const bool finished = done();
        const bool was_full = engine_->output_full();
        stream_->drained() ? stream_->write(engine_->take_output()) : engine_->gather_output();
        const Instant due = engine_->next_deadline().value_or(Instant::max());
        if (finished || ended() || (due > now && !(was_full && stream_->drained()))) {
            timer_.start_at(std::min(due, now + watch_interval));
            return finished;
        }
    }
}

Result<bool> Wire::wait(const amqp::Link* link, Timeout timeout, const std::function<bool()>& done) {
    bool finished = false;
    bool interrupted = false;
    loop_.run_until(
        [&] {
            finished = finished || exchange(done);
            interrupted = !finished && keep_waiting_ && !keep_waiting_();
            return finished || interrupted || !health(link);
        },
        timeout);
    if (finished) {
        return true;
    }
    return interrupted ? fail(Code::failed, "interrupted") : health(link).map([] { return false; });
}

Result<> Wire::poll() {
    loop_.run_once();
    exchange([] { return false; });
    return health(nullptr);
}

Result<> Wire::health(const amqp::Link* link) const {
    if (const auto& ending = engine_->ending()) {
        return fail(Code::unavailable, "the connection to the node has ended: {}",
                    amqp::to_error(ending->error).message);
    }
    if (link != nullptr && link->ending()) {
        return fail(amqp::to_error(link->ending()->error));
    }
    if (stream_end_) {
        return fail(Code::unavailable, "lost the node: {}", stream_end_->message);
    }
    return {};
}

Result<std::shared_ptr<amqp::Link>> Wire::attach_sender(const std::string& address,
                                                        const std::vector<std::string>& capabilities) {
    return await_attach(engine_->attach(true, address, capabilities));
}

Result<std::shared_ptr<amqp::Link>> Wire::attach_receiver(const amqp::Source& source) {
    return await_attach(engine_->attach_receiver(source));
}

Result<std::shared_ptr<amqp::Link>> Wire::await_attach(std::shared_ptr<amqp::Link> link) {
    // A refusal is an attach without an address, and then a detach that says why.
    const auto accepted = wait(link.get(), open_timeout_,
                               [&] { return link->terminus() && !link->terminus()->address.empty(); });
    if (accepted && *accepted) {
        return link;
    }
    link->close();
    return accepted ? no_answer(open_timeout_) : fail(accepted.error());
}

Result<> Wire::await_answer(const std::optional<amqp::Ending>& answer, Timeout timeout) {
    if (!loop_.run_until([&] { return exchange([&] { return answer.has_value(); }) || ended(); }, timeout)) {
        return no_answer(*timeout);
    }
    if (answer && answer->orderly) {
        return {};
    }
    return health(nullptr).and_then([&] { return Result<>(fail(amqp::to_error(answer->error))); });
}

Result<> Wire::detach(amqp::Link& link, Timeout timeout) {
    link.close();
    return await_answer(link.ending(), timeout);
}

Result<> Wire::close(Timeout timeout) {
    engine_->close();
    return await_answer(engine_->ending(), timeout);
}

}  // namespace ferry::client
