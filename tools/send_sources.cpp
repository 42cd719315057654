#include "tools/send_sources.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "base/units.hpp"
#include "io/descriptor.hpp"
#include "tools/progress_bar.hpp"

namespace ferry::tools {
namespace {

constexpr std::size_t read_bytes = 256 * kibibyte;
constexpr std::size_t max_line_bytes = 16 * mebibyte;
constexpr int idle_interval_ms = 20;

struct SourceFile {
    io::Descriptor descriptor;
    struct stat facts{};

    [[nodiscard]] bool changed() const {
        struct stat now{};
        return fstat(descriptor.get(), &now) != 0 || now.st_size != facts.st_size ||
               now.st_mtim.tv_sec != facts.st_mtim.tv_sec || now.st_mtim.tv_nsec != facts.st_mtim.tv_nsec;
    }
};

Result<SourceFile> open_source(const std::string& path) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    SourceFile file{io::Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))};
    if (!file.descriptor || fstat(file.descriptor.get(), &file.facts) != 0) {
        return fail(Code::invalid, "cannot read {}: {}", quote(path), io::system_reason());
    }
    if (!S_ISREG(file.facts.st_mode)) {
        return fail(Code::invalid, "{} is {}", quote(path),
                    S_ISDIR(file.facts.st_mode) ? "a folder: name the files in it" : "not a regular file");
    }
    return file;
}

Result<> copy_file(const SourceFile& file, const std::string& path, client::Sender& sender) {
    std::uint64_t left = file.facts.st_size;
    ProgressBar progress(path, left);
    std::string buffer(std::min<std::uint64_t>(left + 1, read_bytes), '\0');
    for (;;) {
        const ssize_t size = read(file.descriptor.get(), buffer.data(), buffer.size());
        if (size < 0) {
            return fail(Code::failed, "cannot read {}: {}", quote(path), io::system_reason());
        }
        if (static_cast<std::uint64_t>(size) > left || (size == 0 && (left > 0 || file.changed()))) {
            return fail(Code::failed, "{} changed while it was read, so it was not sent", quote(path));
        }
        if (size == 0) {
            progress.finish();
            return {};
        }
        if (auto written = sender.write({buffer.data(), static_cast<std::size_t>(size)}); !written) {
            return written;
        }
        left -= size;
        progress.advance(size);
    }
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
    return open_source(path).map([](const SourceFile&) {});
}

Result<> send_file(client::Sender& sender, client::Envelope envelope, const std::string& path) {
    const auto file = open_source(path);
    if (!file) {
        return fail(Code::failed, "{}", file.error().message);
    }
    auto& properties = envelope.properties;
    if (std::ranges::none_of(properties,
                             [](const auto& given) { return given.first == client::filename_property; })) {
        properties.emplace_back(client::filename_property, std::filesystem::path(path).filename());
    }
    return sender.begin(envelope, file->facts.st_size)
        .and_then([&](const std::string& /*id*/) { return copy_file(*file, path, sender); })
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
