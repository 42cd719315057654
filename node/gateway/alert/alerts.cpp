#include "node/gateway/alert/alerts.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "config/yaml/scalars.hpp"
#include "node/auth/rights.hpp"
#include "node/broker/api/gateway_api.hpp"
#include "node/logs/log_text.hpp"

namespace ferry::node {
namespace {

const ReasonCode<1> no_alert_receivers{"no-alert-receivers",
                                       R"({node} sends no alerts; add "alerts" to its node file)",
                                       R"({node} 不发送告警通知；请在其配置文件中添加 "alerts")"};
const ReasonCode<0> alert_test_under_way{"alert-test-under-way", "a test is under way; try again in a moment",
                                         "正在发送测试通知；请稍后重试"};
const ReasonCode<1> bad_silence_pattern{"bad-silence-pattern",
                                        R"({text} is not a node's name, or a pattern like "hospital-*")",
                                        R"({text} 不是节点名称，也不是 "hospital-*" 这样的模式)"};
const ReasonCode<2> silence_out_of_bounds{"silence-out-of-bounds",
                                          "a silence lasts 1s to {time}, and a node keeps at most {count}",
                                          "静默时长应为 1s 至 {time}，且每个节点最多保存 {count} 条"};
const ReasonCode<1> no_such_silence{"no-such-silence", "there is no silence for {pattern}",
                                    "没有针对 {pattern} 的静默"};

constexpr const char* silences_note = "alert silences";
constexpr Duration max_silence = std::chrono::days(30);
constexpr std::size_t max_silences = 1'000;
constexpr Duration least_poll_interval = 250ms;
constexpr Duration usual_poll_interval = 5s;

// A link's alarm belongs to both its ends.
bool silence_covers(const Json& silence, const Json& alarm) {
    const std::string pattern = text_at(silence, "pattern");
    return matches(pattern, text_at(alarm, "node")) ||
           (text_at(alarm, "code").starts_with("link-") && matches(pattern, text_at(alarm, "subject")));
}

}  // namespace

GatewayKind alert_gateway() {
    return {.section = {.key = config::Alerts::key,
                        .read = config::read_alerts,
                        .lint = config::lint_alerts,
                        .naming_keys = {"format", "email"},
                        .secret_key = "webhook"},
            .events = {{"alert.firing"}, {"alert.resolved"}},
            .open = [](const GatewayContext& context) -> Result<std::unique_ptr<Gateway>> {
                return std::make_unique<AlertGateway>(context);
            },
            .moves_messages = false};
}

AlertGateway::AlertGateway(GatewayContext context) : context_(std::move(context)) {
    configure();
}

Result<Commit> AlertGateway::prepare(const config::NodeConfig& next) {
    const bool differs =
        next.gateway<config::Alerts>().entries != context_.config.gateway<config::Alerts>().entries;
    if (differs && tests_under_way_ > 0) {
        return fail(Code::unavailable, alert_test_under_way());
    }
    return differs ? Commit([this] { configure(); }) : Commit();
}

void AlertGateway::configure() {
    std::list<alert::Notifier> former = std::exchange(notifiers_, {});
    for (const config::AlertReceiver& settings : context_.config.gateway<config::Alerts>().entries) {
        const auto kept =
            std::ranges::find(former, settings.name, [](const auto& one) { return one.settings().name; });
        if (kept == former.end()) {
            notifiers_.emplace_back(context_, settings);
        } else {
            kept->reconfigure(settings);
            notifiers_.splice(notifiers_.end(), former, kept);
        }
    }
    std::ranges::for_each(former, &alert::Notifier::erase_state);
    weak_guard_.cut();
    notifiers_.empty() ? polling_.cancel() : polling_.after(least_poll_interval);
}

void AlertGateway::stop() {
    weak_guard_.cut();
    polling_.cancel();
}

void AlertGateway::poll() {
    context_.manage(
        R"({"command":"status.alarms"})", Rights(context_.config.node, "", {.role = config::Role::viewer}),
        weak_guard_.guard([this, began = io::read_clock().instant](const Result<std::string>& reply) {
            polled(reply, began);
        }));
}

void AlertGateway::polled(const Result<std::string>& reply, Instant began) {
    constexpr std::size_t max_depth = 64;
    const Json network = parse_json(reply.value_or(""), max_depth);
    const std::vector<Json> silent = silences();
    Duration interval = usual_poll_interval;
    for (alert::Notifier& notifier : notifiers_) {
        interval = std::clamp(notifier.settings().after / 4, least_poll_interval, interval);
        if (network.is_object()) {
            notifier.observe(network, [&](const Json& alarm) {
                return std::ranges::any_of(silent,
                                           [&](const Json& one) { return silence_covers(one, alarm); });
            });
        }
    }
    polling_.at(std::max(began + interval, io::read_clock().instant + least_poll_interval));
}

// Times in this form sort as texts.
std::vector<Json> AlertGateway::silences() const {
    std::vector<Json> all =
        list_at(parse_json_record(context_.gateway_api.read_state(silences_note).value_or("")), "silences");
    std::erase_if(all, [now = format_time(io::read_clock().wall)](const Json& one) {
        return text_at(one, "until") <= now;
    });
    return all;
}

void AlertGateway::save_silences(const std::vector<Json>& silences) const {
    context_.gateway_api.write_state({silences_note, dump_json(json_object({{"silences", Json(silences)}}))});
}

Result<> AlertGateway::silence(const std::string& pattern, Duration time, const std::string& by,
                               const std::string& reason) {
    std::vector<Json> all = silences();
    std::erase_if(all, [&](const Json& one) { return text_at(one, "pattern") == pattern; });
    if (notifiers_.empty()) {
        return fail(Code::failed, no_alert_receivers(context_.config.node));
    }
    if (!config::parse_node_pattern(pattern)) {
        return fail(Code::invalid, bad_silence_pattern(quote(pattern)));
    }
    if (time < 1s || time > max_silence || all.size() >= max_silences) {
        return fail(Code::invalid,
                    silence_out_of_bounds(format_duration(max_silence), format_count(max_silences)));
    }
    all.push_back(json_object({{"pattern", pattern},
                               {"until", format_time(io::read_clock().wall + time)},
                               {"by", by},
                               {"reason", clipped(reason, 256)}}));
    save_silences(all);
    return {};
}

Result<> AlertGateway::unsilence(const std::string& pattern) {
    std::vector<Json> all = silences();
    if (std::erase_if(all, [&](const Json& one) { return text_at(one, "pattern") == pattern; }) == 0) {
        return fail(Code::not_found, no_such_silence(quote(pattern)));
    }
    save_silences(all);
    return {};
}

Result<> AlertGateway::send_tests(std::function<void(std::vector<Json>)> done) {
    if (notifiers_.empty()) {
        return fail(Code::failed, no_alert_receivers(context_.config.node));
    }
    if (tests_under_way_ > 0) {
        return fail(Code::unavailable, alert_test_under_way());
    }
    const auto outcomes = std::make_shared<std::vector<Json>>(notifiers_.size());
    const auto finish = std::make_shared<std::function<void(std::vector<Json>)>>(std::move(done));
    for (alert::Notifier& notifier : notifiers_) {
        notifier.send_test([this, outcomes, finish, index = tests_under_way_++,
                            name = notifier.settings().name](const Result<>& sent) {
            JsonMembers members{{"name", name}};
            add_reason(members, "problem", sent ? Reason() : sent.error().reason());
            outcomes->at(index) = json_object(std::move(members));
            if (--tests_under_way_ == 0) {
                (*finish)(*outcomes);
            }
        });
    }
    return {};
}

JsonMembers AlertGateway::listing() const {
    std::vector<Json> receivers;
    std::ranges::transform(notifiers_, std::back_inserter(receivers), &alert::Notifier::status);
    return {{"receivers", Json(receivers)}, {"silences", Json(silences())}};
}

void AlertGateway::add_alarms(std::vector<broker::Alarm>& alarms, config::Role /*role*/) const {
    for (const alert::Notifier& notifier : notifiers_) {
        if (auto alarm = notifier.alarm()) {
            alarms.push_back(std::move(*alarm));
        }
    }
}

}  // namespace ferry::node
