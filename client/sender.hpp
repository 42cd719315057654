// Sends messages to one address, without waiting for each: receipts follow as the node answers.
//
// Only a receipt says that a message is safe. One that has none when the sender ends may or may not
// have been committed.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "amqp/link.hpp"
#include "client/connection.hpp"

namespace ferry::client {

// Empty texts are left out.
struct Envelope {
    Priority priority = default_priority;
    std::optional<Duration> time_to_live;
    std::vector<std::pair<std::string, std::string>> properties;
    std::vector<std::pair<std::string, std::string>> typed_properties;  // from amqp/typed_text.hpp
    std::string id;  // empty: the sender's id_of() its number
    bool persistent = true;
    std::optional<Duration> delay;
    std::string group;
    std::string subject;
    std::string content_type;
    std::string reply_to;
    std::string correlation_id;
};

struct Receipt {
    enum class Kind {
        committed,
        refused,
        arrived,  // these two follow `committed`, if the sender awaits arrival
        dead,
    };
    std::uint64_t number = 0;  // counts the sender's messages from zero
    Kind kind = Kind::committed;
    Error error;            // why it was refused, or became a dead letter
    bool repeated = false;  // its key had been used; with await_arrival, only `arrived` is sure to tell
};

// It dies before its connection.
class Sender {
public:
    struct Options {
        bool await_arrival = false;
        Timeout timeout;                                 // the longest wait for room or for a receipt
        std::function<void(const Receipt&)> on_receipt;  // called inside the sender's own calls
        bool tell_repeats = false;
        std::function<void()> on_idle;  // called every few seconds of a wait; it may use the connection
    };

    [[nodiscard]] static Result<std::unique_ptr<Sender>> open(Connection& connection,
                                                              const std::string& address, Options options);
    Sender(Wire& wire, std::shared_ptr<amqp::Link> link, Options options);
    ~Sender();
    Sender(const Sender&) = delete;
    Sender& operator=(const Sender&) = delete;

    // A string body, or a binary one if the text is not UTF-8. Returns the message's id.
    [[nodiscard]] Result<std::string> send_text(const Envelope& envelope, std::string_view text);

    // A binary body of any size: begin(), write() exactly `size` bytes, then end(); or abort().
    // After an error the message has been aborted.
    [[nodiscard]] Result<std::string> begin(const Envelope& envelope, std::uint64_t size);
    [[nodiscard]] Result<> write(std::string_view bytes);
    void end();
    void abort();

    // Sends what is gathered and takes in receipts, without waiting.
    [[nodiscard]] Result<> poll();
    // Waits for every message's last receipt. The error may be the first refusal.
    [[nodiscard]] Result<> flush();
    // Takes in the last receipts. The node drops what it was still holding back.
    Result<> close(Timeout timeout);

    [[nodiscard]] std::string id_of(std::uint64_t number) const;

private:
    [[nodiscard]] Result<std::string> start(const Envelope& envelope, std::string_view body);
    [[nodiscard]] Result<> put(std::string_view bytes);
    [[nodiscard]] Result<> wait_for(const std::function<bool()>& done);
    bool take_receipts();
    void report(std::uint64_t number, Receipt::Kind kind, const Error& error = {}, bool repeated = false);

    Wire& wire_;
    std::shared_ptr<amqp::Link> link_;
    Options options_;
    std::string topic_;  // the address, if it is one: a subscriber to a pattern reads it from `to`
    std::string id_prefix_;
    std::uint64_t begun_ = 0;
    std::map<std::uint64_t, bool> open_;  // messages without a last receipt, and whether each is committed
    std::optional<Error> first_failure_;

    bool writing_ = false;
    std::optional<Error> refused_midway_;
    std::uint64_t left_in_body_ = 0;
    std::uint64_t left_in_section_ = 0;
};

}  // namespace ferry::client
