// One large body on disk: its content file and its sidecar (body_format.hpp), open. Calls block, and need no
// Store.
//
// Write-behind: a write starts its write-back at once, and pages far behind a write or a read are dropped. So
// a large file neither fills the page cache nor stalls a commit with gigabytes of dirty pages.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>

#include "common/io/os/file.hpp"
#include "queue/store/body/body.hpp"

namespace ferry::store {

// In the folder bodies/: the id in hexadecimal, and ".body" or ".sidecar".
[[nodiscard]] std::string body_file_name(BodyId id, BodyPart part = BodyPart::content);
// A file that cannot be removed now is swept at the next start.
void remove_body_file(const std::string& folder, BodyId id);

// Call it after each write of a large file, with the range that was written.
[[nodiscard]] io::SystemResult<> write_behind(const io::File& file, std::uint64_t from, std::uint64_t to);

// How an existing file becomes a content file.
enum class Adoption {
    reflink,    // for a user's file: a later change to either file leaves the other unchanged
    hard_link,  // only for a file of the node's own, which will not change
};

class BodyFile final : public BodyStorage {
public:
    // `folder` is the path of bodies/. Each file is opened at its first use, and a write at offset 0 makes
    // it.
    BodyFile(std::string folder, BodyId id) : folder_(std::move(folder)), id_(id) {}

    Result<Bytes> read(BodyPart part, std::uint64_t offset, std::size_t length) override;
    Result<> write(BodyPart part, std::uint64_t offset, std::span<const Bytes> pieces) override;
    // Syncs both files, and their names if they are new. Linux may forget a write-back error once a file is
    // closed, so sync a written body before it is destroyed.
    [[nodiscard]] Result<> sync();
    [[nodiscard]] bool needs_sync() const { return needs_sync_; }

    // Makes the content file from `source` without a copy, if the file system can. Writes of content are then
    // skipped, so the message must be plain, with those very bytes.
    [[nodiscard]] bool adopt(const io::Descriptor& source, Adoption how);
    // A descriptor of the content file. It is empty if the file cannot be opened.
    [[nodiscard]] io::Descriptor content();
    // Zero for a missing file.
    [[nodiscard]] Result<std::uint64_t> size(BodyPart part);

    // Reads the body, or the part of it that a half-received message's record names. Returns the size and the
    // checksum of the blocks before the first fault, so the body is sound if both equal those of `body`.
    // `each` gets those blocks in order, and may fail.
    [[nodiscard]] Result<Body> verify(const Body& body,
                                      const std::function<Result<>(const Bytes&)>& each = {});

private:
    struct Part {
        io::File file;
        bool writable = false;
    };

    [[nodiscard]] std::string path(BodyPart part) const { return folder_ + '/' + body_file_name(id_, part); }
    [[nodiscard]] io::SystemResult<const io::File*> open(BodyPart part, io::OpenOptions options = {});

    std::string folder_;
    BodyId id_;
    std::array<Part, 2> parts_;
    bool is_new_ = false;
    bool needs_sync_ = false;
    bool adopted_ = false;
};

// The blocking counterpart of BodyWriter: writes a message of at least one byte into `file`, from pieces of
// any size. A message that stops after a whole block can be resumed by a BodyWriter.
class BodyFileWriter {
public:
    BodyFileWriter(std::string folder, BodyId id) : file_(std::move(folder), id), body_{.file = id} {}

    [[nodiscard]] BodyFile& file() { return file_; }
    [[nodiscard]] Result<> append(Bytes bytes);
    // Writes the rest, and syncs.
    [[nodiscard]] Result<Body> finish();

private:
    [[nodiscard]] Result<> write(bool all);

    BodyFile file_;
    BlockBuffer buffer_;
    Body body_;
};

// A new body whose content is an existing file, so that only its sidecar is written. The destructor removes
// the body, unless hand_over() was called.
class AdoptedBody {
public:
    // Null if the file system cannot do it. The store must have made its first commit.
    [[nodiscard]] static std::unique_ptr<AdoptedBody> make(const std::string& data_folder,
                                                           const io::Descriptor& source, Adoption how);
    AdoptedBody(std::string folder, BodyId id)
        : folder_(std::move(folder)), writer_(std::in_place, folder_, id), body_{.file = id} {}
    AdoptedBody(const AdoptedBody&) = delete;
    AdoptedBody& operator=(const AdoptedBody&) = delete;
    ~AdoptedBody();

    // Takes the whole message, until finish().
    [[nodiscard]] BodyFileWriter& writer() { return *writer_; }
    // Syncs and closes the body. It fails if the message was not plain.
    [[nodiscard]] Result<> finish();
    // For a BodyWriter to adopt.
    [[nodiscard]] Body hand_over() { return std::exchange(body_, {}); }

private:
    std::string folder_;
    std::optional<BodyFileWriter> writer_;
    Body body_;
};

}  // namespace ferry::store
