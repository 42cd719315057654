// An event as the message that `sys.events` holds: one line of JSON.
#pragma once

#include "base/bytes.hpp"
#include "base/context.hpp"

namespace ferry::broker {

[[nodiscard]] Bytes event_message(const Event& event, const Context& context);

}  // namespace ferry::broker
