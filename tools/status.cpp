// `ferry status`.
#include "tools/commands.hpp"
#include "tools/manage.hpp"
#include "tools/status_text.hpp"

namespace ferry::tools {

Command status_command() {
    return {.name = "status",
            .summary = "Show queues and links, and for anything that waits, why and what to do",
            .examples =
                {"ferry status", "ferry status -c hub/node.yaml --json",
                 "FERRY_PASSWORD=... ferry status --url amqps://hub.example.org:5671 --user ops --ca ca.crt"},
            .globals = reaches_a_node,
            .run = asks_for("status", status_text)};
}

}  // namespace ferry::tools
