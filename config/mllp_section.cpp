// The `mllp` of a node file.
#include "config/sections.hpp"

namespace ferry::config {

void read_mllp(Fields& /*root*/, const std::string& /*folder*/, NodeConfig& /*config*/,
               Problems& /*problems*/) {}

}  // namespace ferry::config
