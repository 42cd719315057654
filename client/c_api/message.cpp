// A message's fields and its body in memory.
#include "client/c_api/message.hpp"

#include "client/c_api/objects.hpp"
#include "common/amqp/codes.hpp"
#include "common/amqp/writer.hpp"
#include "common/base/text.hpp"
#include "common/io/folder/names.hpp"

namespace ferry::client::abi {
namespace {

constexpr std::size_t max_key_bytes = 255;

// Sanitizes a sender's file name: the result is one path component that is safe on any system.
std::string harmless_file_name(std::string_view sent) {
    constexpr std::size_t max_name_bytes = 240;
    std::string name;
    for (sent.remove_prefix(sent.find_last_of("/\\") + 1); !sent.empty() && name.size() < max_name_bytes;) {
        const std::string_view before = sent;
        const auto character = take_character(sent);
        const bool harmful = !character || is_control(*character) ||
                             std::u32string_view(U":*?\"<>|").find(*character) != std::u32string_view::npos;
        name += harmful ? "_" : before.substr(0, before.size() - sent.size());
    }
    // The name must not be "..", a hidden file, or one of Ferry's own temporary files.
    if (name.starts_with('.')) {
        name[0] = '_';
    }
    return name;
}

std::string* settable_text(MessageObject& message, std::int32_t field) {
    switch (field) {
        case FERRY_FIELD_ID:
            return &message.fields.id;
        case FERRY_FIELD_CORRELATION_ID:
            return &message.correlation_id;
        case FERRY_FIELD_REPLY_TO:
            return &message.fields.reply_to;
        case FERRY_FIELD_SUBJECT:
            return &message.fields.subject;
        case FERRY_FIELD_CONTENT_TYPE:
            return &message.fields.content_type;
        case FERRY_FIELD_GROUP:
            return &message.fields.group;
        case FERRY_FIELD_KEY:
            return &message.key;
        case FERRY_FIELD_FILE_NAME:
            return &message.file_name;
        default:
            return nullptr;
    }
}

const std::string& readable_text(MessageObject& message, std::int32_t field) {
    switch (field) {
        case FERRY_FIELD_SENT_ID:
            return message.sent_id;
        case FERRY_FIELD_ORIGIN:
            return message.origin;
        case FERRY_FIELD_TOPIC:
            return message.topic;
        case FERRY_FIELD_DEAD_REASON:
            return message.dead_reason;
        case FERRY_FIELD_DEAD_ADDRESS:
            return message.dead_address;
        default:
            if (const std::string* text = settable_text(message, field)) {
                return *text;
            }
            raise(FERRY_INVALID, "{} is not a field that has a text", field);
    }
}

void set_text_field(MessageObject& message, std::int32_t field, std::string text) {
    std::string* place = settable_text(message, field);
    if (place == nullptr) {
        raise(FERRY_INVALID, "{} is not a field that can be set to a text", field);
    }
    const auto is_ascii = [](unsigned char letter) { return letter < 0x80; };
    if (field == FERRY_FIELD_ID) {
        message.encoded_id.clear();
    } else if (field == FERRY_FIELD_CORRELATION_ID) {
        message.fields.encoded_correlation_id = text.empty() ? "" : amqp::Writer().string(text).take();
    } else if (field == FERRY_FIELD_REPLY_TO && !text.empty()) {
        need(check_send_address(text));
    } else if (field == FERRY_FIELD_CONTENT_TYPE && !std::ranges::all_of(text, is_ascii)) {
        raise(FERRY_INVALID, "a content type is ASCII, such as text/plain");
    } else if (field == FERRY_FIELD_KEY) {
        if (text.size() > max_key_bytes) {
            raise(FERRY_INVALID, "a key may take {} bytes at most", max_key_bytes);
        }
        message.sends_key = !text.empty();
    } else if (field == FERRY_FIELD_FILE_NAME) {
        // A received path property would take precedence over the new name.
        std::erase_if(message.properties,
                      [](const Property& property) { return property.name == io::filepath_property; });
    }
    *place = std::move(text);
}

void set_number_field(Envelope& fields, std::int32_t field, std::int64_t number) {
    const auto span = [&](const char* name) {
        return number_argument(number, 0, max_duration / 1ms, name) == 0 ? Timeout() : number * 1ms;
    };
    switch (field) {
        case FERRY_FIELD_PRIORITY:
            fields.priority =
                static_cast<Priority>(number_argument(number, 0, highest_priority, "the priority"));
            break;
        case FERRY_FIELD_PERSISTENT:
            fields.persistent = flag_argument(number, "FERRY_FIELD_PERSISTENT");
            break;
        case FERRY_FIELD_TIME_TO_LIVE:
            fields.time_to_live = span("the time to live");
            break;
        case FERRY_FIELD_DELAY:
            fields.delay = span("the delay");
            break;
        default:
            raise(FERRY_INVALID, "{} is not a field that can be set to a number", field);
    }
}

std::int64_t number_field(const MessageObject& message, std::int32_t field) {
    static_assert(static_cast<int>(amqp::BodyKind::text) == FERRY_BODY_TEXT &&
                  static_cast<int>(amqp::BodyKind::data) == FERRY_BODY_BYTES &&
                  static_cast<int>(amqp::BodyKind::structured) == FERRY_BODY_AMQP);
    switch (field) {
        case FERRY_FIELD_PRIORITY:
            return message.fields.priority;
        case FERRY_FIELD_PERSISTENT:
            return message.fields.persistent ? 1 : 0;
        case FERRY_FIELD_TIME_TO_LIVE:
            return message.fields.time_to_live.value_or(Duration()) / 1ms;
        case FERRY_FIELD_DELAY:
            return message.fields.delay.value_or(Duration()) / 1ms;
        case FERRY_FIELD_FAILED_DELIVERIES:
            return message.failed_deliveries;
        case FERRY_FIELD_BODY_KIND:
            return static_cast<std::int64_t>(message.body_kind);
        case FERRY_FIELD_STREAMED:
            return message.streamed ? 1 : 0;
        case FERRY_FIELD_REPEATED:
            return message.repeated ? 1 : 0;
        default:
            raise(FERRY_INVALID, "{} is not a field that has a number", field);
    }
}

void need_body_in_memory(const MessageObject& message) {
    if (message.streamed) {
        raise(FERRY_TOO_LARGE,
              "the body is above the receiver's FERRY_OPTION_MEMORY_LIMIT; take it with ferry_message_save() "
              "or "
              "ferry_message_read_body()");
    }
}

}  // namespace

MessageObject::~MessageObject() {
    if (const auto from = unsettled ? receiver.lock() : nullptr) {
        from->receiver->put_back(number);
    }
}

void MessageObject::take_head(const amqp::Head& head) {
    std::array<amqp::Value, amqp::property::group_id + 1> said;
    head.properties.read_fields(said);
    const amqp::Value& correlation = said[amqp::property::correlation_id];
    const amqp::Header header = head.header();
    fields = {.priority = std::min(header.priority, highest_priority),
              .time_to_live = header.ttl_ms ? Timeout(*header.ttl_ms * 1ms) : std::nullopt,
              .id = text_of(said[amqp::property::message_id]),
              .persistent = header.durable,
              .group = text_of(said[amqp::property::group_id]),
              .subject = text_of(said[amqp::property::subject]),
              .content_type = text_of(said[amqp::property::content_type]),
              .reply_to = text_of(said[amqp::property::reply_to]),
              .encoded_correlation_id = correlation.is_null() ? "" : std::string(correlation.encoded())};
    encoded_id = fields.id.empty() ? "" : said[amqp::property::message_id].encoded();
    correlation_id = text_of(correlation);
    failed_deliveries = header.delivery_count;
    take_annotations(head.annotations);

    const std::vector<amqp::Value> pairs = head.application_properties.items();
    for (std::size_t index = 0; index + 1 < pairs.size(); index += 2) {
        const std::string name = text_of(pairs[index]);
        const amqp::Value& value = pairs[index + 1];
        if (name == amqp::key_property) {
            key = text_of(value);
        } else if (name == io::filename_property) {
            file_name = harmless_file_name(value.type() == amqp::Type::binary ? value.bytes()
                                                                              : value.text().value_or(""));
        } else if (name != amqp::receipts_property && name != amqp::receipt_to_property) {
            properties.push_back({name, std::string(value.encoded()), text_of(value)});
        }
    }
}

void MessageObject::take_annotations(const amqp::Value& annotations) {
    const std::vector<amqp::Value> pairs = annotations.items();
    for (std::size_t index = 0; index + 1 < pairs.size(); index += 2) {
        const std::string_view name = pairs[index].text().value_or("");
        const amqp::Value& value = pairs[index + 1];
        if (name == amqp::origin_annotation) {
            origin = text_of(value);
        } else if (name == amqp::topic_annotation) {
            topic = text_of(value);
        } else if (name == amqp::dead_reason_annotation) {
            dead_reason = text_of(value);
        } else if (name == amqp::dead_address_annotation) {
            dead_address = text_of(value);
        } else if (name == amqp::body_bytes_annotation) {
            // The node's figure includes each section's header, which takes 8 bytes for up to 4 GiB.
            const std::uint64_t bytes = value.unsigned_integer().value_or(0);
            expected_bytes = minus(bytes, 8 * (bytes / (std::uint64_t{UINT32_MAX} + 9) + 1));
        }
    }
}

void MessageObject::set_body(std::string bytes, amqp::BodyKind its_kind) {
    body = std::move(bytes);
    body_kind = its_kind;
    read_offset = 0;
    streamed = false;
}

Envelope MessageObject::to_envelope() const {
    Envelope envelope = fields;
    for (const Property& property : properties) {
        envelope.typed_properties.emplace_back(property.name, property.encoded);
    }
    if (sends_key) {
        envelope.properties.emplace_back(amqp::key_property, key);
    }
    if (!file_name.empty()) {
        envelope.properties.emplace_back(io::filename_property, file_name);
    }
    return envelope;
}

Body MessageObject::to_body() const {
    need_body_in_memory(*this);
    switch (body_kind) {
        case amqp::BodyKind::text:
            return text_body(body);
        case amqp::BodyKind::data:
            return data_body(body);
        case amqp::BodyKind::structured:
            return {body};
        case amqp::BodyKind::none:
            break;
    }
    return {amqp::Writer().described(amqp::section::value).null().take()};
}

}  // namespace ferry::client::abi

using namespace ferry::client::abi;

ferry_status FERRY_CALL ferry_message_new(ferry_message** message) {
    return call([&] {
        auto& made = output(message, "message");
        made = hand_out(std::make_shared<MessageObject>());
    });
}

ferry_status FERRY_CALL ferry_message_free(ferry_message* message) {
    return call([&] { take<MessageObject>(message); });
}

ferry_status FERRY_CALL ferry_message_set_text(ferry_message* message, int32_t field, const char* text) {
    return call([&] {
        const Use<MessageObject> used(message);
        set_text_field(*used, field, text_argument(text, "the text"));
    });
}

ferry_status FERRY_CALL ferry_message_set_number(ferry_message* message, int32_t field, int64_t number) {
    return call([&] { set_number_field(Use<MessageObject>(message)->fields, field, number); });
}

ferry_status FERRY_CALL ferry_message_get_text(ferry_message* message, int32_t field, const char** text) {
    return call([&] {
        auto& found = output(text, "text");
        found = readable_text(*Use<MessageObject>(message), field).c_str();
    });
}

ferry_status FERRY_CALL ferry_message_get_number(ferry_message* message, int32_t field, int64_t* number) {
    return call([&] {
        auto& found = output(number, "number");
        found = number_field(*Use<MessageObject>(message), field);
    });
}

ferry_status FERRY_CALL ferry_message_set_body_text(ferry_message* message, const char* text) {
    return call([&] {
        const Use<MessageObject> used(message);
        std::string body = text_argument(text, "the text");
        number_argument(std::ssize(body), 0, INT32_MAX, "the text's size");
        used->set_body(std::move(body), ferry::amqp::BodyKind::text);
    });
}

ferry_status FERRY_CALL ferry_message_set_body(ferry_message* message, const void* bytes, int32_t size) {
    return call([&] {
        const Use<MessageObject> used(message);
        number_argument(size, 0, bytes == nullptr ? 0 : INT32_MAX,
                        bytes == nullptr ? "the size of NULL" : "the size");
        used->set_body(size == 0 ? "" : std::string(static_cast<const char*>(bytes), size),
                       ferry::amqp::BodyKind::data);
    });
}

ferry_status FERRY_CALL ferry_message_get_body(ferry_message* message, const void** bytes, int32_t* size) {
    return call([&] {
        output_if_wanted(size, 0);
        auto& found = output(bytes, "bytes");
        const Use<MessageObject> used(message);
        need_body_in_memory(*used);
        found = used->body.c_str();
        output_if_wanted(size, static_cast<int32_t>(used->body.size()));
    });
}
