#include "node/logs/logs.hpp"

#include <algorithm>
#include <utility>

#include "common/base/log_names.hpp"
#include "config/node_config.hpp"
#include "node/logs/audit_log.hpp"
#include "node/logs/audit_reader.hpp"
#include "node/logs/log_text.hpp"
#include "node/logs/search.hpp"
#include "node/logs/syslog.hpp"
#include "node/logs/system_log.hpp"

namespace ferry::node {
namespace {

// The event log gets a quarter of log.max_bytes, and the system log the rest.
constexpr std::uint64_t events_share = 4;

}  // namespace

// One log on disk.
class DiskLog {
public:
    DiskLog(io::Loop& loop, std::string name, AsyncWriter::LossNote loss_note)
        : place{.name = std::move(name)}, writer(loop, std::move(loss_note)) {}

    void open(const std::string& folder, RotatingFile::Sync sync, Retention retention, Log& log) {
        place.folder = folder;
        file_ = std::make_shared<RotatingFile>(place, sync);
        file_->retain(retention);
        writer.start(
            [file = file_, chain = chain](std::string_view& lines) {
                const WallTime now = io::read_clock().wall;
                return chain ? chain->append(*file, lines, now) : file->append(lines, now);
            },
            [this, &log] {
                if (const std::optional<Error>& trouble = writer.trouble()) {
                    log.error("the {} log waits in memory: {}", place.name, trouble->message);
                } else {
                    log.info("the {} log is being written again", place.name);
                }
            });
    }

    void tidy(Retention retention) {
        if (file_) {
            writer.between_writes([file = file_, retention] {
                file->retain(retention);
                file->tidy(io::read_clock());
            });
        }
    }

    LogPlace place;
    AsyncWriter writer;
    std::shared_ptr<ChainWriter> chain;  // for the audit log; used on the writer thread

private:
    std::shared_ptr<RotatingFile> file_;  // used on the writer thread
};

std::string event_line(const Event& event) {
    return log_line(io::read_clock().wall, {{"level", name_of(event.level)},
                                            {"event", event.name},
                                            {"text", clipped(event.text, SystemLog::max_text_bytes)}});
}

std::string event_loss_note(std::uint64_t lost) {
    return event_line({"", Level::error, fmt::format("{} events were not kept here", format_count(lost))});
}

struct Logs::State {
    State(io::Loop& its_loop, const config::NodeConfig& config)
        : loop(its_loop),
          settings(config.log),
          standard_error(loop, SystemLog::standard_error_loss_note),
          system_file(loop, "system", SystemLog::file_loss_note),
          event_file(loop, "events", event_loss_note),
          audit_file(loop, "audit", AuditLog::loss_note),
          system(settings, standard_error, system_file.writer),
          audit(loop, audit_file.writer, standard_error),
          tidying(loop,
                  [this] {
                      tidy();
                      continue_audit_chain();
                  }),
          searcher(loop),
          reader(loop, config, searcher, audit_file.place,
                 [this](auto done) { read_audit_head(std::move(done)); }) {
        audit_file.chain = std::make_shared<ChainWriter>();
        system_file.writer.observe(std::bind_front(&State::forward, this, SyslogClient::Facility::daemon));
        audit_file.writer.observe(std::bind_front(&State::forward, this, SyslogClient::Facility::audit));
        standard_error.start(write_standard_error);
    }

    void forward(SyslogClient::Facility facility, std::string_view line) {
        if (syslog) {
            syslog->send(facility, line);
        }
    }

    void read_audit_head(std::function<void(Result<ChainHead>)> done) {
        audit_file.writer.then(
            [chain = audit_file.chain, place = audit_file.place] { return chain->head(place); },
            std::move(done));
    }

    DiskLog& disk_log(LogKind kind) {
        return kind == LogKind::system ? system_file : (kind == LogKind::events ? event_file : audit_file);
    }

    [[nodiscard]] Retention retention(LogKind kind) const {
        const std::uint64_t for_events = settings.max_bytes / events_share;
        if (kind == LogKind::audit) {
            return {.keep = settings.audit_keep, .keeps_newest = true};
        }
        return {settings.keep, kind == LogKind::events ? for_events : settings.max_bytes - for_events};
    }

    // The newest file holds the chain's head, so it can expire only once there is a newer entry.
    void continue_audit_chain() {
        read_audit_head([this](const Result<ChainHead>& head) {
            if (head && !head->time.empty() &&
                head->time < format_time(io::read_clock().wall - settings.audit_keep)) {
                audit.act({}, "audit.continue", "all earlier entries are due to expire", {});
            }
        });
    }

    void tidy() {
        for (const LogKind kind : {LogKind::system, LogKind::events, LogKind::audit}) {
            disk_log(kind).tidy(retention(kind));
        }
        tidying.after(std::clamp<Duration>(std::min(settings.keep, settings.audit_keep) / 8, 1s, 10min));
    }

    io::Loop& loop;
    config::Logging settings;
    std::optional<SyslogClient> syslog;
    AsyncWriter standard_error;
    DiskLog system_file;
    DiskLog event_file;
    DiskLog audit_file;
    SystemLog system;
    AuditLog audit;
    std::map<std::string, std::uint64_t> event_counts;
    Timer tidying;
    LogSearcher searcher;
    AuditReader reader;
};

Logs::Logs(io::Loop& loop, const config::NodeConfig& config)
    : state_(std::make_unique<State>(loop, config)) {}

Logs::~Logs() = default;

void Logs::open(const std::string& data_folder) {
    for (const LogKind kind : {LogKind::system, LogKind::events, LogKind::audit}) {
        state_->disk_log(kind).open(
            data_folder + "/logs",
            kind == LogKind::audit ? RotatingFile::Sync::always : RotatingFile::Sync::never,
            state_->retention(kind), system());
    }
    state_->tidy();
    state_->reader.start_monitoring();
}

Result<Commit> Logs::prepare(const config::NodeConfig& next) {
    const bool uses_tls = next.syslog && next.syslog->protocol == config::Syslog::Protocol::tls;
    return (uses_tls ? io::client_tls(next.syslog->ca) : io::SharedTls())
        .map([&](const io::SharedTls& tls) -> Commit {
            return [&state = *state_, tls, node = next.node, settings = next.log, syslog = next.syslog] {
                if (std::exchange(state.settings, settings) != settings) {
                    state.tidy();
                }
                if (!syslog) {
                    state.syslog.reset();
                } else if (!state.syslog || state.syslog->settings() != *syslog) {
                    state.syslog.emplace(state.loop, *syslog, tls, node);
                } else {
                    state.syslog->trust(tls);
                }
            };
        });
}

void Logs::sign_with(const io::Credentials& credentials) {
    state_->reader.trust(credentials.ca);
    state_->audit_file.writer.between_writes([chain = state_->audit_file.chain, credentials] {
        chain->sign_with(credentials.cert.text, credentials.key);
    });
}

AuditReader& Logs::audit_reader() {
    return state_->reader;
}

Log& Logs::system() {
    return state_->system.of(Component::node);
}

Audit& Logs::audit() {
    return state_->audit;
}

AuditLog& Logs::audit_log() {
    return state_->audit;
}

void Logs::record(const Event& event) {
    ++state_->event_counts[event.name];
    if (event.level != Level::debug) {
        state_->event_file.writer.add(event_line(event));
    }
}

Result<> Logs::search(LogKind kind, LogQuery query, std::function<void(Result<LogPage>)> done) {
    DiskLog& disk_log = state_->disk_log(kind);
    return state_->searcher.admit().map([&](const LogSearcher::Turn& turn) {
        disk_log.writer.then(
            [turn, place = disk_log.place, query = std::move(query), done = std::move(done)] {
                turn.run([place, query] { return search_log(place, query); }, done);
            });
    });
}

const config::Logging& Logs::settings() const {
    return state_->settings;
}

std::vector<LogHealth> Logs::health() const {
    std::vector<LogHealth> all{{"stderr", std::nullopt, state_->standard_error.lost()}};
    for (const DiskLog* disk_log : {&state_->system_file, &state_->event_file, &state_->audit_file}) {
        all.push_back({disk_log->place.name, disk_log->writer.trouble(), disk_log->writer.lost()});
    }
    if (state_->syslog) {
        all.push_back({"syslog", state_->syslog->trouble(), state_->syslog->lost(), true});
    }
    return all;
}

const std::map<std::string, std::uint64_t>& Logs::event_counts() const {
    return state_->event_counts;
}

}  // namespace ferry::node
