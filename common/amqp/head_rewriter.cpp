#include "common/amqp/head_rewriter.hpp"

namespace ferry::amqp {

std::string HeadRewriter::rewrite(std::string_view start, const Head& head, const DeliveryFields& stamp) {
    constexpr std::size_t max_cached_bytes = 256;
    const std::string_view sections = start.substr(0, head.bare_offset);
    const DeliveryFields only_origin{.origin = stamp.origin,
                                     .body_bytes = stamp.body_bytes % min_announced_body_bytes};
    if (stamp != only_origin || sections.size() > max_cached_bytes) {
        return rewrite_head(head, stamp);
    }
    if (rewritten_.empty() || sections != sections_ || stamp.origin != origin_) {
        sections_ = sections;
        origin_ = stamp.origin;
        rewritten_ = rewrite_head(head, stamp);
    }
    return rewritten_;
}

}  // namespace ferry::amqp
