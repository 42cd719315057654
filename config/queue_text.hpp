// The settings of one queue, from what would stand under its name in a node file.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "config/node_config.hpp"

namespace ferry::config {

// `settings` is YAML or JSON, and may be empty. It checks the name too, and allows none under "sys.".
[[nodiscard]] Result<Queue> parse_queue(const std::string& node, const std::string& name,
                                        std::string_view settings);

// Whether the target or the members of `name`, one of `queues`, lead somewhere: no loop, no missing queue on
// this node, and no cluster queue as a member of one that picks.
[[nodiscard]] Result<> check_references(const std::string& node, const std::string& name,
                                        const std::map<std::string, Queue>& queues);

}  // namespace ferry::config
