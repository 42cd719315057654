// Answers an application's attach. A link that asks for more than the node can do is refused with a
// sentence, never served in part: ignoring a selector would hand out the wrong messages.
#pragma once

#include <memory>

#include "node/amqp/management_desk.hpp"
#include "node/amqp/service.hpp"

namespace ferry::node {

// The link's service, or nothing if the link was refused.
[[nodiscard]] std::unique_ptr<LinkService> answer_attach(const Caller& caller, ManagementDesk& desk,
                                                         const std::shared_ptr<amqp::Link>& link);

}  // namespace ferry::node
