#include "tests/sim/topology.hpp"

#include <algorithm>

namespace ferry::sim {
namespace {

template <class T>
T one_of(World& world, std::initializer_list<T> choices) {
    return *(choices.begin() + world.clock.random.below(choices.size()));
}

void add_link(World& world, const std::string& from, const std::string& to) {
    if (from == to || world.find_wire(from, to) != nullptr) {
        return;
    }
    Clock& clock = world.clock;
    config::Link settings{.cost = one_of<std::uint32_t>(world, {10, 10, 15, 50}),
                          .heartbeat = one_of<Duration>(world, {1s, 2s, 5s})};
    if (clock.chance(20)) {
        settings.mode = config::LinkMode::on_demand;
        settings.idle = one_of<Duration>(world, {300ms, 2s, 15s});
        settings.poll = one_of<Duration>(world, {2s, 20s});
    }
    if (clock.chance(15)) {
        settings.rate = {{.bytes_per_second = one_of<std::uint64_t>(world, {50'000, 500'000})}};
    }
    if (clock.chance(30)) {
        settings.compression = one_of<config::Compression>(
            world, {{config::Compression::Mode::off}, {config::Compression::Mode::fixed, 2}});
    }
    Wire& wire = world.link(from, to, settings);
    wire.delay = one_of<Duration>(world, {100us, 2ms, 30ms, 300ms});
    wire.bytes_per_second = one_of<std::uint64_t>(world, {64'000, 500'000, 10'000'000, 100'000'000});
    wire.splits_reads = clock.chance(30);
    if (clock.chance(25)) {
        world.node(to).config.links.at(from).addresses = {{from, 1}};
    }
    if (clock.chance(10)) {
        auto& addresses = world.node(from).config.links.at(to).addresses;
        addresses.insert(addresses.begin(), {"nowhere", 1});
    }
}

void configure_end(World& world, Node& node) {
    node.config.limits.max_messages = one_of<std::uint64_t>(world, {unlimited, unlimited, unlimited, 6});
    node.config.queues["inbox"] = {};
    node.config.queues["tight"] = {.max_messages = 1 + world.clock.random.below(3),
                                   .max_bytes = one_of<std::uint64_t>(world, {unlimited, 600 * kibibyte})};
    node.config.queues["picky"] = {
        .max_messages = 4, .max_message_size = 1000, .when_full = config::WhenFull::reject};
    if (node.config.links.size() > 1 && !node.name().starts_with("hub") && world.clock.chance(30)) {
        for (const auto& [destination, other] : world.nodes()) {
            for (const auto& [peer, link] : node.config.links) {
                if (link.relay) {
                    auto& hops = node.config.routes[destination];
                    hops.insert(hops.begin(), peer);
                }
            }
        }
    }
}

// Whether every other relay is still joined to the rest, and every leaf to one of them.
bool is_dispensable(World& world, const std::string& relay) {
    std::set<std::string> reached;
    std::vector<std::string> frontier;
    for (const auto& [name, node] : world.nodes()) {
        if (name != relay && name.starts_with("hub") && reached.empty()) {
            reached.insert(frontier.emplace_back(name));
        }
    }
    while (!frontier.empty()) {
        const Node& node = world.node(frontier.back());
        frontier.pop_back();
        for (const auto& [peer, link] : node.config.links) {
            if (peer != relay && reached.insert(peer).second && link.relay) {
                frontier.push_back(peer);
            }
        }
    }
    return reached.size() + 1 == world.nodes().size();
}

}  // namespace

void change_at_random(World& world, Node& node) {
    config::NodeConfig& config = node.config;
    Random& random = world.clock.random;
    const std::uint64_t kind = random.below(9);
    if (kind == 0) {
        config.limits.relay_bytes = one_of<std::uint64_t>(world, {64 * kibibyte, gibibyte});
    } else if (kind == 1 && config.queues.contains("tight")) {
        config.queues.at("tight").max_messages = 1 + random.below(5);
    } else if (kind == 2 && config.queues.contains("inbox")) {
        config.queues.at("inbox").from = std::vector<std::string>{"*"};
        config.queues["extra"] = {};
    } else if (!config.links.empty()) {
        const auto link =
            std::next(config.links.begin(), static_cast<std::ptrdiff_t>(random.below(config.links.size())));
        config::Link& settings = link->second;
        if (kind <= 4) {
            config.routes.clear();
            config.links.erase(link);
        } else if (kind == 5) {
            config.routes.clear();
            settings.relay = false;
        } else if (kind == 6) {
            settings.cost = 1 + static_cast<std::uint32_t>(random.below(100));
            settings.rate = {{.bytes_per_second = 20'000}};
            settings.compression = {config::Compression::Mode::off};
        } else if (kind == 7) {
            settings.addresses.assign(random.below(2), {"nowhere", 2});
        } else {
            settings.mode = one_of(world, {config::LinkMode::persistent, config::LinkMode::on_demand});
            settings.idle = 300ms;
            settings.poll = 3s;
        }
    }
}

Layout make_network(World& world) {
    Random& random = world.clock.random;
    Layout layout;
    const std::uint64_t hubs = 1 + random.below(4);
    const auto hub_below = [&](std::uint64_t bound) { return fmt::format("hub{}", random.below(bound)); };
    for (std::uint64_t hub = 0; hub < hubs; ++hub) {
        const std::string name = world.node(fmt::format("hub{}", hub)).name();
        for (std::uint64_t links = hub == 0 ? 0 : 1 + random.below(2); links > 0; --links) {
            add_link(world, name, hub_below(hub));
        }
        (world.clock.chance(20) ? layout.ends : layout.relays).push_back(name);
    }
    for (std::uint64_t leaf = 2 + random.below(2); leaf > 0; --leaf) {
        const std::string name = layout.ends.emplace_back(fmt::format("site{}", leaf));
        for (std::uint64_t links = 1 + random.below(2); links > 0; --links) {
            add_link(world, name, hub_below(hubs));
        }
    }
    if (world.clock.chance(15)) {
        add_link(world, "site1", "site2");
    }
    for (auto& [name, node] : world.nodes()) {
        node.config.limits.relay_bytes =
            one_of<std::uint64_t>(world, {64 * kibibyte, 300 * kibibyte, gibibyte});
        node.disk.slowest = one_of<Duration>(world, {200us, 5ms, 150ms});
        node.clock_error = one_of<Duration>(world, {0s, 0s, 8h, -8h, 24h * 400});
    }
    for (const std::string& end : layout.ends) {
        configure_end(world, world.node(end));
    }
    const auto spare = std::find_if(layout.relays.begin(), layout.relays.end(),
                                    [&](const std::string& relay) { return is_dispensable(world, relay); });
    layout.spare = spare == layout.relays.end() ? "" : *spare;
    return layout;
}

}  // namespace ferry::sim
