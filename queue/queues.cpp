#include "queue/queues.hpp"

#include "base/text.hpp"

namespace ferry::queue {

using config::QueueType;

Queues::Queues(store::Journal& journal, const config::NodeConfig& config, Fates& fates)
    : journal_(journal),
      config_(config),
      fates_(fates),
      catalogue_(journal, config),
      space_(journal, config.limits),
      lanes_(journal),
      passage_(space_, "", {.type = QueueType::event}) {
    lanes_.on_discarded = [this](const std::string& queue, const Message& message) {
        fates_.note(Step::dropped, queue, message, "its queue was removed");
    };
}

Result<> Queues::load() {
    catalogue_.load();
    for (const auto& [name, settings] : catalogue_.all()) {
        realise(name, settings);
    }
    return lanes_.load();
}

void Queues::realise(const std::string& name, const config::Queue& settings) {
    if (settings.type == QueueType::transmit) {
        transmits_.try_emplace(name.substr(transmit_prefix.size()), space_, name, settings);
    } else if (settings.type == QueueType::local || settings.type == QueueType::event) {
        open(name, settings);
    }
    if (settings.type == QueueType::event && name != dead_letters_queue) {
        event_queues_.insert(name);
    }
}

// A queue that has left the file keeps its messages, and they can still be received.
void Queues::adopt_lanes() {
    for (const auto& [id, lane] : lanes_.all()) {
        const std::string& name = lane->state().queue;
        if (name.empty() || name.starts_with(transmit_prefix)) {
            continue;
        }
        if (!locals_.contains(name)) {
            open(name, {});
            left_over_.insert(name);
        }
        locals_.at(name)->adopt(*lane);
    }
    for (const std::string& name : std::set(left_over_)) {
        if (const std::uint64_t depth = locals_.at(name)->room().stored().messages; depth > 0) {
            journal_.context().log.warning(
                "queue {} holds {} messages but is not a local queue in the node file; it takes no new ones",
                quote(name), depth);
        } else {
            close(name);
        }
    }
}

SharedQueue Queues::find(const std::string& name) const {
    const auto found = locals_.find(name);
    return found == locals_.end() || (is_left_over(name) && found->second->room().stored().messages == 0)
               ? nullptr
               : found->second;
}

Result<> Queues::check_transmit(const std::string& node, std::size_t to_spare) const {
    if (transmits_.size() + to_spare >= most_transmit_queues && !transmits_.contains(node) &&
        node != config_.node) {
        return fail(Code::full, "{} has transmit queues for {} nodes, which is the limit", config_.node,
                    transmits_.size());
    }
    return {};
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

SharedQueue Queues::open(const std::string& name, const config::Queue& settings) {
    SharedQueue& queue = locals_[name];
    FERRY_ASSERT(!queue);
    return queue = std::make_shared<LocalQueue>(journal_, lanes_, space_, fates_, name, settings);
}

void Queues::close(const std::string& name) {
    const SharedQueue queue = locals_.at(name);  // `name` may be its own
    queue->close();
    event_queues_.erase(name);
    left_over_.erase(name);
    locals_.erase(name);
}

Result<> Queues::add(const std::string& name, const std::string& settings) {
    if (is_left_over(name) && find(name)) {
        return fail(Code::failed,
                    "queue {} still holds messages from when the node file declared it; declare it there "
                    "again, or move or purge them first",
                    quote(name));
    }
    return catalogue_.add(name, settings).map([&] {
        if (is_left_over(name)) {
            close(name);
        }
        realise(name, *catalogue_.find(name));
        announce("queue.added", name, "added");
    });
}

Result<> Queues::remove(const std::string& name, bool force) {
    const SharedQueue queue = locals_.contains(name) ? locals_.at(name) : nullptr;
    const bool removable = catalogue_.was_added(name) || is_left_over(name);
    if (auto unused =
            queue && removable && !force ? check_unused(*queue, "queue " + quote(name)) : Result<>();
        !unused) {
        return unused;
    }
    if (auto removed = is_left_over(name) ? Result<>() : catalogue_.remove(name); !removed) {
        return removed;
    }
    if (queue) {
        close(name);
    }
    announce("queue.removed", name, "removed");
    return {};
}

void Queues::announce(const char* event, const std::string& name, const char* verb) {
    ++catalogue_changes_;
    journal_.context().raise(
        {event, Level::info, fmt::format("queue {} has been {}", quote(name), verb), {{"queue", name}}});
    if (on_catalogue_changed) {
        on_catalogue_changed();
    }
}

Result<> check_unused(LocalQueue& queue, const std::string& called) {
    if (const std::uint64_t depth = queue.room().stored().messages; depth > 0) {
        return fail(Code::failed,
                    "{} holds {} message{}, which would be lost; --force removes it all the same", called,
                    depth, depth == 1 ? "" : "s");
    }
    if (queue.receivers() > 0) {
        return fail(Code::failed, "{} has a receiver; --force removes it all the same", called);
    }
    return {};
}

}  // namespace ferry::queue
