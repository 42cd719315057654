#include "node/folders/folders.hpp"

namespace ferry::node {

Result<std::unique_ptr<Gateway>> open_folders(const Surroundings& /*surroundings*/) {
    return nullptr;
}

}  // namespace ferry::node
