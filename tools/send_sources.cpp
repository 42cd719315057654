#include "tools/send_sources.hpp"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "base/units.hpp"
#include "io/folder/source.hpp"
#include "tools/progress_bar.hpp"

namespace ferry::tools {
namespace {

constexpr std::size_t read_bytes = 256 * kibibyte;
constexpr std::size_t max_line_bytes = 16 * mebibyte;
constexpr int idle_interval_ms = 20;

struct NamedEntry {
    io::Descriptor descriptor;
    io::FileLabel label;
};

// A link that the user names is followed. Those in a folder are not.
Result<NamedEntry> open_named(const std::string& path) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    io::Descriptor entry(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    const auto facts = entry ? io::facts_of(entry.get()) : std::nullopt;
    if (!facts) {
        return fail(Code::invalid, "cannot read {}: {}", quote(path), io::system_reason());
    }
    if (facts->kind == io::Facts::Kind::other) {
        return fail(Code::invalid, "{} is not a regular file or a folder", quote(path));
    }
    std::error_code ignored;
    const std::filesystem::path whole = std::filesystem::absolute(path, ignored).lexically_normal();
    return NamedEntry{std::move(entry),
                      {(whole.has_filename() ? whole : whole.parent_path()).filename(), facts->modified,
                       facts->kind == io::Facts::Kind::folder}};
}

Result<> copy_source(io::Source& source, const std::string& path, client::Sender& sender) {
    ProgressBar progress(path, source.size());
    while (!source.done()) {
        const Result<> written = source.read().and_then([&](const std::string& piece) {
            progress.advance(piece.size());
            return sender.write(piece);
        });
        if (!written) {
            return written;
        }
    }
    progress.finish();
    return {};
}

// Appends what standard input has. False at its end.
Result<bool> read_input(std::string& buffer, const std::function<Result<>()>& on_idle) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    for (int wait_ms = 0; poll(&input, 1, wait_ms) <= 0; wait_ms = idle_interval_ms) {
        if (const auto going = on_idle(); !going) {
            return fail(going.error());
        }
    }
    const std::size_t had = buffer.size();
    buffer.resize(had + read_bytes);
    const ssize_t size = read(STDIN_FILENO, &buffer[had], read_bytes);
    if (size < 0 && errno != EINTR && errno != EAGAIN) {
        return fail(Code::failed, "cannot read standard input: {}", io::system_reason());
    }
    buffer.resize(had + std::max<ssize_t>(size, 0));
    return size != 0;
}

}  // namespace

Result<> check_sendable(const std::string& path) {
    return open_named(path).map([](const NamedEntry&) {});
}

Result<> send_file(client::Sender& sender, client::Envelope envelope, const std::string& path) {
    const auto source = open_named(path).and_then([&](NamedEntry entry) {
        auto& properties = envelope.properties;
        for (auto& pair : entry.label.properties()) {
            if (std::ranges::none_of(properties,
                                     [&](const auto& given) { return given.first == pair.first; })) {
                properties.push_back(std::move(pair));
            }
        }
        return io::open_source(std::move(entry.descriptor), path);
    });
    if (!source) {
        return fail(Code::failed, "{}", source.error().message);
    }
    return sender.begin(envelope, (*source)->size())
        .and_then([&](const std::string& /*id*/) { return copy_source(**source, path, sender); })
        .map([&] { sender.end(); })
        .or_else([&](const Error&) { sender.abort(); });
}

Result<> read_lines(const std::function<Result<>(std::string_view)>& on_line,
                    const std::function<Result<>()>& on_idle) {
    const auto too_long =
        fail(Code::too_large, "a line is longer than {}: send it with --file", format_size(max_line_bytes));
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
