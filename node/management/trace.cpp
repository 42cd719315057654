// The commands `trace` and `report`.
#include "node/management/frame.hpp"

namespace ferry::node {

ManagementCommands trace_commands() {
    return {};
}

}  // namespace ferry::node
