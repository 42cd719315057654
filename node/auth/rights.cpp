#include "node/auth/rights.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/base/topic.hpp"

namespace ferry::node {

namespace {

const ReasonCode<1> login_outdated{
    "login-outdated", "user {user} has been removed, or has a new password or fewer rights; log in again",
    "用户 {user} 已被删除，或密码已更改、权限已减少；请重新登录"};
const ReasonCode<2> may_not_send{
    "may-not-send", "user {user} may not send to {address}: the user's `send` list does not cover it",
    "用户 {user} 无权向 {address} 发送：该用户的 `send` 列表不包含它"};
const ReasonCode<2> may_not_receive{
    "may-not-receive",
    "user {user} may not receive from {address}: the user's `receive` list does not cover it",
    "用户 {user} 无权从 {address} 接收：该用户的 `receive` 列表不包含它"};
const ReasonCode<1> browsing_takes_admin{
    "browsing-takes-admin", "{queue} belongs to one connection, so browsing it takes role: admin",
    "{queue} 属于某个连接，浏览它需要 admin 角色"};
const ReasonCode<2> may_not_create{
    "may-not-create",
    "user {user} may not make or delete the queue {queue}: the user's `create` list does not cover it",
    "用户 {user} 无权创建或删除队列 {queue}：该用户的 `create` 列表不包含它"};
const ReasonCode<1> may_not_use_temporaries{
    "may-not-use-temporaries",
    "user {user} may not use temporary queues or topics: that takes a `send` or `receive` list",
    "用户 {user} 无权使用临时队列或主题：这需要 `send` 或 `receive` 列表"};

const ReasonCode<1> may_not_read_messages{
    "may-not-read-messages", "user {user} has \"read_messages: false\", and may not read messages' bodies",
    "用户 {user} 设置了 \"read_messages: false\"，无权读取消息正文"};
const ReasonCode<1> password_has_expired{
    "password-has-expired",
    "the password of user {user} has expired; change it in the console, or with `ferry user passwd`",
    "用户 {user} 的密码已过期；请在控制台中或用 `ferry user passwd` 修改"};
const ReasonCode<1> second_factor_missing{"second-factor-missing",
                                          "user {user} must first set up a second factor in the console",
                                          "用户 {user} 必须先在控制台中设置第二因素"};

bool keeps_all_rights(const config::User& before, const config::User& after) {
    const auto keeps = [&](std::vector<std::string> config::User::* list) {
        return std::ranges::all_of(before.*list, [&](const std::string& pattern) {
            return std::ranges::count(after.*list, pattern) > 0;
        });
    };
    return after.password_hash == before.password_hash && includes(after.role, before.role) &&
           (after.read_messages || !before.read_messages) && (before.second_factor || !after.second_factor) &&
           (after.role == config::Role::admin ||
            (keeps(&config::User::send) && keeps(&config::User::receive) && keeps(&config::User::create)));
}

}  // namespace

bool is_temporary_address(std::string_view address) {
    return address.starts_with(temporary_queue_prefix) || address.starts_with(temporary_topic_prefix);
}

Rights::Rights(std::string node, std::string user_name, config::User user, CallerLocation location, Duty duty)
    : node_(std::move(node)),
      user_name_(std::move(user_name)),
      user_(std::move(user)),
      location_(std::move(location)),
      duty_(duty) {}

Result<> Rights::check_no_duty() const {
    if (duty_ == Duty::none) {
        return {};
    }
    return fail(Code::forbidden, (duty_ == Duty::change_password ? password_has_expired
                                                                 : second_factor_missing)(quote(user_name_)));
}

Result<> Rights::refuse(Reason why) const {
    return check_no_duty().and_then([&]() -> Result<> { return fail(Code::forbidden, std::move(why)); });
}

Result<> Rights::may_read_messages() const {
    return reads_messages() ? Result<>() : refuse(may_not_read_messages(quote(user_name_)));
}

Result<> Rights::follow(const std::map<std::string, config::User>& users) {
    const auto listed = users.find(user_name_);
    if (user_name_.empty() || (listed != users.end() && listed->second == user_)) {
        return {};
    }
    withdrawn_ = withdrawn_ || listed == users.end() || !keeps_all_rights(user_, listed->second);
    user_ = withdrawn_ ? config::User() : listed->second;
    if (withdrawn_) {
        return fail(Code::forbidden, login_outdated(quote(user_name_)));
    }
    return {};
}

Result<> Rights::may_send(std::string_view address) const {
    if (is_temporary_address(address)) {
        return may_use_temporaries();
    }
    if (grants(user_.send, address)) {
        return {};
    }
    return refuse(may_not_send(quote(user_name_), quote(address)));
}

Result<> Rights::may_receive(std::string_view address) const {
    return may_read_messages().and_then([&] { return may_list(address); });
}

Result<> Rights::may_list(std::string_view address) const {
    if (is_temporary_address(address)) {
        return may_use_temporaries();
    }
    if (grants(user_.receive, address)) {
        return {};
    }
    return refuse(may_not_receive(quote(user_name_), quote(address)));
}

Result<> Rights::may_browse(std::string_view queue) const {
    if (queue.starts_with(temporary_prefix) && user_.role != config::Role::admin) {
        return refuse(browsing_takes_admin(quote(queue)));
    }
    return may_list(queue);
}

Result<> Rights::may_create(std::string_view queue) const {
    if (grants(user_.create, queue)) {
        return {};
    }
    return refuse(may_not_create(quote(user_name_), quote(queue)));
}

Result<> Rights::may_use_temporaries() const {
    if (user_.role == config::Role::admin || !user_.send.empty() || !user_.receive.empty()) {
        return check_no_duty();
    }
    return refuse(may_not_use_temporaries(quote(user_name_)));
}

broker::Client Rights::client(std::string id, std::uint64_t connection) const {
    // No name in a node file has a space, so another node's user never passes for one of this node's.
    return {std::move(id), via().empty() ? user_name_ : user_name_ + " at " + via(),
            role() == config::Role::admin, connection};
}

bool Rights::grants(const std::vector<std::string>& patterns, std::string_view address) const {
    if (duty_ != Duty::none || user_.role == config::Role::admin) {
        return duty_ == Duty::none;
    }
    if (address.starts_with(topic_prefix)) {
        const std::string_view topic = address.substr(topic_prefix.size());
        return std::ranges::any_of(patterns, [&](std::string_view pattern) {
            return pattern == "*" || (pattern.starts_with(topic_prefix) && check_topic_pattern(topic) &&
                                      topic_covers(pattern.substr(topic_prefix.size()), topic));
        });
    }
    address = without_node(address, node_);
    const bool local = address.find('@') == std::string_view::npos;
    const auto covers = [&](std::string_view pattern) {
        // Dead letters hold everyone's messages, so only a pattern that spells out "sys." reaches them.
        if (address.starts_with(system_prefix) && !pattern.starts_with(system_prefix)) {
            return false;
        }
        return matches(local ? without_node(pattern, node_) : pattern, address);
    };
    return std::ranges::any_of(patterns, covers);
}

}  // namespace ferry::node
