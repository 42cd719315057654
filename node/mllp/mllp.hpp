// The HL7 v2 listeners and senders of the node file's `mllp`. docs/mllp.md is their manual.
#pragma once

#include <memory>
#include <vector>

#include "base/result.hpp"
#include "node/gateway.hpp"
#include "node/mllp/status.hpp"

namespace ferry::node {

class MllpGateway : public Gateway {
public:
    [[nodiscard]] virtual std::vector<MllpStatus> status() const = 0;
};

// Null if the node file has none. A port that cannot be had keeps the node from starting.
[[nodiscard]] Result<std::unique_ptr<MllpGateway>> open_mllp(const Surroundings& around);

}  // namespace ferry::node
