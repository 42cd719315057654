// Finds a request's command, and checks the caller and the members before the handler sees them.
#include <algorithm>

#include "common/base/text.hpp"
#include "node/admin/commands/command.hpp"
#include "node/admin/remote/remote.hpp"

namespace ferry::node {
namespace {

const ReasonCode<1> needs_a_role{
    "needs-a-role", R"(this user may not do that; it takes {role} under "users" in the node file)",
    R"(该用户无权执行此操作；需要在节点配置文件的 "users" 下设置 {role})"};

const ManagementCommands& all_management_commands() {
    static const ManagementCommands all = [] {
        ManagementCommands joined;
        for (const auto table :
             {process_commands, network_commands,      config_commands,          entry_commands,
              queue_commands,   message_commands,      message_outcome_commands, replay_commands,
              history_commands, subscription_commands, damage_commands,          link_commands,
              route_commands,   certificate_commands,  program_commands,         trace_commands,
              log_commands,     client_commands,       alert_commands,           account_commands,
              audit_commands}) {
            std::ranges::move(table(), std::back_inserter(joined));
        }
        return joined;
    }();
    return all;
}

void convert_text(Json& value, RequestMember::Kind kind) {
    const auto* text = value.get_ptr<const std::string*>();
    if (text == nullptr) {
        return;
    }
    if (kind == RequestMember::Kind::flag && (*text == "true" || *text == "false")) {
        value = *text == "true";
    } else if (const auto count = parse_count(*text); count && kind == RequestMember::Kind::count) {
        value = *count;
    }
}

Result<> check_member(Request& request, const RequestMember& member) {
    if (!request.has(member.name) && !member.required) {
        return {};
    }
    Json& value = request.members[std::string(member.name)];
    convert_text(value, member.kind);
    const auto must_be = [&](bool fits, std::string_view kind) {
        return fits ? Result<>()
                    : fail(Code::invalid, "the request must be a JSON object with the {} {}", kind,
                           quote(member.name));
    };
    switch (member.kind) {
        case RequestMember::Kind::count:
            return must_be(value.is_number_unsigned(), "whole number");
        case RequestMember::Kind::flag:
            return must_be(value.is_boolean(), "boolean");
        case RequestMember::Kind::texts:
            return must_be(is_text_list(value), "list of texts");
        default:
            return must_be(value.is_string(), "text").and_then([&] {
                return member.kind == RequestMember::Kind::node_name
                           ? check_node_name(value.get<std::string>())
                           : Result<>();
            });
    }
}

Result<> check_members(Request& request, const ManagementCommand& command) {
    for (const RequestMember& member : command.members) {
        if (Result<> checked = check_member(request, member); !checked) {
            return checked;
        }
    }
    // Unknown members are refused, because a purge with a misspelt condition would remove every message.
    for (const auto& [name, value] : request.members.items()) {
        if (name != "command" &&
            std::ranges::find(command.members, name, &RequestMember::name) == command.members.end()) {
            std::string known;
            for (const RequestMember& member : command.members) {
                known += (known.empty() ? "; it takes " : ", ") + quote(member.name);
            }
            return fail(Code::invalid,
                        "the command {} of this node, of version " FERRY_VERSION ", takes no {}{}",
                        quote(command.name), quote(name), known);
        }
    }
    return {};
}

Result<> check_role(const Rights& rights, config::Role least) {
    using config::Role;
    if (includes(rights.role(), least)) {
        return {};
    }
    return rights.check_no_duty().and_then([&]() -> Result<> {
        return fail(
            Code::forbidden,
            needs_a_role(least == Role::admin ? "role: admin"
                                              : fmt::format("role: {} or role: admin", name_of(least))));
    });
}

// The target node checks the command and its members, because it may have commands that this node lacks.
Result<> pass_request_on(const Managed& managed, const Request& request, std::string_view text,
                         const Answer& answer) {
    if (!request.rights.via().empty()) {
        return fail(Code::forbidden, request_not_passed_on());
    }
    const std::string command = request.text("command");
    const bool confirms = (command == "link.stop" || command == "reload") && !request.flag("will_confirm");
    return check_role(request.rights, request.rights.role() == config::Role::auditor ? config::Role::auditor
                                                                                     : config::Role::viewer)
        .map([&] {
            managed.remote->pass_on(request.text("node"), text, !is_read_only(command), confirms,
                                    request.rights, answer.reply);
        });
}

Result<> dispatch_request(const Managed& managed, Request& request, std::string_view text,
                          const Answer& answer) {
    Result<> addressed =
        managed.remote->admit(request.rights)
            .and_then([&] { return check_member(request, {.name = "command", .required = true}); })
            .and_then([&] { return check_member(request, {"node", RequestMember::Kind::node_name}); });
    if (!addressed) {
        return addressed;
    }
    if (request.has("node") && request.text("node") != managed.node) {
        return pass_request_on(managed, request, text, answer);
    }
    request.members.erase("node");
    const std::string name = request.text("command");
    const ManagementCommands& commands = all_management_commands();
    const auto command = std::ranges::find(commands, name, &ManagementCommand::name);
    if (command == commands.end()) {
        return fail(Code::invalid, "this node, of version " FERRY_VERSION ", has no command {}", quote(name));
    }
    return check_role(request.rights, command->least_role)
        .and_then([&] { return check_members(request, *command); })
        .and_then([&] { return command->carry_out(managed, request, answer); });
}

}  // namespace

bool is_read_only(std::string_view command) {
    const ManagementCommands& commands = all_management_commands();
    const auto found = std::ranges::find(commands, command, &ManagementCommand::name);
    return found != commands.end() && (found->read_only || found->least_role == config::Role::viewer);
}

bool open_to_viewers(std::string_view command) {
    const ManagementCommands& commands = all_management_commands();
    const auto found = std::ranges::find(commands, command, &ManagementCommand::name);
    return found != commands.end() && found->least_role == config::Role::viewer;
}

bool is_command(std::string_view command) {
    return std::ranges::count(all_management_commands(), command, &ManagementCommand::name) > 0;
}

void manage(const Managed& managed, std::string_view request, const Rights& rights, ManagementReply reply) {
    const Answer answer{managed.node, std::move(reply)};
    Request read{rights, parse_json_record(request)};
    if (const Result<> dispatched = dispatch_request(managed, read, request, answer); !dispatched) {
        answer.refuse(dispatched.error());
    }
}

}  // namespace ferry::node
