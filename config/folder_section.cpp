// The `folders` of a node file.
#include "config/sections.hpp"

namespace ferry::config {

void read_folders(Fields& /*root*/, const std::string& /*folder*/, NodeConfig& /*config*/,
                  Problems& /*problems*/) {}

}  // namespace ferry::config
