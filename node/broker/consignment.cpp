#include "node/broker/consignment.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "node/broker/notes.hpp"

namespace ferry::broker {
namespace {

// Calls back once: with the first failure, or when all have arrived.
queue::OnArrived gather_arrivals(std::uint64_t copies, queue::OnArrived on_arrived) {
    return [left = std::make_shared<std::uint64_t>(copies),
            on_arrived = std::move(on_arrived)](const Result<>& outcome) {
        const std::uint64_t before = std::exchange(*left, outcome ? minus(*left, 1) : 0);
        if (before > 0 && *left == 0) {
            on_arrived(outcome);
        }
    };
}

}  // namespace

bool Consignment::has_persistent() const {
    return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.letter.message.persistent; });
}

bool Consignment::was_stored(const Letter& letter) const {
    if (!letter.sender_record.empty()) {
        return exchange_.keys().has_serial(letter.sender_record, letter.serial);
    }
    return !letter.message.key_record.empty() && exchange_.keys().has(letter.message.key_record);
}

Result<> Consignment::plan() {
    std::set<std::string_view> keys;
    for (Entry& entry : entries_) {
        const Letter& letter = entry.letter;
        const std::string& record = letter.message.key_record;
        entry.repeated = (!record.empty() && !keys.insert(record).second) || was_stored(letter);
        if (entry.repeated) {
            continue;
        }
        auto targets = exchange_.plan(letter.address, letter.message,
                                      {.publisher = letter.publisher, .priority = letter.priority});
        if (!targets) {
            return fail(targets.error());
        }
        entry.targets = std::move(*targets);
        reservation_.add(entry.targets, letter.message, letter.priority);
    }
    return {};
}

std::optional<Result<>> Consignment::secure(const std::function<void()>& wake) {
    if (Result<> planned = std::exchange(planned_, true) ? Result<>() : plan(); !planned) {
        return planned;
    }
    return reservation_.secure(wake);
}

void Consignment::put() {
    for (Entry& entry : entries_) {
        Letter& letter = entry.letter;
        if (letter.note) {
            store_note(exchange_.journal(), *letter.note);
        }
        // Another sender may have used the key while this one waited for room.
        if (!entry.repeated && !was_stored(letter)) {
            put(entry);
            continue;
        }
        if (letter.on_repeated) {
            letter.on_repeated();
        }
        if (letter.on_arrived) {
            exchange_.keys().await(letter.message.key_record, std::move(letter.on_arrived));
        }
    }
}

void Consignment::put(Entry& entry) {
    Letter& letter = entry.letter;
    queue::Message& message = letter.message;
    message.accepted = exchange_.journal().context().clock();
    if (letter.time_to_live) {
        message.expires = message.accepted + std::clamp(*letter.time_to_live, Duration{}, longest_duration);
    }
    const auto travelling = static_cast<std::uint64_t>(
        std::ranges::count_if(entry.targets, [](const queue::Target& target) { return !target.queue; }));
    if (!message.key_record.empty()) {
        exchange_.keys().add(message.key_record, travelling);
    }
    if (!letter.sender_record.empty()) {
        exchange_.keys().add_serial(letter.sender_record, letter.serial);
    }
    const queue::OnArrived on_arrived = letter.on_arrived && travelling > 0
                                            ? gather_arrivals(travelling, letter.on_arrived)
                                            : queue::OnArrived();
    exchange_.fates().stamp(message);
    exchange_.fates().note(queue::Step::accepted, letter.address, message, letter.key);
    for (const queue::Target& target : entry.targets) {
        exchange_.put(target, letter.priority, message, on_arrived);
    }
    letter.upload.hand_over();
    if (entry.targets.empty()) {
        exchange_.queues().space().bulletins().post(
            letter.address, {"message.unwanted",
                             Level::info,
                             fmt::format("no subscription takes a message to {}, so it has gone nowhere",
                                         quote(letter.address)),
                             {{"address", letter.address}}});
    }
    if (letter.on_arrived && travelling == 0) {
        exchange_.journal().after_commit([on_arrived = std::move(letter.on_arrived)] { on_arrived({}); });
    }
}

}  // namespace ferry::broker
