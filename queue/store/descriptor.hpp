// An open file, closed when this goes, and the system's errors as sentences.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/result.hpp"
#include "base/text.hpp"

namespace ferry::store {

class Descriptor {
public:
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&&) = delete;
    ~Descriptor() {
        if (number_ >= 0) {
            ::close(number_);
        }
    }

    explicit operator bool() const { return number_ >= 0; }
    [[nodiscard]] int get() const { return number_; }

private:
    int number_;
};

[[nodiscard]] inline tl::unexpected<Error> system_failure(int error, std::string_view action,
                                                          std::string_view path) {
    return fail(error == ENOSPC || error == EDQUOT ? Code::full : Code::failed, "cannot {} {}: {}", action,
                printable(path), std::generic_category().message(error));
}

}  // namespace ferry::store
