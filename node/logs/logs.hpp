// Logging: owns a node's system log, event log and audit log, which are rotating files in the data folder's
// `logs`. The system log goes to standard error as well, and both it and the audit log may go to syslog. The
// message log is the broker's trace journal.
//
// Every call belongs to the loop's thread, and none blocks. A log that cannot be written raises an alarm, and
// the node goes on.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/event.hpp"
#include "common/base/log.hpp"
#include "common/base/result.hpp"
#include "node/broker/api/status.hpp"
#include "node/common/live_config.hpp"

namespace ferry::io {
class Loop;
struct Credentials;
}  // namespace ferry::io

namespace ferry::node {

class Audit;
class AuditLog;
class AuditReader;
struct LogPage;
struct LogQuery;

enum class LogKind { system, events, audit };

struct LogHealth {
    std::string name;  // system, events, audit, stderr or syslog
    std::optional<Error> trouble;
    std::uint64_t lost_lines = 0;
    bool is_remote = false;
};

class Logs {
public:
    Logs(io::Loop& loop, const config::NodeConfig& config);
    ~Logs();

    // Call this once the node has locked its data folder. Until then, lines for the files wait in memory.
    void open(const std::string& data_folder);
    // See LiveConfig. Call it for the first configuration too.
    [[nodiscard]] Result<Commit> prepare(const config::NodeConfig& next);
    // For the audit log's entries from now on. `cert` holds no key.
    void sign_with(const io::Credentials& credentials);

    [[nodiscard]] Log& system();
    [[nodiscard]] Audit& audit();
    [[nodiscard]] AuditLog& audit_log();
    [[nodiscard]] AuditReader& audit_reader();
    // Counts the event, and logs it unless its level is debug.
    void record(const Event& event);

    // Finds all that was logged before the call. `done` runs from the loop. An error says that too many
    // searches wait.
    [[nodiscard]] Result<> search(LogKind kind, LogQuery query, std::function<void(Result<LogPage>)> done);

    [[nodiscard]] const config::Logging& settings() const;
    [[nodiscard]] std::vector<LogHealth> health() const;
    // By name, since the node started.
    [[nodiscard]] const std::map<std::string, std::uint64_t>& event_counts() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace ferry::node
