#include "node/broker/survey.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "node/broker/advice.hpp"

namespace ferry::broker {
namespace {

std::optional<Waiting> advise_on(const std::optional<channel::Hold>& hold) {
    return hold ? std::optional(advise(*hold)) : std::nullopt;
}

Duration age_of(WallTime accepted, const Context& context) {
    return std::max(context.clock() - accepted, Duration{});
}

QueueStatus status_of(const queue::Room& room, std::string type) {
    QueueStatus status{room.name(), std::move(type), {}, room.stored().messages, room.stored().bytes};
    if (room.contended()) {
        const queue::Shortage shortage = room.shortage();
        status.waiting = {
            shortage.of_disk ? "disk" : "queue-full", "senders wait: " + shortage.error.message,
            shortage.of_disk ? "free space on the disk" : "let the queue drain, or raise that limit"};
    }
    return status;
}

// To an operator the streams of several runs are one, and the oldest says why all wait.
std::optional<StreamStatus> status_of(const channel::Origins::Line& line, const Context& context) {
    std::optional<StreamStatus> status;
    for (const auto& stream : line) {
        if (stream->usage().messages == 0) {
            continue;
        }
        if (!status) {
            const auto& first =
                *std::find_if(line.begin(), line.end(), [](const auto& s) { return !s->drained(); });
            status = {stream->id().address.text(), stream->id().priority};
            status->next_hop = first->next_hop();
            status->waiting = advise_on(first->waiting());
            if (const auto oldest = stream->oldest()) {
                status->oldest_age = age_of(oldest->message.accepted, context);
                status->oldest_size = oldest->message.body.size;
                status->oldest_arrived_bytes =
                    stream->arrived().number == oldest->number ? stream->arrived().offset : 0;
            }
        }
        status->depth += stream->usage().messages;
        status->bytes += stream->usage().bytes;
    }
    return status;
}

std::vector<QueueStatus> queues_of(const Context& context, const config::NodeConfig& config,
                                   queue::Queues& queues, const channel::Origins& origins) {
    std::map<std::string, QueueStatus> all;
    for (const auto& [name, settings] : config.queues) {
        if (settings.type == config::QueueType::remote) {
            all[name] = {name, "remote", settings.target.text()};
        }
    }
    for (const auto& [name, queue] : queues.locals()) {
        const queue::Room& room = queue->room();
        if (!queues.declared(name) && room.stored().messages == 0) {
            continue;
        }
        QueueStatus& status = all[name] =
            status_of(room, room.settings().type == config::QueueType::event ? "event" : "local");
        status.receivers = queue->receivers();
        if (const auto oldest = queue->oldest()) {
            status.oldest_age = age_of(*oldest, context);
        }
        if (!queues.declared(name)) {
            status.waiting = {
                "undeclared",
                fmt::format("queue {} is no longer a local queue in the node file", quote(name)),
                "receive what it still holds, or declare it again"};
        }
    }
    for (const auto& [node, room] : queues.transmits()) {
        all[room.name()] = status_of(room, "transmit");
    }
    for (const auto& [key, line] : origins.lines()) {
        if (auto stream = status_of(line, context)) {
            QueueStatus& status = all.at(std::string(transmit_prefix) + key.first.node);
            status.oldest_age = std::max(status.oldest_age.value_or(0s), stream->oldest_age);
            status.streams.push_back(std::move(*stream));
        }
    }
    std::vector<QueueStatus> list;
    list.reserve(all.size());
    for (auto& [name, status] : all) {
        list.push_back(std::move(status));
    }
    return list;
}

}  // namespace

Status survey(const Context& context, const config::NodeConfig& config, queue::Queues& queues,
              channel::Streams& streams) {
    Status status{.node = context.node, .queues = queues_of(context, config, queues, streams.origins())};
    for (const auto& [id, relay] : streams.relays()) {
        if (!relay->window().empty()) {
            status.relayed.push_back({id.origin, id.address.text(), id.priority, relay->window().bytes(),
                                      relay->window().saved_bytes(), relay->next_hop(),
                                      advise_on(relay->delay())});
        }
    }
    for (const auto& [id, destination] : streams.destinations()) {
        if (const channel::Partial* partial = destination->partial()) {
            status.incoming.push_back(
                {id.origin, id.address.queue, partial->size(), partial->position().offset});
        }
    }
    return status;
}

}  // namespace ferry::broker
