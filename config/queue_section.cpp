// The `queues` of a node file.
#include <algorithm>

#include "base/text.hpp"
#include "config/scalars.hpp"
#include "config/sections.hpp"

namespace ferry::config {
namespace {

constexpr std::size_t max_remote_names = 8;  // in a chain of names on one node

Result<> check_declared_name(std::string_view name) {
    if (name.starts_with(transmit_prefix)) {
        return check_node_name(name.substr(transmit_prefix.size()));
    }
    if (name.starts_with(system_prefix)) {
        return fail(Code::invalid,
                    R"(queue {} cannot be declared; "sys." is kept for the node's own queues, of which only )"
                    R"(sys.transmit.NODE takes settings)",
                    quote(name));
    }
    return check_queue_name(name);
}

Result<Address> parse_target(std::string_view text) {
    Result<Address> target = Address::parse(text);
    if (target && target->queue.starts_with(system_prefix)) {
        return fail(Code::invalid, "{} takes no messages from applications; name an ordinary queue",
                    quote(text));
    }
    return target;
}

Result<std::string> parse_origin_pattern(std::string_view text) {
    std::string example(text);
    std::ranges::replace(example, '*', 'x');
    if (!check_node_name(example)) {
        return fail(Code::invalid, R"({} is not a node name or a pattern; write it like [hub, "hospital-*"])",
                    quote(text));
    }
    return std::string(text);
}

QueueType read_queue_type(const Value& entry, Fields& fields, Problems& problems) {
    const bool named_transmit = entry.key.starts_with(transmit_prefix);
    const QueueType usual = named_transmit ? QueueType::transmit : QueueType::local;
    QueueType type = usual;
    const Value* given = fields.take("type");
    fields.read(
        given, type,
        one_of<QueueType>(
            {{"local", QueueType::local}, {"remote", QueueType::remote}, {"transmit", QueueType::transmit}}));
    if (named_transmit == (type == QueueType::transmit)) {
        return type;
    }
    problems.add(given->place, "queue {} {}", quote(entry.key),
                 named_transmit ? R"(can only be a transmit queue; write "type: transmit")"
                                : "cannot be a transmit queue; those are named sys.transmit.NODE");
    return usual;
}

void read_queue_limits(Fields& fields, Queue& queue) {
    fields.read("max_messages", queue.max_messages, count_within(1, unlimited));
    fields.read("max_bytes", queue.max_bytes, size_from(1));
    fields.read("max_message_size", queue.max_message_size, size_from(1));
    fields.read("when_full", queue.when_full,
                one_of<WhenFull>({{"block", WhenFull::block}, {"reject", WhenFull::reject}}));
    fields.read("max_age", queue.max_age, [](std::string_view text) -> Result<std::optional<Duration>> {
        if (parse_word(text, {"unlimited"})) {
            return std::optional<Duration>();
        }
        return duration_within(1ms, longest_duration)(text);
    });
}

Queue read_queue(const Value& entry, Problems& problems) {
    Queue queue;
    Fields fields(entry, "queue " + quote(entry.key), problems);
    queue.type = read_queue_type(entry, fields, problems);
    if (queue.type == QueueType::remote) {
        fields.read(fields.require("target", "QUEUE@NODE"), queue.target, parse_target);
        for (const char* key :
             {"max_messages", "max_bytes", "max_message_size", "when_full", "max_age", "from"}) {
            fields.forbid(key, "does not apply, as a remote queue stores nothing; set it on the target");
        }
        return queue;
    }
    read_queue_limits(fields, queue);
    fields.forbid("target", R"(is for remote queues; add "type: remote", or remove it)");
    if (queue.type == QueueType::transmit) {
        fields.forbid("from", "is for local queues; set it on the queue that receives the messages");
    } else if (const Value* from = fields.take("from")) {
        fields.read_list(from, queue.from.emplace(), parse_origin_pattern);
    }
    return queue;
}

bool points_at_this_node(const Queue& queue, const NodeConfig& config) {
    return queue.type == QueueType::remote && !queue.target.queue.empty() &&
           (queue.target.node.empty() || queue.target.node == config.node);
}

void check_local_target(const Value& entry, const NodeConfig& config, Problems& problems) {
    const Queue* queue = &config.queues.at(entry.key);
    if (!points_at_this_node(*queue, config)) {
        return;
    }
    const Place place = entry.find("target")->place;
    if (!config.queues.contains(queue->target.queue)) {
        problems.add(place, "the target of queue {} is not a queue of node {}; declare it, or write {}@NODE",
                     quote(entry.key), quote(config.node), queue->target.queue);
    }
    for (std::size_t names = 1; points_at_this_node(*queue, config); ++names) {
        const auto next = config.queues.find(queue->target.queue);
        if (next == config.queues.end()) {
            return;
        }
        if (next->first == entry.key || names > max_remote_names) {
            problems.add(place, "the target of queue {} leads {}; point it at a queue that stores messages",
                         quote(entry.key),
                         next->first == entry.key
                             ? "back to it in a loop"
                             : fmt::format("through more than {} remote queues", max_remote_names));
            return;
        }
        queue = &next->second;
    }
}

}  // namespace

void read_queues(Fields& root, NodeConfig& config, Problems& problems) {
    const std::vector<const Value*> entries = root.named("queues", check_declared_name);
    for (const Value* entry : entries) {
        config.queues[entry->key] = read_queue(*entry, problems);
        if (entry->key == std::string(transmit_prefix) + config.node) {
            problems.add(entry->key_place, "queue {} is for this node itself; name another node",
                         quote(entry->key));
        }
    }
    for (const Value* entry : entries) {
        check_local_target(*entry, config, problems);
    }
}

}  // namespace ferry::config
