// A server on a fake broker, and a client that is joined to it without a socket.
#pragma once

#include <doctest/doctest.h>

#include "common/amqp/engine.hpp"
#include "common/amqp/message.hpp"
#include "common/io/net/loop.hpp"
#include "node/common/clients.hpp"
#include "node/gateway/amqp/server.hpp"
#include "node/logs/audit.hpp"
#include "tests/unit/fake_stream.hpp"
#include "tests/unit/node/gateway/amqp/fake_broker.hpp"

namespace ferry::test {

struct KeptLog final : Log {
    void write(Level /*level*/, std::string_view line) override { text.append(line).append("\n"); }
    std::string text;
};

struct NoAudit final : node::Audit {
    using Text = std::string_view;
    void login(const node::Actor& /*who*/, Text /*door*/) override {}
    void refusal(const node::Actor& /*who*/, Text /*action*/, Text /*why*/) override {}
    void look(const node::Actor& /*who*/, Text /*action*/, Text /*detail*/) override {}
    void act(const node::Actor& /*who*/, Text /*action*/, Text /*detail*/,
             const Result<>& /*outcome*/) override {}
    void change(const node::Actor& /*who*/, Text /*outcome*/, Text /*key*/,
                const std::optional<std::string>& /*from*/,
                const std::optional<std::string>& /*to*/) override {}
    void roll_back(Text /*detail*/, const Result<>& /*undone*/) override {}
    void once_synced(std::function<void()> done) override { done(); }
};

struct Served {
    Served() {
        server.accept(std::make_unique<FakeStream>(socket), node::AmqpServer::Transport::local_socket);
    }

    // Steps the server only when it asks for it, as the node does.
    void run() {
        for (bool moved = true; moved;) {
            const std::string output = client.take_output();
            if (!output.empty() && !socket.closed) {
                socket.handlers.on_data(output);
            }
            moved = server.next_deadline().value_or(Instant::max()) <= now.instant;
            if (moved) {
                server.step(now);
            }
            client.receive(socket.written);
        }
    }

    std::shared_ptr<amqp::Link> attach(bool sends, const std::vector<std::string>& capabilities = {}) {
        auto link = client.attach(sends, "results", capabilities);
        run();
        return link;
    }

    void send(amqp::Link& link, const std::string& message,
              const std::optional<std::string>& transaction = std::nullopt) {
        REQUIRE(link.can_begin());
        link.begin(transaction);
        REQUIRE(link.write(message) == message.size());
        link.end();
        run();
    }

    std::shared_ptr<amqp::Link> receive(const std::vector<std::string>& messages) {
        for (const std::string& message : messages) {
            fake.stored.emplace_back(message);
        }
        auto link = attach(false);
        link->grant(10);
        run();
        return link;
    }

    io::Loop loop;
    FakeBroker fake;
    config::NodeConfig config{.node = "hub"};
    KeptLog log;
    NoAudit audit;
    node::Clients clients;
    Socket socket;
    Now now{.instant = Instant(1h)};
    std::vector<node::ManagementReply> requests;
    FakeNotes notes;
    node::Accounts accounts{config, notes};
    node::AmqpServer server{loop,
                            fake,
                            config,
                            accounts,
                            log,
                            audit,
                            clients,
                            [this](const auto& /*request*/, const auto& /*rights*/, auto reply) {
                                requests.push_back(std::move(reply));
                            }};
    amqp::Engine client{{.side = amqp::Side::client, .container_id = "test"}};
};

inline const std::string sample = amqp::text_message("sample");

}  // namespace ferry::test
