// One of the node's folders, as its thread sees it. It is opened anew for each job, so that a share can be
// unmounted and a folder replaced.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "io/folder/tree.hpp"

namespace ferry::node::folders {

// Where the paths that must stay apart really lead. Each thread follows only its own, as another's may hang.
class RealPaths {
public:
    // Returns one of the other paths that `real` overlaps, if there is any.
    std::optional<std::string> enter(const std::string& path, const std::string& real);

    void forget(const std::string& path);

private:
    std::mutex mutex_;
    std::map<std::string, std::string> real_;
};

// The path without its links, or as it is if that cannot be found. It blocks.
[[nodiscard]] std::string real_path(const std::string& path);

class Root {
public:
    // `mounted`: whether it was a mount point when last seen.
    Root(std::string path, std::shared_ptr<RealPaths> paths, bool mounted)
        : path_(std::move(path)), paths_(std::move(paths)), mounted_(mounted) {}

    // It fails with Code::not_found alone.
    [[nodiscard]] Result<io::Descriptor> open() const;
    // Whether it can be used, and if so whether it is a mount point.
    [[nodiscard]] Result<bool> look(bool make);

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    std::string path_;
    std::shared_ptr<RealPaths> paths_;
    bool mounted_;
};

}  // namespace ferry::node::folders
