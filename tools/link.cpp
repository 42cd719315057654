// `ferry link ls`, `stop` and `start`.
#include "tools/commands.hpp"
#include "tools/manage.hpp"
#include "tools/status_text.hpp"

namespace ferry::tools {
namespace {

std::string switched_link_text(const JsonValue& result) {
    const std::string peer = result.text("peer");
    return result.flag("stopped")
               ? fmt::format(
                     "the link to {0} is stopped, also across restarts, until \"ferry link start {0}\"\n",
                     peer)
               : fmt::format("the link to {} is started\n", peer);
}

Command link_switch(const std::string& verb, std::string summary) {
    return {
        .name = verb,
        .summary = std::move(summary),
        .examples = {fmt::format("ferry link {} hub", verb)},
        .arguments = {{.name = "NODE", .help = "The neighbour at the link's other end", .required = true}},
        .globals = reaches_a_node,
        .run = [verb](const Call& call) {
            return tell_node(call, {{"command", "link." + verb}, {"peer", *call.value("NODE")}},
                             switched_link_text);
        }};
}

}  // namespace

Command link_command() {
    return {.name = "link",
            .summary = "List, stop and start the links to neighbouring nodes",
            .examples = {"ferry link ls", "ferry link stop hub", "ferry link start hub"},
            .subcommands = {
                {.name = "ls",
                 .summary = "List the links, with their state, traffic and measured speed",
                 .examples = {"ferry link ls", "ferry link ls --json"},
                 .globals = reaches_a_node,
                 .run = asks_for("link.ls", links_text)},
                link_switch("stop", "Close a link and keep it closed; messages wait or go another way"),
                link_switch("start", "Let a stopped link connect again")}};
}

}  // namespace ferry::tools
