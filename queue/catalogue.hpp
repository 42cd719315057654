// The names of a node's queues, with their settings: those of the node file, and those added since.
#pragma once

#include <map>
#include <set>
#include <string>

#include "config/node_config.hpp"
#include "queue/store/journal.hpp"

namespace ferry::queue {

class Catalogue {
public:
    Catalogue(store::Journal& journal, const config::NodeConfig& config);
    void load();

    [[nodiscard]] const config::Queue* find(const std::string& name) const;
    [[nodiscard]] const std::map<std::string, config::Queue>& all() const { return queues_; }
    [[nodiscard]] bool was_added(const std::string& name) const { return added_.contains(name); }
    // The error for a name that is not here, with a guess at what was meant.
    [[nodiscard]] tl::unexpected<Error> unknown(const std::string& name) const;

    [[nodiscard]] Result<> add(const std::string& name, const std::string& settings);
    // One that was added, and that no other leads to.
    [[nodiscard]] Result<> remove(const std::string& name);

private:
    store::Journal& journal_;
    const std::string& node_;
    std::map<std::string, config::Queue> queues_;
    std::set<std::string> added_;
};

}  // namespace ferry::queue
