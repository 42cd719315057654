// The commands `program.ls`, `program.start` and `program.stop`.
#include "node/management/frame.hpp"

namespace ferry::node {

ManagementCommands program_commands() {
    return {};
}

}  // namespace ferry::node
