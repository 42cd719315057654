// The commands with which people look after their own accounts, `account.password` and `account.totp`, and
// `user.unlock`.
#include "node/auth/accounts.hpp"

#include "common/base/text.hpp"
#include "common/io/crypto/password.hpp"
#include "node/admin/commands/changes.hpp"
#include "node/auth/password_rules.hpp"

namespace ferry::node {
namespace {

const ReasonCode<0> not_a_person{
    "not-a-person",
    "this is for a user with a role who has logged in to this very node; an admin sets other passwords with "
    "`ferry user set`",
    "此操作仅适用于直接登录本节点且具有角色的用户；其他密码请由管理员用 `ferry user set` 设置"};
const ReasonCode<0> old_password_wrong{"old-password-wrong",
                                       "the old password is wrong, or the account is locked",
                                       "原密码错误，或账户已被锁定"};
const ReasonCode<0> password_unchanged{"password-unchanged", "the new password must differ from the old one",
                                       "新密码不能与原密码相同"};
const ReasonCode<2> no_such_account{"no-such-account",
                                    "node {node} has no user {user} with a role; only such users are locked",
                                    "节点 {node} 上没有具有角色的用户 {user}；只有这类用户会被锁定"};

Result<> check_own_account(const Managed& managed, const Rights& rights) {
    return rights.via().empty() && managed.accounts->is_person(rights.user_name())
               ? Result<>()
               : fail(Code::forbidden, not_a_person());
}

Result<config::Layers> with_own_password(const std::string& user, const std::string& old_password,
                                         const std::string& password, const config::Layers& layers,
                                         const config::Author& author) {
    const auto listed = layers.config.users.find(user);
    if (listed == layers.config.users.end() ||
        !io::verify_password(old_password, listed->second.password_hash)) {
        return fail(Code::forbidden, old_password_wrong());
    }
    return io::hash_password(password).and_then([&](const std::string& hash) {
        return config::assign(layers, {{{"users", user, "password_hash"}, config::Value::of_text(hash, {})}},
                              author);
    });
}

Result<> change_own_password(const Managed& managed, const Request& request, const Answer& answer) {
    const std::string& user = request.rights.user_name();
    const std::string old_password = request.text("old_password");
    const std::string password = request.text("password");
    const auto done = [accounts = managed.accounts, answer, user, address = request.rights.address(),
                       guess = io::password_fingerprint(old_password)](const Result<ChangeReport>& report) {
        if (!report && report.error().reason().is(old_password_wrong)) {
            accounts->note_failure(user, address, guess, io::read_clock().instant);
        }
        answer.once_done({{"user", user}})(report.map([](const ChangeReport&) {}));
    };
    return check_own_account(managed, request.rights)
        .and_then([&]() -> Result<> {
            if (managed.accounts->is_locked(user, io::read_clock().instant, request.rights.address())) {
                return fail(Code::forbidden, old_password_wrong());
            }
            return password == old_password ? fail(Code::invalid, password_unchanged())
                                            : check_password_rules(user, password);
        })
        .and_then([&] {
            return proposal_for(request, std::bind_front(with_own_password, user, old_password, password));
        })
        .map([&](Proposal proposal) {
            proposal.may_change_users = true;
            managed.config_manager->propose(std::move(proposal), done);
        });
}

// The reply waits for the store's sync, so that a crash cannot take back what a person has been told.
void answer_once_synced(const Managed& managed, const Answer& answer, const std::string& user) {
    managed.broker.client_api().when_synced([answer, user] { answer.give({{"user", user}}); });
}

Result<> set_up_second_factor(const Managed& managed, const Request& request, const Answer& answer) {
    const std::string& user = request.rights.user_name();
    return check_own_account(managed, request.rights).and_then([&] {
        if (request.has("code")) {
            return managed.accounts->confirm_second_factor(user, request.text("code"), io::read_clock().wall)
                .map([&] { answer_once_synced(managed, answer, user); });
        }
        return managed.accounts->offer_second_factor(user).map(
            [&](const std::string& secret) { answer.give({{"user", user}, {"secret", secret}}); });
    });
}

Result<> unlock_user(const Managed& managed, const Request& request, const Answer& answer) {
    const std::string user = request.text("user");
    if (!managed.accounts->is_person(user)) {
        return fail(Code::not_found, no_such_account(managed.node, quote(user)));
    }
    if (request.flag("reset_second_factor") && !request.rights.reads_messages()) {
        return fail(Code::forbidden, may_not_change_users());
    }
    managed.accounts->unlock(user, request.flag("reset_second_factor"));
    answer_once_synced(managed, answer, user);
    return {};
}

}  // namespace

ManagementCommands account_commands() {
    using Kind = RequestMember::Kind;
    return {{"account.password",
             config::Role::none,
             {{"old_password", Kind::text, true}, {"password", Kind::text, true}},
             change_own_password},
            {"account.totp", config::Role::none, {{"code"}}, set_up_second_factor},
            {"user.unlock",
             config::Role::admin,
             {{"user", Kind::text, true}, {"reset_second_factor", Kind::flag}},
             unlock_user}};
}

}  // namespace ferry::node
