#include "node/programs/programs.hpp"

namespace ferry::node {

Result<std::unique_ptr<ProgramGateway>> open_programs(const Surroundings& /*surroundings*/) {
    return nullptr;
}

}  // namespace ferry::node
