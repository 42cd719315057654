// Where a stream goes next.
#pragma once

#include <optional>
#include <string>

#include "routing/messages.hpp"

namespace ferry::routing {

struct Route {
    std::string next_hop;
    std::optional<Distance> distance;  // none: no path through it is known
    bool configured = false;           // by `routes:`

    // A guess says whom to dial and ask, not where to send.
    [[nodiscard]] bool is_guess() const { return !distance && !configured; }
    [[nodiscard]] bool live() const { return distance && *distance < down_distance; }
    [[nodiscard]] std::optional<std::uint64_t> cost() const {
        return distance ? std::optional(*distance % shaky_distance) : std::nullopt;
    }
};

}  // namespace ferry::routing
