// Sends, receives, sends a file, asks and answers. It logs in as $FERRY_USER with $FERRY_PASSWORD.
#include <ferry/ferry.hpp>

#include <cstdlib>
#include <iostream>

namespace {

constexpr std::chrono::seconds patience(60);
constexpr const char* usage =
    "usage: messaging URL send ADDRESS TEXT | receive QUEUE | send-file ADDRESS PATH"
    " | request ADDRESS TEXT | reply QUEUE";

// Returns once the node has the message on its disk.
void send(ferry::Connection& connection, const std::string& address, const std::string& text) {
    connection.sender(address).send(ferry::Message(text).set_property("ward", 3));
}

ferry::Message next_of(ferry::Receiver& receiver) {
    std::optional<ferry::Message> message = receiver.receive(patience);
    return message ? std::move(*message) : throw std::runtime_error("no message came in time");
}

// Accepts last, so that a crash before then brings the message again.
void receive(ferry::Connection& connection, const std::string& queue) {
    ferry::Receiver receiver = connection.receiver(queue);
    ferry::Message message = next_of(receiver);
    if (std::cout << message.body() << '\n' << std::flush) {
        message.accept();
    }
    receiver.close();
}

void send_file(ferry::Connection& connection, const std::string& address, const std::string& path) {
    connection.sender(address).send_file(path, [](std::int64_t done, std::int64_t total) {
        std::cerr << done << " of " << total << " bytes\n";
        return true;
    });
}

void request(ferry::Connection& connection, const std::string& address, const std::string& text) {
    const ferry::Message answer = connection.sender(address).request(ferry::Message(text), patience);
    std::cout << answer.body() << '\n';
}

void reply(ferry::Connection& connection, const std::string& queue) {
    ferry::Receiver receiver = connection.receiver(queue);
    ferry::Message asked = next_of(receiver);
    connection.reply(asked, ferry::Message("seen: " + std::string(asked.body())));
    asked.accept();
    receiver.close();
}

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

}  // namespace

int main(int count, char** words) try {
    if (count < 4) {
        throw std::invalid_argument(usage);
    }
    ferry::Connection connection(
        words[1], {.user = environment("FERRY_USER"), .password = environment("FERRY_PASSWORD")});
    const std::string verb = words[2];
    if (count == 5 && verb == "send") {
        send(connection, words[3], words[4]);
    } else if (count == 4 && verb == "receive") {
        receive(connection, words[3]);
    } else if (count == 5 && verb == "send-file") {
        send_file(connection, words[3], words[4]);
    } else if (count == 5 && verb == "request") {
        request(connection, words[3], words[4]);
    } else if (count == 4 && verb == "reply") {
        reply(connection, words[3]);
    } else {
        throw std::invalid_argument(usage);
    }
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
