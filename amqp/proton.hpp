// What engine.cpp and link.cpp share. No other file includes this one, or Proton.
#pragma once

#include <proton/engine.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "amqp/condition.hpp"
#include "amqp/link.hpp"

namespace ferry::amqp {

// Proton keeps each delivery's largest buffer until the connection ends, so incoming bytes never wait
// inside it. They move to their link at once, and when too many are unread, further transfers wait here
// as raw frames. Proton has not seen those, so it does not reopen the window, and the peer stops.
struct Session {
    pn_session_t* session = nullptr;
    std::optional<std::uint16_t> peer_channel;
    std::vector<std::shared_ptr<Link>> links;
    std::size_t unread_bytes = 0;
    std::deque<std::string> held_transfers;
    std::size_t held_bytes = 0;
    bool peer_ended = false;
};

// What a waiting part or frame costs besides its bytes.
constexpr std::size_t bookkeeping_bytes = 96;

inline std::string text_of(const char* text) {
    return text == nullptr ? "" : text;
}

inline Condition read_condition(pn_condition_t* condition) {
    return {text_of(pn_condition_get_name(condition)), text_of(pn_condition_get_description(condition))};
}

inline void write_condition(pn_condition_t* target, const Condition& condition) {
    if (!condition.name.empty()) {
        pn_condition_set_name(target, condition.name.c_str());
        pn_condition_set_description(target, condition.description.c_str());
    }
}

inline Ending peer_ending(pn_condition_t* condition) {
    return {.orderly = !pn_condition_is_set(condition), .error = read_condition(condition)};
}

inline void write_symbols(pn_data_t* data, const std::vector<std::string>& symbols) {
    if (symbols.empty()) {
        return;
    }
    pn_data_put_array(data, false, PN_SYMBOL);
    pn_data_enter(data);
    for (const std::string& symbol : symbols) {
        pn_data_put_symbol(data, pn_bytes(symbol.size(), symbol.data()));
    }
    pn_data_exit(data);
}

}  // namespace ferry::amqp
