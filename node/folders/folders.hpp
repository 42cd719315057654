// The outboxes and inboxes of the node file's `folders`.
#pragma once

#include <memory>

#include "base/result.hpp"
#include "node/gateway.hpp"

namespace ferry::node {

// Null if the node file has no folders. An error keeps the node from starting.
[[nodiscard]] Result<std::unique_ptr<Gateway>> open_folders(const Surroundings& surroundings);

}  // namespace ferry::node
