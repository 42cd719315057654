// The object behind a ferry_message handle: fields, properties and body. A received message also refers to
// the receiver that settles it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/c_api/handles.hpp"
#include "common/amqp/body.hpp"
#include "common/amqp/message.hpp"

namespace ferry::client::abi {

struct ReceiverObject;

struct Property {
    std::string name;
    std::string encoded;
    std::string text;

    [[nodiscard]] amqp::Value value() const;
};

// Formats any value as readable text. Bytes that are not UTF-8 are in hexadecimal.
[[nodiscard]] std::string text_of(const amqp::Value& value);

struct MessageObject final : Object {
    using Handle = ferry_message;
    static constexpr const char* kind = "message";

    // Returns an unsettled message to its queue.
    ~MessageObject() override;

    void take_head(const amqp::Head& head);
    void take_annotations(const amqp::Value& annotations);
    void set_body(std::string bytes, amqp::BodyKind its_kind);
    void set_property(std::string name, std::string encoded);
    [[nodiscard]] Envelope to_envelope() const;
    [[nodiscard]] Body to_body() const;

    Envelope fields;  // without properties
    std::string encoded_id;
    std::string correlation_id;
    std::string key;
    // False for a received key: if forwarded, the message could look like a duplicate.
    bool sends_key = false;
    std::string file_name;
    std::vector<Property> properties;

    std::string body;  // if streamed: the bytes that have arrived and are not read yet
    amqp::BodyKind body_kind = amqp::BodyKind::none;
    std::size_t read_offset = 0;  // in `body`

    std::string sent_id;
    bool repeated = false;

    std::string origin;
    std::string topic;
    std::string dead_reason;
    std::string dead_address;
    std::uint32_t failed_deliveries = 0;

    std::weak_ptr<ReceiverObject> receiver;
    std::uint64_t number = 0;
    bool unsettled = false;
    bool streamed = false;
    bool stream_touched = false;
    std::uint64_t turn = 0;            // ReceiverObject::turn when this message was received
    std::uint64_t expected_bytes = 0;  // the body's size, if the node has given it
};

}  // namespace ferry::client::abi
