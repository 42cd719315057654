// An AMQP link (sender or receiver) of an Engine, with credit-based flow control and settlement. A link has
// no callbacks: its owner polls it after the engine has taken input.
//
// A link may outlive its connection. Every call is then harmless, and ending() says what happened.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/amqp/condition.hpp"
#include "common/amqp/disposition.hpp"
#include "common/amqp/terminus.hpp"
#include "common/base/bytes.hpp"
#include "common/base/sequence_map.hpp"

struct pn_delivery_t;
struct pn_link_t;

namespace ferry::amqp {

class Engine;
struct Frame;
struct LinkFlow;
struct Session;

// Where requests for a node's management go, and where the replies come from.
constexpr std::string_view management_address = "sys.management";
// Marks a reply as an error. The property's value names the condition, and the body is the error's text.
constexpr std::string_view management_error_property = "error";
// With this capability on its target, a link's messages get the state `received` once committed, and
// their outcome only once they have arrived or become dead letters.
constexpr std::string_view await_arrival_capability = "ferry-await-arrival";
// With this capability, a message that repeats an idempotency key gets `modified` instead of `accepted`.
constexpr std::string_view tell_repeats_capability = "ferry-tell-repeats";
// With this capability, a message to a topic that no subscription takes is `rejected` with
// condition::unrouted instead of `accepted`.
constexpr std::string_view tell_unrouted_capability = "ferry-tell-unrouted";
// Deduplication by sequence number. With this capability, the link's name identifies the sender across
// reconnections, and a delivery tag may end in a serial number. The node stores each number only once. When
// the link closes, the node sends outcomes for the messages that it has stored, and drops the rest.
constexpr std::string_view serial_numbers_capability = "ferry-serial-numbers";
// The deduplication window: a number this far below the highest stored number counts as a duplicate.
constexpr std::uint64_t serial_number_span = 4096;
// A property of the node's open frame: how long it remembers duplicates, such as "86400000ms".
constexpr std::string_view key_lifetime_property = "ferry-key-lifetime";

// How the peer, or the loss of the connection, ended a link or a connection.
struct Ending {
    bool orderly = false;  // the peer closed it, with no error
    Condition error;
    bool for_good = false;  // the peer closed this link, and did not only detach it
};

// Numbers a link's messages, from zero.
using TransferId = std::uint64_t;

// The next bytes of an incoming message.
struct Part {
    TransferId id = 0;
    Bytes bytes;
    bool last = false;
    bool aborted = false;     // with `last`: discard the message
    bool presettled = false;  // with `last`: the sender wants no outcome
    std::optional<std::string> transaction;
    std::uint64_t serial = 0;  // the second half of a tag of 16 bytes
};

class Link {
public:
    Link(Engine& engine, Session& session, pn_link_t* link);
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;

    [[nodiscard]] bool sends() const { return sends_; }
    [[nodiscard]] const std::string& name() const { return name_; }
    // Nothing until the peer has attached.
    [[nodiscard]] const std::optional<Terminus>& terminus() const { return terminus_; }
    // Set as soon as the peer detaches, or ends the session or connection. The peer gets its answer
    // only after close().
    [[nodiscard]] const std::optional<Ending>& ending() const { return ending_; }

    // A server answers an attach with accept() or refuse(). `honoured` is the part of the requested terminus
    // that the server supports.
    void accept(const Terminus& honoured);
    void refuse(const Condition& why);
    // For a client's durable source this only detaches, because closing would delete the subscription.
    void close(const Condition& why = {});

    // Once accepted: the peer has asked that messages be settled as they are sent, with no outcomes.
    [[nodiscard]] bool presettles() const { return presettles_; }
    // How many more messages may begin.
    [[nodiscard]] std::uint64_t credit() const;
    // Gives a message's outcome and forgets it. An unknown id is ignored. A message that is still
    // coming in has its outcome sent now, and is settled at its end.
    void settle(TransferId id, const Disposition& outcome);

    // Receiving. grant() adds link credit. Unread parts apply back pressure to all senders of the session. A
    // sender of pre-settled messages gets only as much credit as the session window can cover.
    void grant(std::uint64_t messages);
    [[nodiscard]] std::optional<Part> read();
    [[nodiscard]] bool readable() const { return !parts_.empty(); }
    // Messages that have begun, and whose last part has not been read.
    [[nodiscard]] std::uint64_t unread_messages() const { return unread_messages_; }
    // Reports how many bytes the owner has read and still holds. They count towards `max_unread_bytes`.
    void report_kept(std::size_t bytes) { kept_bytes_ = bytes; }
    void report_received(TransferId id);
    // Whether a message of this transaction has begun to come, and its last part has not been read.
    [[nodiscard]] bool has_unread_in(const std::string& transaction) const;
    // Asks the sender to send what it has now, and to give back the rest of the credit.
    void drain();

    // Sending: begin(), write() until all is taken, then end() or abort().
    [[nodiscard]] bool can_begin();
    TransferId begin(const std::optional<std::string>& transaction = std::nullopt, std::uint64_t serial = 0);
    // Takes as many bytes as there is room for, and returns their number.
    [[nodiscard]] std::size_t write(std::string_view bytes);
    void end();
    void abort();
    [[nodiscard]] std::optional<std::uint64_t> peer_max_message_bytes() const;
    // Returns the peer's latest disposition for a message, lowest id first.
    [[nodiscard]] std::optional<std::pair<TransferId, Disposition>> poll_disposition();
    // If the peer has asked for a drain, gives back the remaining credit.
    void answer_drain();

private:
    friend class Engine;

    void on_attach();
    void on_detach();
    void on_end(const Ending& ending);
    // False if the peer has sent without credit.
    [[nodiscard]] bool on_transfer();
    // For receiver settle mode `second`: settles the message if the sender has settled it.
    void on_settled_first(pn_delivery_t* delivery);
    // Called before Proton sees the peer's flow frame. Returns a corrected credit for Proton, if one is
    // needed.
    [[nodiscard]] std::optional<std::uint32_t> before_flow(const Frame& flow);
    [[nodiscard]] bool owes_flow() const { return (echo_owed_ || drain_owed_) && usable() && !ending_; }
    // Returns nothing if no flow frame is owed, or if queued messages must be sent first.
    [[nodiscard]] std::optional<LinkFlow> owed_flow() const;
    void widen_window();
    void on_flow();
    void on_disposition(pn_delivery_t* delivery);
    void keep(Part&& part);
    void report_dropped(const std::optional<std::string>& transaction) const;
    void forget(TransferId id);
    // Separates this link from the engine, which then frees Proton's link.
    void disconnect();
    [[nodiscard]] bool usable() const { return link_ != nullptr && !closed_; }
    [[nodiscard]] bool congested();

    Engine* engine_;
    Session* session_;
    pn_link_t* link_;
    bool sends_;
    std::string name_;
    bool presettles_ = false;
    bool peer_presettles_ = false;  // the peer has sent a pre-settled message, whatever its mode
    bool settles_second_ = false;
    bool keeps_source_ = false;
    bool closed_ = false;
    bool peer_detached_ = false;
    std::optional<Terminus> terminus_;
    std::optional<Ending> ending_;

    TransferId next_id_ = 0;
    pn_delivery_t* current_ = nullptr;  // the message that is half sent or half received
    SequenceMap<TransferId, pn_delivery_t*> unsettled_;
    std::map<TransferId, Disposition> dispositions_;

    std::deque<pn_delivery_t*> unconfirmed_;  // outcome sent; waiting for the sender to settle first

    // From the peer's latest flow: a receiver's count plus its credit, or a sender's count.
    std::uint32_t peer_count_ = 0;
    bool echo_owed_ = false;
    bool drain_owed_ = false;

    std::uint64_t granted_ = 0;
    std::uint64_t unread_messages_ = 0;
    std::size_t kept_bytes_ = 0;
    bool settle_current_ = false;
    std::optional<std::string> current_transaction_;
    std::deque<Part> parts_;
};

}  // namespace ferry::amqp
