// `ferry program`.
#include "tools/commands.hpp"
#include "tools/manage.hpp"

namespace ferry::tools {

Command program_command() {
    return {.name = "program", .summary = "List, start and stop the node's programs"};
}

}  // namespace ferry::tools
