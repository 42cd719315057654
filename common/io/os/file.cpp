// What the two halves of file.hpp share.
#include "common/io/os/file.hpp"

#include "common/io/os/files.hpp"

namespace ferry::io {

Descriptor File::duplicate() const {
    return descriptor_.duplicate();
}

SystemResult<std::string> File::read_at(std::uint64_t offset, std::size_t length) const {
    std::string bytes(length, '\0');
    return read_at(offset, bytes).map([&](std::size_t count) {
        bytes.resize(count);
        return std::move(bytes);
    });
}

SystemResult<std::size_t> File::read_at(std::uint64_t offset, std::span<char> buffer) const {
    const std::optional<std::size_t> count = io::read_at(descriptor_, offset, buffer);
    return count ? SystemResult<std::size_t>(*count) : last_system_error();
}

SystemResult<> File::write(std::string_view bytes) const {
    return write_all(descriptor_, bytes) ? SystemResult<>() : last_system_error();
}

SystemResult<std::string> File::read(std::size_t length) const {
    std::string bytes(length, '\0');
    std::size_t filled = 0;
    for (SystemResult<std::size_t> got = 1; got != std::size_t{0} && filled < length;
         filled += got.value_or(0)) {
        got = read_once(std::span(bytes).subspan(filled));
        if (!got && got.error() != std::errc::interrupted) {
            return tl::make_unexpected(got.error());
        }
    }
    bytes.resize(filled);
    return bytes;
}

}  // namespace ferry::io
