// note:  the gateway's bytes
#include "node/broker/gateway_state.hpp"

#include "common/base/text.hpp"
#include "node/broker/api/gateway_api.hpp"

namespace ferry::broker {
namespace {

std::string note_key(const std::string& key) {
    FERRY_ASSERT(key.size() <= max_state_key_bytes);
    return store::key(store::Table::note).raw(key).take();
}

std::optional<std::string> note_in(store::Database& database, const store::Entry& entry) {
    if (!entry.intact) {
        database.quarantine(entry, fmt::format("the record {}", quote(entry.key.substr(1))));
        return std::nullopt;
    }
    return entry.value.copy();
}

}  // namespace

void store_gateway_state(store::Database& database, const GatewayState& note) {
    note.value ? database.put(note_key(note.key), *note.value) : database.erase(note_key(note.key));
}

std::optional<std::string> load_gateway_state(store::Database& database, const std::string& key) {
    const auto entry = database.get(note_key(key));
    return entry ? note_in(database, *entry) : std::nullopt;
}

std::vector<GatewayState> load_gateway_states(store::Database& database, const std::string& prefix,
                                              const std::string& after, std::size_t max_count) {
    const std::string end = store::prefix_end(note_key(prefix));
    std::vector<GatewayState> notes;
    for (auto entry = database.seek(std::max(note_key(prefix), note_key(after) + '\0'), end);
         entry && notes.size() < max_count; entry = database.seek(entry->key + '\0', end)) {
        if (auto value = note_in(database, *entry)) {
            notes.push_back({entry->key.substr(1), std::move(value)});
        }
    }
    return notes;
}

}  // namespace ferry::broker
