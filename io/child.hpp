// A child process whose output is read line by line. It gets SIGTERM if this process dies, and is in a
// process group of its own, so that Ctrl-C reaches only the parent.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "io/loop.hpp"

namespace ferry::io {

struct Exit {
    int code = 0;
    int signal = 0;  // above zero: this killed it, and there is no code
};

// Destroying a child that still runs kills it.
class Child {
public:
    struct Handlers {
        // Without the newline. A line above 64 KiB comes in pieces.
        std::function<void(std::string_view)> on_output_line;
        std::function<void(std::string_view)> on_error_line;
        std::function<void(Exit)> on_exit;  // after the last line
    };

    virtual ~Child() = default;

    // `words` begins with the program's path. Its standard input is empty.
    [[nodiscard]] static Result<std::unique_ptr<Child>> start(Loop& loop, std::vector<std::string> words,
                                                              Handlers handlers);

    [[nodiscard]] virtual int id() const = 0;
    // Does nothing once the child has exited.
    virtual void signal(int number) = 0;
};

}  // namespace ferry::io
