#include "node/backup/body_copy.hpp"

#include "common/io/os/files.hpp"
#include "node/migration/old_body.hpp"
#include "queue/store/body/body_file.hpp"
#include "queue/store/disk/data_folder.hpp"

namespace ferry::node::backup {
namespace {

struct CheckedBody {
    store::BodyExtent extent;  // what a copy needs
    std::string fault;
    bool readable = false;
};

bool is_bad_sector(const Error& error) {
    const Reason reason = error.reason();
    return reason.is(io::system_call_failed) &&
           reason.parameters.back().value == io::system_cause(static_cast<int>(std::errc::io_error));
}

// With `exact`, bytes beyond the body are a fault too.
Result<CheckedBody> check_body(store::BodyFile& file, const store::Body& body, bool exact,
                               const std::function<Result<>(const Bytes&)>& each) {
    const auto content_bytes = file.size(store::BodyPart::content);
    const auto sidecar_bytes =
        content_bytes.and_then([&](auto) { return file.size(store::BodyPart::sidecar); });
    const auto sound = sidecar_bytes.and_then([&](auto) { return file.verify(body, each); });
    if (!sound) {
        return fail(sound.error());
    }
    const store::BodyExtent found{*content_bytes, *sidecar_bytes};
    const auto needed = store::extent_of(file, *body.file, body.size);
    if (found.content_bytes == 0 && sound->size < body.size) {
        return CheckedBody{found, "is missing or empty"};
    }
    if (found.sidecar_bytes == 0) {
        return CheckedBody{found, "has lost its sidecar"};
    }
    if (needed && found.content_bytes < needed->content_bytes) {
        return CheckedBody{found, "is cut short"};
    }
    if (sound->size < body.size) {
        return CheckedBody{found, "fails its checksum in the block at byte " + format_count(sound->size)};
    }
    if (!needed || sound->checksum != body.checksum) {
        return CheckedBody{found, "is not the file that its record describes"};
    }
    const bool longer =
        found.content_bytes > needed->content_bytes || found.sidecar_bytes > needed->sidecar_bytes;
    return CheckedBody{*needed, exact && longer ? "is longer than it was" : "", true};
}

Result<> copy_body_part(const BackupDirectory& source, const BackupDirectory& target, store::BodyFile& from,
                        store::BodyFile& to, store::BodyPart part, std::uint64_t bytes) {
    for (std::uint64_t offset = 0; offset < bytes; offset += mebibyte) {
        auto read = [&] {
            const ActingAs acting(source.account);
            return from.read(part, offset, std::min(mebibyte, bytes - offset));
        }();
        if (!read || read->empty()) {
            return read.map([](const Bytes&) {});
        }
        const Bytes& piece = *read;
        const ActingAs acting(target.account);
        if (Result<> written =
                target.check_room(piece.size()).and_then([&] { return to.write(part, offset, {&piece, 1}); });
            !written) {
            return written;
        }
    }
    return {};
}

Result<> copy_file_start(const io::File& from, const BackupDirectory& target, const std::string& name,
                         std::uint64_t bytes) {
    const Result<io::File> to = target.check_room(bytes).and_then([&] { return target.create(name); });
    if (!to) {
        return fail(to.error());
    }
    io::SystemResult<> copied;
    for (std::uint64_t offset = 0; copied && offset < bytes; offset += mebibyte) {
        copied =
            from.read_at(offset, std::min(mebibyte, bytes - offset)).and_then([&](const std::string& piece) {
                return to->write(piece);
            });
        to->start_write_back(offset, 0);
    }
    const ActingAs acting(target.account);
    return io::or_failure(copied.and_then([&] { return to->sync(); }), "copy", name).and_then([&] {
        return io::sync_folder(target.path / store::bodies_name);
    });
}

// The copy keeps the old format. A node converts it when it starts.
Result<BodyVerdict> verify_and_copy_old_body(const BackupDirectory& source,
                                             const std::optional<BackupDirectory>& target,
                                             const migration::OldBody& old, const store::Body& body,
                                             const std::function<void(std::uint64_t)>& count) {
    const auto sound = [&] {
        const ActingAs acting(source.account);
        return old.verify(body.size, [&](const Bytes& block) {
            count(block.size());
            return Result<>();
        });
    }();
    if (!sound) {
        return is_bad_sector(sound.error())
                   ? Result<BodyVerdict>({old.name(), true, "has sectors that the disk cannot read"})
                   : fail(sound.error());
    }
    const bool readable = sound->size == body.size && sound->checksum == body.checksum;
    BodyVerdict verdict{
        old.name(), true,
        readable ? "" : "is cut short or fails its checksum at byte " + format_count(sound->size), readable};
    if (!target) {
        return verdict;
    }
    const std::string name = fmt::format("{}/{}", store::bodies_name, old.name());
    const std::uint64_t bytes = readable && body.size > 0 ? old.file_bytes_for(body.size) : old.file_bytes;
    return source.open(name)
        .and_then([&](const io::File& from) { return copy_file_start(from, *target, name, bytes); })
        .map([&] { return std::move(verdict); });
}

}  // namespace

Result<BodyVerdict> verify_and_copy_body(const BackupDirectory& source,
                                         const std::optional<BackupDirectory>& target,
                                         const store::Body& body, bool exact,
                                         const std::function<void(std::uint64_t)>& count) {
    if (const auto old = migration::OldBody::find(source.path / store::bodies_name, *body.file)) {
        return verify_and_copy_old_body(source, target, *old, body, count);
    }
    store::BodyFile from(source.path / store::bodies_name, *body.file);
    const auto checked = [&] {
        const ActingAs acting(source.account);
        return check_body(from, body, exact, [&](const Bytes& bytes) {
            count(bytes.size());
            return Result<>();
        });
    }();
    if (!checked && is_bad_sector(checked.error())) {
        return BodyVerdict{store::body_file_name(*body.file), true, "has sectors that the disk cannot read"};
    }
    if (!checked) {
        return fail(checked.error());
    }
    const store::BodyExtent& extent = checked->extent;
    BodyVerdict verdict{store::body_file_name(*body.file), extent.content_bytes + extent.sidecar_bytes > 0,
                        checked->fault, checked->readable};
    if (!target) {
        return verdict;
    }
    store::BodyFile to(target->path / store::bodies_name, *body.file);
    return copy_body_part(source, *target, from, to, store::BodyPart::content, extent.content_bytes)
        .and_then([&] {
            return copy_body_part(source, *target, from, to, store::BodyPart::sidecar, extent.sidecar_bytes);
        })
        .and_then([&] {
            const ActingAs acting(target->account);
            return to.sync();
        })
        .map([&] { return std::move(verdict); });
}

}  // namespace ferry::node::backup
