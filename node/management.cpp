#include "node/management.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/text.hpp"
#include "io/process.hpp"

namespace ferry::node {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json encode(const std::optional<T>& value);
template <class T>
Json encode(const std::vector<T>& values);

Json encode(std::integral auto number) {
    return number;
}

Json encode(Duration span) {
    return std::chrono::duration<double>(span).count();
}

Json text_or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json encode(const broker::Waiting& waiting) {
    return {{"code", waiting.code}, {"why", waiting.why}, {"advice", waiting.advice}};
}

Json encode(const broker::StreamStatus& stream) {
    return {{"address", stream.address},
            {"priority", stream.priority},
            {"depth", stream.depth},
            {"bytes", stream.bytes},
            {"oldest_age_seconds", encode(stream.oldest_age)},
            {"oldest_size", stream.oldest_size},
            {"oldest_arrived_bytes", stream.oldest_arrived_bytes},
            {"next_hop", text_or_null(stream.next_hop)},
            {"waiting", encode(stream.waiting)}};
}

Json encode(const broker::QueueStatus& queue) {
    return {{"name", queue.name},
            {"type", queue.type},
            {"target", text_or_null(queue.target)},
            {"depth", queue.depth},
            {"bytes", queue.bytes},
            {"receivers", queue.receivers},
            {"oldest_age_seconds", encode(queue.oldest_age)},
            {"waiting", encode(queue.waiting)},
            {"streams", encode(queue.streams)}};
}

Json encode(const broker::ChannelStatus& channel) {
    return {{"round_trip_seconds", encode(channel.round_trip)},
            {"bytes_per_second", channel.bytes_per_second},
            {"window_bytes", channel.window_bytes},
            {"chunk_bytes", channel.chunk_bytes},
            {"compression_level", encode(channel.compression_level)},
            {"rate_limit", encode(channel.rate_limit)}};
}

Json encode(const broker::LinkStatus& link) {
    return {{"peer", link.peer},
            {"state", link.state},
            {"state_age_seconds", encode(link.state_age)},
            {"mode", link.mode},
            {"relay", link.relay},
            {"cost", link.cost},
            {"bytes_sent", link.bytes_sent},
            {"bytes_received", link.bytes_received},
            {"connections", link.connections},
            {"waiting", encode(link.waiting)},
            {"channel", encode(link.channel)}};
}

Json encode(const broker::RelayedStatus& relayed) {
    return {{"origin", relayed.origin},           {"address", relayed.address},
            {"priority", relayed.priority},       {"bytes", relayed.bytes},
            {"saved_bytes", relayed.saved_bytes}, {"next_hop", text_or_null(relayed.next_hop)},
            {"waiting", encode(relayed.waiting)}};
}

Json encode(const broker::IncomingStatus& incoming) {
    return {{"origin", incoming.origin},
            {"queue", incoming.queue},
            {"size", incoming.size},
            {"received_bytes", incoming.received_bytes}};
}

Json encode(const broker::RouteStatus& route) {
    return {{"destination", route.destination},
            {"next_hop", text_or_null(route.next_hop)},
            {"cost", encode(route.cost)},
            {"live", route.live},
            {"configured", route.configured}};
}

Json encode(const broker::TraceHop& hop) {
    return {{"node", hop.node}, {"round_trip_seconds", encode(hop.round_trip)}};
}

template <class T>
Json encode(const std::optional<T>& value) {
    return value ? encode(*value) : Json();
}

template <class T>
Json encode(const std::vector<T>& values) {
    Json list = Json::array();
    for (const T& value : values) {
        list.push_back(encode(value));
    }
    return list;
}

// The way back to whoever asked. Every result begins with the node's name.
struct Answer {
    void give(const Json& members) const {
        Json result{{"node", node}};
        result.update(members);
        reply(result.dump(-1, ' ', false, Json::error_handler_t::replace));
    }

    void refuse(const Error& error) const { reply(fail(error)); }

    std::string node;
    ManagementReply reply;
};

void report_status(const Managed& managed, const std::string& /*argument*/, const Answer& answer) {
    const broker::Status status = managed.broker.status();
    answer.give({{"version", FERRY_VERSION},
                 {"uptime_seconds", encode(status.uptime)},
                 {"queues", encode(status.queues)},
                 {"links", encode(status.links)},
                 {"relayed", encode(status.relayed)},
                 {"incoming", encode(status.incoming)}});
}

void stop_process(const Managed& managed, const std::string& /*argument*/, const Answer& answer) {
    const io::ProcessId process = io::own_process_id();
    answer.give({{"pid", process.number}, {"pid_namespace", process.name_space}});
    managed.stop();
}

void report_links(const Managed& managed, const std::string& /*argument*/, const Answer& answer) {
    answer.give({{"links", encode(managed.broker.status().links)}});
}

template <bool stopped>
void switch_link(const Managed& managed, const std::string& peer, const Answer& answer) {
    managed.broker.set_link_stopped(peer, stopped, [answer, peer](const Result<>& saved) {
        if (saved) {
            answer.give({{"peer", peer}, {"stopped", stopped}});
        } else {
            answer.refuse(saved.error());
        }
    });
}

void report_routes(const Managed& managed, const std::string& /*argument*/, const Answer& answer) {
    managed.broker.list_routes([answer](const std::vector<broker::RouteStatus>& routes) {
        answer.give({{"routes", encode(routes)}});
    });
}

void report_trace(const Managed& managed, const std::string& destination, const Answer& answer) {
    managed.broker.trace_route(destination, [answer, destination](const broker::Trace& trace) {
        answer.give({{"destination", destination},
                     {"reached", trace.reached},
                     {"hops", encode(trace.hops)},
                     {"problem", text_or_null(trace.problem)}});
    });
}

struct ManagementCommand {
    std::string_view name;
    config::Role least_role;
    std::string_view argument;  // the member that names a node, if it takes one
    void (*carry_out)(const Managed&, const std::string& argument, const Answer&);
};

constexpr std::array<ManagementCommand, 7> management_commands{{
    {"status", config::Role::viewer, "", report_status},
    {"stop", config::Role::admin, "", stop_process},
    {"link.ls", config::Role::viewer, "", report_links},
    {"link.stop", config::Role::admin, "peer", switch_link<true>},
    {"link.start", config::Role::admin, "peer", switch_link<false>},
    {"route.ls", config::Role::viewer, "", report_routes},
    {"route.trace", config::Role::viewer, "destination", report_trace},
}};

Result<std::string> text_member(const Json& request, std::string_view name) {
    const auto member = request.find(std::string(name));
    if (member == request.end() || !member->is_string()) {
        return fail(Code::invalid, "the request must be a JSON object with the text {}", quote(name));
    }
    return member->get<std::string>();
}

Result<> dispatch_request(const Managed& managed, std::string_view text, config::Role role,
                          const Answer& answer) {
    const Json request = Json::parse(text, nullptr, false);
    const Result<std::string> name = text_member(request, "command");
    if (!name) {
        return fail(name.error());
    }
    const auto* command = std::ranges::find(management_commands, *name, &ManagementCommand::name);
    if (command == management_commands.end()) {
        return fail(Code::invalid, "this node, of version " FERRY_VERSION ", has no command {}",
                    quote(*name));
    }
    if (role < command->least_role) {
        return fail(
            Code::forbidden, "this user may not do that; it takes {} under \"users\" in the node file",
            command->least_role == config::Role::admin ? "role: admin" : "role: viewer or role: admin");
    }
    if (command->argument.empty()) {
        command->carry_out(managed, {}, answer);
        return {};
    }
    return text_member(request, command->argument).and_then([&](const std::string& node) {
        return check_node_name(node).map([&] { command->carry_out(managed, node, answer); });
    });
}

}  // namespace

void manage(const Managed& managed, std::string_view request, config::Role role, ManagementReply reply) {
    const Answer answer{managed.node, std::move(reply)};
    if (const Result<> dispatched = dispatch_request(managed, request, role, answer); !dispatched) {
        answer.refuse(dispatched.error());
    }
}

}  // namespace ferry::node
