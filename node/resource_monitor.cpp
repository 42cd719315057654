#include "node/resource_monitor.hpp"

#include "common/io/os/monotonic_clock.hpp"
#include "node/common/exposition.hpp"

namespace ferry::node {
namespace {

const ReasonCode<1> connections_were_refused{
    "connections-were-refused", "connections have been refused, because the node may open only {limit} files",
    "节点最多只能打开 {limit} 个文件，已有连接因此被拒绝"};
const ReasonCode<0> advice_raise_descriptors{
    "advice-raise-descriptors",
    R"(raise "ulimit -n" or LimitNOFILE and restart the node, or find the surplus with `ferry client ls`)",
    R"(请调高 "ulimit -n" 或 LimitNOFILE 并重启节点，或用 `ferry client ls` 查找多余的连接)"};
const ReasonCode<1> senders_filled_memory{
    "senders-filled-memory",
    "messages that are not yet stored have nearly filled {limit} of memory, beyond which senders are refused",
    "尚未存储的消息即将占满 {limit} 内存，超出后发送方将被拒绝"};
const ReasonCode<0> advice_find_senders{"advice-find-senders",
                                        "let full queues drain, or find the senders with `ferry client ls`",
                                        "请先消费已满的队列，或用 `ferry client ls` 查找这些发送方"};

constexpr Duration resource_alarm_lifetime = 5min;
constexpr std::array<std::pair<MemoryUse, const char*>, 7> memory_uses{{
    {MemoryUse::messages, "messages"},
    {MemoryUse::transactions, "transactions"},
    {MemoryUse::incoming, "incoming"},
    {MemoryUse::outgoing, "outgoing"},
    {MemoryUse::read_ahead, "read_ahead"},
    {MemoryUse::sending, "sending"},
    {MemoryUse::leases, "leases"},
}};

bool is_recent(std::optional<Instant> then) {
    return then && io::read_instant() - *then < resource_alarm_lifetime;
}

}  // namespace

void ResourceMonitor::step(Now now) {
    // Each refusal frees memory, so the share is seldom seen quite full.
    if (const MemoryShare& share = memory_.of(MemoryUse::incoming); !share.fits(share.limit_bytes() / 16)) {
        memory_full_at_ = now.instant;
    }
}

void ResourceMonitor::add_status(JsonMembers& status, config::Role /*role*/) const {
    JsonMembers uses;
    for (const auto& [use, name] : memory_uses) {
        const MemoryShare& share = memory_.of(use);
        uses.emplace_back(
            name, json_object({{"used_bytes", share.used_bytes()}, {"limit_bytes", share.limit_bytes()}}));
    }
    status.emplace_back("memory", json_object(std::move(uses)));
}

void ResourceMonitor::add_alarms(std::vector<broker::Alarm>& alarms, config::Role /*role*/) const {
    if (is_recent(descriptors_.last_refusal())) {
        alarms.push_back({Level::warning,
                          "connections",
                          {"descriptors-full", connections_were_refused(descriptors_.limit()),
                           advice_raise_descriptors()}});
    }
    if (is_recent(memory_full_at_)) {
        const std::string limit = format_size(memory_.of(MemoryUse::incoming).limit_bytes());
        alarms.push_back(
            {Level::warning, "memory", {"memory-full", senders_filled_memory(limit), advice_find_senders()}});
    }
}

void ResourceMonitor::add_metrics(Exposition& out) const {
    for (const auto& [use, name] : memory_uses) {
        const MemoryShare& share = memory_.of(use);
        out.add({"ferry_memory_used_bytes", "Memory that is charged to this share of the budget."},
                {{"use", name}}, share.used_bytes());
        out.add({"ferry_memory_limit_bytes", "The size of this share of the memory budget."}, {{"use", name}},
                share.limit_bytes());
    }
    out.add(
        {"ferry_descriptor_refusals_total", "Connections that came when no file descriptor was to spare."},
        {}, descriptors_.refusals());
    out.add({"ferry_longest_turn_seconds", "The longest turn of the event loop since the node started."}, {},
            longest_turn_);
}

}  // namespace ferry::node
