#include "node/gateway/mllp/sender.hpp"

#include <algorithm>

#include "common/base/backoff.hpp"
#include "common/base/text.hpp"
#include "common/io/net/connect.hpp"
#include "node/gateway/mllp/answer.hpp"

namespace ferry::node::mllp {
namespace {

const ReasonCode<0> advice_mllp_queue{"advice-mllp-queue", "see to the queue, or to its other receivers",
                                      "请检查该队列及其他接收方"};
const ReasonCode<1> unfit_for_mllp{"unfit-for-mllp", "it cannot be sent over MLLP: {cause}",
                                   "无法通过 MLLP 发送：{cause}"};
const ReasonCode<1> mllp_cannot_connect{"mllp-cannot-connect", "cannot connect: {cause}",
                                        "无法连接：{cause}"};
const ReasonCode<0> advice_mllp_unreachable{
    "advice-mllp-unreachable", "check that the receiver runs and listens there; nothing is lost meanwhile",
    "请检查接收系统是否在运行并在该地址监听；在此期间消息不会丢失"};
const ReasonCode<2> no_acknowledgement{"no-acknowledgement", "no acknowledgement of {id} came within {time}",
                                       "{time} 内未收到对 {id} 的确认"};
const ReasonCode<0> advice_mllp_timeout{
    "advice-mllp-timeout", "look at the receiver's log, or raise `timeout`; the message will be sent again",
    "请查看接收系统的日志，或调高 `timeout`；消息会自动重发"};
const ReasonCode<0> advice_mllp_as_asked{
    "advice-mllp-as-asked",
    "the message asks for none in MSH-15; if the receiver obeys that, set `acknowledge: as-asked`",
    "该消息在 MSH-15 中声明不需要确认；如果接收系统遵守这一点，请设置 `acknowledge: as-asked`"};
const ReasonCode<1> answer_without_msa{
    "answer-without-msa", "; an answer had no MSA segment with a known code, and began with {bytes}",
    "；有一个应答缺少带已知代码的 MSA 段，其开头为 {bytes}"};
const ReasonCode<0> answer_too_early{"answer-too-early", "; an answer came before the message's end",
                                     "；有一个应答在消息发完之前就到了"};
const ReasonCode<1> answer_for_other{"answer-for-other", "; an answer was for {id}",
                                     "；有一个应答针对的是 {id}"};
const ReasonCode<4> receiver_answered{"receiver-answered",
                                      "the receiver answered {answer} to {id}{position}{words}",
                                      "接收方对 {id} 的应答是 {answer}{position}{words}"};
const ReasonCode<2> position_in_batch{"position-in-batch", " (message {number} of {count})",
                                      "（第 {number} 条，共 {count} 条）"};
const ReasonCode<2> advice_mllp_rejected{"advice-mllp-rejected",
                                         "it is tried again, and those behind it wait; mend the receiver, or "
                                         "take it out with `ferry queue move {queue} OTHER-QUEUE --id {id}`",
                                         "该消息会被重试，其后的消息将等待；请修复接收系统，或用 `ferry "
                                         "queue move {queue} 其他队列 --id {id}` 将其移走"};
const ReasonCode<1> ended_before_acknowledging{"ended-before-acknowledging", "{cause} before it acknowledged",
                                               "确认之前：{cause}"};
const ReasonCode<0> advice_mllp_lost{"advice-mllp-lost",
                                     "look at the receiver's log; the message will be sent again",
                                     "请查看接收系统的日志；消息会自动重发"};
const ReasonCode<3> advice_mllp_wrong_id{
    "advice-mllp-wrong-id",
    "the receiver may have the message, which is {retries}; if it never repeats MSH-10 in MSA-2, set "
    "`ack_id: ignore`, or else take the message out with `ferry queue move {queue} OTHER-QUEUE --id {id}`",
    "接收系统可能已收到该消息，它{retries}；如果接收系统从不在 MSA-2 中回填 MSH-10，请设置 `ack_id: "
    "ignore`，否则请用 `ferry queue move {queue} 其他队列 --id {id}` 将其移走"};
const ReasonCode<0> not_sent_again{"not-sent-again", "not sent again", "不会再重发"};
const ReasonCode<1> sent_at_most{"sent-at-most", "sent {count} times at most", "最多发送 {count} 次"};
const ReasonCode<2> accepted_part_of_batch{"accepted-part-of-batch",
                                           "it accepted {accepted} of the {count} messages",
                                           "它接受了 {count} 条消息中的 {accepted} 条"};
const ReasonCode<1> answer_too_large{"answer-too-large", "the receiver's answer is larger than {limit}",
                                     "接收方的应答超过 {limit}"};
const ReasonCode<2> with_stray_answer{"with-stray-answer", "{cause}{answer}", "{cause}{answer}"};

constexpr Duration first_pause = 500ms;
constexpr std::size_t max_unsent_commit_bytes = 64 * kibibyte;
// A stop waits this long for an answer. Without the answer, the message is sent again after the restart.
constexpr Duration sender_stop_grace = 5s;
constexpr int writes_per_step = 32;
// For a message that may have been seen, but is not to blame: it does not count toward `max_deliveries`.
constexpr broker::Outcome not_its_fault = broker::Outcome::interrupted;
constexpr Duration second_answer_grace = 1s;
// The receiver has probably stored the message each time, so more attempts would only add copies.
constexpr int max_unconfirmed_attempts = 3;
constexpr std::size_t rejection_reports_per_message = 10;
constexpr std::size_t max_rejection_reports = 10'000;

}  // namespace

Sender::Sender(TaskSet::Wake wake, const GatewayContext& context, config::MllpSender settings)
    : wake_(wake), context_(context), settings_(std::move(settings)) {}

bool Sender::step(Now now) {
    now_ = now;
    read_answers();
    replies_.step(now.instant);
    if (stopping_) {
        stop_at_ = stop_at_.value_or(now.instant + sender_stop_grace);
        if ((!in_flight() && replies_.idle()) || now.instant >= *stop_at_) {
            settle(in_flight() ? not_its_fault : broker::Outcome::released);
            consumer_.reset();
            dialling_.reset();
            connection_.reset();
            return false;
        }
        if (!in_flight()) {
            deadline_.reset();
            return true;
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
    if (phase_ == Phase::selecting) {
        select_message();
    }
    if (phase_ == Phase::draining &&
        (late() || !connection_ || !connection_->correlator.expects_second_answer())) {
        connection_.reset();
        enter(Phase::connecting);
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
        auto opened =
            context_.client_api.open_consumer({}, {.address = settings_.queue, .backs_off = false}, wake_);
        if (!opened) {
            go_down("no-queue", opened.error().reason(), advice_mllp_queue());
            return;
        }
        consumer_ = std::move(*opened);
    }
    consumer_->set_credit(1);
    if (std::optional<broker::Delivery> delivery = consumer_->next()) {
        expires_at_ = delivery->time_to_live ? now_.instant + *delivery->time_to_live : Instant::max();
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
        finish_message(broker::Outcome::rejected, unfit_for_mllp(fit.error()));
    } else if (*fit) {
        checkpoint_ = message_->message_count() > 1
                          ? Checkpoint::load(context_.gateway_api, settings_.queue, message_->identity())
                          : Checkpoint{.body = message_->identity()};
        if (checkpoint_.answered >= message_->message_count()) {
            checkpoint_ = {.body = message_->identity()};
        }
        return_path_.reset();
        if (auto to = ReplyAddress::of(message_->body(), {std::string(answers_queue) + "@*"})) {
            const bool awaited =
                to->is_temporary() || !message_->body().property(awaits_answer_property).empty();
            return_path_ = {std::move(*to), awaited};
        }
        enter(Phase::selecting);
    }
}

void Sender::select_message() {
    if (unconfirmed_attempts_ >= max_unconfirmed_attempts && unconfirmed_position_ == position()) {
        settle(broker::Outcome::released);
        waiting_ = unconfirmed_reason_;
        pause();
        return;
    }
    message_->select(checkpoint_.answered);
    if (connection_ && connection_->correlator.needs_new_connection(message_->header(), return_path_)) {
        enter(Phase::draining, std::min(second_answer_grace, settings_.timeout));
    } else {
        enter(Phase::connecting);
    }
}

void Sender::connect() {
    if (!connection_ && !dialling_) {
        dialling_ = io::connect_tcp(context_.loop, settings_.endpoint,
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
            go_down("unreachable", mllp_cannot_connect(stream->error()), advice_mllp_unreachable());
            return;
        }
        connection_.emplace(std::move(**stream), wake_, settings_.checks_ack_id);
    }
    if (connection_ &&
        now_.instant >= expires_at_) {  // while it was dialling; the queue makes it a dead letter
        finish_message(broker::Outcome::released);
    } else if (connection_) {
        stray_answer_ = {};
        stray_was_positive_ = false;
        connection_->charset = message_->header().charset();
        connection_->reports_left =
            std::min(connection_->reports_left + rejection_reports_per_message, max_rejection_reports);
        enter(Phase::writing, settings_.timeout);
    }
}

void Sender::write_message() {
    for (int writes = 0; phase_ == Phase::writing && connection_->stream->drained(); ++writes) {
        if (writes == writes_per_step) {
            wake_();
            return;
        }
        const Result<std::string> piece = message_->take();
        if (!piece) {  // the message has been quarantined; the receiver drops a frame that has no end
            connection_.reset();
            finish_message(broker::Outcome::failed);
            return;
        }
        if (piece->empty()) {
            deadline_.reset();  // time spent waiting for the disk does not count against the receiver
            return;
        }
        connection_->stream->write(*piece);
        enter(message_->all_taken() ? Phase::awaiting : Phase::writing, settings_.timeout);
    }
}

void Sender::await_answer() {
    const Header& header = message_->header();
    const bool silent = !waits_for_application(header) &&
                        settings_.acknowledge == config::Acknowledge::as_asked &&
                        !asks_for_answer(header, true);
    if (silent && phase_ == Phase::awaiting && connection_->stream->drained() &&
        (late() || !asks_for_answer(header, false))) {
        handle_answer({"AA", header.field(msh::control_id)});
    } else if (late()) {
        const Reason why =
            no_acknowledgement(quote(header.field(msh::control_id)), format_duration(settings_.timeout));
        const Reason advice = asks_for_answer(header, true) ? advice_mllp_timeout() : advice_mllp_as_asked();
        connection_.reset();
        end_unanswered_attempt(why, advice);
    }
}

void Sender::read_answers() {
    while (connection_ && !connection_->input.empty()) {
        const Result<Deframer::Piece> piece = connection_->deframer.take(connection_->input.unused());
        if (!piece) {
            lose_connection(piece.error().reason());
            return;
        }
        connection_->answer += piece->bytes.substr(0, max_reply_bytes + 1 - connection_->answer.size());
        if (!piece->last) {
            continue;
        }
        answer_ = std::exchange(connection_->answer, {});
        const std::string_view bytes = answer_;
        const std::vector<Acknowledgement> answers = read_acknowledgements(bytes, connection_->charset);
        if (answers.empty() && !trimmed(bytes).empty() && !stray_was_positive_) {
            stray_answer_ = answer_without_msa(first_bytes(bytes));
        }
        for (std::size_t index = 0; connection_ && index < answers.size(); ++index) {
            route_answer(answers[index]);
        }
        answer_ = {};
    }
    if (connection_ && phase_ != Phase::writing && !connection_->commits.empty()) {
        connection_->stream->write(std::exchange(connection_->commits, {}));
    }
    if (connection_ && connection_->input.end()) {
        lose_connection(connection_->input.end()->reason());
    } else if (connection_) {
        connection_->input.tidy();
    }
}

void Sender::route_answer(const Acknowledgement& answer) {
    using Kind = Correlator::Match::Kind;
    const Correlator::Match match =
        connection_->correlator.match(answer, in_flight() ? &message_->header() : nullptr);
    // In enhanced mode the application's answer is a message of its own, and may ask for a CA. A plain ACK
    // that only echoes MSH-15 does not want one.
    if (!answer.is_commit() && connection_->commits.size() < max_unsent_commit_bytes) {
        const Header header = header_of(answer_);
        const bool is_message = match.kind == Kind::earlier || header.component(msh::type, 1) != "ACK";
        connection_->commits +=
            is_message && asks_for_commit(header) ? framed(acknowledge(header, {}, now_)) : "";
    }
    if (match.return_path && (match.return_path->awaited || !answer.positive())) {
        send_back(*match.return_path);
    }
    if (match.kind == Kind::current && (!answer.positive() || phase_ == Phase::awaiting)) {
        handle_answer(answer);
        return;
    }
    if (!answer.positive()) {
        report_other_rejection(answer, match);
    }
    if (match.kind != Kind::earlier) {
        stray_was_positive_ = answer.positive();
        stray_answer_ =
            match.kind == Kind::current ? answer_too_early() : answer_for_other(quote(answer.control_id));
    }
}

void Sender::handle_answer(const Acknowledgement& answer) {
    connection_->correlator.record(message_->header(), answer, return_path_);
    come_up();
    if (!answer.positive()) {
        handle_rejection(answer);
        return;
    }
    // The listener has been told of an earlier rejection, so it hears of the success too.
    if (return_path_ && !answer_.empty() &&
        ((return_path_->awaited && !answer.is_commit()) || told_position_ == position())) {
        send_back(*return_path_);
    }
    ++messages_;
    advance();
}

void Sender::send_back(const ReturnPath& path) {
    if (answer_.size() > max_reply_bytes) {
        replies_.send_error(path.to, answer_too_large(format_size(max_reply_bytes)), now_);
    } else {
        replies_.send(path.to, {.content_type = content_type_for(connection_->charset)}, answer_, now_);
    }
}

// A sender that has been given a rejection may send its message again, so Ferry does not. But a sender that
// has had a CA, and does not wait, relies on Ferry to outlast a fault in the receiver.
void Sender::handle_rejection(const Acknowledgement& answer) {
    const bool sender_waits = return_path_ && return_path_->to.is_temporary();
    const bool awaited = return_path_ && return_path_->awaited;
    const bool holds = !sender_waits && settings_.holds_rejected &&
                       (!awaited || answer.is_commit() || answer.blames_receiver());
    const bool goes_back =
        return_path_ && (!holds || (!answer.blames_receiver() && told_position_ != position()));
    if (goes_back) {
        told_position_ = position();
        send_back(*return_path_);
    }
    if (phase_ == Phase::writing) {
        connection_.reset();
    }
    if (sender_waits) {
        ++refused_;
        advance();
        return;
    }
    const std::size_t count = message_->message_count();
    const Reason why =
        receiver_answered(answer.code, quote(message_->header().field(msh::control_id)),
                          count > 1 ? position_in_batch(checkpoint_.answered + 1, count) : Reason(),
                          answer.text.empty() ? "" : ": " + quote(message_->header().unescape(answer.text)));
    if (std::exchange(rejected_position_, position()) != position() || !holds) {
        ++refused_;
        raise("mllp.rejected", Level::warning, holds ? "holds a message" : "dead-letters a message",
              why.sentence());
    }
    if (!holds) {
        if (checkpoint_.rejected++ == 0) {
            checkpoint_.first_rejection = why;
        }
        advance();
        return;
    }
    waiting_ = {"rejected", why, advice_mllp_rejected(settings_.queue, message_->delivery().tag.text())};
    settle(answer.blames_receiver() ? not_its_fault : broker::Outcome::failed);
    pause();
}

// The rejected message has already left the queue, or is unknown. So the rejection can only be reported to
// the operator.
void Sender::report_other_rejection(const Acknowledgement& answer, const Correlator::Match& match) {
    const bool is_known = match.kind == Correlator::Match::Kind::earlier;
    const std::string why = fmt::format("the receiver answered {} to {}{}", answer.code,
                                        quote(is_known ? match.control_id : answer.control_id),
                                        answer.text.empty() ? "" : ": " + quote(answer.text));
    const std::string occasion = fmt::format("{} {}", messages_, why);
    if (connection_->reports_left == 0 || std::exchange(other_rejection_, occasion) == occasion) {
        return;
    }
    --connection_->reports_left;
    ++refused_;
    raise("mllp.rejected", Level::warning,
          is_known ? "got a rejection as a second answer, and will not send the message again for it"
                   : "got a rejection that names no message under way",
          why);
}

void Sender::lose_connection(const Reason& why) {
    const bool was_used = connection_->correlator.has_answers();
    connection_.reset();
    if (!in_flight()) {
        return;
    }
    // Many receivers close the connection after each message or when idle, and that close may cross with this
    // message. So reconnect at once.
    if (was_used) {
        enter(Phase::selecting);
    } else {
        end_unanswered_attempt(ended_before_acknowledging(why), advice_mllp_lost());
    }
}

void Sender::end_unanswered_attempt(const Reason& why, const Reason& advice) {
    if (!stray_was_positive_) {
        settle(not_its_fault);
        go_down("no-answer", with_stray_answer(why, stray_answer_), advice);
        return;
    }
    if (std::exchange(unconfirmed_position_, position()) != position()) {
        unconfirmed_attempts_ = 0;
    }
    const bool gives_up = ++unconfirmed_attempts_ >= max_unconfirmed_attempts;
    unconfirmed_reason_ = {
        "wrong-id", with_stray_answer(why, stray_answer_),
        advice_mllp_wrong_id(gives_up ? not_sent_again() : sent_at_most(max_unconfirmed_attempts),
                             settings_.queue, message_->delivery().tag.text())};
    settle(not_its_fault);
    go_down(unconfirmed_reason_.code, unconfirmed_reason_.why, unconfirmed_reason_.advice);
}

std::string Sender::position() const {
    return fmt::format("{} {}", checkpoint_.body, checkpoint_.answered);
}

// The HL7 message under way has had its answer. The checkpoint and the outcome are in the same commit.
void Sender::advance() {
    const std::size_t count = message_->message_count();
    if (++checkpoint_.answered < count) {
        checkpoint_.save(context_.gateway_api, settings_.queue);
        await_sync();
        return;
    }
    Reason reason = checkpoint_.first_rejection;
    if (count > 1) {
        Checkpoint::erase(context_.gateway_api, settings_.queue);
        reason = both(reason, accepted_part_of_batch(count - checkpoint_.rejected, count));
    }
    if (checkpoint_.rejected > 0) {
        finish_message(broker::Outcome::rejected, reason);
    } else {
        finish_message(broker::Outcome::accepted);
    }
}

void Sender::settle(broker::Outcome outcome, const Reason& reason) {
    if (message_) {
        consumer_->settle(message_->delivery().id, outcome, reason);
        message_.reset();
    }
}

void Sender::finish_message(broker::Outcome outcome, const Reason& reason) {
    settle(outcome, reason);
    await_sync();
}

void Sender::await_sync() {
    waiting_.reset();
    pause_ = {};
    enter(Phase::syncing);
    context_.client_api.when_synced(weak_guard_.guard([this] {
        phase_ = message_ ? Phase::selecting : Phase::idle;
        wake_();
    }));
}

void Sender::go_down(const std::string& code, const Reason& why, const Reason& advice) {
    if (!std::exchange(down_, true)) {
        raise("mllp.down", Level::warning, "is down", why.sentence());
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
    pause_ = next_backoff(pause_, first_pause, settings_.retry);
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
    context_.client_api.raise(std::move(event));
}

MllpStatus Sender::status() const {
    std::string state = phase_ == Phase::idle ? "idle" : "sending";
    if (waiting_) {
        state = down_ && waiting_->code != "wrong-id" ? "down" : "held";
    }
    return {"sender",
            settings_.endpoint.text(),
            settings_.queue,
            state,
            connection_ ? 1U : 0U,
            messages_,
            refused_,
            waiting_};
}

}  // namespace ferry::node::mllp
