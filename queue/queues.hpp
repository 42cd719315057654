// Queue registry: owns a node's local queues and the quotas of its transmit queues, by name, from creation to
// deletion. It also owns the catalog, the partitions and the node's quota.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "queue/catalog.hpp"
#include "queue/delivery/local_queue.hpp"

namespace ferry::queue {

using SharedQueue = std::shared_ptr<LocalQueue>;

constexpr std::size_t max_transmit_queues = 10'000;

class Queues {
public:
    Queues(store::Database& database, const config::NodeConfig& config, MessageLifecycle& lifecycle);
    // Subscriptions open their queues between these two calls. Streams adopt the partitions of transmit
    // queues.
    [[nodiscard]] Result<> load();
    void adopt_partitions();

    // Null if there is none. A queue that has left the node file is there while it holds messages.
    [[nodiscard]] SharedQueue find(const std::string& name) const;
    // A transmit queue is created on first use. check_transmit() fails if there would be too many.
    [[nodiscard]] Result<> check_transmit(const std::string& node, std::size_t to_spare = 0) const;
    [[nodiscard]] Quota& transmit(const std::string& node);
    // A placeholder quota for a message from another node, while only its size is known and not its targets.
    [[nodiscard]] Quota& transit_quota() { return transit_quota_; }

    // For a subscription or a temporary queue, which are not in the catalog.
    SharedQueue open(const std::string& name, const config::Queue& settings);
    void close(const std::string& name);

    [[nodiscard]] Result<> add(const std::string& name, const std::string& settings);
    [[nodiscard]] Result<> remove(const std::string& name, bool force);
    [[nodiscard]] Result<> change(const std::string& name, const std::string& settings);
    // Call check_change() before the configuration is replaced, and reconfigure() after.
    [[nodiscard]] Result<> check_change(const Catalog::Entries& declared) const;
    void reconfigure();
    // Runs after each of these changes.
    std::function<void()> on_catalog_changed;
    [[nodiscard]] std::uint64_t catalog_changes() const { return catalog_changes_; }

    [[nodiscard]] Result<> set_stopped(const std::string& name, bool stopped);

    // Whether the queue is no longer declared, and exists only because it still holds messages.
    [[nodiscard]] bool is_left_over(const std::string& name) const { return left_over_.contains(name); }
    [[nodiscard]] const std::map<std::string, SharedQueue>& locals() const { return locals_; }
    [[nodiscard]] const std::map<std::string, Quota>& transmits() const { return transmits_; }
    [[nodiscard]] const auto& event_queues() const { return event_queues_; }
    [[nodiscard]] const Catalog& catalog() const { return catalog_; }
    [[nodiscard]] Partitions& partitions() { return partitions_; }
    [[nodiscard]] Retention& retention() { return retention_; }
    [[nodiscard]] NodeQuota& node_quota() { return node_quota_; }

private:
    // Each step of each message looks its address up. With this order, most look-ups compare no text.
    struct ShorterFirst {
        bool operator()(const std::string& one, const std::string& other) const {
            return one.size() != other.size() ? one.size() < other.size() : one < other;
        }
    };

    void create_or_update(const std::string& name, const config::Queue& settings);
    void catalog_changed();
    void announce(const char* event, const std::string& name, const char* verb);

    store::Database& database_;
    const config::NodeConfig& config_;
    MessageLifecycle& lifecycle_;
    Catalog catalog_;
    NodeQuota node_quota_;
    Partitions partitions_;
    Retention retention_;
    Quota transit_quota_;
    std::map<std::string, SharedQueue> locals_;
    std::map<std::string, Quota> transmits_;  // by node
    std::set<std::string, ShorterFirst> event_queues_;
    std::set<std::string> left_over_;
    std::uint64_t catalog_changes_ = 0;
};

// An error unless the queue is empty and has no receivers.
[[nodiscard]] Result<> check_unused(LocalQueue& queue, const Reason& called);

// An error if it holds messages, which a changed configuration must not drop.
[[nodiscard]] Result<> check_droppable(LocalQueue& queue, const Reason& called);

}  // namespace ferry::queue
