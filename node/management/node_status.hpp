// The reply to `status`, which `status.all` has for its own node too.
#pragma once

#include "node/management.hpp"
#include "node/management/json.hpp"

namespace ferry::node {

// All but the node's name.
[[nodiscard]] Json::Members node_status(const Managed& managed, config::Role role);

}  // namespace ferry::node
