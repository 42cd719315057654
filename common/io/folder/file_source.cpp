#include "common/io/folder/file_source.hpp"

#include "common/base/checksum.hpp"
#include "common/io/folder/archive.hpp"
#include "common/io/os/files.hpp"

namespace ferry::io {
namespace {

const ReasonCode<1> file_changed_while_read{"file-changed-while-read",
                                            "{file} changed while it was read, so it was not sent",
                                            "{file} 在读取过程中被修改，因此未发送"};

class FileSource final : public Source {
public:
    FileSource(Descriptor file, const FileStat& facts, std::string shown)
        : file_(std::move(file)), stat_(facts), shown_(std::move(shown)), left_(facts.size) {}

    [[nodiscard]] std::uint64_t size() const override { return stat_.size; }
    [[nodiscard]] bool done() const override { return done_; }
    [[nodiscard]] std::optional<std::uint64_t> fingerprint() const override {
        return done_ ? std::optional(checksum_) : std::nullopt;
    }

    // The last read asks for a byte too many: a size can be stale on a share, and is false in /proc.
    Result<Bytes> read() override {
        const bool last = left_ <= source_piece_bytes;
        const std::size_t wanted = last ? left_ : source_piece_bytes;
        Buffer buffer(last ? wanted + 1 : wanted);
        const auto count = read_at(file_, stat_.size - left_, buffer.span());
        if (!count) {
            return system_failure(errno, "read", shown_);
        }
        if (*count != wanted || stat_of(file_.get()) != stat_) {
            return changed_while_read(shown_);
        }
        Bytes piece = Bytes(std::move(buffer)).slice(0, wanted);
        checksum_ = checksum(piece.view(), checksum_);
        left_ -= wanted;
        done_ = last;
        return piece;
    }

private:
    Descriptor file_;
    FileStat stat_;
    std::string shown_;
    std::uint64_t left_;
    std::uint64_t checksum_ = 0;
    bool done_ = false;
};

}  // namespace

Result<std::unique_ptr<Source>> open_source(Descriptor entry, const std::string& shown,
                                            const std::string& charset) {
    const auto facts = stat_of(entry.get());
    if (!facts) {
        return system_failure(errno, "read", shown);
    }
    if (facts->kind == FileStat::Kind::folder) {
        return pack_folder(std::move(entry), shown, charset);
    }
    return std::make_unique<FileSource>(std::move(entry), *facts, shown);
}

Result<std::uint64_t> fingerprint_of(Source& source) {
    while (!source.fingerprint()) {
        if (const auto piece = source.read(); !piece) {
            return fail(piece.error());
        }
    }
    return *source.fingerprint();
}

tl::unexpected<Error> changed_while_read(std::string_view shown) {
    return fail(Code::unavailable, file_changed_while_read(quote(shown)));
}

}  // namespace ferry::io
