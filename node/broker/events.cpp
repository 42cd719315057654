#include "node/broker/events.hpp"

#include <nlohmann/json.hpp>

#include "amqp/message.hpp"
#include "base/units.hpp"

namespace ferry::broker {

Bytes event_message(const Event& event, const Context& context) {
    nlohmann::ordered_json line{{"event", event.name},
                                {"node", context.node},
                                {"time", format_time(context.now.wall)},
                                {"text", event.text}};
    for (const auto& detail : event.details) {
        std::visit([&](const auto& value) { line[detail.first] = value; }, detail.second);
    }
    return Bytes(
        amqp::text_message(line.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace)));
}

}  // namespace ferry::broker
