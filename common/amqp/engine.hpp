// AMQP 1.0 protocol engine (sans-I/O): one connection after SASL, for a server or a client. It takes and
// produces bytes, and owns the sessions and links. Qpid Proton does the framing and keeps the endpoint
// states. Proton sees only the frames that FrameGuard has admitted.
//
// Memory is bounded both ways. A peer that breaks the protocol or a limit is sent the reason, and the
// connection and its links end.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/amqp/flow_state.hpp"
#include "common/amqp/frame.hpp"
#include "common/amqp/link.hpp"
#include "common/base/time.hpp"

struct pn_connection_t;
struct pn_session_t;
struct pn_transport_t;

namespace ferry::amqp {

constexpr std::size_t max_sessions = 256;
constexpr std::size_t max_links = 1024;
// Limits on incoming bytes that have not been read yet. A session applies back pressure at about twice
// `session_window_bytes`. If its frames were small and become large, that may take 6 MiB more. A connection
// is closed above `max_unread_bytes`, which also counts the bytes given to Link::report_kept().
constexpr std::size_t session_window_bytes = 2 * mebibyte;
constexpr std::size_t max_unread_bytes = 76 * mebibyte;

// A client that desires this capability wants to be the only connection with its container id.
constexpr const char* sole_connection_capability = "sole-connection-for-container";

// The fields of the peer's open frame.
struct PeerOpen {
    std::string container_id;
    std::vector<std::string> desired_capabilities;
    std::string properties;  // an encoded map, if it has any
};

class Engine {
public:
    struct Options {
        Side side = Side::server;
        std::string container_id;
        std::vector<std::string> capabilities;
        // The longest silence allowed from the peer. The peer is asked for heartbeats at twice this rate.
        std::optional<Duration> idle_timeout;
        std::vector<std::pair<std::string, std::string>> properties;
        std::vector<std::string> desired_capabilities;
        // Server only: called before the client's open is answered. An error refuses the container id.
        std::function<Result<>(const PeerOpen&)> admit;
        // Server only: a message or an outcome of this transaction arrived on a link that the server had
        // closed.
        std::function<void(const std::string& transaction)> on_dropped;
    };

    explicit Engine(Options options);
    ~Engine();
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;

    // Removes whole frames from `input`.
    void receive(std::string& input);
    // Processes transfers that back pressure had held, and runs the idle timeouts. Call it after receive().
    void advance(Instant now);
    [[nodiscard]] std::optional<Instant> next_deadline() const;

    // Returns the bytes to send. Links accept no more bytes while output_full().
    [[nodiscard]] std::string take_output();
    // The first half of take_output(), for when the socket has no room.
    void gather_output();
    [[nodiscard]] bool output_full() const;
    [[nodiscard]] std::size_t output_bytes() const { return output_.size(); }
    // Makes output_full() true after about one frame, to save memory.
    void keep_output_small(bool small) { small_output_ = small; }
    // The bytes of messages that have arrived and are not passed on yet.
    [[nodiscard]] std::size_t unread_bytes() const;

    [[nodiscard]] bool opened() const { return opened_; }
    [[nodiscard]] std::string peer_container_id() const;
    // A text among the properties of the peer's open. Empty if there is none.
    [[nodiscard]] std::string peer_property(std::string_view name) const;
    // Set when the connection ends. The peer's close is answered only after every link has been closed.
    [[nodiscard]] const std::optional<Ending>& ending() const { return ending_; }
    // Check after take_output(): true if nothing more will be sent or received.
    [[nodiscard]] bool finished() const { return ending_ && output_finished_; }

    // For a server: a link that the peer has attached, to be accepted or refused.
    [[nodiscard]] std::shared_ptr<Link> poll_attach();
    // For a client: a link on a session of its own.
    [[nodiscard]] std::shared_ptr<Link> attach(bool sends, const std::string& address,
                                               const std::vector<std::string>& capabilities);

    [[nodiscard]] std::shared_ptr<Link> attach_receiver(const Source& source);
    // If `name` is empty, a link name is generated.
    [[nodiscard]] std::shared_ptr<Link> attach_terminus(bool sends, const Terminus& asked,
                                                        std::string name = {});

    // Whether messages that were sent in this transaction have yet to be read from their links.
    [[nodiscard]] bool has_unread_in(const std::string& transaction) const;

    void close();
    // Ends the connection now, without waiting for the peer.
    void abort(const Condition& why);

private:
    friend class Link;

    void route(const Frame& frame, bool follows_transfers);
    void route_transfer(Session& session, const Frame& transfer);
    void release_transfers(Session& session, bool all);
    // Gives Proton one frame, so that each is judged before it sees the next. False once the connection has
    // ended.
    bool feed(std::string_view bytes);
    void follow_frame_size(Session& session, std::size_t bytes);
    void feed_transfer(Session& session, std::uint32_t handle, std::string_view frame);
    void feed_flow(Session& session, const Frame& flow);
    void answer_flows();
    void check_transport();
    void on_frame(const Frame& frame, Session* session);
    void on_open();
    void open();
    void on_begin(const Frame& begin);
    void on_attach(Session& session, std::uint32_t handle);
    void on_disposition();
    Session& add_session(pn_session_t* session);
    void end_links(const Ending& ending);
    void check_limits();
    void pump();
    void reap();
    void reap_links(Session& session);

    Options options_;
    FrameGuard guard_;
    pn_connection_t* connection_;
    pn_transport_t* transport_;
    std::list<Session> sessions_;
    std::deque<std::shared_ptr<Link>> attached_;
    std::uint64_t links_made_ = 0;
    std::size_t extra_window_frames_ = 0;  // of all sessions
    FlowState flow_state_;                 // of a server
    bool flows_owed_ = false;
    std::string output_;
    std::optional<Instant> tick_due_;
    std::optional<Ending> ending_;
    bool small_output_ = false;
    bool header_seen_ = false;
    bool opened_ = false;
    bool output_finished_ = false;
};

}  // namespace ferry::amqp
