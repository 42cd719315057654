// The folder of `ferry recv --dir`. A file appears in it only when whole and synced, and never replaces
// one. No name that a sender chose can lead outside it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "io/descriptor.hpp"

namespace ferry::tools {

// What follows the last `/`, with `\` and control characters as `_`. Empty if that leaves no file name.
[[nodiscard]] std::string safe_file_name(std::string_view sent);

class Inbox {
public:
    // A file without a name yet. Dropping it leaves nothing behind.
    class Draft {
    public:
        explicit Draft(Inbox& inbox) : inbox_(inbox) {}
        ~Draft();
        Draft(const Draft&) = delete;
        Draft& operator=(const Draft&) = delete;

        [[nodiscard]] Result<> write(std::string_view bytes);
        // Syncs it and gives it a safe `name`: if "a.pdf" is taken, "a.1.pdf", and so on. Returns its path.
        [[nodiscard]] Result<std::string> publish(const std::string& name);

    private:
        [[nodiscard]] bool create();
        [[nodiscard]] bool take_name(const std::string& name);

        Inbox& inbox_;
        io::Descriptor file_;
        std::string temporary_name_;  // only where the file system has no nameless files
    };

    // Makes the folder if need be.
    [[nodiscard]] static Result<Inbox> open(const std::string& path);

private:
    [[nodiscard]] tl::unexpected<Error> failure() const;

    std::string path_;
    io::Descriptor folder_;
    // Spares a run of equal names from trying every number again.
    std::string last_name_;
    std::uint64_t last_number_ = 0;
};

}  // namespace ferry::tools
