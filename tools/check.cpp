// `ferry check`: says whether a node file or a site file is right, without running anything.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/text.hpp"
#include "config/layers.hpp"
#include "config/load.hpp"
#include "config/review.hpp"
#include "io/certificates.hpp"
#include "tools/commands.hpp"
#include "tools/counted.hpp"
#include "tools/warning.hpp"

namespace ferry::tools {
namespace {

struct Verdict {
    std::string sentence;
    nlohmann::json json;
};

// The changes that were made by command must fit the file. Not everyone who checks may read them.
Result<> check_overlay(const std::string& path) {
    const Result<config::Layers> layers = config::load_layers(path);
    if (layers) {
        std::ranges::for_each(layers->overruled, warn);
    } else if (layers.error().code != Code::invalid) {
        warn("the changes made by command are not checked: " + layers.error().message);
    } else {
        return fail(layers.error());
    }
    return {};
}

Result<Verdict> judge(const config::NodeConfig& node, const std::string& path) {
    if (const Result<> fits = check_overlay(path); !fits) {
        return fail(fits.error());
    }
    std::ranges::for_each(config::review_node_file(path), warn);
    if (node.tls) {
        const io::CredentialFiles files{node.tls->ca, node.tls->cert, node.tls->key};
        const Result<> usable = io::check_credentials(files, node.node);
        if (!usable) {
            return fail(Code::invalid, "{}", usable.error().message);
        }
    }
    return Verdict{fmt::format("node {} with {} and {}", node.node, counted(node.links.size(), "link"),
                               counted(node.queues.size(), "queue")),
                   {{"node", node.node}, {"links", node.links.size()}, {"queues", node.queues.size()}}};
}

Result<Verdict> judge(const config::Site& site, const std::string& path) {
    if (const std::vector<std::string> dead_ends = config::review_site_file(path); !dead_ends.empty()) {
        return fail(Code::invalid, "{}", fmt::join(dead_ends, "\n"));
    }
    return Verdict{fmt::format("site {} with {}", site.name, counted(site.nodes.size(), "node")),
                   {{"site", site.name}, {"nodes", site.nodes.size()}}};
}

Result<> run_check(const Call& call) {
    const std::string path = call.value("FILE").value_or(call.config_path);
    return config::load_file(path)
        .and_then([&](const config::NodeOrSite& loaded) {
            return std::visit([&](const auto& node_or_site) { return judge(node_or_site, path); }, loaded);
        })
        .map([&](const Verdict& verdict) {
            const std::string line = call.json
                                         ? verdict.json.dump()
                                         : fmt::format("{} is ok: {}", printable(path), verdict.sentence);
            std::puts(line.c_str());
        });
}

}  // namespace

Command check_command() {
    return {.name = "check",
            .summary = "Check a node file or a site file, without running it",
            .examples = {"ferry check", "ferry check hospital-a/node.yaml", "ferry check site.yaml"},
            .arguments = {{.name = "FILE", .help = "The file to check (default: the node file, as for -c)"}},
            .globals = {.config = true, .json = true},
            .run = run_check};
}

}  // namespace ferry::tools
