// A temporary folder, for the parsers that read files.
#pragma once

#include <filesystem>
#include <fstream>

#include "tests/unit/test_folder.hpp"

namespace ferry::fuzz {

struct Scratch {
    std::string path = make_test_folder();

    Scratch() = default;
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }

    // Returns the file's path. It makes a new file, because ext4 syncs one that is truncated and written.
    std::string write(const std::string& name, std::string_view bytes) const {  // NOLINT(*-use-nodiscard)
        const io::Path file = io::Path(path) / name;
        std::filesystem::create_directories(file.parent_path());
        std::filesystem::remove(file);
        std::ofstream(file, std::ios::binary) << bytes;
        return file;
    }
};

}  // namespace ferry::fuzz
