// A node file as plain, checked values. The initialisers here are the defaults.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/log.hpp"
#include "common/base/names.hpp"
#include "common/base/time.hpp"
#include "common/base/units.hpp"

namespace ferry::config {

// Paths are absolute.
struct Tls {
    std::string ca;
    std::string cert;
    std::string key;

    bool operator==(const Tls&) const = default;
};

struct Listen {
    std::optional<Endpoint> channel;
    std::optional<Endpoint> amqp;
    std::optional<Endpoint> amqps;
    std::optional<Endpoint> http;
    std::optional<Endpoint> https;
    // Networks whose X-Forwarded-For header is believed.
    std::vector<std::string> trusted_proxies{"127.0.0.0/8", "::1"};

    bool operator==(const Listen&) const = default;
};

// A rate for part of the local day. It runs overnight if `to` is before `from`, and all day if they
// are equal. The first window that covers the time counts; outside all of them there is no limit.
struct RateWindow {
    Duration from{};
    Duration to{};
    std::uint64_t bytes_per_second = 0;  // above zero

    bool operator==(const RateWindow&) const = default;
};

enum class LinkMode { persistent, on_demand };

struct Compression {
    enum class Mode { automatic, off, fixed };
    Mode mode = Mode::automatic;
    int level = 0;  // for `fixed`: 1 to 19

    bool operator==(const Compression&) const = default;
};

struct Link {
    std::vector<Endpoint> addresses;  // none: the neighbour dials
    bool relay = false;
    LinkMode mode = LinkMode::persistent;
    Duration idle = 60s;
    Duration poll = 15min;
    std::uint32_t cost = 10;  // 1 to 65,535
    Duration heartbeat = 5s;  // 50ms to 1h
    std::vector<RateWindow> rate;
    Compression compression;

    bool operator==(const Link&) const = default;
};

enum class QueueType { local, remote, transmit, event, cluster };
enum class WhenFull { block, reject, drop_oldest, drop_lowest_priority };
enum class NonPersistent { store, memory };
enum class Policy { round_robin, weighted, least_backlog, hash, failover, all };

struct Member {
    Address address;
    std::uint32_t weight = 1;  // 1 to 1,000

    bool operator==(const Member&) const = default;
};

// What an event queue keeps unless it says otherwise. It always drops its oldest.
constexpr std::uint64_t default_max_events = 10'000;

struct Queue {
    QueueType type = QueueType::local;
    Address target;  // for `remote`
    std::uint64_t max_messages = unlimited;
    std::uint64_t max_bytes = unlimited;
    std::uint64_t max_message_size = unlimited;
    WhenFull when_full = WhenFull::block;
    std::optional<Duration> max_age;
    std::optional<std::vector<std::string>> from;  // patterns for other nodes that may send; none: all
    std::uint64_t max_deliveries = unlimited;
    NonPersistent non_persistent = NonPersistent::store;  // for messages that are not marked as durable
    std::uint64_t max_senders = unlimited;
    std::uint64_t max_receivers = unlimited;
    std::optional<std::uint64_t> depth_high;  // reaching it raises queue.high,
    std::uint64_t depth_low = 0;              // and falling back to this, which is lower, queue.low
    Policy policy = Policy::round_robin;      // for `cluster`
    std::vector<Member> members;
    std::vector<std::string> events;  // for `event`: patterns for names; none: all but the routine ones

    bool operator==(const Queue&) const = default;
};

// An entry of `topics:`.
struct Topic {
    // `from`, `max_message_size` and `max_senders` hold for each topic that the entry's pattern matches. The
    // rest hold for each subscription whose pattern it covers; of several entries the narrowest counts.
    Queue limits;
    std::optional<std::vector<std::string>> to;  // other nodes that may get it: see topic_access.hpp

    bool operator==(const Topic&) const = default;
};

// A durable, shared subscription that the node file declares.
struct Subscription {
    std::string topic;  // a pattern, without "topic:"
    std::string selector;
    std::string forward;  // an address that its matches go to, in place of a queue of its own

    bool operator==(const Subscription&) const = default;
};

struct Limits {
    std::uint64_t max_messages = unlimited;
    std::uint64_t max_bytes = unlimited;
    std::uint64_t relay_bytes = 10 * gibibyte;
    std::uint64_t min_free_disk = 256 * mebibyte;
    std::uint64_t connections = 10'000;
    std::uint64_t max_message_size = unlimited;
    std::optional<Duration> max_age;
    std::uint64_t max_senders = unlimited;
    std::uint64_t max_receivers = unlimited;
    std::optional<WhenFull> when_full;           // at the node's own limits; none: as each queue says
    std::uint64_t memory_bytes = 64 * mebibyte;  // of non-persistent messages; further ones are stored
    Duration key_lifetime = 24h;
    std::optional<Duration> retain = 72h;  // none: off
    std::uint64_t retain_bytes = 20 * gibibyte;
    std::uint64_t max_programs = 64;   // running at once
    std::uint64_t login_failures = 5;  // that lock a person's account
    Duration login_lock = 15min;

    bool operator==(const Limits&) const = default;
};

// An admin may do all that the other two may. A viewer may not do what an auditor may.
enum class Role { none, auditor, viewer, admin };

// Whether `role` may do all that `other` may.
[[nodiscard]] constexpr bool includes(Role role, Role other) {
    return role == other || role == Role::admin || other == Role::none;
}

// Empty for `none`.
[[nodiscard]] constexpr const char* name_of(Role role) {
    constexpr std::array names{"", "auditor", "viewer", "admin"};
    return names.at(static_cast<std::size_t>(role));
}

struct User {
    std::string password_hash;
    Role role = Role::none;
    std::vector<std::string> send;  // patterns for addresses
    std::vector<std::string> receive;
    std::vector<std::string> create;  // patterns for queues' names
    bool read_messages = true;        // only an admin may lack it
    bool second_factor = false;       // the user must set one up
    std::optional<Duration> password_max_age;

    bool operator==(const User&) const = default;
};

struct Logging {
    Level level = Level::info;
    std::map<Component, Level> levels;  // where they differ from `level`
    Duration keep = 30 * 24h;
    std::uint64_t max_bytes = gibibyte;
    Duration audit_keep = 190 * 24h;
    Duration journal_keep = 90 * 24h;
    std::uint64_t journal_max_bytes = gibibyte;

    bool operator==(const Logging&) const = default;
};

struct Syslog {
    enum class Protocol { udp, tcp, tls };

    Endpoint address;
    Protocol protocol = Protocol::udp;
    std::optional<std::string> ca;  // for `tls`; none: those that the system trusts

    bool operator==(const Syslog&) const = default;
};

struct NodeConfig {
    std::string node;
    std::string data;  // absolute
    std::optional<Tls> tls;
    Listen listen;
    std::vector<std::string> managed_by;  // the nodes that may watch and manage this one
    std::map<std::string, Link> links;
    std::map<std::string, std::vector<std::string>> routes;  // destination: next hops, each a link
    std::map<std::string, Queue> queues;
    std::map<std::string, Topic> topics;  // by pattern
    std::map<std::string, Subscription> subscriptions;
    Limits limits;
    std::map<std::string, User> users;
    Logging log;
    std::optional<Syslog> syslog;
    std::string file;  // absolute: the node file that this was read from
    std::map<std::string_view, std::shared_ptr<const void>> gateways;  // by key; see GatewaySection

    // The settings of the gateway whose section is Settings::key. They are empty if the file has none.
    template <class Settings>
    [[nodiscard]] const Settings& gateway() const {
        static const Settings none;
        const auto found = gateways.find(Settings::key);
        return found == gateways.end() ? none : *static_cast<const Settings*>(found->second.get());
    }

    template <class Settings>
    void set_gateway(Settings settings) {
        gateways[Settings::key] = std::make_shared<const Settings>(std::move(settings));
    }

    // Where applications on this machine reach the node.
    [[nodiscard]] std::string socket_path() const { return data + "/ferry.sock"; }
};

}  // namespace ferry::config
