#include "queue/queues.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ferry::queue {
namespace {

using config::QueueType;

constexpr std::uint64_t most_events = 10'000;
constexpr std::size_t most_transmit_queues = 10'000;

tl::unexpected<Error> system_queue(const std::string& name) {
    return fail(Code::forbidden,
                "queue {} takes no messages: names that start with \"{}\" are the node's own", quote(name),
                system_prefix);
}

}  // namespace

Queues::Queues(store::Journal& journal, const config::NodeConfig& config)
    : journal_(journal), config_(config), space_(journal, config.limits), lanes_(journal) {}

LocalQueue& Queues::add_local(const std::string& name, const config::Queue& settings) {
    auto& queue = locals_[name];
    if (!queue) {
        queue = std::make_unique<LocalQueue>(journal_, lanes_, space_, name, settings,
                                             std::bind_front(&Queues::bury, this));
    }
    return *queue;
}

Result<> Queues::load() {
    if (auto loaded = lanes_.load(); !loaded) {
        return loaded;
    }
    add_local(std::string(dead_letters_queue), {.type = QueueType::event});
    add_local(std::string(events_queue), {.type = QueueType::event});
    for (const auto& [name, settings] : config_.queues) {
        if (settings.type == QueueType::local) {
            add_local(name, settings);
        } else if (settings.type == QueueType::transmit) {
            transmits_.try_emplace(name.substr(transmit_prefix.size()), space_, name, settings);
        }
    }
    // A queue that has left the file keeps its messages, and they can still be received.
    for (const auto& [id, lane] : lanes_.all()) {
        if (!lane->state().queue.starts_with(transmit_prefix)) {
            add_local(lane->state().queue, {}).adopt(*lane);
        }
    }
    for (const auto& [name, queue] : locals_) {
        if (!declared(name) && queue->room().stored().messages > 0) {
            journal_.context().log.warning(
                "queue {} holds {} messages but is not a local queue in the node file; it takes no new ones",
                quote(name), queue->room().stored().messages);
        }
    }
    return {};
}

bool Queues::declared(const std::string& name) const {
    const auto entry = config_.queues.find(name);
    return name.starts_with(system_prefix) ||
           (entry != config_.queues.end() && entry->second.type == QueueType::local);
}

tl::unexpected<Error> Queues::unknown(const std::string& name) const {
    std::vector<std::string> names{std::string(dead_letters_queue), std::string(events_queue)};
    for (const auto& [known, settings] : config_.queues) {
        names.push_back(known);
    }
    const auto guess = nearest(name, names);
    return fail(
        Code::not_found, "there is no queue {} on {}; {}", quote(name), config_.node,
        guess ? fmt::format("did you mean {}?", quote(*guess)) : "add it under `queues:` in the node file");
}

Result<Address> Queues::resolve(std::string_view address) const {
    Result<Address> target = Address::parse(address);
    // No chain of names is longer than the list of queues, unless it is a loop.
    for (std::size_t followed = 0; target && followed <= config_.queues.size(); ++followed) {
        if (target->queue.starts_with(system_prefix)) {
            return system_queue(target->queue);
        }
        if (!target->node.empty() && target->node != config_.node) {
            if (transmits_.size() >= most_transmit_queues && !transmits_.contains(target->node)) {
                return fail(Code::full, "{} has transmit queues for {} nodes, which is the limit",
                            config_.node, most_transmit_queues);
            }
            return target;
        }
        const auto entry = config_.queues.find(target->queue);
        if (entry == config_.queues.end()) {
            return unknown(target->queue);
        }
        if (entry->second.type != QueueType::remote) {
            return Address{target->queue, {}};
        }
        target = entry->second.target;
    }
    return target ? fail(Code::invalid, "remote queue {} leads back to itself", quote(address)) : target;
}

Result<LocalQueue*> Queues::to_receive_from(std::string_view address) {
    const auto parsed = Address::parse(address);
    if (!parsed) {
        return fail(parsed.error());
    }
    const bool here = parsed->node.empty() || parsed->node == config_.node;
    if (here && parsed->queue.starts_with(transmit_prefix)) {
        return fail(Code::forbidden, "{} is a transmit queue, which only the node itself reads",
                    quote(address));
    }
    if (const auto stored = locals_.find(parsed->queue);
        here && stored != locals_.end() &&
        (declared(parsed->queue) || stored->second->room().stored().messages > 0)) {
        return stored->second.get();
    }
    const auto target = resolve(address);
    if (!target) {
        return here && parsed->queue.starts_with(system_prefix) ? unknown(parsed->queue)
                                                                : fail(target.error());
    }
    if (!target->node.empty()) {
        return fail(Code::forbidden, "{} is a queue on {}; receive from it on that node", quote(address),
                    target->node);
    }
    return &local(target->queue);
}

Result<LocalQueue*> Queues::to_deliver_to(const std::string& queue, const std::string& origin) {
    if (queue.starts_with(system_prefix)) {
        return system_queue(queue);
    }
    const auto entry = config_.queues.find(queue);
    if (entry == config_.queues.end()) {
        return fail(Code::not_found, "there is no queue {} on {}", quote(queue), config_.node);
    }
    if (entry->second.type != QueueType::local) {
        return fail(Code::not_found, "queue {} on {} is not a local queue", quote(queue), config_.node);
    }
    if (const auto& from = entry->second.from;
        from && std::none_of(from->begin(), from->end(),
                             [&](const auto& pattern) { return matches(pattern, origin); })) {
        return fail(Code::forbidden,
                    "queue {} on {} does not take messages from {} (`from:` does not allow it)", quote(queue),
                    config_.node, origin);
    }
    return &local(queue);
}

Room& Queues::transmit(const std::string& node) {
    if (const auto found = transmits_.find(node); found != transmits_.end()) {
        return found->second;
    }
    return transmits_
        .try_emplace(node, space_, std::string(transmit_prefix) + node,
                     config::Queue{.type = QueueType::transmit})
        .first->second;
}

void Queues::bury(Message message, std::string address, std::string reason) {
    message.accepted = journal_.context().clock();
    message.expires.reset();
    message.dead_address = std::move(address);
    message.dead_reason = std::move(reason);
    local(std::string(dead_letters_queue)).put(default_priority, message);
}

void Queues::record_event(Bytes encoded) {
    LocalQueue& events = local(std::string(events_queue));
    if (events.room().stored().messages >= most_events) {
        events.drop_oldest();
    }
    events.put(default_priority,
               {store::Body::of(std::move(encoded)), config_.node, journal_.context().clock()});
}

}  // namespace ferry::queue
