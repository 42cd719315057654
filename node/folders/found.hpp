// One version of a file in an outbox, or of a folder that goes as a unit. Its note says that it was sent:
//
//   | text: path | choice: kind | fixed each: size, inode, links, modified, changed, marker, stamp |
//   | flag | fixed: fingerprint |
#pragma once

#include <optional>
#include <string>

#include "io/folder/source.hpp"

namespace ferry::node::folders {

struct Found {
    std::string path;
    io::Facts facts;
    std::uint64_t marker = 0;  // tells one marker file from the next; zero without one
    std::uint64_t stamp = 0;   // a unit's, once it is opened
    std::optional<std::uint64_t> fingerprint;

    [[nodiscard]] bool is_unit() const { return facts.kind == io::Facts::Kind::folder; }
    [[nodiscard]] std::string name() const { return std::string(io::last_name(path)); }
    // Whether what now has these facts is worth opening for equals(), which may read all of it.
    [[nodiscard]] bool may_equal(const io::Facts& other) const;
    [[nodiscard]] Result<bool> equals(io::Source& other) const;

    [[nodiscard]] std::string encode() const;
    [[nodiscard]] static Found decode(std::string_view note);
};

// For Found::marker. Touching a marker or making it anew moves it, and a chmod does not.
[[nodiscard]] std::uint64_t marker_stamp(int folder, const std::string& marker_name);

}  // namespace ferry::node::folders
