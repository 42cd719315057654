#include "channel/transfer/forwarder.hpp"

#include "queue/topic/fanout.hpp"

namespace ferry::channel {
namespace {

const ReasonCode<0> its_queue_removed{"its-queue-removed", "its queue has been removed",
                                      "其所在队列已被删除"};

Refusal refusal_for(const Error& error) {
    switch (error.code) {
        case Code::forbidden:
            return Refusal::forbidden;
        case Code::full:
            return Refusal::full;
        case Code::too_large:
            return Refusal::too_large;
        case Code::invalid:
            return Refusal::looped;
        default:
            return Refusal::gone;
    }
}

}  // namespace

Forwarder::Forwarder(queue::QueueManager& queue_manager, const StreamId& stream, queue::Message message)
    : queue_manager_(queue_manager),
      stream_(stream),
      message_(std::move(message)),
      targets_(queue_manager.plan_arrival(stream.address.queue, message_,
                                          {.sender = stream.origin, .priority = stream.priority})) {}

// The sender is on another node and was already acknowledged, so it cannot retry. If one queue refuses the
// message, the other queues must still get their copies.
void Forwarder::set_aside_refusals() {
    std::erase_if(*targets_, [this](const queue::Target& target) {
        const Result<> taken =
            target.queue && target.queue->closed() && !target.for_subscriber
                ? fail(Code::not_found, its_queue_removed())
                : queue::Reservation::check(queue_manager_, target, message_.body.size, stream_.priority);
        if (!taken) {
            refused_.emplace_back(target, taken.error());
        }
        return !taken;
    });
}

std::optional<Result<>> Forwarder::secure(const std::function<void()>& wake) {
    if (!targets_) {
        return fail(targets_.error());
    }
    std::optional<Result<>> secured = reservation_ ? reservation_->secure(wake) : fail(Error());
    if (secured && !*secured) {
        set_aside_refusals();
        reservation_.emplace(queue_manager_, stream_.origin).add(*targets_, message_, stream_.priority);
        // All replies share one stream, so a reply must never block it.
        secured = stream_.address.queue == queue::replies_stream ? reservation_->secure_queues_now()
                                                                 : reservation_->secure(wake);
    }
    return secured;
}

std::optional<tl::expected<void, Refusal>> Forwarder::put(const std::function<void()>& wake) {
    const bool admitted = queue_manager_.database().context().turn.admit(turn_ticket_, wake);
    const auto secured = admitted ? secure(wake) : std::nullopt;
    if (!secured) {
        return std::nullopt;
    }
    if (!*secured) {
        return tl::unexpected(refusal_for(secured->error()));
    }
    // If no queue takes a copy, the origin dead-letters the message, as it does for a local queue.
    std::erase_if(*targets_,
                  [](const queue::Target& target) { return target.queue && target.queue->closed(); });
    if (targets_->empty()) {
        return tl::unexpected(refused_.empty() ? Refusal::unrouted : refusal_for(refused_.front().second));
    }
    queue::MessageLifecycle& lifecycle = queue_manager_.lifecycle();
    const std::string passed =
        queue::address_on_the_way(stream_.address, message_.envelope.topic, message_.envelope.temporary);
    lifecycle.note(queue::Step::passing, std::string(without_node(passed, stream_.address.node)), message_);
    message_.came_by.clear();  // this node makes the copies
    message_.stream_place = {};
    // A subscription may forward the message to a topic on other nodes. The sender is told now that the
    // message has arrived, so this node dead-letters it if those nodes do not take it.
    const queue::Target& first = targets_->front();
    const std::string onward = first.topic.empty() ? first.text() : std::string(topic_prefix) + first.topic;
    static_cast<void>(
        queue::put_copies(queue_manager_, *targets_, queue::Message(message_),
                          {.address = onward, .priority = stream_.priority, .keep_unrouted = true}));
    for (const auto& [target, error] : refused_) {
        queue::Message copy = message_;
        target.address(copy);
        lifecycle.note(queue::Step::outgoing, target.text(), copy);
        lifecycle.dead_letter(std::move(copy), stream_.priority, target.text(), error.reason());
    }
    return tl::expected<void, Refusal>();
}

}  // namespace ferry::channel
