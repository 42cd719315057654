// Adapter for Qpid Proton's C API, private to the sources of Engine and Link. No other file includes this
// header, or Proton.
#pragma once

// For pn_work_head(), which finds the deliveries that a disposition has changed.
#define PN_USE_DEPRECATED_API 1
#include <proton/engine.h>
#include <proton/object.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/amqp/condition.hpp"
#include "common/amqp/flow_state.hpp"
#include "common/amqp/link.hpp"

namespace ferry::amqp {

struct HeldTransfer {
    std::string frame;
    std::uint32_t handle = 0;
    std::optional<std::string> transaction;
};

// An AMQP session, with back pressure through its window. Proton keeps each delivery's largest buffer until
// the connection ends, so incoming bytes are moved out of Proton to their link at once. When too many bytes
// are unread, further transfers wait here as raw frames. Proton has not seen those frames, so it does not
// reopen the window, and the peer stops sending.
struct Session {
    pn_session_t* session = nullptr;
    std::optional<std::uint16_t> peer_channel;
    std::vector<std::shared_ptr<Link>> links;
    std::map<std::uint32_t, Link*> by_peer_handle;  // the links that the peer has attached and not detached
    std::size_t unread_bytes = 0;
    std::deque<HeldTransfer> held_transfers;
    std::size_t held_bytes = 0;
    std::size_t window_bytes = 0;
    std::size_t extra_window_frames = 0;  // while its frames are small
    bool peer_ended = false;
    PeerSession peer;
    bool echo_owed = false;

    // The peer hears of the window with the next flow frame.
    void apply_window() const {
        pn_session_set_incoming_capacity(session, window_bytes + extra_window_frames * max_frame_bytes);
    }
};

// The memory overhead that is counted for each waiting part or frame.
constexpr std::size_t bookkeeping_bytes = 96;

inline std::string text_of(const char* text) {
    return text == nullptr ? "" : text;
}

[[nodiscard]] Condition read_condition(pn_condition_t* condition);
void write_condition(pn_condition_t* target, const Condition& condition);

inline Ending peer_ending(pn_condition_t* condition) {
    return {.orderly = !pn_condition_is_set(condition), .error = read_condition(condition)};
}

// Convert between Proton's pn_data_t and encoded AMQP values.
[[nodiscard]] std::string encoding_of(pn_data_t* data);
void write_encoded(pn_data_t* data, std::string_view encoded);

[[nodiscard]] std::vector<std::string> read_symbols(pn_data_t* data);
void write_symbols(pn_data_t* data, const std::vector<std::string>& symbols);

[[nodiscard]] Terminus read_terminus(pn_terminus_t* terminus);
void write_terminus(pn_terminus_t* target, const Terminus& terminus);

[[nodiscard]] Disposition read_remote_state(pn_delivery_t* delivery);
void write_local_state(pn_delivery_t* delivery, const Disposition& state);

}  // namespace ferry::amqp
