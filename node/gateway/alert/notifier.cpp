#include "node/gateway/alert/notifier.hpp"

#include "common/base/backoff.hpp"
#include "common/io/crypto/random.hpp"
#include "node/gateway/alert/formats.hpp"

namespace ferry::node::alert {
namespace {

const ReasonCode<2> alerts_not_delivered{"alerts-not-delivered",
                                         "alerts cannot be delivered to {receiver}: {cause}",
                                         "告警通知无法送达 {receiver}：{cause}"};
const ReasonCode<1> alerts_were_dropped{"alerts-were-dropped", "the oldest {count} were dropped",
                                        "最早的 {count} 条已被丢弃"};
const ReasonCode<0> advice_alerts_failing{
    "advice-alerts-failing",
    "check the receiver and its entry under `alerts`; the alerts wait, and are sent in order",
    "请检查接收方及其在 `alerts` 下的条目；告警通知会排队等待，并按顺序发送"};

constexpr std::size_t max_waiting_notices = 10'000;
constexpr std::size_t max_batch_notices = 100;
constexpr Duration max_alert_pause = 1min;
// A notice waits for its commit, so that a crash cannot cost the notice of the recovery. It waits no longer
// than this, because it may be about the disk.
constexpr Duration max_wait_for_sync = 2s;
constexpr Duration sync_poll = 10ms;

}  // namespace

Notifier::Notifier(const GatewayContext& context, config::AlertReceiver settings)
    : context_(context),
      settings_(std::move(settings)),
      prefix_(fmt::format("alert {} ", settings_.name)),
      tracker_(list_at(parse_json_record(context.gateway_api.read_state(prefix_ + "firing").value_or("")),
                       "alarms"),
               io::read_clock().instant),
      next_request_(context.loop, [this] { send_next(); }),
      worker_(context.loop) {
    const std::vector<broker::GatewayState> stored = oldest(max_waiting_notices);
    waiting_ = stored.size();
    last_number_ = stored.empty() ? 0 : parse_count(stored.back().key.substr(prefix_.size() + 1)).value_or(0);
    synced_number_ = last_number_;
    next_request_.soon();
}

void Notifier::reconfigure(config::AlertReceiver settings) {
    if (std::exchange(settings_, std::move(settings)) != settings_ && problem_) {
        next_request_.within(request_interval(settings_));
    }
}

void Notifier::erase_state() {
    for (const broker::GatewayState& note :
         context_.gateway_api.list_states(prefix_, "", max_waiting_notices + 1)) {
        context_.gateway_api.write_state({note.key, std::nullopt});
    }
}

std::vector<broker::GatewayState> Notifier::oldest(std::size_t max_count) const {
    return context_.gateway_api.list_states(prefix_ + '#', "", max_count);
}

Json Notifier::notice(const char* status, const Json& alarm) const {
    Json whole = json_object({{"id", io::random_hex(12)},
                              {"status", status},
                              {"time", format_time(io::read_clock().wall)},
                              {"reporter", context_.config.node}});
    whole.update(alarm);
    return whole;
}

void Notifier::observe(const Json& network, const std::function<bool(const Json&)>& is_silenced) {
    // A receiver is not told of its own outage, which would be over by then.
    const auto is_muted = [&](const Json& alarm) {
        return is_silenced(alarm) ||
               (text_at(alarm, "code") == "alerts-failing" && text_at(alarm, "subject") == settings_.name &&
                text_at(alarm, "node") == context_.config.node);
    };
    const std::vector<Transition> transitions =
        tracker_.observe(network, {settings_.after, settings_.level, is_muted}, io::read_clock().instant);
    for (const auto& [fires, alarm] : transitions) {
        enqueue(notice(fires ? "firing" : "resolved", alarm));
        const std::string node = text_at(alarm, "node");
        context_.client_api.raise(
            {fires ? "alert.firing" : "alert.resolved",
             Level::info,
             fmt::format("{} is told that {} on {} {}", settings_.name, text_at(alarm, "code"), node,
                         fires ? "has begun" : "has ended"),
             {{"receiver", settings_.name},
              {"alarm", text_at(alarm, "code")},
              {"about", node},
              {"subject", text_at(alarm, "subject")}}});
    }
    if (!transitions.empty()) {
        context_.gateway_api.write_state(
            {prefix_ + "firing", dump_json(json_object({{"alarms", Json(tracker_.firing())}}))});
        context_.gateway_api.when_synced(
            weak_guard_.guard([this, number = last_number_] { synced_number_ = number; }));
    }
    if (waiting_ > 0 && !next_request_.armed()) {
        next_request_.soon();
    }
}

void Notifier::enqueue(const Json& notice) {
    if (synced_number_ == last_number_) {
        awaits_sync_until_ = io::read_clock().instant + max_wait_for_sync;
    }
    if (waiting_ >= max_waiting_notices) {
        context_.gateway_api.write_state({oldest(1).at(0).key, std::nullopt});
        --waiting_;
        ++dropped_;
    }
    context_.gateway_api.write_state({fmt::format("{}#{:015}", prefix_, ++last_number_), dump_json(notice)});
    ++waiting_;
}

void Notifier::send_next() {
    if (synced_number_ < last_number_ && io::read_clock().instant < awaits_sync_until_) {
        next_request_.after(sync_poll);
        return;
    }
    std::vector<broker::GatewayState> batch = oldest(sending_ ? 0 : max_batch_notices);
    if (sending_ || batch.empty()) {
        return;
    }
    std::vector<Json> notices;
    notices.reserve(batch.size());
    for (const broker::GatewayState& note : batch) {
        notices.push_back(parse_json(*note.value, 2));
    }
    notices.resize(batch_size(settings_, notices, io::read_clock()));
    batch.resize(notices.size());
    sending_ = true;
    worker_.run(
        [settings = settings_, notices, cancelled = cancelled_] {
            return deliver(settings, notices, [&] { return cancelled->load(); });
        },
        [this, batch](const Result<>& outcome) { conclude(batch, outcome); });
}

void Notifier::conclude(const std::vector<broker::GatewayState>& sent, const Result<>& outcome) {
    sending_ = false;
    if (!outcome) {
        if (!std::exchange(problem_, outcome.error())) {
            context_.log.warning("{}", alerts_not_delivered(settings_.name, outcome.error()));
        }
        pause_ = next_backoff(pause_, std::max<Duration>(request_interval(settings_), 1s), max_alert_pause);
        next_request_.after(pause_);
        return;
    }
    for (const broker::GatewayState& note : sent) {
        waiting_ -= context_.gateway_api.read_state(note.key) ? 1 : 0;
        context_.gateway_api.write_state({note.key, std::nullopt});
    }
    problem_.reset();
    pause_ = {};
    next_request_.after(request_interval(settings_));
}

void Notifier::send_test(std::function<void(const Result<>&)> done) {
    worker_.run(
        [settings = settings_, test = notice("test", json_object({{"node", context_.config.node}})),
         cancelled = cancelled_] {
            return deliver(settings, std::vector<Json>(1, test), [&] { return cancelled->load(); });
        },
        std::move(done));
}

Json Notifier::status() const {
    JsonMembers members{{"name", settings_.name},
                        {"state", problem_ ? "failing" : "ok"},
                        {"waiting", waiting_},
                        {"dropped", dropped_},
                        {"firing", Json(tracker_.firing())}};
    add_reason(members, "problem", problem_ ? problem_->reason() : Reason());
    return json_object(std::move(members));
}

std::optional<broker::Alarm> Notifier::alarm() const {
    if (!problem_) {
        return std::nullopt;
    }
    const Reason why = alerts_not_delivered(settings_.name, *problem_);
    return broker::Alarm{
        .level = Level::warning,
        .subject = settings_.name,
        .cause = {"alerts-failing",
                  dropped_ > 0 ? both(why, alerts_were_dropped(format_count(dropped_))) : why,
                  advice_alerts_failing()}};
}

}  // namespace ferry::node::alert
