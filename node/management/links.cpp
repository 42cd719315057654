// The commands `link.ls`, `link.stop` and `link.start`.
#include "node/management/frame.hpp"
#include "node/management/status_json.hpp"

namespace ferry::node {
namespace {

Result<> report_links(const Managed& managed, const Request& /*request*/, const Answer& answer) {
    answer.give({{"links", Json::list(managed.broker.status().links, link_json)}});
    return {};
}

template <bool stopped>
Result<> switch_link(const Managed& managed, const Request& request, const Answer& answer) {
    const std::string peer = request.text("peer");
    managed.broker.set_link_stopped(peer, stopped, answer.once_done({{"peer", peer}, {"stopped", stopped}}));
    return {};
}

}  // namespace

ManagementCommands link_commands() {
    const RequestMember peer{.name = "peer", .kind = RequestMember::Kind::node_name, .required = true};
    return {{"link.ls", config::Role::viewer, {}, report_links},
            {"link.stop", config::Role::admin, {peer}, switch_link<true>},
            {"link.start", config::Role::admin, {peer}, switch_link<false>}};
}

}  // namespace ferry::node
