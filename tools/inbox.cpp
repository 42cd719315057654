#include "tools/inbox.hpp"

#include <fcntl.h>

#include <filesystem>

#include "base/text.hpp"
#include "io/files.hpp"
#include "io/random.hpp"

namespace ferry::tools {
namespace {

constexpr std::size_t max_file_name_bytes = 255;
constexpr std::size_t max_extension_bytes = 16;
constexpr mode_t new_file_mode = 0666;  // less the umask

// The stem is cut, between characters, to make the whole fit.
std::string numbered_name(std::string_view name, std::uint64_t number) {
    const std::size_t dot = name.rfind('.');
    const bool has_extension =
        dot != std::string_view::npos && dot > 0 && name.size() - dot <= max_extension_bytes;
    const std::string ending =
        (number == 0 ? "" : fmt::format(".{}", number)) + std::string(has_extension ? name.substr(dot) : "");
    std::string_view rest = has_extension ? name.substr(0, dot) : name;
    std::size_t stem_bytes = 0;
    while (!rest.empty()) {
        take_character(rest);
        const auto taken = static_cast<std::size_t>(rest.data() - name.data());
        stem_bytes = taken + ending.size() <= max_file_name_bytes ? taken : stem_bytes;
    }
    return std::string(name.substr(0, stem_bytes)) + ending;
}

}  // namespace

std::string safe_file_name(std::string_view sent) {
    std::string_view rest = sent.substr(sent.rfind('/') + 1);
    std::string name;
    while (!rest.empty()) {
        const std::string_view before = rest;
        const auto character = take_character(rest);
        const bool harmful = character && (is_control(*character) || *character == '\\');
        name += harmful ? "_" : before.substr(0, before.size() - rest.size());
    }
    return name == "." || name == ".." ? "" : name;
}

Result<Inbox> Inbox::open(const std::string& path) {
    std::error_code problem;
    std::filesystem::create_directories(path, problem);
    Inbox inbox;
    inbox.path_ = path;
    inbox.folder_ = io::Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!inbox.folder_ || faccessat(inbox.folder_.get(), ".", W_OK, AT_EACCESS) != 0) {
        return fail(Code::failed, "cannot save files in {}: {}", quote(path),
                    io::system_reason(problem ? problem.value() : errno));
    }
    return inbox;
}

tl::unexpected<Error> Inbox::failure() const {
    const std::string reason = io::system_reason();
    return fail(Code::failed, "cannot save a file in {}: {}", quote(path_), reason);
}

Inbox::Draft::~Draft() {
    if (!temporary_name_.empty()) {
        unlinkat(inbox_.folder_.get(), temporary_name_.c_str(), 0);
    }
}

// A nameless file cannot be left behind, even by SIGKILL. Naming it later takes /proc.
bool Inbox::Draft::create() {
    const int folder = inbox_.folder_.get();
    if (!file_ && access("/proc/self/fd", X_OK) == 0) {
        file_ = io::Descriptor(openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, new_file_mode));
    }
    if (!file_) {
        temporary_name_ = fmt::format(".ferry-{}.part", io::random_hex(8));
        file_ = io::Descriptor(
            openat(folder, temporary_name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, new_file_mode));
    }
    return static_cast<bool>(file_);
}

Result<> Inbox::Draft::write(std::string_view bytes) {
    if (!create() || !io::write_all(file_, bytes)) {
        return inbox_.failure();
    }
    return {};
}

// None of these calls replaces what has the name already, or follows it if it is a link.
bool Inbox::Draft::take_name(const std::string& name) {
    const int folder = inbox_.folder_.get();
    if (temporary_name_.empty()) {
        const std::string self = fmt::format("/proc/self/fd/{}", file_.get());
        return linkat(AT_FDCWD, self.c_str(), folder, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    }
    return io::rename_unless_taken(folder, temporary_name_.c_str(), name.c_str());
}

Result<std::string> Inbox::Draft::publish(const std::string& name) {
    if (!create() || fsync(file_.get()) != 0) {
        return inbox_.failure();
    }
    std::uint64_t number = 0;
    while (!take_name(numbered_name(name, number))) {
        if (errno != EEXIST) {
            return inbox_.failure();
        }
        number = std::max(number, name == inbox_.last_name_ ? inbox_.last_number_ : 0) + 1;
    }
    inbox_.last_name_ = name;
    inbox_.last_number_ = number;
    if (fsync(inbox_.folder_.get()) != 0) {
        return inbox_.failure();
    }
    return std::filesystem::path(inbox_.path_) / numbered_name(name, number);
}

}  // namespace ferry::tools
