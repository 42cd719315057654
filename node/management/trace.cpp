// The commands `trace` and `report`.
#include "base/text.hpp"
#include "node/management/frame.hpp"

namespace ferry::node {
namespace {

Json traced_step_json(const broker::TracedStep& step) {
    return Json::object({{"time", format_time(step.time)},
                         {"step", step.step},
                         {"address", step.address},
                         {"peer", Json::text_or_null(step.peer)},
                         {"detail", Json::text_or_null(step.detail)}});
}

Json traced_message_json(const broker::TracedMessage& message) {
    return Json::object({{"id", Json::text_or_null(message.id)},
                         {"origin", message.origin},
                         {"accepted", format_time(message.accepted)},
                         {"size", message.size},
                         {"state", message.state},
                         {"address", message.address},
                         {"path", Json::texts(message.path)},
                         {"steps", Json::list(message.steps, traced_step_json)}});
}

Json day_counts_json(const broker::DayCounts& row) {
    return Json::object({{"origin", row.origin},
                         {"queue", row.address.substr(0, row.address.find('@'))},
                         {"destination", row.address.substr(row.address.find('@') + 1)},
                         {"accepted", row.accepted},
                         {"arrived", row.arrived},
                         {"consumed", row.consumed},
                         {"dead", row.dead},
                         {"removed", row.removed},
                         {"pending", row.pending}});
}

Result<> find_traced(const Managed& managed, const Request& request, const Answer& answer) {
    broker::TraceQuery query{request.text("id"), request.text("key"), request.text("name")};
    query.most = request.has("limit") ? request.count("limit") : query.most;
    for (const std::string& property : request.texts("properties")) {
        const std::size_t equals = property.find('=');
        if (equals == 0 || equals == std::string::npos) {
            return fail(Code::invalid, "a property is given as NAME=VALUE, and {} is not", quote(property));
        }
        query.properties.emplace_back(property.substr(0, equals), property.substr(equals + 1));
    }
    if (request.rights.role() < config::Role::admin &&
        (!query.key.empty() || !query.name.empty() || !query.properties.empty())) {
        return fail(
            Code::forbidden,
            "keys, file names and properties can name patients, so searching by them takes role: admin");
    }
    return managed.broker.tracing().find(query, [answer](const broker::Traced& traced) {
        answer.give({{"messages", Json::list(traced.messages, traced_message_json)},
                     {"more", traced.more},
                     {"since", traced.since ? Json(format_time(*traced.since)) : Json()}});
    });
}

Result<> report_day(const Managed& managed, const Request& request, const Answer& answer) {
    return managed.broker.tracing().report(
        request.has("day") ? request.text("day") : "today", request.text("origin"),
        [answer](const broker::DayReport& report) {
            answer.give({{"day", report.day},
                         {"rows", Json::list(report.rows, day_counts_json)},
                         {"more", report.more}});
        });
}

}  // namespace

ManagementCommands trace_commands() {
    using Kind = RequestMember::Kind;
    return {{"trace",
             config::Role::viewer,
             {{"id"}, {"key"}, {"name"}, {"properties", Kind::texts}, {"limit", Kind::count}},
             find_traced},
            {"report", config::Role::viewer, {{"day"}, {"origin", Kind::node_name}}, report_day}};
}

}  // namespace ferry::node
