// One connection to a listener. It takes a message at a time, and answers only once that is committed or
// refused.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "node/clients.hpp"
#include "node/inflow.hpp"
#include "node/mllp/framing.hpp"
#include "node/mllp/header.hpp"
#include "node/mllp/listener.hpp"
#include "node/submission.hpp"

namespace ferry::node::mllp {

class Inbound final : public Roster::Member, private Clients::Member {
public:
    Inbound(Roster::Wake wake, Listener& listener, std::unique_ptr<io::Stream> stream);

    [[nodiscard]] bool step(Now now) override;
    [[nodiscard]] std::optional<Instant> next_deadline() const override {
        return sooner(deadline_, leave_at_);
    }

    // Instant::max() while it has a message under way.
    [[nodiscard]] Instant idle_since() const {
        return message_ || !inflow_.empty() ? Instant::max() : last_active_;
    }
    void dismiss();
    [[nodiscard]] const std::string& peer_address() const { return stream_->peer_address(); }

private:
    // Of all of a message's bytes, however they were split.
    class Fingerprint {
    public:
        void add(std::string_view bytes);
        [[nodiscard]] std::string text() const;

    private:
        std::string block_;
        std::uint64_t first_ = 1;
        std::uint64_t second_ = 2;
    };

    struct Message {
        std::string start;
        std::uint64_t size = 0;
        Fingerprint fingerprint;
        std::optional<Spool> spool;  // none: it will be refused
        std::optional<Error> problem;
        bool whole = false;
        bool wants_answer = true;  // if it is stored
        std::optional<Submission> submission;
    };

    [[nodiscard]] std::string_view protocol() const override { return "mllp"; }
    [[nodiscard]] ClientStatus describe() const override {
        return {.address = peer_address(), .sends_to = {listener_.settings().to}};
    }
    void disconnect() override { dismiss(); }

    [[nodiscard]] Result<> read_frame(Now now);
    void keep(std::string_view bytes);
    void submit(Now now);
    [[nodiscard]] Result<> answer(const Result<>& outcome, Now now);
    [[nodiscard]] Result<bool> keep_watch(Now now);

    Roster::Wake wake_;
    Listener& listener_;
    std::unique_ptr<io::Stream> stream_;
    Inflow inflow_;
    Deframer deframer_;
    Instant last_active_;
    std::optional<Instant> deadline_;  // for the peer's next bytes, or for its taking ours
    std::optional<Instant> leave_at_;
    bool dismissed_ = false;
    std::unique_ptr<Message> message_;
};

}  // namespace ferry::node::mllp
