// Books appointments, slowly, from a burst of requests for far more than there are. booking.yaml has its
// node.
//
// The queue of requests takes the burst, so nobody is turned away because the worker is busy. The stock is a
// queue too, with a message for each free slot. One transaction takes a request, takes a slot and sends the
// answer. So wherever the worker or the node is killed, no slot is given twice and no request is lost.
#include <ferry/ferry.hpp>

#include <iostream>
#include <thread>

namespace {

using namespace std::chrono_literals;

// Stands for the hospital's own system, which cannot keep up with the burst.
void consult_records() {
    std::this_thread::sleep_for(10ms);
}

void serve(ferry::Connection& connection) {
    ferry::Receiver slots = connection.receiver("slots", {.prefetch = 0});
    ferry::Receiver requests = connection.receiver("requests", {.prefetch = 0});
    ferry::Sender answers = connection.sender("answers");
    while (std::optional<ferry::Message> request = requests.receive()) {
        ferry::Transaction booking = connection.begin();
        booking.accept(*request);
        std::optional<ferry::Message> slot = slots.receive(0s);
        if (slot) {
            booking.accept(*slot);
        }
        consult_records();
        ferry::Message answer(std::string(request->body()) + ": " +
                              std::string(slot ? slot->body() : "none left"));
        booking.send(answers, answer.set_correlation_id(request->id()));
        booking.commit();
    }
}

}  // namespace

// After any failure, start it again: the queues know where it had got to.
int main(int count, char** words) try {
    if (count != 2) {
        throw std::invalid_argument("usage: booking URL");
    }
    ferry::Connection connection(words[1]);
    serve(connection);
} catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
