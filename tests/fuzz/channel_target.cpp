// Frames from a neighbour that is trusted as a relay, into a whole broker. The broker's seals are planted
// unchecked, so that changed bytes reach the code behind them.
#include "node/broker/broker.hpp"
#include "node/links/stripes.hpp"
#include "queue/store/body/body.hpp"
#include "routing/messages.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/sim/credentials.hpp"
#include "tests/unit/fake_stream.hpp"
#include "tests/unit/silent_log.hpp"

namespace ferry::fuzz {
namespace {

constexpr std::uint64_t hub_seed = 1;

bool take_frames(std::string_view input) {
    config::NodeConfig config;
    config.node = "hub";
    config.links["peer"].relay = config.links["far"].relay = true;
    config.queues["inbox"] = {};
    sim::Clock clock(1);
    sim::Disk disk;
    sim::MemoryStore store(clock, disk, [] {});
    test::SilentLog log;
    const auto now = [&] { return Now{clock.now(), WallTime(500'000h + clock.now().time_since_epoch())}; };
    sim::SeededCrypto crypto(hub_seed, sim::PlantedBug::seals_unchecked);
    sim::FakeSigner signer("hub");
    const auto node = broker::Broker::open(config, store, crypto, signer, log, now(), {1, 2, 3, 4}).value();
    broker::LinkApi& links = node->connections();
    const broker::ConnectionId peer = links.accept("peer").value();
    bool open = true;
    const auto turn = [&] {
        do {
            node->set_time(now());
            node->advance();
            while (const auto command = links.poll_command()) {
                open = open && command->kind != broker::Command::Kind::close;
            }
            while (open && !links.pull_output(peer).empty()) {
            }
        } while (clock.step(clock.now() + 5ms));
    };
    constexpr std::size_t slice_bytes = 32;
    for (std::size_t at = 0; open && at < input.size(); at += slice_bytes) {
        links.receive(peer, input.substr(at, slice_bytes));
        turn();
    }
    FERRY_ASSERT(!node->failure() && node->status().links.size() == 2);
    return open;
}

std::string conversation(const std::string& destination, std::optional<int> level) {
    using namespace channel;
    sim::KeyHolder peer("peer", 2, sim::PlantedBug::seals_unchecked);
    peer.learn(sim::KeyHolder(destination, hub_seed).advert());
    const StreamId stream{"peer", 7, {"inbox", destination}, 4};
    const auto state = [&](std::uint64_t settled) {
        StreamState tagged{.end = 4, .settlement = {settled}};
        peer.sealer_of(stream).tag(tagged.settlement);
        return tagged;
    };
    const store::Body body = store::Body::of(Bytes(std::string(150, 'x')));
    const std::vector<Slice> slices{
        peer.seal(stream,
                  {{.start = {0, 0}, .size = body.size, .checksum = body.checksum, .data = body.bytes}},
                  level),
        peer.seal(stream, {{.kind = Fragment::Kind::skip, .start = {1, 0}, .count = 2}}),
        peer.seal(stream, {{.start = {3, 0}, .size = mebibyte, .data = body.bytes}}, level)};
    const auto handle = Handle{1};
    const auto routed = [](const routing::Message& message) {
        return Routing{Bytes(routing::encode(message))};
    };
    std::string bytes;
    for (const auto& frame : std::vector<channel::Frame>{
             Hello{.run = 7, .trusts_you = true, .heartbeat = 5s}, routed(peer.advert()),
             routed(routing::KeySummary{{{"hub", 0}}, true}), Offer{handle, stream, state(0)},
             routed(routing::Query{1, "far", {"peer"}, {}, std::string(32, 'q')}), Data{handle, 0, 0, slices},
             Offer{handle, std::nullopt, state(1)}, Want{handle}, Arrived{handle}, Pulse{1}, Limit{1000},
             Withdraw{handle}}) {
        encode_frame(frame, bytes);
    }
    return bytes;
}

// A relay's cache file, or what a record holds. Either must read the same once it is written again.
bool take_records(std::string_view input) {
    const Bytes bytes{std::string(input)};
    const auto records = channel::decode_records(bytes, {});
    FERRY_ASSERT(!records ||
                 channel::decode_records(Bytes(encode_records(*records, {})), {}).value().size() ==
                     records->size());
    const auto content = channel::RecordContent::decode(bytes, {}, {});
    FERRY_ASSERT(!content ||
                 channel::RecordContent::decode(Bytes(content->encode({})), {}, {}).value().encode({}) ==
                     content->encode({}));
    return records || content;
}

// | number: connection | text: what it reads |, repeated. What is delivered was sent with that very
// offset, and the memory is given back.
bool take_stripes(std::string_view input) {
    static io::Loop loop;
    std::uint64_t early_bytes = 0;
    std::uint64_t offset = 0;
    std::array<std::string, 3> sent;
    const auto deliver = [&](std::string_view bytes) {
        const std::string piece = Encoder().fixed(offset).fixed(bytes.size()).raw(bytes).take();
        FERRY_ASSERT(std::ranges::any_of(
            sent, [&](const std::string& one) { return one.find(piece) != std::string::npos; }));
        offset += bytes.size();
    };
    std::array<test::Socket, 3> sockets;
    auto stripes =
        std::make_unique<node::Stripes>(loop, 0, early_bytes, io::Stream::Handlers{.on_data = deliver});
    for (test::Socket& socket : sockets) {
        stripes->add(std::make_unique<test::FakeStream>(socket), false);
    }
    for (Decoder in(input); in.ok() && in.more();) {
        const std::size_t connection = in.number() % sockets.size();
        const std::string_view bytes = in.text();
        sent.at(connection) += bytes;
        sockets.at(connection).handlers.on_data(bytes);
    }
    const bool is_whole = early_bytes == 0;
    stripes.reset();
    FERRY_ASSERT(early_bytes == 0);
    return is_whole;
}

std::string sample_stripes() {
    const auto piece = [](std::uint64_t offset) {
        return Encoder().fixed(offset).fixed(3).raw("abc").take();
    };
    return Encoder().number(1).text(piece(3)).number(0).text(piece(0) + piece(6)).take();
}

}  // namespace

std::vector<Target> channel_targets() {
    const channel::RecordContent content{
        5,
        {{.size = 3, .expires = WallTime(1h), .data = Bytes("abc"), .hash = 6, .envelope = Bytes("e")},
         {.kind = channel::Fragment::Kind::announce, .start = {1, 0}, .size = 9}}};
    const channel::Record record{.end = {2, 5}, .cost = 90, .sealed = Bytes(std::string(50, 's'))};
    return {{"channel",
             take_frames,
             {conversation("hub", std::nullopt), conversation("hub", 1), conversation("far", 1)}},
            {"stripes", take_stripes, {sample_stripes()}},
            {"sealed-records",
             take_records,
             {content.encode({}), channel::encode_records({record, record}, WallTime(1s))}}};
}

}  // namespace ferry::fuzz
