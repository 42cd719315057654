#include "common/io/folder/tree.hpp"

#include "common/io/detail/entries.hpp"
#include "common/io/os/path.hpp"

namespace ferry::io {
namespace {

const ReasonCode<1> entry_not_regular_file{"entry-not-regular-file",
                                           "{file} is a link, a pipe or a device, not a regular file",
                                           "{file} 是链接、管道或设备，不是普通文件"};

constexpr std::size_t max_held_descriptors = 256;
Descriptor descend(Descriptor folder, std::string_view path, bool follows_links, SyncBatch* making) {
    while (folder && !path.empty()) {
        const std::string name(take_name(path));
        Descriptor inner = open_subfolder(folder.get(), name, follows_links);
        if (!inner && errno == ENOENT && making != nullptr &&
            (make_subfolder(folder.get(), name) || errno == EEXIST)) {
            making->add_folder(folder.get());
            inner = open_subfolder(folder.get(), name, follows_links);
        }
        folder = std::move(inner);
    }
    return folder;
}

// The folder is closed before it is removed, or Windows would keep its name.
SystemResult<> remove_at_depth(NativeHandle folder, const std::string& name, std::size_t depth) {
    const SystemResult<> as_file = remove_file_in(folder, name);
    if (as_file || is_missing(as_file)) {
        return {};
    }
    {
        const Descriptor inner = depth <= max_path_depth ? open_subfolder(folder, name, false) : Descriptor();
        auto walk = Walk::open(inner.get(), name);
        if (!walk) {
            return as_file;
        }
        for (auto entry = walk->next(); entry && *entry; entry = walk->next()) {
            if (auto removed = remove_at_depth(inner.get(), (*entry)->name, depth + 1); !removed) {
                return removed;
            }
        }
    }
    return remove_folder_in(folder, name);
}

}  // namespace

void SyncBatch::add_file(Descriptor file) {
    hold(std::move(file));
}

void SyncBatch::hold(Descriptor descriptor) {
    if (!descriptor) {
        error_number_ = errno;
        return;
    }
    held_.push_back(std::move(descriptor));
    if (held_.size() >= max_held_descriptors) {
        sync_held();
    }
}

Result<> SyncBatch::finish(std::string_view where) {
    sync_held();
    if (const int error_number = std::exchange(error_number_, 0); error_number != 0) {
        return system_failure(error_number, "sync the files in", where);
    }
    return {};
}

SystemResult<Descriptor> open_folder(NativeHandle root, std::string_view path, SyncBatch* making) {
    return opened_or_error(descend(open_subfolder(root, "", false), path, false, making));
}

SystemResult<Descriptor> make_root(const std::string& given) {
    const std::string path = Path(given);
    std::string_view existing = path;
    Descriptor folder = open_root(path).value_or(Descriptor());
    while (!folder && errno == ENOENT && !existing.empty()) {
        existing = parent_path(existing);
        folder =
            open_root(existing.empty() ? (path.starts_with('/') ? "/" : ".") : std::string(existing) + '/')
                .value_or(Descriptor());
    }
    std::string_view missing = std::string_view(path).substr(existing.size());
    SyncBatch made;
    while (folder && !missing.empty()) {
        folder = descend(std::move(folder), take_name(missing), true, &made);
    }
    return opened_or_error(folder && made.finish(path) ? std::move(folder) : Descriptor());
}

// The open flags guard against a race: the name may be replaced between the stat and the open.
Result<Descriptor> open_entry(NativeHandle folder, const std::string& name, std::string_view shown) {
    auto facts = stat_of(folder, name);
    Descriptor entry;
    if (facts && facts->kind != FileStat::Kind::other) {
        entry = open_file_or_folder(folder, name);
        facts = entry ? stat_of(entry.get()) : last_system_error();
    }
    if (!facts) {
        return system_failure(facts.error(), "read", shown);
    }
    if (facts->kind == FileStat::Kind::other) {
        return fail(Code::invalid, entry_not_regular_file(quote(shown)));
    }
    return entry;
}

SystemResult<> remove_entry(NativeHandle folder, const std::string& name) {
    return remove_at_depth(folder, name, 0);
}

Result<Walk> Walk::open(NativeHandle root, std::string shown) {
    Walk walk;
    walk.shown_ = std::move(shown);
    return walk.enter({.folder = root}).map([&](NativeHandle /*folder*/) { return std::move(walk); });
}

Result<std::optional<Walk::Entry>> Walk::next() {
    while (!levels_.empty()) {
        const Level& level = levels_.back();
        const auto found = level.listing->next();
        if (!found || !*found) {
            const std::string path = join_path(shown_, level.path);
            levels_.pop_back();
            if (!found) {
                return system_failure(found.error(), "list", path);
            }
        } else if (const auto& [name, is_folder] = **found; name != "." && name != "..") {
            return Entry{level.listing->folder(), name, join_path(level.path, name), is_folder};
        }
    }
    return std::nullopt;
}

Result<NativeHandle> Walk::enter(const Entry& folder) {
    if (const Result<> fits = check_path(folder.path); !fits) {
        return fail(fits.error());
    }
    Descriptor opened = open_subfolder(folder.folder, folder.name, false);
    const std::shared_ptr<Listing> listing = opened ? Listing::open(std::move(opened)) : nullptr;
    if (listing == nullptr) {
        const int error_number = errno;
        return system_failure(error_number, "list", join_path(shown_, folder.path));
    }
    levels_.push_back({listing, folder.path});
    return listing->folder();
}

}  // namespace ferry::io
