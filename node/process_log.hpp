// The node's log: a line for each entry on standard error, with the time in UTC and the level.
// A line that cannot be written is lost, and the node goes on.
#pragma once

#include <memory>

#include "base/log.hpp"

namespace ferry::node {

[[nodiscard]] std::unique_ptr<Log> open_process_log(Level threshold);

}  // namespace ferry::node
