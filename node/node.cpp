#include "node/node.hpp"

#include <cstring>

#include "common/base/units.hpp"
#include "common/io/crypto/openssl_crypto.hpp"
#include "common/io/crypto/random.hpp"
#include "common/io/net/listener.hpp"
#include "common/io/os/monotonic_clock.hpp"
#include "common/io/os/process.hpp"
#include "common/io/os/service_manager.hpp"
#include "common/io/os/signals.hpp"
#include "common/io/os/standard_streams.hpp"
#include "node/admin/commands/alarms.hpp"
#include "node/admin/commands/audit_middleware.hpp"
#include "node/admin/commands/management.hpp"
#include "node/admin/remote/remote.hpp"
#include "node/admin/remote/remote_stop.hpp"
#include "node/auth/accounts.hpp"
#include "node/certificates/certificates.hpp"
#include "node/common/clients.hpp"
#include "node/common/data_location.hpp"
#include "node/common/live_config.hpp"
#include "node/gateway/amqp/server.hpp"
#include "node/gateway/common/gateways.hpp"
#include "node/gateway/endpoint/endpoints.hpp"
#include "node/gateway/http/server.hpp"
#include "node/gateway/registry.hpp"
#include "node/history/recorder.hpp"
#include "node/links/link_sockets.hpp"
#include "node/links/ports.hpp"
#include "node/logs/audit.hpp"
#include "node/logs/logs.hpp"
#include "node/migration/migration.hpp"
#include "node/reload/config_manager.hpp"
#include "node/resource_monitor.hpp"
#include "queue/store/disk/disk_store.hpp"

namespace ferry::node {
namespace {

// A node is safe to kill at any instant, so a stop that hangs on a disk need not be waited for.
constexpr Duration max_stop = 20s;
constexpr Duration trim_interval = 10s;

std::array<std::uint64_t, 4> fresh_seed() {
    std::array<std::uint64_t, 4> seed{};
    std::memcpy(seed.data(), io::random_bytes(sizeof(seed)).data(), sizeof(seed));
    return seed;
}

// Reports the alarms of the ports and of the configuration, beside those of the gateways.
class ProcessAlarms final : public Gateway {
public:
    ProcessAlarms(const Ports& ports, const ConfigManager& config_manager)
        : ports_(ports), config_manager_(config_manager) {}

    void step(Now /*now*/) override {}
    [[nodiscard]] std::optional<Instant> next_deadline() const override { return std::nullopt; }
    void stop() override {}
    [[nodiscard]] bool stopped() const override { return true; }

    void add_alarms(std::vector<broker::Alarm>& alarms, config::Role /*role*/) const override {
        alarms.insert(alarms.end(), ports_.alarms().begin(), ports_.alarms().end());
        if (auto rolled_back = config_manager_.alarm()) {
            alarms.push_back(std::move(*rolled_back));
        }
    }

private:
    const Ports& ports_;
    const ConfigManager& config_manager_;
};

class Node {
public:
    explicit Node(const config::NodeConfig& config) : live_(config) {}

    // The data folder is locked first, because a running node may own the ports and the local socket.
    Result<> start(const config::Layers& layers) {
        const DataLocation location{config_.node, config_.data, layers.file->folder};
        return logs_.prepare(config_)
            .map([](const Commit& commit) { commit(); })
            .and_then([this] { return certificates_.load(config_); })
            .and_then([&] { return check_data_location(location); })
            .and_then([&] { return flag_lost_data(location); })
            .and_then(
                [this] { return migration::migrate(config_.data, config_.node, log_->of(Component::store)); })
            .map([this] { catch_stop_signals(); })
            .and_then([this] { return open_broker(); })
            .map([&] { report_lost_data(location, *broker_); })
            .and_then([this] { return open_gateways(); })
            .and_then([this] { return open_history(); })
            .and_then([&] { return open_ports(layers); })
            .and_then([this] { return open_local_socket(); })
            .map([&] { record_data_location(location, *log_); })
            .map([&] { take_changes(layers); })
            .and_then([this] {
                return gateways_.add(std::make_unique<ResourceMonitor>(
                    broker_->client_api().memory(), clients_.descriptors(), longest_turn_));
            })
            .and_then(
                [this] { return gateways_.add(std::make_unique<ProcessAlarms>(*ports_, *config_manager_)); });
    }

    Result<> serve() {
        log_start();
        trim_memory();
        loop_.after_sleep([this] {
            const Now now = io::read_clock();
            turn_began_ = now.instant;
            broker_->set_time(now);
        });
        loop_.before_sleep([this] {
            const Instant began = std::exchange(turn_began_, std::nullopt).value_or(io::read_instant());
            step();
            longest_turn_ = std::max(longest_turn_, io::read_instant() - began);
        });
        step_until([this] { return stop_cause_.has_value(); });

        io::exit_after(max_stop,
                       fmt::format("ferry: gave up stopping in good order after {}; nothing that was "
                                   "acknowledged is lost",
                                   format_duration(max_stop)));
        if (!broker_->failure()) {
            stop_in_order();
        }
        loop_.before_sleep(nullptr);
        if (broker_->failure()) {
            return fail(Code::failed, "node {} has stopped, because its store failed: {}", config_.node,
                        broker_->failure()->message);
        }
        loop_.finish_closing();
        log_->info("node {} has stopped", config_.node);
        return {};
    }

private:
    // Until this call, these signals end the process at once. That is how a long migration is stopped.
    void catch_stop_signals() {
        terminate_.emplace(loop_, io::SignalKind::terminate, [this] { ask_to_stop("on SIGTERM"); });
        interrupt_.emplace(loop_, io::SignalKind::interrupt, [this] { ask_to_stop("on SIGINT"); });
    }

    Result<> open_broker() {
        auto store = store::open_disk_store(config_.data, [this] { loop_.wake(); });
        if (!store) {
            return fail(store.error());
        }
        store_ = std::move(*store);
        auto broker = broker::Broker::open(config_, *store_, crypto_, certificates_.signer(), *log_,
                                           io::read_clock(), fresh_seed());
        if (!broker) {
            return fail(broker.error());
        }
        broker_ = std::move(*broker);
        open_logs();
        live_.follow([this](const config::NodeConfig& next) {
            return broker_->check_change(next).map(
                [this]() -> Commit { return [this] { broker_->reconfigure(config_); }; });
        });
        open_links();
        accounts_.emplace(config_, broker_->gateway_api());
        amqp_.emplace(loop_, broker_->client_api(), config_, *accounts_, log_->of(Component::amqp),
                      logs_.audit(), clients_, management());
        return {};
    }

    void open_links() {
        links_.emplace(loop_, broker_->connections(), certificates_.channel_tls(),
                       clients_.descriptors().limit());
        certificates_.start(*broker_, *links_);
        live_.follow_reloads(
            [this](const config::NodeConfig& next) { return certificates_.prepare(next, live_); });
    }

    void open_logs() {
        certificates_.follow(std::bind_front(&Logs::sign_with, &logs_));
        logs_.open(config_.data);
        broker_->watch_events([this](const Event& event) { logs_.record(event); });
        live_.follow(std::bind_front(&Logs::prepare, &logs_));
    }

    Managed managed() {
        // The reply to `stop` waits for the audit log.
        const auto stop = [this] { logs_.audit().once_synced([this] { ask_to_stop("by request"); }); };
        return {.node = config_.node,
                .broker = *broker_,
                .stop = stop,
                .gateways = gateways_,
                .logs = &logs_,
                .clients = &clients_,
                .accounts = &*accounts_,
                .config_manager = &*config_manager_,
                .certificates = &certificates_,
                .remote = &gateways_.get<Remote>()};
    }

    // For the AMQP server, HTTP and other nodes.
    ManagementHandler management() {
        return audited(logs_.audit_log(),
                       [this](const std::string& request, const auto& caller, ManagementReply reply) {
                           manage(managed(), request, caller, std::move(reply));
                       });
    }

    Result<> open_history() {
        return gateways_.add(std::make_unique<history::Recorder>(loop_, *log_, config_.data, [this] {
            broker::Status status = broker_->status();
            std::vector<broker::Alarm> alarms = alarms_of(managed(), status, config::Role::viewer);
            return history::Sample{io::read_clock(), std::move(status.queues), std::move(status.links),
                                   std::move(alarms)};
        }));
    }

    // The gateways start work at their first step, when the ports and the local socket are already open.
    Result<> open_gateways() {
        const auto around = [this](Component component) {
            return GatewayContext{loop_,
                                  config_,
                                  log_->of(component),
                                  broker_->client_api(),
                                  broker_->gateway_api(),
                                  logs_.audit(),
                                  clients_,
                                  live_,
                                  management()};
        };
        for (const GatewayKind& kind : gateway_kinds()) {
            const auto open = std::bind_front(kind.open, around(*parse_component(kind.section.key)));
            if (Result<> added =
                    kind.moves_messages ? gateways_.add_suspendable(open) : gateways_.add(open());
                !added) {
                return added;
            }
        }
        if (Result<> added =
                gateways_.add(std::make_unique<RemoteStop>(around(Component::node), *broker_, gateways_));
            !added) {
            return added;
        }
        return gateways_
            .add(open_http(around(Component::http), amqp_->logins(),
                           [this]() -> EndpointGateway& { return gateways_.get<EndpointGateway>(); }))
            .and_then([this] {
                return gateways_.add(
                    std::make_unique<Remote>(loop_, *broker_, config_, logs_.audit_reader(), management()));
            });
    }

    void take_changes(const config::Layers& layers) {
        gateways_.follow(live_);
        live_.follow([this](const config::NodeConfig& next) -> Result<Commit> {
            return next.users == config_.users ? Commit() : [this] {
                accounts_->follow_users();
                amqp_->review_users();
            };
        });
        config_manager_.emplace(loop_, live_, *broker_, certificates_, logs_.audit(), layers);
    }

    // A port that a command has set must not keep a managed node from starting, as nobody may be there.
    Result<> open_ports(const config::Layers& layers) {
        ports_.emplace(loop_, *log_, logs_.audit(), clients_.descriptors());
        for (const config::OverlayEntry& entry : layers.entries) {
            if (entry.path.front() == "listen" && !config_.managed_by.empty()) {
                ports_->make_optional(entry.path.back());
            }
        }
        const Ports::AcceptHandlers handlers{
            .channel = [this](auto& stream) { return links_->admit(stream); },
            .amqp = [this](auto stream) { amqp_->accept(std::move(stream), AmqpServer::Transport::network); },
            .http = [this](auto stream) { gateways_.get<HttpServer>().accept(std::move(stream)); }};
        return ports_->open(config_.listen, certificates_.channel_tls(), certificates_.application_tls(),
                            handlers);
    }

    Result<> open_local_socket() {
        const auto on_accept = [this](std::unique_ptr<io::Stream> stream) {
            if (!stop_cause_ || !gateways_.stopped()) {
                amqp_->accept(std::move(stream), AmqpServer::Transport::local_socket);
            }
        };
        return io::listen_local(loop_, config_.socket_path(), on_accept, ports_->refusal_logger("local"))
            .map([this](auto listener) { local_socket_ = std::move(listener); });
    }

    void log_start() {
        log_->info("node {} has started: version {}, data in {}{}", config_.node, FERRY_VERSION, config_.data,
                   ports_->list());
        if (const DescriptorBudget& descriptors = clients_.descriptors();
            descriptors.for_applications() < config_.limits.connections) {
            log_->warning(
                "this process may open {} files, too few for its links and limits.connections: {}; "
                "raise \"ulimit -n\", or lower that limit",
                descriptors.limit(), config_.limits.connections);
        }
    }

    void step() {
        const Now now = io::read_clock();
        broker_->set_time(now);
        broker_->advance();
        gateways_.step(now);
        amqp_->step(now);
        certificates_.step(now);
        links_->step();

        const Instant due = std::min({broker_->next_deadline().value_or(Instant::max()),
                                      gateways_.next_deadline().value_or(Instant::max()),
                                      amqp_->next_deadline().value_or(Instant::max())});
        if (links_->busy() || due <= now.instant) {
            loop_.post([] {});
        } else if (due != Instant::max()) {
            alarm_.at(due);
        }
    }

    void trim_memory() {
        io::return_free_memory();
        trimming_.after(trim_interval);
    }

    void step_until(const std::function<bool()>& done) {
        loop_.run_until([&] { return broker_->failure() || done(); });
    }

    void ask_to_stop(const std::string& cause) { stop_cause_ = stop_cause_.value_or(cause); }

    // Graceful shutdown. Gateways stop first, because programs need the AMQP server until they end.
    // Applications are disconnected next, so that the broker saves their last acknowledgements.
    void stop_in_order() {
        log_->info("stopping {}", *stop_cause_);
        io::notify_stopping();
        ports_->close();
        config_manager_->stop();
        step_until([this] { return config_manager_->stopped(); });
        gateways_.stop();
        step();
        step_until([this] { return gateways_.stopped(); });
        amqp_->stop();
        step_until([this] { return amqp_->stopped(); });
        broker_->set_time(io::read_clock());
        broker_->stop();
        step();
        step_until([this] { return broker_->stopped(); });
    }

    // Members are destroyed in reverse order, so the socket file is removed while the store still locks the
    // folder.
    LiveConfig live_;
    const config::NodeConfig& config_ = live_.get();
    io::Loop loop_;
    Logs logs_{loop_, config_};
    Log* log_ = &logs_.system();
    Clients clients_{DescriptorBudget(io::raise_descriptor_limit())};
    std::optional<Instant> turn_began_;
    Duration longest_turn_{};
    Timer alarm_{loop_, [] {}};
    std::optional<std::string> stop_cause_;
    std::optional<io::SignalWatcher> terminate_;
    std::optional<io::SignalWatcher> interrupt_;
    io::SignalWatcher hang_up_{loop_, io::SignalKind::hang_up,
                               [this] { config_manager_->reload_on_signal(); }};
    io::OpenSslCrypto crypto_;
    Certificates certificates_{loop_, log_->of(Component::links)};
    std::unique_ptr<store::Store> store_;
    std::unique_ptr<broker::Broker> broker_;
    std::unique_ptr<io::Listener> local_socket_;
    std::optional<Links> links_;
    std::optional<Accounts> accounts_;
    std::optional<AmqpServer> amqp_;
    Gateways gateways_;
    std::optional<ConfigManager> config_manager_;
    std::optional<Ports> ports_;
    io::Watchdog watchdog_{loop_};
    Timer trimming_{loop_, [this] { trim_memory(); }};
};

}  // namespace

Result<> run_node(const config::Layers& layers, const std::function<void()>& on_ready) {
    io::occupy_standard_streams();
    // A limit on file size then fails a write, as a full disk does, instead of killing the process.
    io::ignore_signal(io::SignalKind::file_too_large);
    io::use_fine_timers();  // for the commit delay, and the pacing of links
    Node node(layers.config);
    return node.start(layers).and_then([&] {
        on_ready();
        io::notify_ready();
        return node.serve();
    });
}

}  // namespace ferry::node
