#include "channel/transfer/origins.hpp"

#include <algorithm>

namespace ferry::channel {
namespace {

const ReasonCode<1> too_many_stream_lists{
    "too-many-stream-lists",
    "this node has sent to {count} pairs of address and priority since it started, which is the limit",
    "本节点启动以来已向 {count} 组地址和优先级发送消息，已达上限"};

}  // namespace

Result<> Origins::load() {
    for (const auto& [id, partition] : queue_manager_.queues().partitions().all()) {
        if (!partition->state().queue.starts_with(transmit_prefix)) {
            continue;
        }
        const auto stored = Origin::load(database_, *partition);
        if (!stored) {
            return fail(store::needs_salvage(
                fmt::format("the record of a stream in {} is damaged", partition->state().queue)));
        }
        add(*partition, *stored);
    }
    return {};
}

void Origins::add(queue::Partition& partition, const Origin::Stored& stored) {
    const Key key{stored.id.address, stored.id.priority};
    stream_lists_[key].push_back(std::make_unique<Origin>(
        read_ahead_, queue_manager_, dispatcher_, sealing_, partition, stored,
        Origin::Watchers{[this, key] { advance(key); }, [this, key] { doubt(key.first.node); }}));
    advance(key);
}

Result<> Origins::check(const Address& address, Priority priority) const {
    constexpr std::size_t max_stream_lists = 100'000;
    if (stream_lists_.size() >= max_stream_lists && !stream_lists_.contains({address, priority})) {
        return fail(Code::full, too_many_stream_lists(max_stream_lists));
    }
    return {};
}

queue::StreamPlace Origins::put(const Address& address, Priority priority, const queue::Message& message,
                                OnArrived on_arrived) {
    const Key key{address, priority};
    auto stream_list = stream_lists_.find(key);
    if (stream_list == stream_lists_.end() || !stream_list->second.back()->current_run()) {
        const Context& context = database_.context();
        add(queue_manager_.queues().partitions().create(std::string(transmit_prefix) + address.node,
                                                        priority),
            {{context.node, context.run, address, priority}});
        stream_list = stream_lists_.find(key);
    }
    return stream_list->second.back()->put(message, std::move(on_arrived));
}

queue::Usage Origins::backlog(const Address& address, Priority priority) const {
    queue::Usage usage;
    if (const auto stream_list = stream_lists_.find({address, priority});
        stream_list != stream_lists_.end()) {
        for (const auto& stream : stream_list->second) {
            usage.add(stream->usage());
        }
    }
    return usage;
}

std::optional<WallTime> Origins::oldest(const Address& address, Priority priority) const {
    const auto stream_list = stream_lists_.find({address, priority});
    if (stream_list == stream_lists_.end()) {
        return std::nullopt;
    }
    for (const auto& stream : stream_list->second) {
        if (const auto stored =
                stream->usage().messages > 0 ? stream->partition().first_even_unsynced(0) : std::nullopt) {
            return stored->message.accepted;
        }
    }
    return std::nullopt;
}

void Origins::doubt(const std::string& node) {
    for (const auto& [key, stream_list] : stream_lists_) {
        if (key.first.node == node) {
            std::ranges::for_each(stream_list, &Origin::doubt_destination);
        }
    }
}

std::map<std::string, Origins::Recovery> Origins::recoveries() const {
    std::map<std::string, Recovery> by_node;
    for (const auto& [key, stream_list] : stream_lists_) {
        for (const auto& stream : stream_list) {
            const std::uint64_t to_refill = stream->to_refill();
            const bool under_way = !stream->refill().state().confirmed || to_refill > 0;
            if (const std::uint64_t without_copy = stream->refill().without_copy();
                under_way || without_copy > 0) {
                Recovery& sum = by_node[key.first.node];
                sum = {sum.under_way || under_way, sum.to_refill + to_refill,
                       sum.without_copy + without_copy};
            }
        }
    }
    return by_node;
}

void Origins::advance(const Key& key) {
    StreamList& stream_list = stream_lists_.at(key);
    bool older_in_step = true;
    for (auto stream = stream_list.begin(); stream != stream_list.end();) {
        if ((*stream)->obsolete()) {
            (*stream)->erase();
            stream = stream_list.erase(stream);
            continue;
        }
        (*stream)->set_released(older_in_step);
        older_in_step = older_in_step && (*stream)->in_step();
        ++stream;
    }
    if (stream_list.empty()) {
        stream_lists_.erase(key);
    }
}

}  // namespace ferry::channel
