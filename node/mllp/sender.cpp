#include "node/mllp/sender.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "io/connect.hpp"

namespace ferry::node::mllp {
namespace {

constexpr Duration first_pause = 500ms;
// Of an answer, only so much is looked at.
constexpr std::size_t max_answer_bytes = 64 * kibibyte;
// An answer that is not waited for means a repeat after the restart.
constexpr Duration sender_stop_grace = 5s;
constexpr int writes_per_step = 32;

}  // namespace

Sender::Sender(Roster::Wake wake, const Surroundings& around, config::MllpSender settings)
    : wake_(wake), around_(around), settings_(std::move(settings)) {}

bool Sender::step(Now now) {
    now_ = now;
    read_answers();
    if (stopping_) {
        stop_at_ = stop_at_.value_or(now.instant + sender_stop_grace);
        if (!in_flight() || now.instant >= *stop_at_) {
            settle(in_flight() ? broker::Outcome::failed : broker::Outcome::released);
            consumer_.reset();
            dialling_.reset();
            wire_.reset();
            return false;
        }
    }
    if (phase_ == Phase::pausing && late()) {
        enter(Phase::idle);
    }
    if (phase_ == Phase::idle) {
        take_message();
    }
    if (phase_ == Phase::checking) {
        check_message();
    }
    if (phase_ == Phase::connecting) {
        connect();
    }
    if (phase_ == Phase::writing) {
        write_message();
    }
    if (in_flight()) {
        await_answer();
    }
    return true;
}

void Sender::enter(Phase phase, std::optional<Duration> time_limit) {
    phase_ = phase;
    deadline_ = time_limit ? std::optional(now_.instant + *time_limit) : std::nullopt;
}

void Sender::take_message() {
    if (!consumer_ || consumer_->ended()) {
        auto opened = around_.applications.open_consumer({}, {.address = settings_.queue}, wake_);
        if (!opened) {
            go_down("no-queue", opened.error().message, "see to the queue, or to its other receivers");
            return;
        }
        consumer_ = std::move(*opened);
    }
    consumer_->set_credit(1);
    if (std::optional<broker::Delivery> delivery = consumer_->next()) {
        message_.emplace(*consumer_, std::move(*delivery), settings_.charset);
        enter(Phase::checking);
    } else if (consumer_->exhausted()) {
        waiting_.reset();
    }
}

void Sender::check_message() {
    const Result<bool> fit = message_->check();
    if (!fit) {
        ++refused_;
        finish_message(broker::Outcome::rejected, "it cannot be sent over MLLP: " + fit.error().message);
    } else if (*fit) {
        // A receiver may answer twice, with CA and then AA. The second must not pass for this message's.
        if (wire_ && wire_->last_control_id == message_->header().field(msh::control_id)) {
            wire_.reset();
        }
        enter(Phase::connecting);
    }
}

void Sender::connect() {
    if (!wire_ && !dialling_) {
        dialling_ = io::connect_tcp(around_.loop, settings_.endpoint,
                                    {.timeout = settings_.timeout, .tcp = paced_tcp_options},
                                    [this](Result<std::unique_ptr<io::Stream>> stream) {
                                        dialled_ = std::move(stream);
                                        wake_();
                                    });
    }
    if (auto stream = std::exchange(dialled_, std::nullopt)) {
        dialling_.reset();
        if (!*stream) {
            settle(broker::Outcome::released);
            go_down("unreachable", "cannot connect: " + stream->error().message,
                    "check that the receiver runs and listens there; nothing is lost meanwhile");
            return;
        }
        wire_.emplace(std::move(**stream), wake_);
    }
    if (wire_) {
        stray_answer_.clear();
        enter(Phase::writing, settings_.timeout);
    }
}

void Sender::write_message() {
    for (int writes = 0; phase_ == Phase::writing && wire_->stream->drained(); ++writes) {
        if (writes == writes_per_step) {
            wake_();
            return;
        }
        const Result<std::string> piece = message_->take();
        if (!piece) {  // it has been quarantined, and a frame without its end is dropped
            wire_.reset();
            finish_message(broker::Outcome::failed);
            return;
        }
        if (piece->empty()) {
            deadline_.reset();  // the disk is no fault of the receiver's
            return;
        }
        wire_->stream->write(*piece);
        enter(message_->all_taken() ? Phase::awaiting : Phase::writing, settings_.timeout);
    }
}

void Sender::await_answer() {
    const Header& header = message_->header();
    const bool silent =
        settings_.acknowledge == config::Acknowledge::as_asked && !asks_for_answer(header, true);
    if (silent && phase_ == Phase::awaiting && wire_->stream->drained() &&
        (late() || !asks_for_answer(header, false))) {
        hear({"AA", header.field(msh::control_id)});
    } else if (late()) {
        const std::string why =
            fmt::format("no acknowledgement of {} came within {}{}", quote(header.field(msh::control_id)),
                        format_duration(settings_.timeout), stray_answer_);
        const std::string advice =
            asks_for_answer(header, true)
                ? "look at the receiver's log, or raise `timeout`; the message will be sent again"
                : "the message asks for none in MSH-15; if the receiver obeys that, set `acknowledge: "
                  "as-asked`";
        wire_.reset();
        settle(broker::Outcome::failed);
        go_down("no-answer", why, advice);
    }
}

void Sender::read_answers() {
    while (wire_ && !wire_->inflow.empty()) {
        const Result<Deframer::Piece> piece = wire_->deframer.take(wire_->inflow.unused());
        if (!piece) {
            lose_connection(piece.error().message);
            return;
        }
        wire_->answer += piece->bytes.substr(0, max_answer_bytes - wire_->answer.size());
        if (!piece->last) {
            continue;
        }
        const std::string bytes = std::exchange(wire_->answer, {});
        if (!in_flight()) {
            continue;
        }
        if (const auto answer = read_acknowledgement(bytes, message_->header().charset())) {
            hear(*answer);
        } else {
            stray_answer_ = "; an answer had no MSA segment with a known code";
        }
    }
    if (wire_ && wire_->inflow.end()) {
        lose_connection(std::string(wire_->inflow.end()->message));
    } else if (wire_) {
        wire_->inflow.tidy();
    }
}

void Sender::hear(const Acknowledgement& answer) {
    const std::string control_id = message_->header().field(msh::control_id);
    // A receiver that cannot read a message cannot name it either.
    const bool named = answer.control_id == control_id || (answer.control_id.empty() && !answer.positive());
    if (!named || (answer.positive() && phase_ != Phase::awaiting)) {
        stray_answer_ = fmt::format("; an answer was for {}", quote(answer.control_id));
        return;
    }
    wire_->last_control_id = control_id;
    come_up();
    if (answer.positive()) {
        ++messages_;
        finish_message(broker::Outcome::accepted);
    } else {
        hear_rejection(answer);
    }
}

void Sender::hear_rejection(const Acknowledgement& answer) {
    if (phase_ == Phase::writing) {
        wire_.reset();
    }
    const std::string control_id = quote(message_->header().field(msh::control_id));
    const std::string why =
        fmt::format("the receiver answered {} to {}{}", answer.code, control_id,
                    answer.text.empty() ? "" : ": " + quote(message_->header().unescape(answer.text)));
    const std::string tag = message_->delivery().tag;
    if (std::exchange(rejected_tag_, tag) != tag || !settings_.holds_rejected) {
        ++refused_;
        raise("mllp.rejected", Level::warning,
              settings_.holds_rejected ? "holds a message" : "dead-letters a message", why);
    }
    if (!settings_.holds_rejected) {
        finish_message(broker::Outcome::rejected, why);
        return;
    }
    waiting_ = {
        "rejected", why,
        fmt::format("it is tried again, and those behind it wait; mend the receiver, or take it out with "
                    "`ferry queue move {} OTHER-QUEUE --id {}`",
                    settings_.queue, tag)};
    settle(broker::Outcome::failed);
    pause();
}

void Sender::lose_connection(const std::string& why) {
    const bool was_used = wire_->last_control_id.has_value();
    wire_.reset();
    if (!in_flight()) {
        return;
    }
    // Many receivers hang up after each message, or when idle, and that may cross with this one.
    settle(was_used ? broker::Outcome::released : broker::Outcome::failed);
    if (was_used) {
        enter(Phase::idle);
    } else {
        go_down("no-answer", why + " before it acknowledged",
                "look at the receiver's log; the message will be sent again");
    }
}

void Sender::settle(broker::Outcome outcome, const std::string& reason) {
    if (message_) {
        consumer_->settle(message_->delivery().id, outcome, reason);
        message_.reset();
    }
}

void Sender::finish_message(broker::Outcome outcome, const std::string& reason) {
    settle(outcome, reason);
    waiting_.reset();
    pause_ = {};
    enter(Phase::syncing);
    around_.applications.when_synced(lifeline_.guard([this] {
        phase_ = Phase::idle;
        wake_();
    }));
}

void Sender::go_down(const std::string& code, const std::string& why, const std::string& advice) {
    if (!std::exchange(down_, true)) {
        raise("mllp.down", Level::warning, "is down", why);
    }
    waiting_ = {code, why, advice};
    pause();
}

void Sender::come_up() {
    if (std::exchange(down_, false)) {
        raise("mllp.up", Level::info, "gets answers again");
    }
}

void Sender::pause() {
    pause_ = std::min(std::max(2 * pause_, first_pause), settings_.retry);
    enter(Phase::pausing, pause_);
}

void Sender::raise(const std::string& name, Level level, const std::string& what, const std::string& reason) {
    const std::string endpoint = settings_.endpoint.text();
    Event event{name,
                level,
                fmt::format("the MLLP sender from {} to {} {}", quote(settings_.queue), endpoint, what),
                {{"endpoint", endpoint}, {"queue", settings_.queue}}};
    if (!reason.empty()) {
        event.text += ": " + reason;
        event.details.emplace_back("reason", reason);
    }
    around_.applications.raise(std::move(event));
}

MllpStatus Sender::status() const {
    std::string state = phase_ == Phase::idle ? "idle" : "sending";
    if (waiting_) {
        state = down_ ? "down" : "held";
    }
    return {"sender", settings_.endpoint.text(), settings_.queue, state, wire_ ? 1U : 0U, messages_, refused_,
            waiting_};
}

}  // namespace ferry::node::mllp
