// A message's application properties.
#include "client/c_api/message.hpp"
#include "common/amqp/writer.hpp"
#include "common/base/text.hpp"
#include "common/io/folder/names.hpp"

namespace ferry::client::abi {
namespace {

std::string hexadecimal(std::string_view bytes) {
    std::string text;
    for (const unsigned char byte : bytes) {
        text += fmt::format("{:02x}", byte);
    }
    return text;
}

std::optional<std::int64_t> whole_number_in(const amqp::Value& value) {
    const auto natural =
        value.type() == amqp::Type::unsigned_integer ? value.unsigned_integer() : std::nullopt;
    return natural && *natural <= INT64_MAX ? static_cast<std::int64_t>(*natural) : value.signed_integer();
}

std::int32_t property_type_of(const amqp::Value& value) {
    if (value.text()) {
        return FERRY_PROPERTY_TEXT;
    }
    if (whole_number_in(value)) {
        return FERRY_PROPERTY_NUMBER;
    }
    if (value.floating()) {
        return FERRY_PROPERTY_REAL;
    }
    return value.boolean() ? FERRY_PROPERTY_FLAG : FERRY_PROPERTY_OTHER;
}

std::vector<Property>::iterator find_property(MessageObject& message, const char* name) {
    const std::string wanted = bytes_argument(name, "the name");
    const auto found = std::ranges::find(message.properties, wanted, &Property::name);
    if (found == message.properties.end()) {
        raise(FERRY_NOT_FOUND, "the message has no property {}", quote(wanted));
    }
    return found;
}

template <class Encode>
ferry_status set_encoded_property(ferry_message* message, const char* name, const Encode& encode) {
    return call([&] {
        const Use<MessageObject> used(message);
        std::string given = text_argument(name, "the name");
        if (given.empty()) {
            raise(FERRY_INVALID, "a property needs a name");
        }
        if (given == amqp::key_property || given == io::filename_property) {
            raise(FERRY_INVALID, "{} is set as {}", given,
                  given == amqp::key_property ? "FERRY_FIELD_KEY" : "FERRY_FIELD_FILE_NAME");
        }
        used->set_property(std::move(given), encode());
    });
}

}  // namespace

std::string text_of(const amqp::Value& value) {
    if (value.is_null()) {
        return {};
    }
    if (const auto text = value.text()) {
        return is_utf8(*text) ? std::string(*text) : printable(*text);
    }
    if (const auto flag = value.boolean()) {
        return *flag ? "true" : "false";
    }
    if (const auto natural = value.unsigned_integer()) {
        return std::to_string(*natural);
    }
    if (const auto whole = value.signed_integer()) {
        return std::to_string(*whole);
    }
    if (const auto real = value.floating()) {
        return fmt::format("{}", *real);
    }
    std::string text = hexadecimal(value.bytes());
    if (value.type() == amqp::Type::uuid) {
        for (const std::size_t place : {20, 16, 12, 8}) {
            text.insert(place, 1, '-');
        }
    }
    return text;
}

amqp::Value Property::value() const {
    std::string_view bytes = encoded;
    return amqp::take_value(bytes).value_or(amqp::Value());
}

void MessageObject::set_property(std::string name, std::string encoded) {
    const auto found = std::ranges::find(properties, name, &Property::name);
    Property& property = found == properties.end() ? properties.emplace_back() : *found;
    property = {std::move(name), std::move(encoded)};
    property.text = text_of(property.value());
}

}  // namespace ferry::client::abi

using namespace ferry::client::abi;

ferry_status FERRY_CALL ferry_property_set_text(ferry_message* message, const char* name, const char* text) {
    return set_encoded_property(
        message, name, [&] { return ferry::amqp::Writer().string(text_argument(text, "the text")).take(); });
}

ferry_status FERRY_CALL ferry_property_set_number(ferry_message* message, const char* name, int64_t number) {
    return set_encoded_property(message, name,
                                [&] { return ferry::amqp::Writer().signed_long(number).take(); });
}

ferry_status FERRY_CALL ferry_property_set_real(ferry_message* message, const char* name, double real) {
    return set_encoded_property(message, name, [&] { return ferry::amqp::Writer().floating(real).take(); });
}

ferry_status FERRY_CALL ferry_property_set_flag(ferry_message* message, const char* name, int32_t flag) {
    return set_encoded_property(
        message, name, [&] { return ferry::amqp::Writer().boolean(flag_argument(flag, "the flag")).take(); });
}

ferry_status FERRY_CALL ferry_property_remove(ferry_message* message, const char* name) {
    return call([&] {
        const Use<MessageObject> used(message);
        used->properties.erase(find_property(*used, name));
    });
}

ferry_status FERRY_CALL ferry_property_get_text(ferry_message* message, const char* name, const char** text) {
    return call([&] {
        auto& found = output(text, "text");
        found = find_property(*Use<MessageObject>(message), name)->text.c_str();
    });
}

ferry_status FERRY_CALL ferry_property_get_number(ferry_message* message, const char* name, int64_t* number) {
    return call([&] {
        auto& found = output(number, "number");
        const Use<MessageObject> used(message);
        const ferry::amqp::Value value = find_property(*used, name)->value();
        const auto whole =
            value.boolean() ? std::optional<int64_t>(*value.boolean()) : whole_number_in(value);
        if (!whole) {
            raise(FERRY_INVALID, "the property {} is not a whole number or a flag", ferry::quote(name));
        }
        found = *whole;
    });
}

ferry_status FERRY_CALL ferry_property_get_real(ferry_message* message, const char* name, double* real) {
    return call([&] {
        auto& found = output(real, "real");
        const Use<MessageObject> used(message);
        const ferry::amqp::Value value = find_property(*used, name)->value();
        const auto whole = whole_number_in(value);
        if (!whole && !value.floating()) {
            raise(FERRY_INVALID, "the property {} is not a number", ferry::quote(name));
        }
        found = whole ? static_cast<double>(*whole) : *value.floating();
    });
}

ferry_status FERRY_CALL ferry_property_count(ferry_message* message, int32_t* count) {
    return call([&] {
        auto& found = output(count, "count");
        found = static_cast<int32_t>(Use<MessageObject>(message)->properties.size());
    });
}

ferry_status FERRY_CALL ferry_property_at(ferry_message* message, int32_t index, const char** name,
                                          int32_t* type) {
    return call([&] {
        output_if_wanted(type, 0);
        auto& found = output(name, "name");
        const Use<MessageObject> used(message);
        if (index < 0 || index >= std::ssize(used->properties)) {
            raise(FERRY_NOT_FOUND, "the message has no property at index {}", index);
        }
        found = used->properties[index].name.c_str();
        output_if_wanted(type, property_type_of(used->properties[index].value()));
    });
}
