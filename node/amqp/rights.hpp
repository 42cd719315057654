// What one connection's user may do. Anything that is not granted is refused.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "config/node_config.hpp"

namespace ferry::node {

class Rights {
public:
    Rights(const std::string& node, std::string user_name, config::User user);

    // An address is judged as the client wrote it: the right to a remote queue is no right to its target.
    // Only `queue@this-node` and `queue` count as the same.
    [[nodiscard]] Result<> may_send(std::string_view address) const;
    [[nodiscard]] Result<> may_receive(std::string_view address) const;
    [[nodiscard]] Result<> may_manage() const;

    [[nodiscard]] config::Role role() const { return user_.role; }

private:
    [[nodiscard]] bool grants(const std::vector<std::string>& patterns, std::string_view address) const;

    std::string node_suffix_;
    std::string user_name_;
    config::User user_;
};

}  // namespace ferry::node
