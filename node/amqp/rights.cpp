#include "node/amqp/rights.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace ferry::node {

Rights::Rights(const std::string& node, std::string user_name, config::User user)
    : node_suffix_("@" + node), user_name_(std::move(user_name)), user_(std::move(user)) {}

Result<> Rights::may_send(std::string_view address) const {
    if (grants(user_.send, address)) {
        return {};
    }
    return fail(Code::forbidden, "user {} may not send to {}: the user's `send` list does not cover it",
                quote(user_name_), quote(address));
}

Result<> Rights::may_receive(std::string_view address) const {
    if (grants(user_.receive, address)) {
        return {};
    }
    return fail(Code::forbidden,
                "user {} may not receive from {}: the user's `receive` list does not cover it",
                quote(user_name_), quote(address));
}

Result<> Rights::may_manage() const {
    if (user_.role != config::Role::none) {
        return {};
    }
    return fail(Code::forbidden,
                "user {} may not watch or manage the node: that takes `role: viewer` or `admin`",
                quote(user_name_));
}

bool Rights::grants(const std::vector<std::string>& patterns, std::string_view address) const {
    if (address.ends_with(node_suffix_)) {
        address.remove_suffix(node_suffix_.size());
    }
    const bool local = address.find('@') == std::string_view::npos;
    const auto covers = [&](std::string_view pattern) {
        // Dead letters hold everyone's messages, so only a pattern that spells out "sys." reaches them.
        if (address.starts_with(system_prefix) && !pattern.starts_with(system_prefix)) {
            return false;
        }
        if (local && pattern.ends_with(node_suffix_)) {
            pattern.remove_suffix(node_suffix_.size());
        }
        return matches(pattern, address);
    };
    return user_.role == config::Role::admin || std::ranges::any_of(patterns, covers);
}

}  // namespace ferry::node
