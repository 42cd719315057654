// rewrite_head() with a cache of one result. One sender's messages mostly have the same header and
// annotations, and their first delivery adds only the origin.
#pragma once

#include "common/amqp/message.hpp"

namespace ferry::amqp {

class HeadRewriter {
public:
    // `head` was scanned from `start`.
    [[nodiscard]] std::string rewrite(std::string_view start, const Head& head, const DeliveryFields& stamp);

private:
    std::string sections_;  // before the bare message
    std::string origin_;
    std::string rewritten_;
};

}  // namespace ferry::amqp
