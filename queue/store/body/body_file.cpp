#include "queue/store/body/body_file.hpp"

#include <algorithm>

#include "common/io/crypto/random.hpp"
#include "queue/store/disk/data_folder.hpp"

namespace ferry::store {
namespace {

const ReasonCode<0> body_not_plain{"body-not-plain",
                                   "the message's head is too large for its file to be shared",
                                   "消息头过大，无法共用其文件"};

constexpr std::uint64_t page_cache_stride_bytes = 2 * mebibyte;
// A body up to this size stays in the page cache, because it is usually read at once.
constexpr std::uint64_t page_cache_window_bytes = 16 * mebibyte;

struct Strides {
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
};

// The whole strides that end within this range of a file, once the range is moved back by `behind`.
Strides strides_ending_in(std::uint64_t from, std::uint64_t to, std::uint64_t behind) {
    const std::uint64_t offset = minus(from, behind) / page_cache_stride_bytes * page_cache_stride_bytes;
    return {offset, (minus(to, behind) - offset) / page_cache_stride_bytes * page_cache_stride_bytes};
}

}  // namespace

io::SystemResult<> write_behind(const io::File& file, std::uint64_t from, std::uint64_t to) {
    if (const Strides full = strides_ending_in(from, to, 0); full.length > 0) {
        file.start_write_back(full.offset, full.length);
    }
    const Strides old = strides_ending_in(from, to, page_cache_window_bytes);
    if (old.length == 0) {
        return {};
    }
    return file.await_write_back(old.offset, old.length).map([&] {
        file.drop_cached(old.offset, old.length);
    });
}

std::string body_file_name(BodyId id, BodyPart part) {
    return fmt::format("{:016x}.{}", static_cast<std::uint64_t>(id),
                       part == BodyPart::content ? "body" : "sidecar");
}

void remove_body_file(const std::string& folder, BodyId id) {
    for (const BodyPart part : {BodyPart::sidecar, BodyPart::content}) {
        static_cast<void>(io::remove_file(folder + '/' + body_file_name(id, part)));
    }
}

io::SystemResult<const io::File*> BodyFile::open(BodyPart part, io::OpenOptions options) {
    Part& held = parts_.at(static_cast<std::size_t>(part));
    const bool writable = options.mode != io::OpenMode::read;
    if (held.file && (held.writable || !writable)) {
        return &held.file;
    }
    options.no_follow = true;
    return io::File::open(path(part), options).map([&](io::File file) -> const io::File* {
        held = {std::move(file), writable};
        is_new_ = is_new_ || options.create;
        needs_sync_ = needs_sync_ || writable;
        return &held.file;
    });
}

Result<Bytes> BodyFile::read(BodyPart part, std::uint64_t offset, std::size_t length) {
    const auto file = open(part);
    if (!file) {
        return io::is_missing(file) ? Result<Bytes>() : io::system_failure(file.error(), "open", path(part));
    }
    if (const Strides old = strides_ending_in(offset, offset + length, page_cache_window_bytes);
        old.length > 0) {
        (*file)->drop_cached(old.offset, old.length);
    }
    Buffer buffer(length);
    const auto bytes = (*file)->read_at(offset, buffer.span());
    if (bytes) {
        return Bytes(std::move(buffer)).slice(0, *bytes);
    }
    Error error = io::system_failure(bytes.error(), "read", path(part)).value();
    error.code = bytes.error() == std::errc::io_error ? Code::damaged : error.code;
    return fail(std::move(error));
}

Result<> BodyFile::write(BodyPart part, std::uint64_t offset, std::span<const Bytes> pieces) {
    if (adopted_ && part == BodyPart::content) {
        return {};
    }
    const auto file = open(part, {.mode = io::OpenMode::read_write, .create = offset == 0});
    if (!file) {
        return io::system_failure(file.error(), "open", path(part));
    }
    needs_sync_ = true;
    std::uint64_t end = offset;
    for (const Bytes& piece : pieces) {
        end += piece.size();
    }
    const auto written =
        (*file)->write_at(offset, pieces).and_then([&] { return write_behind(**file, offset, end); });
    return written ? Result<>() : io::system_failure(written.error(), "write", path(part));
}

// Both write-backs start first, so that the file system's journal commits once for the two files.
Result<> BodyFile::sync() {
    for (const Part& part : parts_) {
        if (part.writable) {
            part.file.start_write_back(0, 0);
        }
    }
    io::SystemResult<> synced;
    for (const Part& part : parts_) {
        synced = synced && part.writable ? part.file.sync_data() : synced;
    }
    if (synced && is_new_) {
        synced =
            io::Directory::open(folder_).and_then([](const io::Directory& folder) { return folder.sync(); });
    }
    if (!synced) {
        return io::system_failure(synced.error(), "sync", path(BodyPart::content));
    }
    is_new_ = needs_sync_ = false;
    return {};
}

bool BodyFile::adopt(const io::Descriptor& source, Adoption how) {
    const bool clones = how == Adoption::reflink;
    if (!clones && !io::link_open_file(source, path(BodyPart::content))) {
        return false;
    }
    const auto file =
        open(BodyPart::content, {.mode = io::OpenMode::read_write, .create = clones, .exclusive = clones});
    adopted_ = file && (!clones || (*file)->clone_from(source));
    return adopted_;
}

io::Descriptor BodyFile::content() {
    const auto file = open(BodyPart::content);
    return file ? (*file)->duplicate() : io::Descriptor();
}

Result<std::uint64_t> BodyFile::size(BodyPart part) {
    const auto status = open(part).and_then([](const io::File* file) { return file->status(); });
    if (!status && !io::is_missing(status)) {
        return io::system_failure(status.error(), "open", path(part));
    }
    return status ? status->size : 0;
}

Result<Body> BodyFile::verify(const Body& body, const std::function<Result<>(const Bytes&)>& each) {
    constexpr std::uint64_t step_bytes = 4 * block_bytes;  // stays in the processor's cache
    Body sound{.file = id_};
    while (sound.size < body.size && sound.size % block_bytes == 0) {
        const auto blocks = read_blocks(*this, id_, sound.size, std::min(step_bytes, body.size - sound.size));
        if (!blocks) {
            return fail(blocks.error());
        }
        if (blocks->bytes.empty()) {
            break;
        }
        if (const Result<> taken = each ? each(blocks->bytes) : Result<>(); !taken) {
            return fail(taken.error());
        }
        sound.size += blocks->bytes.size();
        sound.checksum = blocks->checksum;
    }
    return sound;
}

Result<> BodyFileWriter::append(Bytes bytes) {
    buffer_.append(std::move(bytes));
    return buffer_.full() ? write(false) : Result<>();
}

Result<> BodyFileWriter::write(bool all) {
    const std::uint64_t offset = body_.size;
    const std::uint64_t length = all ? buffer_.size() : buffer_.whole_block_bytes();
    body_.size += length;
    return write_blocks(file_, *body_.file, offset, buffer_.take(length)).map([this](std::uint64_t checksum) {
        body_.checksum = checksum;
    });
}

Result<Body> BodyFileWriter::finish() {
    return (buffer_.size() > 0 ? write(true) : Result<>())
        .and_then([this] { return file_.sync(); })
        .map([this] { return body_; });
}

std::unique_ptr<AdoptedBody> AdoptedBody::make(const std::string& data_folder, const io::Descriptor& source,
                                               Adoption how) {
    auto body = std::make_unique<AdoptedBody>(data_folder + '/' + bodies_name,
                                              static_cast<BodyId>(Decoder(io::random_bytes(8)).fixed()));
    return body->writer().file().adopt(source, how) ? std::move(body) : nullptr;
}

AdoptedBody::~AdoptedBody() {
    if (body_.file) {
        remove_body_file(folder_, *body_.file);
    }
}

Result<> AdoptedBody::finish() {
    return writer_->finish()
        .and_then([this](Body body) {
            body_ = std::move(body);
            return extent_of(writer_->file(), *body_.file, body_.size);
        })
        .and_then([this](const BodyExtent& extent) -> Result<> {
            writer_.reset();
            return extent.plain ? Result<>() : fail(Code::invalid, body_not_plain());
        });
}

}  // namespace ferry::store
