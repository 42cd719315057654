#include "node/gateway/folder/reader.hpp"

#include <algorithm>

#include "common/amqp/message.hpp"
#include "common/io/crypto/random.hpp"
#include "common/io/folder/mounts.hpp"

namespace ferry::node::folders {
namespace {

constexpr std::uint64_t bytes_per_read = mebibyte;
// Each clone needs its own sync, which for smaller files costs more than copying them.
constexpr std::uint64_t least_cloned_bytes = 4 * mebibyte;
// As much as AMQP allows, since some clients keep only a body's last section.
constexpr std::uint64_t file_section_bytes = UINT32_MAX;
constexpr std::size_t max_validated_units = 4096;

}  // namespace

std::vector<FileChunk> Reader::read(std::vector<Ready> more) {
    std::ranges::move(more, std::back_inserter(files_));
    std::vector<FileChunk> chunks;
    for (std::uint64_t bytes = 0; bytes < bytes_per_read && !files_.empty();) {
        FileChunk chunk{.file = files_.front().file, .first = !source_ || clone_};
        const Result<> filled = (source_ ? Result<>() : open(files_.front(), chunk)).and_then([&] {
            return chunk.sent_before ? Result<>() : fill(chunk);
        });
        if (!filled) {
            chunk.problem = filled.error();
            chunk.obstacle = std::exchange(obstacle_, Obstacle::none);
        }
        chunk.last = !filled || chunk.sent_before || source_->done();
        if (chunk.last) {
            source_.reset();
            clone_.reset();
            files_.pop_front();
        }
        if (clone_) {
            // A clone's bytes are not kept in memory, so a job may read more.
            bytes += io::source_piece_bytes / 4;
        } else {
            for (const Bytes& piece : chunk.pieces) {
                bytes += piece.size();
            }
            chunks.push_back(std::move(chunk));
        }
    }
    return chunks;
}

std::size_t Reader::clear() {
    source_.reset();
    clone_.reset();
    return std::exchange(files_, {}).size();
}

Result<> Reader::open(const Ready& ready, FileChunk& chunk) {
    if (!ready.earlier || !ready.earlier->may_equal(ready.file.facts)) {
        return start(ready.file, true);
    }
    return start(ready.file, false)
        .and_then([&] { return ready.earlier->equals(*source_); })
        .and_then([&](bool same) {
            chunk.sent_before = same;
            chunk.file.stamp = source_->stamp();
            chunk.file.fingerprint = ready.earlier->fingerprint;
            return chunk.sent_before ? Result<>() : start(ready.file, true);
        });
}

// The file's metadata is checked for the last time after the source is opened or the clone is made, so that
// no change in between is missed.
Result<> Reader::start(const FileVersion& file, bool may_clone) {
    const std::string shown = io::join_path(settings_.path, file.path);
    const auto root = root_->open();
    const io::Descriptor folder =
        root ? io::open_folder(root->get(), io::parent_path(file.path)).value_or(io::Descriptor())
             : io::Descriptor();
    if (!folder || io::stat_of(folder.get(), file.name()) != file.facts ||
        (file.marker != 0 && marker_stamp(folder.get(), file.name() + settings_.marker) != file.marker)) {
        return io::changed_while_read(shown);
    }
    const auto entry =
        io::decode_path(file.path, settings_.name_charset)
            .and_then([this](std::string path) { return io::check_path(decoded_path_ = std::move(path)); })
            .and_then([&] { return io::open_entry(folder.get(), file.name(), shown); });
    if (!entry) {
        return fail(entry.error());
    }
    if (!file.is_unit() && io::writers_of(*entry) == io::Writers::some) {
        obstacle_ = Obstacle::writer;
        return io::changed_while_read(shown);
    }
    if (may_clone && !file.is_unit() && file.facts.size >= least_cloned_bytes) {
        clone_ = store::AdoptedBody::make(data_folder_, *entry, store::Adoption::reflink);
    }
    auto source = io::open_source(clone_ ? clone_->writer().file().content() : entry->duplicate(), shown,
                                  settings_.name_charset);
    if (io::stat_of(entry->get()) != file.facts) {
        return io::changed_while_read(shown);
    }
    if (auto ready = source && file.is_unit() ? check_unit(file, folder.get(), **source) : Result<>();
        !ready) {
        return ready;
    }
    offset_ = 0;
    return std::move(source).map([this](std::unique_ptr<io::Source> opened) { source_ = std::move(opened); });
}

// A marker that was valid for this version of the unit stays valid while the writer finishes its open files.
Result<> Reader::check_unit(const FileVersion& unit, io::NativeHandle folder, const io::Source& source) {
    if (!validated_units_.contains(unit.version()) &&
        marker_is_older(folder, unit.name() + settings_.marker,
                        source.last_written() - (io::is_on_share(folder) ? late_write_time : Duration()))) {
        obstacle_ = Obstacle::stale_marker;
        return io::changed_while_read(unit.path);
    }
    if (validated_units_.size() >= max_validated_units) {
        validated_units_.clear();
    }
    validated_units_.insert(unit.version());
    if (source.holds_file_being_written()) {
        obstacle_ = Obstacle::writer;
        return io::changed_while_read(unit.path);
    }
    return {};
}

Result<> Reader::fill(FileChunk& chunk) {
    auto content = source_->read();
    if (!content) {
        return fail(content.error());
    }
    chunk.size = source_->size();
    chunk.file.stamp = source_->stamp();
    chunk.file.fingerprint = source_->fingerprint();
    const bool starts = offset_ == 0;
    chunk.pieces = frame(chunk, std::move(*content));
    if (!clone_) {
        return {};
    }
    clone_start_ = starts ? chunk.pieces.front() : clone_start_;
    for (Bytes& piece : std::exchange(chunk.pieces, {clone_start_})) {
        if (Result<> written = clone_->writer().append(std::move(piece)); !written) {
            return written;
        }
    }
    return source_->done() ? clone_->finish().map([&] { chunk.clone = std::move(clone_); }) : Result<>();
}

// A small message is one piece, which the store keeps as it is. A large message's content is not copied.
std::vector<Bytes> Reader::frame(const FileChunk& chunk, Bytes content) {
    std::vector<Bytes> pieces;
    do {
        const std::uint64_t within = offset_ % file_section_bytes;
        const Bytes part = content.slice(0, file_section_bytes - within);
        std::string framing = offset_ == 0 ? head_of(chunk.file) : "";
        framing += within == 0 ? amqp::data_prefix(std::min(chunk.size - offset_, file_section_bytes)) : "";
        if (chunk.size <= store::max_inline_bytes) {
            pieces.emplace_back(std::move(framing.append(part.view())));
        } else if (framing.empty()) {
            pieces.push_back(part);
        } else {
            pieces.insert(pieces.end(), {Bytes(std::move(framing)), part});
        }
        content = content.slice(part.size());
        offset_ += part.size();
    } while (!content.empty());
    return pieces;
}

std::string Reader::head_of(const FileVersion& file) const {
    const io::FileLabel label{decoded_path_, file.facts.modified, file.is_unit()};
    return amqp::encode_head(
        {.priority = settings_.priority, .id = io::random_hex(12), .properties = label.properties()});
}

}  // namespace ferry::node::folders
