#include "node/folders/reader.hpp"

#include <fcntl.h>

#include <algorithm>

#include "amqp/message.hpp"
#include "io/random.hpp"

namespace ferry::node::folders {
namespace {

constexpr std::uint64_t bytes_per_read = mebibyte;
// As much as AMQP allows, since some clients keep only a body's last section.
constexpr std::uint64_t file_section_bytes = UINT32_MAX;

}  // namespace

std::vector<Piece> Reader::read(std::vector<Ready> more) {
    std::ranges::move(more, std::back_inserter(files_));
    std::vector<Piece> pieces;
    for (std::uint64_t bytes = 0; bytes < bytes_per_read && !files_.empty();) {
        Piece& piece = pieces.emplace_back(Piece{.file = files_.front().file, .first = !source_});
        const Result<> filled = (source_ ? Result<>() : open(files_.front(), piece)).and_then([&] {
            return piece.sent_before ? Result<>() : fill(piece);
        });
        if (!filled) {
            piece.problem = filled.error();
        }
        piece.last = !filled || piece.sent_before || source_->done();
        if (piece.last) {
            source_.reset();
            files_.pop_front();
        }
        bytes += piece.bytes.size();
    }
    return pieces;
}

std::size_t Reader::clear() {
    source_.reset();
    return std::exchange(files_, {}).size();
}

Result<> Reader::open(const Ready& ready, Piece& piece) {
    const Found& file = ready.file;
    const std::string shown = io::join_path(settings_.path, file.path);
    const auto root = root_->open();
    const io::Descriptor folder =
        root ? io::open_folder(root->get(), io::parent_path(file.path)) : io::Descriptor();
    const auto start = [&] {
        if (!folder || io::facts_of(folder.get(), file.name()) != file.facts ||
            (file.marker != 0 && marker_stamp(folder.get(), file.name() + settings_.marker) != file.marker)) {
            return Result<>(io::changed_while_read(shown));
        }
        return io::check_path(io::decode_path(file.path, settings_.name_charset))
            .and_then([&] { return io::open_entry(folder.get(), file.name(), shown); })
            .and_then([&](io::Descriptor entry) -> Result<std::unique_ptr<io::Source>> {
                // Looking once the source has its own facts leaves no gap between the two.
                const io::Descriptor same(fcntl(entry.get(), F_DUPFD_CLOEXEC, 0));
                auto source = io::open_source(std::move(entry), shown, settings_.name_charset);
                if (io::facts_of(same.get()) != file.facts ||
                    (!file.is_unit() && io::is_being_written(same))) {
                    return io::changed_while_read(shown);
                }
                return source;
            })
            .map([this](std::unique_ptr<io::Source> source) {
                source_ = std::move(source);
                offset_ = 0;
            });
    };
    if (!ready.earlier || !ready.earlier->may_equal(file.facts)) {
        return start();
    }
    return start()
        .and_then([this] { return io::fingerprint_of(*source_); })
        .and_then([&](std::uint64_t found) {
            piece.file.fingerprint = found;
            piece.sent_before = found == ready.earlier->fingerprint;
            return piece.sent_before ? Result<>() : start();
        });
}

Result<> Reader::fill(Piece& piece) {
    return source_->read().map([&](const std::string& content) {
        piece.size = source_->size();
        piece.file.fingerprint = source_->fingerprint();
        std::string bytes = piece.first ? head_of(piece.file) : "";
        std::string_view rest = content;
        do {
            const std::uint64_t within = offset_ % file_section_bytes;
            if (within == 0) {
                bytes += amqp::data_prefix(std::min(piece.size - offset_, file_section_bytes));
            }
            const std::string_view part = rest.substr(0, file_section_bytes - within);
            bytes += part;
            rest.remove_prefix(part.size());
            offset_ += part.size();
        } while (!rest.empty());
        piece.bytes = Bytes(std::move(bytes));
    });
}

std::string Reader::head_of(const Found& file) const {
    const io::FileLabel label{io::decode_path(file.path, settings_.name_charset), file.facts.modified,
                              file.is_unit()};
    return amqp::encode_head(
        {.priority = settings_.priority, .id = io::random_hex(12), .properties = label.properties()});
}

}  // namespace ferry::node::folders
