// An outbox's or inbox's own folder, as its thread sees it. It is opened anew for each job, so that a share
// can be unmounted and a folder replaced.
#pragma once

#include <string>
#include <vector>

#include "io/folder/tree.hpp"

namespace ferry::node::folders {

class Root {
public:
    // `apart` are the node's other folders. `mounted`: whether it was a mount point when last seen.
    Root(std::string path, std::vector<std::string> apart, bool mounted)
        : path_(std::move(path)), apart_(std::move(apart)), mounted_(mounted) {}

    // It fails with Code::not_found alone.
    [[nodiscard]] Result<io::Descriptor> open() const;
    // Whether it can be used, and if so whether it is a mount point.
    [[nodiscard]] Result<bool> look(bool make);

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
    std::vector<std::string> apart_;
    bool mounted_;
};

}  // namespace ferry::node::folders
