// Whole-file reads and atomic writes for small files: a crash leaves either the old content or the new. These
// calls block. An error names the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/result.hpp"
#include "common/io/os/descriptor.hpp"

namespace ferry::io {

enum class Readers { owner, everyone };  // modes 0600 and 0644, less the umask

// Code::not_found if there is no such file, and Code::too_large above `max_bytes`.
[[nodiscard]] Result<std::string> read_file(const std::string& path, std::size_t max_bytes);

// A file that holds one line, such as a password. A byte order mark and the line's end are left out. An empty
// `path` gives an empty text. An error holds none of the content.
[[nodiscard]] Result<std::string> read_secret(const std::string& path);

// Both sync the file and its folder. create_file() refuses a path that exists.
[[nodiscard]] Result<> replace_file(const std::string& path, std::string_view content, Readers readers);
[[nodiscard]] Result<> create_file(const std::string& path, std::string_view content, Readers readers);

// Whether `path` is `folder` or lies in it, by their text.
[[nodiscard]] bool lies_in(std::string_view path, std::string_view folder);

// Makes the names in a folder survive a power cut.
[[nodiscard]] Result<> sync_folder(const std::string& path);

// Helpers for reading or writing a file in chunks. On failure, errno says why.
[[nodiscard]] bool write_all(const Descriptor& file, std::string_view bytes);
// Fills `buffer`, and returns the number of bytes. That is short only at the end of the file.
[[nodiscard]] std::optional<std::size_t> read_at(const Descriptor& file, std::uint64_t offset,
                                                 std::span<char> buffer);
// Renames without replacing. Each name is relative to its open folder. On a share that lacks
// RENAME_NOREPLACE, a crash may leave both names.
[[nodiscard]] bool rename_unless_taken(NativeHandle from_folder, const char* from, NativeHandle to_folder,
                                       const char* to);

}  // namespace ferry::io
