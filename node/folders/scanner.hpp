// Goes through an outbox on its thread, a bounded stretch at a time, and lists what its patterns and markers
// admit. Whether a file has settled or was sent before is the Picker's to say.
#pragma once

#include <memory>
#include <vector>

#include "config/folders.hpp"
#include "io/change_notices.hpp"
#include "node/folders/found.hpp"
#include "node/folders/root.hpp"

namespace ferry::node::folders {

struct Stretch {
    std::vector<Found> found;
    std::vector<std::pair<std::string, std::string>> unreadable;  // folders, and why
    bool last = false;
    Duration cost{};
};

class Scanner {
public:
    // `watch` may be empty.
    Scanner(std::shared_ptr<Root> root, config::Outbox settings, io::ChangeNotices::Watch watch)
        : root_(std::move(root)), settings_(std::move(settings)), watch_(std::move(watch)) {}

    // With `anew`, which the first call needs and each after a last stretch, it starts from the top.
    [[nodiscard]] Result<Stretch> scan(bool anew);

private:
    void visit(const io::Walk::Entry& entry, Stretch& stretch);
    [[nodiscard]] bool matches_any(const std::vector<std::string>& patterns, std::string_view path) const;

    std::shared_ptr<Root> root_;
    config::Outbox settings_;
    io::ChangeNotices::Watch watch_;
    io::Walk walk_;
};

}  // namespace ferry::node::folders
