// Works out where the copies of one message go: through remote queues, cluster queues, subscriptions and the
// addresses that those forward to. It changes nothing but a cluster's turn.
#pragma once

#include <set>

#include "amqp/message.hpp"
#include "queue/exchange.hpp"

namespace ferry::queue {

class Planner {
public:
    Planner(Exchange& exchange, const Message& message, const Sender& from)
        : exchange_(exchange), message_(message), from_(from) {}

    // Each adds targets. After an error they are of no use.
    [[nodiscard]] Result<> follow(std::string_view address, const Target& so_far = {});
    // Its publisher's node sends a copy to every node that wants one, so those pass it to no other.
    [[nodiscard]] Result<> publish(const std::string& topic, bool to_other_nodes);
    [[nodiscard]] Result<> leave(Target target);

    [[nodiscard]] std::vector<Target> take() { return std::move(targets_); }

private:
    [[nodiscard]] Result<> admit(const std::string& name, const config::Queue& settings) const;
    [[nodiscard]] Result<> spread(const std::string& cluster, const config::Queue& settings, Target so_far);
    void copy_to_subscriptions(const std::string& topic);
    [[nodiscard]] const amqp::Head& head();

    Exchange& exchange_;
    const Message& message_;
    const Sender& from_;
    std::optional<amqp::Head> head_;
    std::set<const void*> passed_;  // forwarding subscriptions, each of which takes the message once
    std::size_t depth_ = 0;
    std::vector<Target> targets_;
};

}  // namespace ferry::queue
