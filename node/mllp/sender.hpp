// Passes one queue's messages to an MLLP receiver, one at a time and in order.
//
// A message leaves the queue when an acknowledgement names its control id, and the next is not sent before
// that is synced. So a crash repeats at most the last one. Between attempts the message is back in its place,
// where an operator can move or purge it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/lifeline.hpp"
#include "config/mllp.hpp"
#include "node/gateway.hpp"
#include "node/inflow.hpp"
#include "node/mllp/acknowledgement.hpp"
#include "node/mllp/framing.hpp"
#include "node/mllp/outbound.hpp"
#include "node/mllp/status.hpp"
#include "node/roster.hpp"

namespace ferry::node::mllp {

class Sender final : public Roster::Member {
public:
    Sender(Roster::Wake wake, const Surroundings& around, config::MllpSender settings);

    [[nodiscard]] bool step(Now now) override;
    [[nodiscard]] std::optional<Instant> next_deadline() const override {
        return sooner(deadline_, stop_at_);
    }

    void stop() {
        stopping_ = true;
        wake_();
    }
    [[nodiscard]] const config::MllpSender& settings() const { return settings_; }
    [[nodiscard]] MllpStatus status() const;

private:
    enum class Phase { idle, checking, connecting, writing, awaiting, syncing, pausing };

    struct Wire {
        Wire(std::unique_ptr<io::Stream> connected, Roster::Wake wake)
            : stream(std::move(connected)), inflow(*stream, wake) {}

        std::unique_ptr<io::Stream> stream;
        Inflow inflow;
        Deframer deframer;
        std::string answer;
        std::optional<std::string> last_control_id;  // of the last message that was settled here
    };

    [[nodiscard]] bool in_flight() const { return phase_ == Phase::writing || phase_ == Phase::awaiting; }
    [[nodiscard]] bool late() const { return deadline_ && now_.instant >= *deadline_; }
    void enter(Phase phase, std::optional<Duration> time_limit = std::nullopt);

    void take_message();
    void check_message();
    void connect();
    void write_message();
    void await_answer();
    void read_answers();
    void hear(const Acknowledgement& answer);
    void hear_rejection(const Acknowledgement& answer);
    void lose_connection(const std::string& why);

    void settle(broker::Outcome outcome, const std::string& reason = {});
    void finish_message(broker::Outcome outcome, const std::string& reason = {});
    void go_down(const std::string& code, const std::string& why, const std::string& advice);
    void come_up();
    void pause();
    void raise(const std::string& name, Level level, const std::string& what, const std::string& reason = {});

    Roster::Wake wake_;
    Surroundings around_;
    config::MllpSender settings_;
    Now now_;
    Phase phase_ = Phase::idle;
    std::optional<Instant> deadline_;
    Duration pause_{};
    bool stopping_ = false;
    std::optional<Instant> stop_at_;

    std::optional<broker::Waiting> waiting_;
    bool down_ = false;
    std::string rejected_tag_;  // of the message whose rejection has been reported
    std::string stray_answer_;  // the last one, in this attempt, that was not for the message
    std::uint64_t messages_ = 0;
    std::uint64_t refused_ = 0;

    std::unique_ptr<broker::Consumer> consumer_;
    std::optional<Outbound> message_;
    std::unique_ptr<io::Attempt> dialling_;
    std::optional<Result<std::unique_ptr<io::Stream>>> dialled_;
    std::optional<Wire> wire_;
    Lifeline lifeline_;
};

}  // namespace ferry::node::mllp
