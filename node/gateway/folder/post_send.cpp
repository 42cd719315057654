// A writer may rename a new file over a sent one at any instant, and no system call removes a name only if it
// is still the same file. So a sent file is first claimed: it is renamed to a hidden name that is derived
// from its note, and is checked there. If it proves to be another file, it is put back.
#include "node/gateway/folder/post_send.hpp"

#include "common/base/checksum.hpp"
#include "common/io/folder/atomic_publish.hpp"

namespace ferry::node::folders {
namespace {

const ReasonCode<1> opened_after_sending{"opened-after-sending",
                                         "{file} was sent, but a program has opened it for writing since",
                                         "{file} 已发送，但之后又被某个程序以写方式打开"};

class PostSendAction {
public:
    PostSendAction(const OutboxFolders& batch, const FileVersion& file, io::NativeHandle folder)
        : batch_(batch),
          settings_(batch.settings),
          file_(file),
          folder_(folder),
          name_(file.name()),
          shown_(io::join_path(settings_.path, file.path)),
          claimed_(fmt::format("{}{:016x}.sent", io::work_name_prefix,
                               checksum(file.path, file.facts.changed.time_since_epoch().count()))),
          deleting_name_(claimed_ + ".gone") {}

    // The marker is removed before the file, because a stale marker would make a half-written file look
    // ready.
    Result<> run() {
        const Result<bool> claimed = claim();
        const Result<bool> same = claimed == true ? is_same(claimed_) : claimed;
        if (!same) {
            return fail(same.error());
        }
        if (const auto removed = file_.marker != 0 ? remove_marker(*same) : io::SystemResult<>(); !removed) {
            return io::system_failure(removed.error(), "delete the marker of", shown_);
        }
        if (!*same && settings_.keeps_originals()) {
            look_for_original(*claimed ? claimed_ : name_);
        }
        if (!*claimed) {
            return file_.is_unit() ? remove(deleting_name_) : Result<>();
        }
        if (!*same) {
            return io::AtomicPublisher{folder_, shown_}
                .place(folder_, claimed_, name_, batch_.syncs)
                .map([](auto&&) {});
        }
        return settings_.after == config::Outbox::After::move ? move() : destroy();
    }

    std::optional<Original> original;

private:
    // A marker that was touched since the send is kept only if there is a newer file for it.
    [[nodiscard]] io::SystemResult<> remove_marker(bool claimed_same) const {
        const std::string marker = name_ + settings_.marker;
        const std::uint64_t stamp = marker_stamp(folder_, marker);
        const bool spent =
            stamp == file_.marker || (stamp != 0 && claimed_same && !io::stat_of(folder_, name_));
        return spent ? io::remove_entry(folder_, marker) : io::SystemResult<>();
    }

    // The original may have been hidden or archived before a crash. If it is still here, it has changed since
    // it was sent.
    void look_for_original(const std::string& name) {
        const auto facts = io::stat_of(folder_, name);
        if (facts && facts->inode == file_.facts.inode) {
            original = Original{.file = file_, .stage = Original::Stage::returned};
        } else {
            original = find_original(batch_, file_);
        }
    }

    // False if the version that was sent is there no more.
    Result<bool> claim() {
        // On a share, a stat of the folder makes this machine drop its cached name look-ups.
        static_cast<void>(io::stat_of(folder_));
        const auto earlier = io::stat_of(folder_, claimed_);
        if (earlier) {
            return true;
        }
        const auto facts = io::is_missing(earlier) ? io::stat_of(folder_, name_) : earlier;
        if (!facts) {
            return io::is_missing(facts) ? Result<bool>(false)
                                         : io::system_failure(facts.error(), "look at", shown_);
        }
        // A unit's contents are checked after it is claimed. They are checked now too if its metadata
        // differs.
        Result<bool> same = file_.is_unit() && *facts == file_.facts ? true : is_same(name_);
        const auto renamed =
            same == true ? io::rename_entry(folder_, name_, folder_, claimed_) : io::SystemResult<>();
        if (!renamed) {
            return io::is_missing(renamed) ? Result<bool>(false)
                                           : io::system_failure(renamed.error(), "take away", shown_);
        }
        return same;
    }

    // Claiming a file changes its ctime, so that is ignored for a claimed file. It was compared just before
    // the claim.
    [[nodiscard]] Result<bool> is_same(const std::string& name) const {
        // Opening the file also makes a file server recall the writes that another machine has cached under a
        // lease.
        const auto entry = io::open_entry(folder_, name, shown_);
        const bool has_writer = entry && !file_.is_unit() && io::writers_of(*entry) == io::Writers::some;
        auto facts = io::stat_of(folder_, name);
        if (!facts) {
            return io::system_failure(facts.error(), "look at", shown_);
        }
        if (has_writer && facts->inode == file_.facts.inode) {
            return still_open();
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
        const auto source = open(name);
        if (source && (*source)->holds_file_being_written()) {
            return still_open();
        }
        const auto found = source.and_then([this](const auto& opened) { return file_.equals(*opened); });
        if (!found && found.error().code == Code::failed) {
            return fail(found.error());
        }
        return found.value_or(false);
    }

    [[nodiscard]] tl::unexpected<Error> still_open() const {
        return fail(Code::failed, opened_after_sending(quote(shown_)));
    }

    [[nodiscard]] Result<std::unique_ptr<io::Source>> open(const std::string& name) const {
        return io::open_entry(folder_, name, shown_).and_then([this](io::Descriptor entry) {
            return io::open_source(std::move(entry), shown_, settings_.name_charset);
        });
    }

    [[nodiscard]] Result<> remove(const std::string& name) const {
        return io::or_failure(io::remove_entry(folder_, name), "delete", shown_);
    }

    // A unit is renamed again before it is deleted. After a crash, a half-deleted unit under its claimed name
    // would look changed, and would be put back in the outbox.
    Result<> destroy() {
        if (settings_.keeps_originals() && !file_.is_unit()) {
            return hide_original(batch_, file_, folder_, claimed_).map([this](Original hidden) {
                original = std::move(hidden);
            });
        }
        if (!file_.is_unit()) {
            return remove(claimed_);
        }
        return io::or_failure(io::rename_entry(folder_, claimed_, folder_, deleting_name_), "delete", shown_)
            .and_then([this] { return remove(deleting_name_); });
    }

    Result<> move() {
        const auto target = batch_.open_archive();
        if (!target) {
            return fail(target.error());
        }
        const io::AtomicPublisher publisher{target->get(), settings_.move_to};
        if (const auto place = publisher.place(folder_, claimed_, file_.path, batch_.syncs)) {
            if (settings_.keeps_originals() && !file_.is_unit()) {
                original = archived_original(file_, target->get(), *place);
            }
            return {};
        }
        // The rename failed, perhaps because the archive is on another file system. Copy and delete instead.
        return open(claimed_)
            .and_then([&](const std::unique_ptr<io::Source>& source) {
                Bytes piece;
                return publisher.publish({file_.path, file_.facts.modified, file_.is_unit()}, [&] {
                    return (source->done() ? Bytes() : source->read()).map([&](Bytes bytes) {
                        piece = std::move(bytes);
                        return piece.view();
                    });
                });
            })
            .and_then([this](const std::string& /*path*/) { return destroy(); });
    }

    const OutboxFolders& batch_;
    const config::Outbox& settings_;
    const FileVersion& file_;
    io::NativeHandle folder_;
    std::string name_;
    std::string shown_;
    std::string claimed_;
    std::string deleting_name_;
};

Result<ClearResult> clear_sent_file(const OutboxFolders& batch, const FileVersion& file) {
    const config::Outbox& settings = batch.settings;
    const auto folder = io::open_folder(batch.root, io::parent_path(file.path));
    if (folder && settings.after != config::Outbox::After::keep) {
        PostSendAction action(batch, file, folder->get());
        return action.run().map([&] {
            batch.syncs.add_folder(folder->get());
            return ClearResult{true, std::move(action.original)};
        });
    }
    const auto facts =
        folder.and_then([&](const io::Descriptor& opened) { return io::stat_of(opened.get(), file.name()); });
    if (facts) {
        return ClearResult{false};
    }
    if (!io::is_dead_end(facts.error())) {
        return io::system_failure(facts.error(), "look at", io::join_path(settings.path, file.path));
    }
    // Keep the note while the used marker exists. Without the note, that marker would make the next file of
    // this name look ready.
    return ClearResult{!folder || file.marker == 0 ||
                       marker_stamp(folder->get(), file.name() + settings.marker) != file.marker};
}

}  // namespace

std::vector<Result<ClearResult>> clear_sent_files(const Root& root, const Root* archive,
                                                  const config::Outbox& settings,
                                                  const std::vector<FileVersion>& sent) {
    const auto folder = root.open();
    io::SyncBatch syncs;
    std::vector<Result<ClearResult>> results;
    results.reserve(sent.size());
    for (const FileVersion& file : sent) {
        results.push_back(folder ? clear_sent_file({folder->get(), archive, settings, syncs}, file)
                                 : fail(folder.error()));
    }
    if (const Result<> synced = syncs.finish(settings.path); !synced) {
        results.assign(sent.size(), fail(synced.error()));
    }
    return results;
}

}  // namespace ferry::node::folders
