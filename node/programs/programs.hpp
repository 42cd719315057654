// The programs that the node starts and watches.
#pragma once

#include <memory>

#include "base/result.hpp"
#include "node/gateway.hpp"

namespace ferry::node {

// What management may ask of them.
class ProgramControl {
public:
    virtual ~ProgramControl() = default;
};

class ProgramGateway : public Gateway, public ProgramControl {};

// Null if the node file has no programs. An error keeps the node from starting.
[[nodiscard]] Result<std::unique_ptr<ProgramGateway>> open_programs(const Surroundings& surroundings);

}  // namespace ferry::node
