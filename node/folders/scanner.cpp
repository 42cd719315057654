#include "node/folders/scanner.hpp"

#include <algorithm>

#include "io/loop.hpp"

namespace ferry::node::folders {
namespace {

constexpr int entries_per_stretch = 1024;

}  // namespace

Result<Stretch> Scanner::scan(bool anew) {
    const Instant start = io::read_clock().instant;
    if (anew) {
        auto walk = root_->open().and_then([this](const io::Descriptor& folder) {
            if (watch_) {
                watch_(folder.get());
            }
            return io::Walk::open(folder.get(), settings_.path);
        });
        if (!walk) {
            return fail(walk.error());
        }
        walk_ = std::move(*walk);
    }
    Stretch stretch;
    for (int count = 0; count < entries_per_stretch && !stretch.last; ++count) {
        const auto entry = walk_.next();
        stretch.last = entry && !*entry;
        if (!entry) {
            stretch.unreadable.emplace_back("", entry.error().message);
        } else if (*entry && !(*entry)->name.starts_with(io::work_name_prefix)) {
            visit(**entry, stretch);
        }
    }
    stretch.cost = io::read_clock().instant - start;
    return stretch;
}

// With markers, files are found through those, so a folder that is still being filled costs only its listing.
void Scanner::visit(const io::Walk::Entry& entry, Stretch& stretch) {
    const bool by_marker = settings_.ready == config::Outbox::Ready::marker;
    Found found{entry.path};
    if (by_marker && !entry.is_folder) {
        if (!entry.name.ends_with(settings_.marker) || entry.name == settings_.marker) {
            return;
        }
        found.path.resize(found.path.size() - settings_.marker.size());
    }
    const std::string name = found.name();
    if (name == "." || name == ".." || matches_any(settings_.exclude, found.path) ||
        (entry.is_folder ? io::join_path(settings_.path, entry.path) == settings_.move_to
                         : !settings_.include.empty() && !matches_any(settings_.include, found.path))) {
        return;
    }
    found.marker = by_marker ? marker_stamp(entry.folder, name + settings_.marker) : 0;
    if (entry.is_folder && found.marker == 0) {
        const Result<int> folder = walk_.enter(entry);
        if (folder && watch_) {
            watch_(*folder);
        } else if (!folder && io::facts_of(entry.folder, name)) {
            stretch.unreadable.emplace_back(entry.path, folder.error().message);
        }
    } else if (const auto facts = io::facts_of(entry.folder, name)) {
        found.facts = *facts;
        if (found.is_unit() == entry.is_folder && by_marker == (found.marker != 0)) {
            stretch.found.push_back(std::move(found));
        }
    } else if (errno != ENOENT) {
        stretch.unreadable.emplace_back(found.path,
                                        io::system_failure(errno, "read", found.path).value().message);
    }
}

bool Scanner::matches_any(const std::vector<std::string>& patterns, std::string_view path) const {
    const std::string decoded = io::decode_path(path, settings_.name_charset);
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
        return matches(pattern, pattern.find('/') == std::string::npos ? io::last_name(decoded) : decoded);
    });
}

}  // namespace ferry::node::folders
