#include "queue/planner.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ferry::queue {

const amqp::Head& Planner::head() {
    return head_ ? *head_ : head_.emplace(message_.read_head());
}

// The node that it comes from could name any origin, so both must be allowed.
Result<> Planner::admit(const std::string& name, const config::Queue& settings) const {
    if (from_.sender.empty()) {
        return {};
    }
    return exchange_.admit(name, settings, from_.sender).and_then([&] {
        return exchange_.admit(name, settings, message_.origin);
    });
}

Result<> Planner::follow(std::string_view address, const Target& so_far) {
    if (address.starts_with(topic_prefix)) {
        return publish(std::string(address.substr(topic_prefix.size())), true);
    }
    const auto resolved = exchange_.resolve(
        address,
        [this](const std::string& name, const config::Queue& settings) { return admit(name, settings); });
    if (!resolved) {
        return fail(resolved.error());
    }
    Target target = so_far;
    const bool temporary = resolved->queue.starts_with(temporary_prefix);
    if (!resolved->node.empty()) {
        target.far = temporary ? Address{std::string(replies_stream), resolved->node} : *resolved;
        target.temporary = temporary ? resolved->queue : "";
        return leave(std::move(target));
    }
    if (resolved->queue.starts_with(temporary_topic_prefix)) {
        copy_to_subscriptions(resolved->queue);
        return {};
    }
    const config::Queue* settings = exchange_.queues().catalogue().find(resolved->queue);
    if (settings != nullptr && settings->type == config::QueueType::cluster) {
        return spread(resolved->queue, *settings, std::move(target));
    }
    target.queue = exchange_.queues().find(resolved->queue);
    targets_.push_back(std::move(target));
    return {};
}

Result<> Planner::leave(Target target) {
    target.forwarded = !from_.sender.empty();
    if (target.forwarded && message_.envelope.forwards >= most_forwards) {
        return fail(Code::invalid, "it has been forwarded {} times, so its addresses may form a loop",
                    most_forwards);
    }
    return exchange_.queues()
        .check_transmit(target.far.node)
        .and_then([&] { return exchange_.outside().check_stream(target.far, from_.priority); })
        .map([&] { targets_.push_back(std::move(target)); });
}

Result<> Planner::spread(const std::string& cluster, const config::Queue& settings, Target so_far) {
    // A node file that has changed under queues that were added can make a loop.
    if (depth_ >= most_forwards) {
        return fail(Code::invalid, "cluster queue {} leads through more than {} others", quote(cluster),
                    most_forwards);
    }
    ++depth_;
    Result<> followed;
    if (settings.policy == config::Policy::all) {
        so_far.cluster.clear();  // to choose again for one copy would repeat the others
        for (auto member = settings.members.begin(); followed && member != settings.members.end(); ++member) {
            followed = follow(member->address.text(), so_far);
        }
    } else {
        const auto group = head().properties.field(amqp::property::group_id).text();
        const std::size_t chosen =
            exchange_.outside().choose(cluster, settings, group.value_or(""), message_.origin);
        so_far.cluster = cluster;
        followed = follow(settings.members.at(chosen).address.text(), so_far);
    }
    --depth_;
    return followed;
}

Result<> Planner::publish(const std::string& topic, bool to_other_nodes) {
    if (auto named = check_topic_name(topic); !named) {
        return named;
    }
    std::vector<std::string> nodes;
    if (to_other_nodes) {
        nodes = exchange_.outside().interested(topic);
    }
    for (const auto& [pattern, entry] : exchange_.config().topics) {
        if (!topic_covers(pattern, topic)) {
            continue;
        }
        if (auto admitted = admit(std::string(topic_prefix) + topic, entry.limits); !admitted) {
            return admitted;
        }
        if (message_.body.size > entry.limits.max_message_size) {
            return fail(Code::too_large, "the message is too large for topic {} on {} (max_message_size: {})",
                        quote(topic), exchange_.config().node, format_size(entry.limits.max_message_size));
        }
        std::erase_if(nodes, [&to = entry.to](const std::string& node) {
            return to &&
                   std::ranges::none_of(*to, [&](const auto& allowed) { return matches(allowed, node); });
        });
    }
    for (std::string& node : nodes) {
        if (auto left = leave({.far = {std::string(topics_stream), std::move(node)}, .topic = topic});
            !left) {
            return left;
        }
    }
    copy_to_subscriptions(topic);
    return {};
}

void Planner::copy_to_subscriptions(const std::string& topic) {
    const std::string shown = topic.starts_with(temporary_prefix) ? "" : topic;
    for (const Subscription* subscription : exchange_.topics().matching(topic)) {
        if ((from_.publisher && subscription->terms.ignored_publisher == from_.publisher) ||
            (!subscription->selector.empty() && !subscription->selector.selects(head()))) {
            continue;
        }
        if (subscription->queue) {
            targets_.push_back({.queue = subscription->queue, .topic = shown, .for_subscriber = true});
        } else if (passed_.insert(subscription).second) {
            const std::size_t before = targets_.size();
            if (const auto followed = follow(subscription->forward, {.topic = shown}); !followed) {
                targets_.resize(before);
                targets_.push_back({.far = {subscription->forward},
                                    .problem = Error{followed.error().code,
                                                     fmt::format("subscription {} cannot forward it: {}",
                                                                 quote(subscription->terms.name),
                                                                 followed.error().message)}});
            }
        }
    }
}

}  // namespace ferry::queue
