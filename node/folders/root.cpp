#include "node/folders/root.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "config/folders.hpp"

namespace ferry::node::folders {
namespace {

bool is_mount_point(int folder) {
    struct stat own{};
    struct stat parent{};
    return fstat(folder, &own) == 0 && fstatat(folder, "..", &parent, 0) == 0 && own.st_dev != parent.st_dev;
}

bool is_empty_folder(int folder) {
    auto walk = io::Walk::open(folder, "");
    return !walk || !walk->next().value_or(std::nullopt);
}

}  // namespace

std::optional<std::string> RealPaths::enter(const std::string& path, const std::string& real) {
    const std::lock_guard lock(mutex_);
    real_[path] = real;
    for (const auto& [other, other_real] : real_) {
        if (other != path && (config::lies_in(real, other_real) || config::lies_in(other_real, real))) {
            return other;
        }
    }
    return std::nullopt;
}

void RealPaths::forget(const std::string& path) {
    const std::lock_guard lock(mutex_);
    real_.erase(path);
}

std::string real_path(const std::string& path) {
    std::error_code unknown;
    const std::string real = std::filesystem::weakly_canonical(path, unknown);
    return unknown ? path : real;
}

// An unmounted share leaves an empty folder. Files saved there would be hidden once it is back.
Result<io::Descriptor> Root::open() const {
    if (const auto other = paths_->enter(path_, real_path(path_))) {
        return fail(Code::not_found, "through a link it overlaps {}", quote(*other));
    }
    io::Descriptor folder = io::open_root(path_);
    if (!folder) {
        return fail(Code::not_found, "{}", io::system_reason());
    }
    if (mounted_ && !is_mount_point(folder.get()) && is_empty_folder(folder.get())) {
        return fail(Code::not_found, "it is empty, and no longer a mount point");
    }
    return folder;
}

Result<bool> Root::look(bool make) {
    if (make && !io::make_root(path_)) {
        return fail(Code::not_found, "it cannot be made: {}", io::system_reason());
    }
    return open().map(
        [this](const io::Descriptor& folder) { return mounted_ = is_mount_point(folder.get()); });
}

}  // namespace ferry::node::folders
