#include "node/amqp/client_events.hpp"

#include "base/text.hpp"

namespace ferry::node {
namespace {

Event client_event(std::string name, std::string_view what, const std::string& peer_address,
                   const broker::Client& client) {
    return {std::move(name),
            Level::debug,
            fmt::format("the application {} at {} has {}", quote(client.id), peer_address, what),
            {{"user", client.user}, {"client_id", printable(client.id)}, {"address", peer_address}}};
}

Event refusal_event(const std::string& peer_address, const std::string& user, std::string_view what,
                    const std::string& why) {
    constexpr std::size_t max_user_bytes = 256;
    return {
        "client.refused",
        Level::warning,
        fmt::format("{}: {}", what, why),
        {{"user", printable(user.substr(0, max_user_bytes))}, {"address", peer_address}, {"reason", why}}};
}

}  // namespace

ClientEvents::ClientEvents(io::Loop& loop, broker::Applications& applications, Log& log)
    : applications_(applications), refusals_(loop, log, "applications or requests of theirs") {}

void ClientEvents::connected(const std::string& peer_address, const broker::Client& client) {
    applications_.raise(client_event("client.connected", "connected", peer_address, client));
}

void ClientEvents::disconnected(const std::string& peer_address, const broker::Client& client,
                                const std::string& problem) {
    Event event = client_event("client.disconnected", "disconnected", peer_address, client);
    event.details.emplace_back("reason", problem.empty() ? "it closed the connection" : problem);
    applications_.raise(std::move(event));
}

void ClientEvents::refused(const std::string& peer_address, const std::string& user, const std::string& what,
                           const std::string& why) {
    if (refusals_.admits(peer_address, why)) {
        applications_.raise(refusal_event(peer_address, user, what, why));
    }
}

void ClientEvents::refused_login(const std::string& peer_address, const std::string& user,
                                 const std::string& why) {
    applications_.raise(
        refusal_event(peer_address, user,
                      fmt::format("refused the login of user {} from {}", quote(user), peer_address), why));
}

void ClientEvents::broke_off(const std::string& peer_address, const std::string& why) {
    refusals_.note(peer_address, fmt::format("the connection of an application at {} ended", peer_address),
                   why);
}

}  // namespace ferry::node
