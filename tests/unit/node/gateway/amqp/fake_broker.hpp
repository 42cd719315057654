// A broker with one queue, whose disk does nothing until a test says so.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "node/broker/api/gateway_api.hpp"

namespace ferry::test {

// Keeps notes, and nothing else.
struct FakeNotes final : broker::GatewayApi {
    void when_synced(std::function<void()> done) override { done(); }
    void write_state(broker::GatewayState note) override {
        notes.erase(note.key);
        if (note.value) {
            notes[note.key] = *note.value;
        }
    }
    std::optional<std::string> read_state(const std::string& key) override {
        return notes.contains(key) ? std::optional(notes.at(key)) : std::nullopt;
    }
    std::vector<broker::GatewayState> list_states(const std::string& /*prefix*/, const std::string& /*after*/,
                                                  std::size_t /*max_count*/) override {
        std::vector<broker::GatewayState> all;
        all.reserve(notes.size());
        for (const auto& [key, value] : notes) {
            all.push_back({key, value});
        }
        return all;
    }
    Result<std::unique_ptr<broker::QueueWatch>> watch(std::string_view /*queue*/,
                                                      std::function<void()> /*on_change*/) override {
        return fail(Code::not_found, "there are no queues");
    }
    std::uint64_t pending_bytes(std::string_view /*address*/) override { return 0; }
    Result<std::shared_ptr<void>> claim_disk(std::uint64_t /*bytes*/, std::uint64_t /*file_bytes*/) override {
        return {};
    }
    [[nodiscard]] bool can_commit() const override { return true; }

    std::map<std::string, std::string> notes;
};

struct FakeTransaction final : broker::Transaction {
    void commit(std::function<void(Result<>)> done) override { committing = std::move(done); }
    void roll_back() override { rolled_back = true; }
    void abandon() override { rolled_back = true; }
    void interrupt() override { rolled_back = true; }
    void mark_rollback_only(Error why) override { spoiled = std::move(why); }

    std::function<void(Result<>)> committing;
    bool rolled_back = false;
    std::optional<Error> spoiled;
    std::map<std::uint64_t, broker::Outcome> outcomes;
};

class FakeBroker final : public broker::ClientApi {
public:
    std::vector<std::pair<broker::Send, std::string>> ended;  // what senders have finished
    bool full = false;

    std::vector<Bytes> stored;  // what receivers are given; the index is the delivery's id
    std::uint64_t damaged_from = UINT64_MAX;
    bool reading = false;
    std::map<std::uint64_t, broker::Outcome> outcomes;
    std::vector<std::function<void()>> syncs;

    std::optional<Error> queue_ended;
    broker::Receive asked;  // by the latest receiver
    std::vector<std::shared_ptr<FakeTransaction>> transactions;
    std::vector<std::string> unsubscribed;
    std::vector<Event> events;

    std::function<void()> wake;

    void sync() {
        for (const auto& done : std::exchange(syncs, {})) {
            done();
        }
    }

    std::shared_ptr<broker::Transaction> begin_transaction() override {
        return transactions.emplace_back(std::make_shared<FakeTransaction>());
    }
    Result<std::unique_ptr<broker::Temporary>> make_temporary(const broker::Client& /*client*/,
                                                              broker::Temporary::Kind /*kind*/) override {
        return std::make_unique<Temporary>();
    }
    [[nodiscard]] Result<std::string> subscribed_to(const broker::SubscriptionName& /*name*/) const override {
        return "topic:adt";
    }
    Result<> unsubscribe(const broker::Client& /*client*/, const broker::SubscriptionName& name) override {
        unsubscribed.push_back(name.name);
        return {};
    }
    void when_synced(std::function<void()> done) override { syncs.push_back(std::move(done)); }
    void raise(Event event) override { events.push_back(std::move(event)); }
    MemoryBudget& memory() override { return memory_budget; }

    MemoryBudget memory_budget;

    std::unique_ptr<broker::Producer> open_producer(const broker::Client& /*client*/,
                                                    std::function<void()> on_wake) override {
        wake = std::move(on_wake);
        return std::make_unique<Producer>(*this);
    }

    Result<std::unique_ptr<broker::Consumer>> open_consumer(const broker::Client& /*client*/,
                                                            const broker::Receive& receive,
                                                            std::function<void()> on_wake) override {
        wake = std::move(on_wake);
        asked = receive;
        return std::make_unique<Consumer>(*this);
    }

private:
    struct Temporary final : broker::Temporary {
        [[nodiscard]] const std::string& address() const override { return name; }
        std::string name = "sys.temporary.queue.1@hub";
    };

    struct Producer final : broker::Producer {
        explicit Producer(FakeBroker& owner) : fake(owner) {}
        Result<> prepare(std::string_view /*address*/) override { return {}; }
        std::size_t withdraw() override { return 0; }
        void begin(broker::Send&& send) override { message = {std::move(send), ""}; }
        Result<> write(Bytes part) override {
            message.second += part.view();
            return {};
        }
        void end() override { fake.ended.push_back(std::move(message)); }
        void abort() override {}
        [[nodiscard]] bool backed_up() const override { return fake.full; }

        FakeBroker& fake;
        std::pair<broker::Send, std::string> message;
    };

    struct Consumer final : broker::Consumer {
        explicit Consumer(FakeBroker& owner) : fake(owner) {}
        void set_credit(std::uint64_t messages) override { credit = messages; }
        std::optional<broker::Delivery> next() override {
            if (credit == 0 || fake.reading || given == fake.stored.size()) {
                return std::nullopt;
            }
            --credit;
            const std::uint64_t id = given++;
            return broker::Delivery{
                .id = broker::DeliveryId{id}, .size = fake.stored[id].size(), .origin = "far"};
        }
        [[nodiscard]] bool exhausted() const override { return !fake.reading; }
        [[nodiscard]] std::optional<Error> ended() const override { return fake.queue_ended; }
        [[nodiscard]] std::uint64_t depth() const override { return fake.stored.size(); }
        void settle_in(broker::Transaction& transaction, broker::DeliveryId id, broker::Outcome outcome,
                       const Reason& /*reason*/) override {
            dynamic_cast<FakeTransaction&>(transaction)
                .outcomes.emplace(static_cast<std::uint64_t>(id), outcome);
        }
        Result<Bytes> read(broker::DeliveryId id, std::uint64_t offset) override {
            if (offset >= fake.damaged_from) {
                return fail(Code::damaged, "bad checksum");
            }
            return fake.stored[static_cast<std::uint64_t>(id)].slice(offset, read_bytes);
        }
        void settle(broker::DeliveryId id, broker::Outcome outcome, const Reason& /*reason*/) override {
            fake.outcomes.emplace(static_cast<std::uint64_t>(id), outcome);
        }
        void when_synced(std::function<void()> done) override { fake.syncs.push_back(std::move(done)); }

        // Less than a head, so that each is read in pieces.
        static constexpr std::size_t read_bytes = 7;
        FakeBroker& fake;
        std::uint64_t credit = 0;
        std::uint64_t given = 0;
    };
};

}  // namespace ferry::test
