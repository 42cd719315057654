// One version of a file in an outbox, or of a folder that goes as a unit. Its note says that it was sent:
//
//   | text: path | choice: kind | fixed each: size, inode, links, modified, changed, marker |
//   | flag | fixed: fingerprint |
#pragma once

#include <optional>
#include <string>

#include "io/folder/tree.hpp"

namespace ferry::node::folders {

struct Found {
    std::string path;
    io::Facts facts;
    std::uint64_t marker = 0;  // tells one marker file from the next; zero without one
    std::optional<std::uint64_t> fingerprint;

    [[nodiscard]] bool is_unit() const { return facts.kind == io::Facts::Kind::folder; }
    [[nodiscard]] std::string name() const { return std::string(io::last_name(path)); }
    // Whether its fingerprint is worth comparing with that of what now has these facts.
    [[nodiscard]] bool may_equal(const io::Facts& other) const;

    [[nodiscard]] std::string encode() const;
    [[nodiscard]] static Found decode(std::string_view note);
};

// For Found::marker.
[[nodiscard]] std::uint64_t marker_stamp(int folder, const std::string& marker_name);

}  // namespace ferry::node::folders
