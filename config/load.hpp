// Reads a node file.
//
// A wrong file is refused whole with Code::invalid. The message then has one line for each problem, in the
// file's order: `file:line:column: what is wrong, and what would be right`.
#pragma once

#include <string>

#include "base/result.hpp"
#include "config/node_config.hpp"

namespace ferry::config {

// Opens no other file: the certificates that the node file names need not exist.
[[nodiscard]] Result<NodeConfig> load_node_file(const std::string& path);

}  // namespace ferry::config
