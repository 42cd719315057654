#include "client/core/connection_driver.hpp"

#include <algorithm>

#include "client/core/recovering_link.hpp"
#include "common/base/backoff.hpp"
#include "common/base/text.hpp"
#include "common/io/crypto/random.hpp"
#include "common/io/os/process_info.hpp"

namespace ferry::client {
namespace {

const ReasonCode<0> connection_is_closed{"connection-is-closed", "the connection is closed", "连接已关闭"};
const ReasonCode<2> gave_up_reconnecting{"gave-up-reconnecting", "{cause}; gave up reconnecting after {time}",
                                         "{cause}；重连 {time} 后已放弃"};
const ReasonCode<1> connection_has_ended{
    "connection-has-ended", "the connection to the node has ended: {cause}", "与节点的连接已结束：{cause}"};
const ReasonCode<1> lost_the_node{"lost-the-node", "lost the node: {cause}", "与节点的连接已中断：{cause}"};
const ReasonCode<2> other_node_answers{"other-node-answers", "node {name} answers in place of {expected}",
                                       "应答的是节点 {name}，而不是 {expected}"};
const ReasonCode<1> lost_for_good{"lost-for-good", "lost the node, and cannot connect again: {cause}",
                                  "与节点的连接已中断，且无法重新连接：{cause}"};

constexpr Duration watch_interval = 100ms;
// Waking the thread costs as much as several messages. So once a turn has found `min_burst_calls`, the next
// comes after an interval, or after `max_burst_calls`.
constexpr std::uint64_t min_burst_calls = 8;
constexpr std::uint64_t max_burst_calls = 256;
constexpr Duration burst_turn_interval = 1ms;
constexpr Duration max_sleep = 1h;
constexpr Duration shortest_redial_pause = 40ms;
constexpr Duration max_redial_pause = 2s;
// Each link has its own session, and a session that has just closed still counts against the node's limit.
constexpr std::size_t max_links_per_connection = 200;

amqp::Engine::Options engine_options(const Target& target, const std::string& container_id) {
    return {.side = amqp::Side::client,
            .container_id = container_id,
            .idle_timeout = target.silence,
            .properties = {{"product", "libferry"},
                           {"version", FERRY_VERSION},
                           {"process", printable(target.application.empty() ? io::program_path().filename()
                                                                            : target.application)},
                           {"pid", std::to_string(io::own_process_number())}}};
}

// Jitter: between half of the pause and all of it, so that a restarted node's clients do not reconnect at
// once.
Duration with_jitter(Duration pause) {
    return pause / 2 + pause * static_cast<unsigned char>(io::random_bytes(1)[0]) / 512;
}

}  // namespace

// State that only the I/O thread uses.
struct ConnectionDriver::ThreadState {
    io::Loop loop;
    Timer timer{loop, [] {}};
    std::unique_ptr<Transport> transport;
    bool logged_in = false;
    std::string container_id = "ferry-" + io::random_hex(8);
    Instant dial_at;
    Instant give_up_at = Instant::max();
    Duration pause = shortest_redial_pause;
};

ConnectionDriver::ConnectionDriver(Target target) : target_(std::move(target)) {}

Result<> ConnectionDriver::start() {
    thread_ = io::start_thread_without_signals([this] { run(); });
    Lock held = lock();
    return wait_uninterruptibly(held, std::nullopt, [&] { return generation_ > 0; }).map([](bool) {});
}

void ConnectionDriver::stop() {
    if (const Lock held = lock(); !ended_) {
        end(Error::of(Code::unavailable, connection_is_closed()));
        wake();
    }
    const std::lock_guard alone(stopping_mutex_);
    if (thread_.joinable()) {
        thread_.join();
    }
}

void ConnectionDriver::run() {
    std::unique_ptr<ThreadState> state;
    try {
        state = std::make_unique<ThreadState>();
    } catch (const std::exception& error) {
        const Lock held = lock();
        end({Code::failed, fmt::format("cannot start a connection: {}", error.what())});
        return;
    }
    if (target_.wait_for_node) {
        state->give_up_at = instant_now() + target_.timeout;
    }
    state->loop.run_until([&] {
        Lock held = lock();
        try {
            const Instant burst_due = follow_burst();
            state->timer.at(std::min(turn(*state), burst_due));
        } catch (const std::exception& error) {
            end({Code::failed, error.what()});
        }
        ++turns_;
        const bool ended = ended_;
        loop_ = ended ? nullptr : &state->loop;
        // Unlock first, so that a woken thread does not block on the mutex.
        held.unlock();
        notify();
        return ended;
    });
}

// Reads input, steps the links, and writes output. It repeats for as long as writing frees buffer space.
// Returns the time of the next turn.
Instant ConnectionDriver::turn(ThreadState& state) {
    for (;;) {
        const Instant now = instant_now();
        if (!ended_ && !connected_) {
            dial(state, now);
        }
        if (!ended_ && state.logged_in) {
            take_input(state, now);
        }
        const Instant due = std::min(step_links(now), now + max_sleep);
        const Instant dial_due =
            std::min(state.give_up_at, state.transport ? state.transport->deadline() : state.dial_at);
        if (ended_ || !state.logged_in) {
            return std::min(due, dial_due);
        }
        io::Stream& stream = state.transport->stream();
        const bool was_full = engine_->output_full();
        stream.drained() ? stream.write(engine_->take_output()) : engine_->gather_output();
        const Instant engine_due = engine_->next_deadline().value_or(Instant::max());
        if (engine_due > now && !(was_full && stream.drained())) {
            return std::min({due, engine_due, connected_ ? Instant::max() : dial_due});
        }
    }
}

void ConnectionDriver::dial(ThreadState& state, Instant now) {
    if (now >= state.give_up_at) {
        const Error why = trouble_.message.empty() ? no_answer(target_.timeout).value() : trouble_;
        end(generation_ == 0
                ? why
                : Error::of(Code::unavailable,
                            gave_up_reconnecting(why, format_duration(*target_.reconnect_within))));
        return;
    }
    if (!state.transport && now >= state.dial_at) {
        state.transport = std::make_unique<Transport>(state.loop, target_);
    }
    if (!state.transport || state.logged_in) {
        return;
    }
    const Result<bool> admitted = state.transport->log_in();
    if (!admitted) {
        lose(state, now, admitted.error());
    } else if (*admitted) {
        state.logged_in = true;
        engine_.emplace(engine_options(target_, state.container_id));
    }
}

void ConnectionDriver::take_input(ThreadState& state, Instant now) {
    Transport& transport = *state.transport;
    engine_->receive(transport.input());
    engine_->advance(now);
    if (const auto& ending = engine_->ending()) {
        transport.stream().write(engine_->take_output());
        lose(state, now, Error::of(Code::unavailable, connection_has_ended(amqp::to_error(ending->error))));
    } else if (transport.end()) {
        lose(state, now, Error::of(Code::unavailable, lost_the_node(*transport.end())));
    } else if (connected_) {
        return;
    } else if (engine_->opened()) {
        if (const Result<> taken = take_open(); !taken) {
            lose(state, now, taken.error());
        }
    } else if (now >= transport.deadline()) {
        lose(state, now, no_answer(target_.timeout).value());
    }
}

Result<> ConnectionDriver::take_open() {
    const std::string name = engine_->peer_container_id();
    if (generation_ == 0) {
        node_ = name;
    } else if (name != node_) {
        // Another node could not recognize the duplicates that we send after reconnecting.
        return fail(Code::unavailable, other_node_answers(quote(name), quote(node_)));
    }
    key_lifetime_ = parse_duration(engine_->peer_property(amqp::key_lifetime_property)).value_or(Duration());
    connected_ = true;
    ++generation_;
    return {};
}

void ConnectionDriver::lose(ThreadState& state, Instant now, Error why) {
    const bool refused = state.transport->login_refused();
    state.transport.reset();
    state.logged_in = false;
    if (std::exchange(connected_, false)) {
        state.pause = shortest_redial_pause;
        state.give_up_at = target_.reconnect_within ? now + *target_.reconnect_within : Instant::max();
    } else if (generation_ > 0) {
        why = Error::of(why.code, lost_for_good(why));
    }
    // A refused login is not retried, because the node would then slow down this host's other logins.
    if (refused || closing_ || !(generation_ == 0 ? target_.wait_for_node : reconnects())) {
        end(std::move(why));
        return;
    }
    trouble_ = generation_ == 0 ? std::move(why) : Error::of(Code::unavailable, why.reason());
    state.dial_at = now + with_jitter(state.pause);
    state.pause = next_backoff(state.pause, state.pause, max_redial_pause);
}

void ConnectionDriver::end(Error why) {
    trouble_ = std::move(why);
    connected_ = false;
    ended_ = true;
    static_cast<void>(step_links(instant_now()));
    notify();
}

Instant ConnectionDriver::step_links(Instant now) {
    Instant due = Instant::max();
    for (RecoveringLink* link : links_) {
        due = std::min(due, link->step(now));
    }
    return due;
}

void ConnectionDriver::wake() {
    if (loop_ != nullptr) {
        loop_->wake();
    }
}

void ConnectionDriver::wake_soon(std::uint64_t window) {
    if (++calls_since_turn_ >= std::min(window / 4, max_burst_calls) || !burst_end_) {
        wake();
    }
}

// Returns the time of the turn that sends what wake_soon() has left.
Instant ConnectionDriver::follow_burst() {
    const Instant now = instant_now();
    if (std::exchange(calls_since_turn_, 0) >= min_burst_calls) {
        burst_end_ = now + burst_turn_interval;
    } else if (burst_end_ && *burst_end_ <= now) {
        burst_end_.reset();
    }
    return burst_end_.value_or(Instant::max());
}

bool ConnectionDriver::cancelled(const Cancel& cancel) const {
    return (cancel && *cancel != 0) || (target_.cancel && *target_.cancel != 0);
}

Result<bool> ConnectionDriver::wait(Lock& lock, const Cancel& cancel, Timeout timeout,
                                    const std::function<bool()>& done) {
    bool interrupted = false;
    const Result<bool> over = wait_uninterruptibly(lock, timeout, [&] {
        if (done()) {
            return true;
        }
        interrupted = cancelled(cancel) || (keep_waiting_ && !keep_waiting_());
        return interrupted;
    });
    return interrupted ? interruption() : over;
}

Result<bool> ConnectionDriver::wait_uninterruptibly(Lock& lock, Timeout timeout,
                                                    const std::function<bool()>& done) {
    if (done()) {
        return true;
    }
    wake();
    const Deadline wait_deadline(timeout);
    while (!ended_ && !wait_deadline.over()) {
        const Duration slice = keep_waiting_ ? watch_interval : max_sleep;
        changed_.wait_for(lock, std::min(wait_deadline.left().value_or(slice), slice));
        if (done()) {
            return true;
        }
    }
    return ended_ ? Result<bool>(fail(trouble_)) : false;
}

Result<> ConnectionDriver::flush(Lock& lock) {
    return wait_uninterruptibly(lock, std::nullopt,
                                [&, before = turns_] { return turns_ > before && !ended_; })
        .map([](bool) {});
}

Result<> ConnectionDriver::close(Lock& lock, Timeout timeout) {
    closing_ = true;
    if (connected_) {
        engine_->close();
        const Result<bool> answered = wait_uninterruptibly(lock, timeout, [&] { return ended_; });
        if (answered && !*answered) {
            return no_answer(*timeout);
        }
    }
    return engine_ && engine_->ending() && engine_->ending()->orderly ? Result<>() : fail(trouble_);
}

Result<> ConnectionDriver::add(RecoveringLink& link) {
    if (links_.size() >= max_links_per_connection) {
        return fail(Code::full, "a connection may have {} senders, receivers and transactions at most",
                    max_links_per_connection);
    }
    links_.push_back(&link);
    return {};
}

void ConnectionDriver::remove(RecoveringLink& link) {
    std::erase(links_, &link);
}

}  // namespace ferry::client
