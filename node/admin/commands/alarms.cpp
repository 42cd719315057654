#include "node/admin/commands/alarms.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <string>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "node/admin/commands/damage.hpp"
#include "node/admin/remote/remote.hpp"
#include "node/broker/api/reasons.hpp"
#include "node/certificates/certificates.hpp"
#include "node/common/data_location.hpp"
#include "node/common/waiting.hpp"
#include "node/logs/audit_reader.hpp"
#include "node/logs/logs.hpp"

namespace ferry::node {
namespace {

using Alarms = std::vector<broker::Alarm>;

const ReasonCode<0> one_dead_letter_waits{"one-dead-letter-waits", "1 message could not be delivered",
                                          "1 条消息无法投递"};
const ReasonCode<1> dead_letters_wait{"dead-letters-wait", "{count} messages could not be delivered",
                                      "{count} 条消息无法投递"};
const ReasonCode<1> dead_letters_dropped{"dead-letters-dropped",
                                         "the limits of this queue have deleted {count} more",
                                         "另有 {count} 条因该队列的上限已被删除"};
const ReasonCode<0> advice_dead_letters{
    "advice-dead-letters", "see why with `ferry queue browse sys.dead-letters`, then retry or purge",
    "请查看队列 sys.dead-letters 了解原因，然后重试或删除"};
const ReasonCode<0> advice_log_failing{"advice-log-failing",
                                       "make room or mend the folder; lines wait in memory, up to a limit",
                                       "请释放磁盘空间或修复该文件夹；日志暂存在内存中，数量有上限"};

const ReasonCode<0> advice_syslog_failing{
    "advice-syslog-failing", "check the server and the key `syslog`; lines wait in memory, up to a limit",
    "请检查服务器和 `syslog` 配置项；日志暂存在内存中，数量有上限"};

// Such a stream needs no operator: it is moving, or will move when its link next dials.
bool passes_by_itself(const broker::Waiting& waiting) {
    constexpr std::array codes{"link-idle", "rate-limit", "yielding", "relay-full", "unsettled"};
    return std::ranges::count(codes, waiting.code) > 0;
}

void add_link_alarms(const broker::Status& status, Alarms& alarms) {
    std::map<std::string, std::uint64_t> by_next_hop;
    for (const broker::QueueStatus& queue : status.queues) {
        for (const broker::StreamStatus& stream : queue.streams) {
            by_next_hop[stream.next_hop] += stream.depth;
        }
    }
    for (const broker::LinkStatus& link : status.links) {
        if (link.waiting) {
            const bool stopped = link.state == "stopped";
            broker::Alarm& alarm = alarms.emplace_back(alarm_for(stopped ? Level::warning : Level::error,
                                                                 stopped ? "link-stopped" : "link-down",
                                                                 link.peer, *link.waiting));
            alarm.waiting_messages = by_next_hop[link.peer];
            // A link that has not been up may have been down since before this node started.
            alarm.age = link.connections > 0 ? std::optional(link.state_age) : std::nullopt;
        }
    }
}

// Streams that wait for the same thing share an alarm.
void add_stream_alarms(const broker::QueueStatus& queue, Alarms& alarms) {
    constexpr std::array codes_of_one_queue{"queue-full", "queue-missing", "forbidden"};
    std::map<std::pair<std::string, std::string>, std::size_t> raised;
    for (const broker::StreamStatus& stream : queue.streams) {
        if (!stream.waiting || passes_by_itself(*stream.waiting)) {
            continue;
        }
        const std::string& code = stream.waiting->code;
        const std::string address = std::ranges::count(codes_of_one_queue, code) > 0 ? stream.address : "";
        const auto [entry, is_new] = raised.try_emplace({code, address}, alarms.size());
        if (is_new) {
            alarms.push_back(alarm_for(Level::error, "stream-stuck", queue.name, *stream.waiting));
        }
        broker::Alarm& alarm = alarms[entry->second];
        alarm.address = address;
        alarm.waiting_messages = alarm.waiting_messages.value_or(0) + stream.depth;
    }
}

void count_waiting_messages(const std::vector<broker::QueueStatus>& queues, Alarms& alarms) {
    for (broker::Alarm& alarm : alarms) {
        if (!alarm.waiting_messages && !alarm.address.empty()) {
            const auto queue = std::ranges::find(queues, alarm.address, &broker::QueueStatus::name);
            alarm.waiting_messages = queue == queues.end() ? std::nullopt : std::optional(queue->depth);
        }
    }
}

void add_queue_alarms(const broker::QueueStatus& queue, Alarms& alarms) {
    const std::size_t first = alarms.size();
    if (queue.waiting) {
        const bool blocks = queue.waiting->code == "queue-full" || queue.waiting->code == "disk";
        alarms.push_back(blocks ? alarm_for(Level::error, "queue-full", queue.name, *queue.waiting)
                                : broker::Alarm{Level::warning, queue.name, *queue.waiting});
    }
    if (!queue.full.empty()) {
        alarms.push_back({Level::warning, queue.name, {"queue-full", queue.full, advice_let_drain()}});
    }
    if (queue.name == dead_letters_queue && queue.depth > 0) {
        Reason why =
            queue.depth == 1 ? one_dead_letter_waits() : dead_letters_wait(format_count(queue.depth));
        if (queue.dropped > 0) {
            why = both(why, dead_letters_dropped(format_count(queue.dropped)));
        }
        alarms.push_back(
            {Level::warning, queue.name, {"dead-letters", std::move(why), advice_dead_letters()}});
    }
    for (broker::Alarm& alarm : std::span(alarms).subspan(first)) {
        alarm.waiting_messages = queue.depth;
    }
}

void add_log_alarms(Logs& logs, Alarms& alarms) {
    for (const LogHealth& log : logs.health()) {
        if (log.trouble) {
            alarms.push_back({Level::error,
                              log.name,
                              {"log-failing", log.trouble->reason(),
                               log.is_remote ? advice_syslog_failing() : advice_log_failing()}});
        }
    }
    if (std::optional<broker::Alarm> broken = logs.audit_reader().alarm()) {
        alarms.push_back(std::move(*broken));
    }
}

}  // namespace

std::vector<broker::Alarm> alarms_of(const Managed& managed, const broker::Status& status,
                                     config::Role role) {
    Alarms alarms = status.alarms;
    if (auto lost = lost_data_alarm(managed.node, managed.broker.gateway_api())) {
        alarms.push_back(std::move(*lost));
    }
    if (auto damage = damage_alarm(managed, role)) {
        alarms.push_back(std::move(*damage));
    }
    std::ranges::move(managed.certificates->alarms(), std::back_inserter(alarms));
    add_link_alarms(status, alarms);
    for (const broker::QueueStatus& queue : status.queues) {
        add_queue_alarms(queue, alarms);
        add_stream_alarms(queue, alarms);
    }
    managed.gateways.add_alarms(alarms, role);
    add_log_alarms(*managed.logs, alarms);
    count_waiting_messages(status.queues, alarms);
    managed.remote->status_cache().own_alarms().update(alarms);
    std::ranges::stable_sort(alarms, std::ranges::greater(), &broker::Alarm::level);
    return alarms;
}

Json alarm_json(const broker::Alarm& alarm) {
    JsonMembers members{{"level", alarm.level == Level::error ? "error" : "warning"},
                        {"code", alarm.cause.code},
                        {"because", alarm.because.empty() ? alarm.cause.code : alarm.because},
                        {"subject", alarm.subject},
                        {"address", text_or_null(alarm.address)},
                        {"since", format_time(alarm.since)},
                        {"age_seconds", alarm.age},
                        {"waiting_messages", alarm.waiting_messages}};
    add_reason(members, "why", alarm.cause.why);
    add_reason(members, "advice", alarm.cause.advice);
    return json_object(std::move(members));
}

}  // namespace ferry::node
