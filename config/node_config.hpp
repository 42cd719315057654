// A node file as plain, checked values. The initialisers here are the defaults.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "base/names.hpp"
#include "base/time.hpp"
#include "base/units.hpp"

namespace ferry::config {

// Paths are absolute.
struct Tls {
    std::string ca;
    std::string cert;
    std::string key;
};

struct Listen {
    std::optional<Endpoint> channel;
    std::optional<Endpoint> amqp;
    std::optional<Endpoint> amqps;
};

// A rate for part of the local day. It runs overnight if `to` is before `from`, and all day if they
// are equal. The first window that covers the time counts; outside all of them there is no limit.
struct RateWindow {
    Duration from{};
    Duration to{};
    std::uint64_t bytes_per_second = 0;  // above zero
};

enum class LinkMode { persistent, on_demand };

struct Compression {
    enum class Mode { automatic, off, fixed };
    Mode mode = Mode::automatic;
    int level = 0;  // for `fixed`: 1 to 19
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
};

enum class QueueType { local, remote, transmit, event };
enum class WhenFull { block, reject };

struct Queue {
    QueueType type = QueueType::local;
    Address target;  // for `remote`
    std::uint64_t max_messages = unlimited;
    std::uint64_t max_bytes = unlimited;
    std::uint64_t max_message_size = unlimited;
    WhenFull when_full = WhenFull::block;
    std::optional<Duration> max_age;
    std::optional<std::vector<std::string>> from;  // patterns for other nodes that may send; none: all
};

struct Limits {
    std::uint64_t max_messages = unlimited;
    std::uint64_t max_bytes = unlimited;
    std::uint64_t relay_bytes = 10 * gibibyte;
    std::uint64_t min_free_disk = 256 * mebibyte;
    std::uint64_t connections = 10'000;
};

enum class Role { none, viewer, admin };

struct User {
    std::string password_hash;
    Role role = Role::none;
    std::vector<std::string> send;  // patterns for addresses
    std::vector<std::string> receive;
};

struct Logging {
    Level level = Level::info;
};

struct NodeConfig {
    std::string node;
    std::string data;  // absolute
    std::optional<Tls> tls;
    Listen listen;
    std::map<std::string, Link> links;
    std::map<std::string, std::vector<std::string>> routes;  // destination: next hops, each a link
    std::map<std::string, Queue> queues;
    Limits limits;
    std::map<std::string, User> users;
    Logging log;

    // Where applications on this machine reach the node.
    [[nodiscard]] std::string socket_path() const { return data + "/ferry.sock"; }
};

}  // namespace ferry::config
