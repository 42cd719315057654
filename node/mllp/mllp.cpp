#include "node/mllp/mllp.hpp"

#include "config/node_config.hpp"
#include "node/mllp/listener.hpp"
#include "node/mllp/sender.hpp"

namespace ferry::node {
namespace {

class MllpEnds final : public MllpGateway {
public:
    Result<> open(const Surroundings& around) {
        for (const config::MllpSender& settings : around.config.mllp->senders) {
            senders_.push_back(roster_.add<mllp::Sender>(around, settings));
        }
        for (const config::MllpListener& settings : around.config.mllp->listeners) {
            listeners_.push_back(std::make_unique<mllp::Listener>(around, settings, roster_));
            if (Result<> listening = listeners_.back()->listen(); !listening) {
                return listening;
            }
        }
        return {};
    }

    void step(Now now) override { roster_.step(now); }
    [[nodiscard]] std::optional<Instant> next_deadline() const override { return roster_.next_deadline(); }

    void stop() override {
        for (const auto& listener : listeners_) {
            listener->stop();
        }
        for (const auto& sender : senders_) {
            sender->stop();
        }
        roster_.wake_all();
    }

    [[nodiscard]] bool stopped() const override { return roster_.size() == 0; }

    [[nodiscard]] std::vector<MllpStatus> status() const override {
        std::vector<MllpStatus> all;
        all.reserve(listeners_.size() + senders_.size());
        for (const auto& listener : listeners_) {
            all.push_back(listener->status());
        }
        for (const auto& sender : senders_) {
            all.push_back(sender->status());
        }
        return all;
    }

private:
    std::vector<std::unique_ptr<mllp::Listener>> listeners_;
    Roster roster_;  // the listeners' connections, and the senders
    std::vector<std::shared_ptr<mllp::Sender>> senders_;
};

}  // namespace

Result<std::unique_ptr<MllpGateway>> open_mllp(const Surroundings& around) {
    if (!around.config.mllp) {
        return nullptr;
    }
    auto ends = std::make_unique<MllpEnds>();
    return ends->open(around).map([&]() -> std::unique_ptr<MllpGateway> { return std::move(ends); });
}

}  // namespace ferry::node
