// `ferry report`.
#include "tools/commands.hpp"
#include "tools/manage.hpp"

namespace ferry::tools {

Command report_command() {
    return {.name = "report", .summary = "Count a day's messages by origin and queue"};
}

}  // namespace ferry::tools
