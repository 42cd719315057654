// `ferry trace`.
#include "tools/commands.hpp"
#include "tools/manage.hpp"

namespace ferry::tools {

Command trace_command() {
    return {.name = "trace", .summary = "Show where a message is, or what became of it"};
}

}  // namespace ferry::tools
