// Makes a folder's archive. A first pass without the files' bytes finds its size, which a message states
// before its body, and a last pass finds whether anything has changed meanwhile.
#include <archive.h>
#include <archive_entry.h>

#include "common/base/checksum.hpp"
#include "common/base/codec.hpp"
#include "common/io/folder/archive.hpp"

namespace ferry::io {
namespace {

const ReasonCode<2> cannot_pack_folder{"cannot-pack-folder", "cannot pack {folder}: {why}",
                                       "无法打包 {folder}：{why}"};
const ReasonCode<3> folder_too_large_to_pack{
    "folder-too-large-to-pack",
    "{folder} holds more than {entries} entries or {size}, the most for one folder",
    "{folder} 的内容超过单个文件夹的上限（{entries} 项或 {size}）"};

class PackingPass {
public:
    PackingPass(Walk walk, std::string shown, std::string charset, bool with_bytes)
        : walk_(std::move(walk)),
          shown_(std::move(shown)),
          charset_(std::move(charset)),
          with_bytes_(with_bytes) {
        // Names are bytes, whatever the locale, and nothing is held back to fill a tape's block.
        FERRY_ASSERT(archive_ && archive_write_set_format_pax(archive_.get()) == ARCHIVE_OK);
        archive_write_set_options(archive_.get(), "hdrcharset=BINARY");
        archive_write_set_bytes_per_block(archive_.get(), 0);
        archive_write_open(archive_.get(), this, nullptr, collect, nullptr);
    }
    // Closing in the middle of a file would fill all the rest of it with zeros.
    ~PackingPass() {
        abandoned_ = true;
        archive_.reset();
    }
    PackingPass(const PackingPass&) = delete;
    PackingPass& operator=(const PackingPass&) = delete;

    // Adds an entry or a piece of one to `output`, or ends the archive.
    Result<> advance() {
        if (file_) {
            return copy_piece();
        }
        return walk_.next().and_then([this](const std::optional<Walk::Entry>& entry) {
            ended = !entry;
            return entry ? add(*entry) : checked(archive_write_close(archive_.get()));
        });
    }

    std::string output;
    std::uint64_t size = 0;
    std::uint64_t stamp = 0;  // this and the next are sums, since a listing has no order
    std::uint64_t fingerprint = 0;
    FileTime last_written;
    bool seeks_writers = false;
    bool met_writer = false;
    bool ended = false;

private:
    static la_ssize_t collect(archive* /*archive*/, void* context, const void* bytes, std::size_t length) {
        auto& pass = *static_cast<PackingPass*>(context);
        if (pass.abandoned_) {
            return -1;
        }
        pass.size += length;
        pass.output.append(static_cast<const char*>(bytes), pass.with_bytes_ ? length : 0);
        return static_cast<la_ssize_t>(length);
    }

    [[nodiscard]] Result<> checked(la_ssize_t status) const {
        if (status < ARCHIVE_WARN) {
            const char* why = archive_error_string(archive_.get());
            return fail(Code::failed, cannot_pack_folder(quote(shown_), why != nullptr ? why : "no memory"));
        }
        return {};
    }

    Result<> add(const Walk::Entry& entry) {
        const std::string shown = join_path(shown_, entry.path);
        auto opened = open_entry(entry.folder, entry.name, shown);
        const auto facts = opened ? stat_of(opened->get()) : last_system_error();
        if (!facts) {
            return opened ? system_failure(facts.error(), "read", shown) : fail(opened.error());
        }
        if (++entries_ > max_archive_entries || plus(size, facts->size) > max_archive_bytes) {
            return fail(Code::invalid,
                        folder_too_large_to_pack(quote(shown_), format_count(max_archive_entries),
                                                 format_size(max_archive_bytes)));
        }
        if (auto written = decode_path(entry.path, charset_).and_then([&](const std::string& path) {
                return check_path(path).and_then([&] { return write_header(path, *facts); });
            });
            !written) {
            return written;
        }
        last_written = std::max(last_written, facts->written());
        if (facts->kind == FileStat::Kind::folder) {
            stamp += checksum(entry.path);
            fingerprint += checksum(entry.path);
            return walk_.enter(entry).map([](int /*folder*/) {});
        }
        file_label_ = checksum(entry.path, checksum(facts->size, facts->modified.time_since_epoch().count()));
        stamp += checksum(file_label_, facts->changed.time_since_epoch().count());
        met_writer = met_writer || (seeks_writers && writers_of(*opened) == Writers::some);
        if (!with_bytes_) {
            return checked(archive_write_finish_entry(archive_.get()));
        }
        return open_source(std::move(*opened), shown).map([this](std::unique_ptr<Source> file) {
            file_ = std::move(file);
        });
    }

    Result<> write_header(const std::string& path, const FileStat& facts) {
        const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> header(archive_entry_new(),
                                                                                   archive_entry_free);
        const bool is_file = facts.kind == FileStat::Kind::file;
        const auto seconds = std::chrono::floor<std::chrono::seconds>(facts.modified);
        archive_entry_copy_pathname(header.get(), path.c_str());
        archive_entry_set_mode(header.get(), is_file ? AE_IFREG | 0644 : AE_IFDIR | 0755);
        archive_entry_set_size(header.get(), is_file ? static_cast<la_int64_t>(facts.size) : 0);
        archive_entry_set_mtime(header.get(), seconds.time_since_epoch().count(),
                                static_cast<int>((facts.modified - seconds).count()));
        return checked(archive_write_header(archive_.get(), header.get()));
    }

    Result<> copy_piece() {
        return file_->read().and_then([this](const Bytes& bytes) {
            const std::string_view piece = bytes.view();
            if (const auto content = file_->fingerprint()) {
                fingerprint += checksum(file_label_, *content);
                file_.reset();
            }
            return checked(archive_write_data(archive_.get(), piece.data(), piece.size()));
        });
    }

    Walk walk_;
    std::string shown_;
    std::string charset_;
    bool with_bytes_;
    bool abandoned_ = false;
    std::uint64_t entries_ = 0;
    std::unique_ptr<Source> file_;
    std::uint64_t file_label_ = 0;  // of its path, size and time
    std::unique_ptr<archive, decltype(&archive_write_free)> archive_{archive_write_new(), archive_write_free};
};

class FolderSource final : public Source {
public:
    FolderSource(Descriptor folder, std::string shown, std::string charset)
        : folder_(std::move(folder)), shown_(std::move(shown)), charset_(std::move(charset)) {}

    Result<> open() {
        return measure(true)
            .and_then([this](Measure found) {
                measured_ = found;
                return Walk::open(folder_.get(), shown_);
            })
            .map([this](Walk walk) { pass_.emplace(std::move(walk), shown_, charset_, true); });
    }

    [[nodiscard]] std::uint64_t size() const override { return measured_.size; }
    [[nodiscard]] bool done() const override { return pass_->ended; }
    [[nodiscard]] std::optional<std::uint64_t> fingerprint() const override {
        return done() ? std::optional(pass_->fingerprint) : std::nullopt;
    }
    [[nodiscard]] std::uint64_t stamp() const override { return measured_.stamp; }
    [[nodiscard]] bool holds_file_being_written() const override { return measured_.met_writer; }
    [[nodiscard]] FileTime last_written() const override { return measured_.last_written; }

    Result<Bytes> read() override {
        while (!pass_->ended && pass_->output.size() < source_piece_bytes) {
            if (const Result<> advanced = pass_->advance(); !advanced) {
                return fail(advanced.error());
            }
        }
        const bool changed = pass_->ended ? !measured_.matches({pass_->size, pass_->stamp, false, {}}) ||
                                                !measured_.matches(measure(false).value_or(Measure()))
                                          : pass_->size >= size();
        if (changed) {
            return changed_while_read(shown_);
        }
        return Bytes(std::exchange(pass_->output, {}));
    }

private:
    struct Measure {
        std::uint64_t size;
        std::uint64_t stamp;
        bool met_writer;
        FileTime last_written;

        [[nodiscard]] bool matches(const Measure& other) const {
            return size == other.size && stamp == other.stamp;
        }
    };

    [[nodiscard]] Result<Measure> measure(bool seeks_writers) const {
        return Walk::open(folder_.get(), shown_).and_then([&](Walk walk) {
            PackingPass pass(std::move(walk), shown_, charset_, false);
            pass.seeks_writers = seeks_writers;
            Result<> going;
            while (going && !pass.ended) {
                going = pass.advance();
            }
            return going.map(
                [&] { return Measure{pass.size, pass.stamp, pass.met_writer, pass.last_written}; });
        });
    }

    Descriptor folder_;
    std::string shown_;
    std::string charset_;
    Measure measured_{};
    std::optional<PackingPass> pass_;
};

}  // namespace

Result<std::unique_ptr<Source>> pack_folder(Descriptor folder, const std::string& shown,
                                            const std::string& charset) {
    auto source = std::make_unique<FolderSource>(std::move(folder), shown, charset);
    return source->open().map([&]() -> std::unique_ptr<Source> { return std::move(source); });
}

}  // namespace ferry::io
