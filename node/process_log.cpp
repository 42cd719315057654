#include "node/process_log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/text.hpp"

namespace ferry::node {
namespace {

spdlog::level::level_enum spdlog_level(Level level) {
    switch (level) {
        case Level::debug:
            return spdlog::level::debug;
        case Level::info:
            return spdlog::level::info;
        case Level::warning:
            return spdlog::level::warn;
        default:
            return spdlog::level::err;
    }
}

class ProcessLog final : public Log {
public:
    explicit ProcessLog(Level threshold)
        : logger_("ferry", std::make_shared<spdlog::sinks::stderr_sink_mt>()) {
        logger_.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %-7l %v", spdlog::pattern_time_type::utc);
        logger_.set_level(spdlog_level(threshold));
    }

    void write(Level level, std::string_view line) override {
        if (logger_.should_log(spdlog_level(level))) {
            const std::string one_line = printable(line);
            logger_.log(spdlog_level(level), spdlog::string_view_t(one_line));
        }
    }

private:
    spdlog::logger logger_;
};

}  // namespace

std::unique_ptr<Log> open_process_log(Level threshold) {
    return std::make_unique<ProcessLog>(threshold);
}

}  // namespace ferry::node
