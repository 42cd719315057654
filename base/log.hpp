// Where log lines go. A line never holds a message body; text from outside goes through quote().
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace ferry {

enum class Level { debug, info, warning, error };

class Log {
public:
    virtual ~Log() = default;
    virtual void write(Level level, std::string_view line) = 0;

    template <class... Args>
    void debug(fmt::format_string<Args...> format, Args&&... args) {
        write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
    }
    template <class... Args>
    void info(fmt::format_string<Args...> format, Args&&... args) {
        write(Level::info, fmt::format(format, std::forward<Args>(args)...));
    }
    template <class... Args>
    void warning(fmt::format_string<Args...> format, Args&&... args) {
        write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
    }
    template <class... Args>
    void error(fmt::format_string<Args...> format, Args&&... args) {
        write(Level::error, fmt::format(format, std::forward<Args>(args)...));
    }
};

}  // namespace ferry
