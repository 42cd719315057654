#include "tools/messaging/send_sources.hpp"

#include <algorithm>

#include "common/amqp/message.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/io/folder/file_source.hpp"
#include "common/io/os/environment.hpp"
#include "common/io/os/file.hpp"
#include "common/io/os/path.hpp"
#include "common/io/os/standard_streams.hpp"
#include "common/io/os/system_cause.hpp"
#include "tools/cli/progress_bar.hpp"

namespace ferry::tools {
namespace {

const ReasonCode<2> cannot_read_source{"cannot-read-source", "cannot read {path}: {cause}",
                                       "无法读取 {path}：{cause}"};
const ReasonCode<1> source_irregular{"source-irregular", "{path} is not a regular file or a folder",
                                     "{path} 既不是普通文件，也不是文件夹"};
const ReasonCode<1> line_too_long{"line-too-long", "a line is longer than {limit}: send it with --file",
                                  "有一行超过 {limit}；请用 --file 发送"};

constexpr std::size_t read_bytes = 256 * kibibyte;
constexpr std::size_t max_line_bytes = 16 * mebibyte;
constexpr Duration idle_interval = 20ms;

struct NamedEntry {
    io::Descriptor descriptor;
    io::FileLabel label;
};

// A link that the user names is followed. Those in a folder are not.
Result<NamedEntry> open_named(const std::string& path) {
    io::Descriptor entry;
    const auto facts = io::open_named_entry(path).and_then([&](io::Descriptor opened) {
        entry = std::move(opened);
        return io::stat_of(entry.get());
    });
    if (!facts) {
        return fail(Code::invalid, cannot_read_source(quote(path), io::system_cause(facts.error().value())));
    }
    if (facts->kind == io::FileStat::Kind::other) {
        return fail(Code::invalid, source_irregular(quote(path)));
    }
    return NamedEntry{
        std::move(entry),
        {io::absolute_path(path).filename(), facts->modified, facts->kind == io::FileStat::Kind::folder}};
}

// The file is open only while it is read, because many files may be waiting for receipts. It is opened again
// after a lost connection.
class SentFile {
public:
    SentFile(std::string path, io::FileLabel label, std::unique_ptr<io::Source> source)
        : path_(std::move(path)),
          label_(std::move(label)),
          size_(source->size()),
          source_(std::move(source)) {}

    Result<std::string> read(std::uint64_t offset) {
        if (offset == 0) {
            if (const Result<> opened = std::exchange(begun_, true) ? reopen() : Result<>(); !opened) {
                return fail(opened.error());
            }
            progress_.emplace(path_, size_);
        }
        std::string piece;
        // The source may report its end only after the last byte. Read on until then, to be sure that nothing
        // has changed.
        while (!source_->done() && (piece.empty() || offset + piece.size() == size_)) {
            const Result<Bytes> more = source_->read();
            if (!more) {
                return fail(more.error());
            }
            piece += more->view();
        }
        progress_->advance(piece.size());
        if (source_->done()) {
            progress_->finish();
            progress_.reset();
            source_.reset();
        }
        return piece;
    }

private:
    Result<> reopen() {
        auto entry = open_named(path_);
        auto source = entry ? io::open_source(std::move(entry->descriptor), path_) : fail(entry.error());
        if (!source || entry->label.modified != label_.modified || (*source)->size() != size_) {
            return io::changed_while_read(path_);
        }
        source_ = std::move(*source);
        return {};
    }

    std::string path_;
    io::FileLabel label_;
    std::uint64_t size_;
    std::unique_ptr<io::Source> source_;
    bool begun_ = false;
    std::optional<ProgressBar> progress_;
};

// Appends what standard input has. False at its end.
Result<bool> read_input(std::string& buffer, const std::function<Result<>()>& on_idle) {
    for (Duration wait = 0ms; !io::wait_until_ready(io::StandardStream::input, wait); wait = idle_interval) {
        if (const auto going = on_idle(); !going) {
            return fail(going.error());
        }
    }
    return io::read_standard_input(buffer, read_bytes);
}

// A body states its size first. So a large one waits in a temporary file until its end has come.
Result<client::Body> read_whole_body(const std::function<Result<bool>(std::string&)>& read_more) {
    const std::string folder = io::temporary_folder();
    const auto spool = std::make_shared<io::File>();
    std::uint64_t spooled_bytes = 0;
    std::string buffer;
    for (Result<bool> more = true; *more;) {
        if (more = read_more(buffer); !more) {
            return fail(more.error());
        }
        if (!*spool && buffer.size() <= max_line_bytes) {
            continue;
        }
        const auto written =
            (*spool ? io::SystemResult<>() : io::File::open_temporary(folder).map([&](io::File made) {
                *spool = std::move(made);
            })).and_then([&] { return spool->write(buffer); });
        if (!written) {
            return io::system_failure(written.error(), "write a file in", folder);
        }
        spooled_bytes += std::exchange(buffer, {}).size();
    }
    if (!*spool) {
        return client::data_body(buffer);
    }
    return client::Body{.size = spooled_bytes, .read = [spool, folder](std::uint64_t offset) {
                            return io::or_failure(spool->read_at(offset, read_bytes), "read a file in",
                                                  folder);
                        }};
}

}  // namespace

Result<client::Body> body_from_standard_input() {
    return read_whole_body([](std::string& buffer) { return read_input(buffer, [] { return Result<>(); }); });
}

Result<client::Body> body_from_file(const std::string& path) {
    const auto file = io::File::open(path);
    if (!file) {
        return fail(Code::invalid, cannot_read_source(quote(path), io::system_cause(file.error().value())));
    }
    return read_whole_body([&](std::string& buffer) {
        return io::or_failure(file->read(read_bytes), "read", path).map([&](const std::string& piece) {
            buffer += piece;
            return !piece.empty();
        });
    });
}

Result<> check_sendable(const std::string& path) {
    return open_named(path).map([](const NamedEntry&) {});
}

Result<> send_file(client::Sender& sender, client::Envelope envelope, const std::string& path,
                   client::Deadline patience) {
    auto entry = open_named(path);
    auto source = entry ? io::open_source(std::move(entry->descriptor), path) : fail(entry.error());
    if (!source) {
        return fail(Code::failed, source.error().reason());
    }
    auto& properties = envelope.properties;
    for (auto& pair : entry->label.properties()) {
        if (std::ranges::none_of(properties, [&](const auto& given) { return given.first == pair.first; })) {
            properties.push_back(std::move(pair));
        }
    }
    const std::uint64_t size = (*source)->size();
    const auto file = std::make_shared<SentFile>(path, entry->label, std::move(*source));
    // An empty file is read only to check that it is still empty.
    if (const auto checked = size == 0 ? file->read(0) : ""; !checked) {
        return fail(checked.error());
    }
    const client::Body body{.size = size,
                            .read = [file](std::uint64_t offset) { return file->read(offset); }};
    return sender.send(&envelope, body, patience).map([](const auto&) {});
}

Result<> read_lines(const std::function<Result<>(std::string_view)>& on_line,
                    const std::function<Result<>()>& on_idle) {
    const auto too_long = fail(Code::too_large, line_too_long(format_size(max_line_bytes)));
    std::string buffer;
    for (;;) {
        std::size_t searched = buffer.size();
        const Result<bool> more = read_input(buffer, on_idle);
        if (!more || !*more) {
            return more.and_then([&](bool) { return buffer.empty() ? Result<>() : on_line(buffer); });
        }
        std::string_view rest = buffer;
        for (std::size_t end = rest.find('\n', searched); end != std::string_view::npos;
             end = rest.find('\n')) {
            const std::string_view line = rest.substr(0, end > 0 && rest[end - 1] == '\r' ? end - 1 : end);
            if (auto taken = line.size() > max_line_bytes ? too_long : on_line(line); !taken) {
                return taken;
            }
            rest.remove_prefix(end + 1);
        }
        if (rest.size() > max_line_bytes) {
            return too_long;
        }
        buffer.erase(0, buffer.size() - rest.size());
    }
}

}  // namespace ferry::tools
