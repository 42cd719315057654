// clock:  | time: what is added to the wall clock to undo the jumps that this node has seen |
#include "node/broker/broker.hpp"

#include "config/topic_access.hpp"
#include "node/broker/admin/advice.hpp"
#include "node/broker/admin/queue_admin.hpp"
#include "node/broker/admin/status_collector.hpp"
#include "node/broker/client/client_service.hpp"
#include "node/broker/disk_monitor.hpp"
#include "node/broker/link/links.hpp"
#include "node/broker/network_adapter.hpp"
#include "node/broker/trace/recorder.hpp"

namespace ferry::broker {
namespace {

const ReasonCode<0> advice_duplicate_node{
    "advice-duplicate-node",
    "stop one of them at once, as each gets a part of the messages; give it a name and a certificate of its "
    "own",
    "请立即停止其中一个，因为两者各自只收到一部分消息；然后为它另配名称和证书"};

class NodeBroker final : public Broker {
public:
    NodeBroker(const config::NodeConfig& config, store::Store& store, Crypto& crypto, Signer& signer,
               Log& log, Now now, const std::array<std::uint64_t, 4>& seed)
        : config_(config),
          context_(config.node, log, now, seed),
          started_(now.instant),
          database_(context_, store),
          recorder_(database_, config_),
          queue_manager_(database_, config_),
          links_(database_, config_, queue_manager_, crypto, signer, recorder_),
          clusters_(queue_manager_, links_.router(), links_.streams().origins()),
          network_(links_.router(), links_.streams().origins(), clusters_),
          client_service_(queue_manager_, links_.streams().origins()),
          queue_admin_(queue_manager_, links_.router()),
          disk_monitor_(database_, queue_manager_.queues().node_quota().disk()) {
        context_.on_event = [this](const Event& event) {
            queue_manager_.lifecycle().record(event);
            for (const auto& watcher : event_watchers_) {
                watcher(event);
            }
        };
        queue_manager_.lifecycle().set_observer(&recorder_);
        recorder_.set_destinations([this] { return destinations(); });
        links_.router().on_subscribers_known([this] { queue_manager_.pending().review(); });
        links_.on_rerouted = [this] { clusters_.routes_changed(); };
        queue_manager_.queues().on_catalog_changed = [this] {
            clusters_.reconsider();
            links_.streams().reconsider();
        };
    }

    Result<> load() {
        const Result<> loaded = database_.open()
                                    .map([this] { load_clock(); })
                                    .map([this] { recorder_.load(); })
                                    .map([this] { links_.load_routes(); })
                                    .and_then([this] { return queue_manager_.load(network_); })
                                    .and_then([this] { return links_.load_streams(); })
                                    .map([this] { clusters_.reconsider(); });
        return database_.failure() ? fail(*database_.failure()) : loaded;
    }

    void set_time(Now now) override {
        const Duration jump = (now.wall - context_.now.wall) - (now.instant - context_.now.instant);
        context_.now = now;
        if (std::chrono::abs(jump) > 2s) {
            context_.clock_correction -= jump;
            database_.put(store::key(store::Table::clock).take(),
                          Encoder().duration(context_.clock_correction).take());
            context_.log.info("the clock jumped {} by {}; ages and lifetimes are unaffected",
                              jump > 0s ? "forward" : "back", format_duration(std::chrono::abs(jump)));
        }
    }

    void advance() override {
        for (bool worked = true; worked && !database_.failure();) {
            worked = database_.run_completions();
            worked = context_.run_timers() || worked;
        }
        if (database_.commit_due().value_or(Instant::max()) <= context_.now.instant) {
            recorder_.write();
            database_.flush();
        }
    }

    [[nodiscard]] std::optional<Instant> next_deadline() const override {
        if (database_.failure()) {
            return std::nullopt;
        }
        if (database_.has_callbacks() || links_.has_commands()) {
            return context_.now.instant;
        }
        const std::optional<Instant> timer = context_.next_timer();
        const std::optional<Instant> commit = database_.commit_due();
        return commit ? std::max(context_.now.instant, std::min(*commit, timer.value_or(*commit))) : timer;
    }

    [[nodiscard]] const std::optional<Error>& failure() const override { return database_.failure(); }

    void stop() override {
        stopping_ = true;
        links_.shut_down();
        links_.streams().save();
        recorder_.write();
    }

    [[nodiscard]] bool stopped() const override {
        return stopping_ && (database_.idle() || database_.failure());
    }

    ClientApi& client_api() override { return client_service_; }
    GatewayApi& gateway_api() override { return client_service_; }
    AdminApi& admin_api() override { return queue_admin_; }
    TraceApi& tracing() override { return recorder_; }
    LinkApi& connections() override { return links_; }
    routing::DatagramRpc& datagram_rpc() override { return links_.router().datagram_rpc(); }

    void watch_events(std::function<void(const Event&)> watcher) override {
        event_watchers_.push_back(std::move(watcher));
    }

    void watch_channels(std::function<void(const std::string&)> watcher) override {
        links_.watch_channels(std::move(watcher));
    }

    Result<> check_change(const config::NodeConfig& config) override {
        return queue_manager_.check_change(config);
    }

    void reconfigure(const config::NodeConfig& config) override {
        FERRY_ASSERT(config.node == config_.node && queue_manager_.check_change(config));
        links_.prepare_for(config);
        config_ = config;
        links_.reconfigure();
        queue_manager_.reconfigure();
        recorder_.settings_changed();
        disk_monitor_.look();
    }

    void trust_changed() override { links_.router().trust_changed(); }

    Status status() override {
        Status status =
            collect_status(queue_manager_, links_.streams(), client_service_.client_limits(), clusters_);
        status.uptime = context_.now.instant - started_;
        status.links = links_.status();
        status.free_disk_bytes = database_.free_bytes();
        status.message_reads = queue_manager_.queues().partitions().log().reads();
        std::ranges::move(disk_monitor_.alarms(), std::back_inserter(status.alarms));
        for (const auto& [peer, finding] : links_.router().duplicate_nodes().found()) {
            status.alarms.push_back(
                {Level::error, peer, {"duplicate-node", finding, advice_duplicate_node()}});
        }
        for (const auto& [peer, finding] : links_.router().forgeries().found()) {
            status.alarms.push_back(
                {Level::error, peer,
                 advise({channel::BlockedReason::Cause::forgery, context_.node, finding})});
        }
        for (auto& [node, patterns] : links_.router().interests()) {
            SubscriberStatus& subscriber =
                status.subscribers.emplace_back(SubscriberStatus{node, std::move(patterns)});
            std::ranges::copy_if(subscriber.topics, std::back_inserter(subscriber.left_out),
                                 [&](const std::string& pattern) {
                                     return !config::may_get_topic(config_, pattern, subscriber.node);
                                 });
        }
        return status;
    }

    void set_link_stopped(const std::string& peer, bool stopped,
                          std::function<void(Result<>)> done) override {
        const Result<> result = links_.set_stopped(peer, stopped);
        database_.after_commit([done = std::move(done), result] { done(result); });
    }

    void set_transfers_stopped(bool stopped) override { links_.set_transfers_stopped(stopped); }

    void list_routes(std::function<void(std::vector<RouteStatus>)> done) override {
        links_.router().list([done = std::move(done)](const routing::Router::Table& table) {
            std::vector<RouteStatus> routes;
            for (const auto& [destination, route] : table) {
                routes.push_back({destination, route.next_hop, route.cost(), route.live(), route.configured});
            }
            done(std::move(routes));
        });
    }

    void trace_route(const std::string& destination, std::function<void(Trace)> done) override {
        if (const auto named = check_node_name(destination); !named) {
            database_.after_commit(
                [done = std::move(done), named] { done({{}, false, named.error().reason()}); });
            return;
        }
        links_.router().trace(destination, [done = std::move(done)](const routing::TraceResult& result) {
            Trace trace{{}, result.problem.empty(), result.problem};
            for (const auto& [node, round_trip] : result.hops) {
                trace.hops.push_back({node, round_trip});
            }
            done(std::move(trace));
        });
    }

private:
    trace::DailyCounts::Destinations destinations() {
        return [this, recoveries = links_.streams().origins().recoveries()](const std::string& node) {
            const auto recovery = recoveries.find(node);
            return trace::DailyCounts::Destination{recovery != recoveries.end() && recovery->second.under_way,
                                                   links_.router().sealer().directory().went_back_at(node),
                                                   channel::last_unnamed_loss(database_, node)};
        };
    }

    void load_clock() {
        if (const auto entry = database_.get(store::key(store::Table::clock).take());
            entry && entry->intact) {
            context_.clock_correction = Decoder(entry->value.view()).duration();
        } else if (entry) {
            database_.quarantine(*entry, "the record of the clock's jumps");
        }
    }

    config::NodeConfig config_;
    Context context_;
    Instant started_;
    store::Database database_;
    trace::Recorder recorder_;
    queue::QueueManager queue_manager_;
    Links links_;
    Clusters clusters_;
    NetworkAdapter network_;
    ClientService client_service_;
    QueueAdmin queue_admin_;
    DiskMonitor disk_monitor_;
    std::vector<std::function<void(const Event&)>> event_watchers_;
    bool stopping_ = false;
};

}  // namespace

Result<std::unique_ptr<Broker>> Broker::open(const config::NodeConfig& config, store::Store& store,
                                             Crypto& crypto, Signer& signer, Log& log, Now now,
                                             const std::array<std::uint64_t, 4>& seed) {
    auto broker = std::make_unique<NodeBroker>(config, store, crypto, signer, log, now, seed);
    if (const auto loaded = broker->load(); !loaded) {
        return fail(loaded.error());
    }
    return broker;
}

}  // namespace ferry::broker
