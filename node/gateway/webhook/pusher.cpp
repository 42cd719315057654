#include "node/gateway/webhook/pusher.hpp"

#include "common/base/backoff.hpp"
#include "node/gateway/webhook/request.hpp"

namespace ferry::node::webhook {
namespace {

const ReasonCode<1> webhook_got_no_answer{"webhook-got-no-answer", "the request has had no answer: {cause}",
                                          "请求未得到应答：{cause}"};
const ReasonCode<1> server_answered{"server-answered", "the server answered {status}",
                                    "服务器的应答是 {status}"};
const ReasonCode<3> server_refused_message{"server-refused-message", "{url} answered {status}: {answer}",
                                           "{url} 的应答是 {status}：{answer}"};
const ReasonCode<1> response_too_large{"response-too-large", "the server's answer is larger than {limit}",
                                       "服务器的应答超过 {limit}"};
const ReasonCode<0> advice_webhook_outage{"advice-webhook-outage",
                                          "see to the server and the way to it; the messages wait, in order",
                                          "请检查服务器及其网络；消息会按顺序等待"};
const ReasonCode<0> advice_webhook_login{"advice-webhook-login",
                                         "check the webhook's credentials; the messages wait, in order",
                                         "请检查该 Webhook 的登录凭据；消息会按顺序等待"};
const ReasonCode<0> advice_webhook_redirect{
    "advice-webhook-redirect", "a redirect is never followed, so put the new URL into the node file",
    "不会跟随重定向，请把新的 URL 写入节点配置文件"};
const ReasonCode<0> advice_webhook_queue{
    "advice-webhook-queue", "see to the queue, or to its other receivers", "请检查该队列及其他接收方"};

constexpr Duration first_webhook_pause = 500ms;
// A stop waits this long for an answer. Without the answer, the message is sent again after the restart.
constexpr Duration webhook_stop_grace = 5s;
constexpr int attempts_before_dead_letter = 3;
constexpr std::size_t max_quoted_answer_bytes = 700;

bool is_login_status(int status) {
    return status == 401 || status == 403 || status == 407;
}

bool blames_message(int status) {
    return status / 100 == 4 && !is_login_status(status) && status != 408 && status != 425 && status != 429;
}

// Some servers mean the message by these. Others mean the URL, as while they are being deployed.
bool may_blame_url(int status) {
    return status == 404 || status == 405 || status == 410;
}

Reason advice_for(int status) {
    if (is_login_status(status)) {
        return advice_webhook_login();
    }
    return status / 100 == 3 ? advice_webhook_redirect() : advice_webhook_outage();
}

}  // namespace

Pusher::Pusher(TaskSet::Wake wake, const GatewayContext& context, config::Webhook settings)
    : wake_(wake),
      context_(context),
      settings_(std::make_shared<const config::Webhook>(std::move(settings))),
      worker_(context.loop) {}

void Pusher::stop() {
    stop_at_ = stop_at_.value_or(io::read_clock().instant + webhook_stop_grace);
    wake_();
}

bool Pusher::step(Now now) {
    replies_.step(now.instant);
    if (const auto response = std::exchange(response_, std::nullopt)) {
        judge(*response, now);
    }
    if (phase_ == Phase::replying && replies_.idle()) {
        finish_message();
    }
    const bool in_flight = phase_ == Phase::sending || phase_ == Phase::replying;
    if (stop_at_ && (!in_flight || now.instant >= *stop_at_)) {
        settle(in_flight ? broker::Outcome::interrupted : broker::Outcome::released);
        consumer_.reset();
        return false;
    }
    if (paused_until_ && now.instant >= *paused_until_) {
        paused_until_.reset();
    }
    if (phase_ == Phase::idle && !paused_until_) {
        take_message(now);
    }
    if (phase_ == Phase::reading) {
        begin_request();
    }
    if (feeder_) {
        feeder_->feed();
    }
    return true;
}

void Pusher::take_message(Now now) {
    if (!consumer_ || consumer_->ended()) {
        auto opened =
            context_.client_api.open_consumer({}, {.address = settings_->queue, .backs_off = false}, wake_);
        if (!opened) {
            wait({"no-queue", opened.error().reason(), advice_webhook_queue()}, {}, now);
            return;
        }
        consumer_ = std::move(*opened);
    }
    consumer_->set_credit(1);
    if (std::optional<broker::Delivery> delivery = consumer_->next()) {
        message_.emplace(*consumer_, std::move(*delivery));
        phase_ = Phase::reading;
    } else if (consumer_->exhausted()) {
        waiting_.reset();
        pause_ = {};
    }
}

void Pusher::begin_request() {
    const Result<bool> ready = message_->prepare_plain();
    if (!ready) {
        rejection_ = ready.error().reason();
        finish_message();
    } else if (*ready) {
        phase_ = Phase::sending;
        feeder_.emplace(*message_, worker_.waker(wake_));
        io::HttpRequest request = request_for(*message_, *settings_);
        request.next_piece = [pipe = feeder_->pipe()] { return pipe->pop(); };
        request.is_cancelled = [pipe = feeder_->pipe()] { return pipe->is_abandoned(); };
        worker_.run(
            [client = client_, settings = settings_, request = std::move(request)]() mutable {
                return add_secrets(request, *settings).and_then([&] { return client->send(request); });
            },
            [this](Result<io::HttpResponse> response) {
                response_ = std::move(response);
                wake_();
            });
    }
}

// A sender that waits is given a refusal at once, and also a 500, which is how a SOAP fault comes.
void Pusher::judge(const Result<io::HttpResponse>& response, Now now) {
    feeder_.reset();
    if (!response) {
        settle(broker::Outcome::interrupted);
        wait({"unreachable", webhook_got_no_answer(response.error()), advice_webhook_outage()}, {}, now);
        return;
    }
    const int status = response->status;
    const std::optional<ReplyAddress> reply_to = ReplyAddress::of(*message_, settings_->reply_queues);
    if (status / 100 == 2 ||
        (reply_to && reply_to->is_temporary() && (blames_message(status) || status == 500))) {
        conclude(*response, reply_to, now);
        return;
    }
    const bool is_same =
        std::exchange(refused_tag_, message_->delivery().tag.text()) == message_->delivery().tag.text();
    refusals_ = blames_message(status) ? (is_same ? refusals_ : 0) + 1 : 0;
    // A doubtful status must outlast the whole backoff, and may cost only one message in a row.
    const bool is_doubtful = may_blame_url(status);
    if (refusals_ >= attempts_before_dead_letter &&
        (!is_doubtful || (pause_ >= settings_->retry && !doubts_url_))) {
        rejection_ = server_refused_message(settings_->shown_url, status,
                                            printable(response->body.substr(0, max_quoted_answer_bytes)));
        raise("webhook.rejected", Level::warning, "dead-letters a message",
              server_answered(status).sentence());
        conclude(*response, reply_to, now);
        doubts_url_ = is_doubtful;
    } else if (refusals_ > 0 && !is_doubtful) {
        settle(broker::Outcome::interrupted);
        paused_until_ = now.instant + backoff_after(refusals_ - 1, first_webhook_pause, settings_->retry);
    } else {
        settle(broker::Outcome::interrupted);
        wait({"http-status", server_answered(status), advice_for(status)}, response->retry_after, now);
    }
}

// The reply is committed before the message is settled, so that a crash cannot lose it.
void Pusher::conclude(const io::HttpResponse& response, const std::optional<ReplyAddress>& reply_to,
                      Now now) {
    if (std::exchange(waiting_, std::nullopt)) {
        raise("webhook.up", Level::info, "gets answers again");
    }
    if (reply_to && response.is_cut) {
        replies_.send_error(*reply_to, response_too_large(format_size(max_reply_bytes)), now);
    } else if (reply_to) {
        replies_.send(*reply_to,
                      {.number_properties = {{http_status_property, response.status}},
                       .content_type = is_header_value(response.content_type) ? response.content_type : ""},
                      response.body, now);
    }
    pause_ = {};
    doubts_url_ = false;
    phase_ = Phase::replying;
}

void Pusher::wait(broker::Waiting why, Duration least_pause, Now now) {
    if (!waiting_) {
        raise("webhook.down", Level::warning, "is down", why.why.sentence());
    }
    waiting_ = std::move(why);
    pause_ = next_backoff(pause_, first_webhook_pause, settings_->retry);
    paused_until_ = now.instant + std::max(pause_, least_pause);
}

void Pusher::settle(broker::Outcome outcome, const Reason& reason) {
    feeder_.reset();
    if (message_) {
        consumer_->settle(message_->delivery().id, outcome, reason);
        message_.reset();
    }
    phase_ = Phase::idle;
}

void Pusher::finish_message() {
    const Reason rejection = std::exchange(rejection_, {});
    ++(rejection.empty() ? messages_ : refused_);
    settle(rejection.empty() ? broker::Outcome::accepted : broker::Outcome::rejected, rejection);
    refusals_ = 0;
    phase_ = Phase::syncing;
    context_.client_api.when_synced(weak_guard_.guard([this] {
        phase_ = Phase::idle;
        wake_();
    }));
}

void Pusher::raise(const std::string& name, Level level, const std::string& what, const std::string& reason) {
    Event event{
        name,
        level,
        fmt::format("the webhook from {} to {} {}", quote(settings_->queue), settings_->shown_url, what),
        {{"url", settings_->shown_url}, {"queue", settings_->queue}}};
    if (!reason.empty()) {
        event.text += ": " + reason;
        event.details.emplace_back("reason", reason);
    }
    context_.client_api.raise(std::move(event));
}

ConnectorStatus Pusher::status() const {
    const char* activity = phase_ == Phase::idle && !paused_until_ ? "idle" : "sending";
    return {"webhook",        settings_->shown_url,
            settings_->queue, waiting_ ? "down" : activity,
            messages_,        refused_,
            waiting_,         true};
}

}  // namespace ferry::node::webhook
