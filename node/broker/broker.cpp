// clock:  | time: what is added to the wall clock to undo the jumps that this node has seen |
#include "node/broker/broker.hpp"

#include "node/broker/consumer.hpp"
#include "node/broker/events.hpp"
#include "node/broker/links.hpp"
#include "node/broker/producer.hpp"
#include "node/broker/survey.hpp"

namespace ferry::broker {
namespace {

class NodeBroker final : public Broker, private Applications, private Facilities {
public:
    NodeBroker(const config::NodeConfig& config, store::Store& store, Log& log, Now now,
               const std::array<std::uint64_t, 4>& seed)
        : config_(config),
          context_(config.node, log, now, seed),
          started_(now.instant),
          journal_(context_, store),
          queues_(journal_, config_),
          links_(journal_, config_, queues_),
          recording_(context_, [this] { record_events(); }) {
        // An event can arise in the midst of a queue's work, so it is stored a moment later.
        context_.on_event = [this](const Event& event) {
            events_.push_back(event_message(event, context_));
            recording_.soon();
        };
    }

    Result<> load() {
        const Result<> loaded = journal_.open()
                                    .map([this] { load_clock(); })
                                    .and_then([this] { return queues_.load(); })
                                    .and_then([this] { return links_.load(); });
        return journal_.failure() ? fail(*journal_.failure()) : loaded;
    }

    void set_time(Now now) override {
        const Duration jump = (now.wall - context_.now.wall) - (now.instant - context_.now.instant);
        context_.now = now;
        if (std::chrono::abs(jump) > 2s) {
            context_.clock_correction -= jump;
            journal_.put(store::key(store::Table::clock).take(),
                         Encoder().duration(context_.clock_correction).take());
            context_.log.info("the clock jumped {} by {}; ages and lifetimes are unaffected",
                              jump > 0s ? "forward" : "back", format_duration(std::chrono::abs(jump)));
        }
    }

    void advance() override {
        for (bool worked = true; worked && !journal_.failure();) {
            worked = journal_.settle();
            worked = context_.run_timers() || worked;
        }
        journal_.flush();
    }

    [[nodiscard]] std::optional<Instant> next_deadline() const override {
        if (journal_.failure()) {
            return std::nullopt;
        }
        return journal_.has_work() || links_.has_commands() ? context_.now.instant : context_.next_timer();
    }

    [[nodiscard]] const std::optional<Error>& failure() const override { return journal_.failure(); }

    void stop() override {
        stopping_ = true;
        links_.shut_down();
        links_.streams().save();
    }

    [[nodiscard]] bool stopped() const override {
        return stopping_ && (journal_.idle() || journal_.failure());
    }

    Applications& applications() override { return *this; }
    Facilities& facilities() override { return *this; }
    Operations& operations() override { broken_invariant("not built yet", __FILE__, __LINE__); }
    Connections& connections() override { return links_; }

    Status status() override {
        Status status = survey(context_, config_, queues_, links_.streams());
        status.uptime = context_.now.instant - started_;
        status.links = links_.status();
        return status;
    }

    void set_link_stopped(const std::string& peer, bool stopped,
                          std::function<void(Result<>)> done) override {
        const Result<> result = links_.set_stopped(peer, stopped);
        journal_.after_commit([done = std::move(done), result] { done(result); });
    }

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
            journal_.after_commit(
                [done = std::move(done), named] { done({{}, false, named.error().message}); });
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
    static tl::unexpected<Error> unbuilt() { return fail(Code::failed, "not built yet"); }
    std::shared_ptr<Transaction> begin_transaction() override { return nullptr; }
    Result<std::unique_ptr<Temporary>> make_temporary(const Client&, Temporary::Kind) override {
        return unbuilt();
    }
    Result<std::string> subscribed_to(const SubscriptionName&) const override { return unbuilt(); }
    Result<> unsubscribe(const Client&, const SubscriptionName&) override { return unbuilt(); }
    void when_synced(std::function<void()> done) override { journal_.after_commit(std::move(done)); }
    void raise(Event event) override { context_.raise(std::move(event)); }
    void write_note(Note) override {}
    std::optional<std::string> read_note(const std::string&) override { return {}; }
    std::vector<Note> list_notes(const std::string&, const std::string&, std::size_t) override { return {}; }
    Result<std::unique_ptr<QueueWatch>> watch(std::string_view, std::function<void()>) override {
        return unbuilt();
    }
    std::uint64_t pending_bytes(std::string_view) override { return 0; }

    std::unique_ptr<Producer> open_producer(const Client&, std::function<void()> wake) override {
        return make_producer(journal_, queues_, links_.streams().origins(), std::move(wake));
    }

    Result<std::unique_ptr<Consumer>> open_consumer(const Client&, const Receive& receive,
                                                    std::function<void()> wake) override {
        return queues_.to_receive_from(receive.address).map([&](queue::LocalQueue* queue) {
            return make_consumer(journal_, *queue, std::move(wake));
        });
    }

    void load_clock() {
        if (const auto entry = journal_.get(store::key(store::Table::clock).take()); entry && entry->intact) {
            context_.clock_correction = Decoder(entry->value.view()).duration();
        } else if (entry) {
            journal_.quarantine(*entry, "the record of the clock's jumps");
        }
    }

    void record_events() {
        for (Bytes& event : std::exchange(events_, {})) {
            queues_.record_event(std::move(event));
        }
    }

    const config::NodeConfig config_;
    Context context_;
    Instant started_;
    store::Journal journal_;
    queue::Queues queues_;
    Links links_;
    std::vector<Bytes> events_;
    bool stopping_ = false;
    Timer recording_;
};

}  // namespace

Result<std::unique_ptr<Broker>> Broker::open(const config::NodeConfig& config, store::Store& store, Log& log,
                                             Now now, const std::array<std::uint64_t, 4>& seed) {
    auto broker = std::make_unique<NodeBroker>(config, store, log, now, seed);
    if (const auto loaded = broker->load(); !loaded) {
        return fail(loaded.error());
    }
    return broker;
}

}  // namespace ferry::broker
