// A writer may rename a new file over a sent one at any instant, and no call removes a name only if it is
// still the same file. So a sent file is first renamed to a hidden name that follows from its note, and is
// looked at there. If it proves to be another, it is put back.
#include "node/folders/retire.hpp"

#include <fcntl.h>

#include <cstdio>

#include "base/checksum.hpp"
#include "io/folder/landing.hpp"

namespace ferry::node::folders {
namespace {

class Retirement {
public:
    Retirement(const config::Outbox& settings, const Found& file, int folder, io::SyncBatch& syncs)
        : settings_(settings),
          file_(file),
          folder_(folder),
          syncs_(syncs),
          name_(file.name()),
          shown_(io::join_path(settings.path, file.path)),
          claimed_(fmt::format("{}{:016x}.sent", io::work_name_prefix,
                               checksum(file.path, file.facts.changed.time_since_epoch().count()))),
          doomed_(claimed_ + ".gone") {}

    // The marker goes before anything else can: a stale one would vouch for a file that is half written.
    Result<> run() {
        const Result<bool> claimed = claim();
        const Result<bool> same = claimed == true ? is_same(claimed_) : claimed;
        if (!same) {
            return fail(same.error());
        }
        if (file_.marker != 0 && !remove_marker(*same)) {
            return io::system_failure(errno, "delete the marker of", shown_);
        }
        if (!*claimed) {
            return file_.is_unit() ? remove(doomed_) : Result<>();
        }
        if (!*same) {
            return io::Landing{folder_, shown_}.place(folder_, claimed_, name_, syncs_).map([](auto&&) {});
        }
        return settings_.after == config::Outbox::After::move ? move() : destroy();
    }

private:
    // One that has been touched since stays only if there is a newer file for it.
    [[nodiscard]] bool remove_marker(bool claimed_same) const {
        const std::string marker = name_ + settings_.marker;
        const std::uint64_t stamp = marker_stamp(folder_, marker);
        const bool spent =
            stamp == file_.marker || (stamp != 0 && claimed_same && !io::facts_of(folder_, name_));
        return !spent || io::remove_entry(folder_, marker);
    }

    // False if the version that was sent is there no more.
    Result<bool> claim() {
        if (io::facts_of(folder_, claimed_)) {
            return true;
        }
        const auto facts = errno == ENOENT ? io::facts_of(folder_, name_) : std::nullopt;
        if (!facts) {
            return errno == ENOENT ? Result<bool>(false) : io::system_failure(errno, "look at", shown_);
        }
        // A unit is looked through once it is claimed, which is soon enough unless it is plainly another.
        Result<bool> same = *facts == file_.facts ? true : is_same(name_);
        if (same == true && renameat(folder_, name_.c_str(), folder_, claimed_.c_str()) != 0) {
            return errno == ENOENT ? Result<bool>(false) : io::system_failure(errno, "take away", shown_);
        }
        return same;
    }

    // Claiming a file has moved its time of change, which was compared just before.
    [[nodiscard]] Result<bool> is_same(const std::string& name) const {
        auto facts = io::facts_of(folder_, name);
        if (!facts) {
            return io::system_failure(errno, "look at", shown_);
        }
        if (name == claimed_) {
            facts->changed = file_.facts.changed;
            facts->links = file_.facts.links;  // a move by way of a link may be half done
        }
        if (!file_.is_unit() && facts == file_.facts) {
            return true;
        }
        if (!file_.may_equal(*facts)) {
            return false;
        }
        const auto found =
            open(name).and_then([](const auto& source) { return io::fingerprint_of(*source); });
        if (!found && found.error().code == Code::failed) {
            return fail(found.error());
        }
        return found && *found == file_.fingerprint;
    }

    [[nodiscard]] Result<std::unique_ptr<io::Source>> open(const std::string& name) const {
        return io::open_entry(folder_, name, shown_).and_then([this](io::Descriptor entry) {
            return io::open_source(std::move(entry), shown_);
        });
    }

    [[nodiscard]] Result<> remove(const std::string& name) const {
        return io::remove_entry(folder_, name) ? Result<>() : io::system_failure(errno, "delete", shown_);
    }

    // Half a unit under its claimed name would look changed, and be put back.
    Result<> destroy() {
        if (file_.is_unit() && renameat(folder_, claimed_.c_str(), folder_, doomed_.c_str()) != 0) {
            return io::system_failure(errno, "delete", shown_);
        }
        return remove(file_.is_unit() ? doomed_ : claimed_);
    }

    Result<> move() {
        const io::Descriptor target = io::make_root(settings_.move_to);
        if (!target) {
            return io::system_failure(errno, "open", settings_.move_to);
        }
        const io::Landing landing{target.get(), settings_.move_to};
        if (landing.place(folder_, claimed_, file_.path, syncs_)) {
            return {};
        }
        // It may be on another file system.
        return open(claimed_)
            .and_then([&](const std::unique_ptr<io::Source>& source) {
                std::string piece;
                return landing.land({file_.path, file_.facts.modified, file_.is_unit()}, [&] {
                    return (source->done() ? std::string() : source->read()).map([&](std::string bytes) {
                        return std::string_view(piece = std::move(bytes));
                    });
                });
            })
            .and_then([this](const std::string& /*path*/) { return destroy(); });
    }

    const config::Outbox& settings_;
    const Found& file_;
    int folder_;
    io::SyncBatch& syncs_;
    std::string name_;
    std::string shown_;
    std::string claimed_;
    std::string doomed_;
};

Result<bool> retire_one(int root, const config::Outbox& settings, const Found& file, io::SyncBatch& syncs) {
    const io::Descriptor folder = io::open_folder(root, io::parent_path(file.path));
    if (folder && settings.after != config::Outbox::After::keep) {
        return Retirement(settings, file, folder.get(), syncs).run().map([&] {
            syncs.add_folder(folder.get());
            return true;
        });
    }
    if (folder && io::facts_of(folder.get(), file.name())) {
        return false;
    }
    const int error_number = errno;
    if (error_number != ENOENT && error_number != ENOTDIR) {
        return io::system_failure(error_number, "look at", io::join_path(settings.path, file.path));
    }
    return true;
}

}  // namespace

std::vector<Result<bool>> retire(const Root& root, const config::Outbox& settings,
                                 const std::vector<Found>& sent) {
    const auto folder = root.open();
    io::SyncBatch syncs;
    std::vector<Result<bool>> results;
    results.reserve(sent.size());
    for (const Found& file : sent) {
        results.push_back(folder ? retire_one(folder->get(), settings, file, syncs) : fail(folder.error()));
    }
    if (const Result<> synced = syncs.finish(settings.path); !synced) {
        results.assign(sent.size(), fail(synced.error()));
    }
    return results;
}

}  // namespace ferry::node::folders
