// One receiver of alerts: its tracker, and a durable queue of notices that is delivered in order, at least
// once. A notice is committed together with the tracker's change.
//
// note "alert NAME firing":  JSON, the alarms that this receiver has been told of
// note "alert NAME #NUMBER": JSON, a notice that waits
#pragma once

#include <atomic>
#include <memory>

#include "common/base/weak_guard.hpp"
#include "common/io/os/worker.hpp"
#include "node/broker/api/gateway_api.hpp"
#include "node/gateway/alert/settings.hpp"
#include "node/gateway/alert/tracker.hpp"
#include "node/gateway/common/gateway.hpp"

namespace ferry::node::alert {

class Notifier {
public:
    // The context must outlive this object.
    Notifier(const GatewayContext& context, config::AlertReceiver settings);
    ~Notifier() { *cancelled_ = true; }

    [[nodiscard]] const config::AlertReceiver& settings() const { return settings_; }
    void reconfigure(config::AlertReceiver settings);
    // For a receiver that has left the node file.
    void erase_state();

    void observe(const Json& network, const std::function<bool(const Json&)>& is_silenced);
    // The test does not wait in the queue.
    void send_test(std::function<void(const Result<>&)> done);

    [[nodiscard]] Json status() const;
    [[nodiscard]] std::optional<broker::Alarm> alarm() const;

private:
    [[nodiscard]] Json notice(const char* status, const Json& alarm) const;
    [[nodiscard]] std::vector<broker::GatewayState> oldest(std::size_t max_count) const;
    void enqueue(const Json& notice);
    void send_next();
    void conclude(const std::vector<broker::GatewayState>& sent, const Result<>& outcome);

    const GatewayContext& context_;
    config::AlertReceiver settings_;
    std::string prefix_;
    Tracker tracker_;
    std::uint64_t last_number_ = 0;
    std::uint64_t waiting_ = 0;
    std::uint64_t dropped_ = 0;
    std::uint64_t synced_number_ = 0;
    Instant awaits_sync_until_;
    bool sending_ = false;
    Duration pause_{};
    std::optional<Error> problem_;
    std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);
    Timer next_request_;
    io::Worker worker_;
    WeakGuard weak_guard_;
};

}  // namespace ferry::node::alert
