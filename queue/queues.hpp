// A node's queues by name, and what an address means on this node.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "config/node_config.hpp"
#include "queue/local_queue.hpp"

namespace ferry::queue {

class Queues {
public:
    Queues(store::Journal& journal, const config::NodeConfig& config);
    // Lanes of transmit queues are left for their streams to attach.
    [[nodiscard]] Result<> load();

    // Follows remote queues to a local queue that takes messages (no node in the result), or to a queue
    // on another node.
    [[nodiscard]] Result<Address> resolve(std::string_view address) const;
    [[nodiscard]] Result<LocalQueue*> to_receive_from(std::string_view address);
    // The queue into which another node's messages go.
    [[nodiscard]] Result<LocalQueue*> to_deliver_to(const std::string& queue, const std::string& origin);

    [[nodiscard]] LocalQueue& local(const std::string& name) { return *locals_.at(name); }
    // Made on first use.
    [[nodiscard]] Room& transmit(const std::string& node);

    void bury(Message message, std::string address, std::string reason);
    void record_event(Bytes encoded);

    [[nodiscard]] const std::map<std::string, std::unique_ptr<LocalQueue>>& locals() const { return locals_; }
    [[nodiscard]] const std::map<std::string, Room>& transmits() const { return transmits_; }
    [[nodiscard]] bool declared(const std::string& name) const;
    [[nodiscard]] Lanes& lanes() { return lanes_; }
    [[nodiscard]] Space& space() { return space_; }

private:
    LocalQueue& add_local(const std::string& name, const config::Queue& settings);
    [[nodiscard]] tl::unexpected<Error> unknown(const std::string& name) const;

    store::Journal& journal_;
    const config::NodeConfig& config_;
    Space space_;
    Lanes lanes_;
    std::map<std::string, std::unique_ptr<LocalQueue>> locals_;
    std::map<std::string, Room> transmits_;  // by node
};

}  // namespace ferry::queue
