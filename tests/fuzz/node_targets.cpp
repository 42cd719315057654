// What management, routing, the audit log and the configuration read.
#include "common/base/text.hpp"
#include "common/io/crypto/certificate_authority.hpp"
#include "common/json/json.hpp"
#include "config/load.hpp"
#include "config/overlay/overlay.hpp"
#include "node/admin/remote/reply_parser.hpp"
#include "node/admin/remote/rpc_codec.hpp"
#include "node/gateway/registry.hpp"
#include "node/logs/audit_verifier.hpp"
#include "node/logs/log_text.hpp"
#include "routing/messages.hpp"
#include "routing/rpc/rpc_frames.hpp"
#include "tests/fuzz/scratch.hpp"
#include "tests/fuzz/targets.hpp"

namespace ferry::fuzz {
namespace {

bool take_management(std::string_view input) {
    static channel::Zstd zstd;
    static_cast<void>(routing::CallProgress::decode(input));
    const bool replied = node::unpack_reply(zstd, input).and_then(parse_json_reply).has_value();
    const auto step = routing::CallStep::decode(input);
    const auto letter = step ? node::RpcRequest::decode(step->request_piece) : std::nullopt;
    const Json reply = parse_json_reply(input).value_or(Json());
    const bool told = node::read_trace_reply(reply) || node::read_report_reply(reply);
    return replied || told || (letter && parse_json_record(letter->request).is_object());
}

std::vector<std::string> sample_management() {
    channel::Zstd zstd;
    const std::string letter =
        node::RpcRequest{.request = R"({"command":"trace","properties":["a=1"],"limit":2})"}.encode();
    return {
        routing::CallStep{0, letter.size(), 0, letter}.encode(),
        node::pack_reply(zstd, fmt::format(R"({{"node":"{:a<100}"}})", "")),
        R"({"more":false,"since":null,"messages":[{"id":"a","origin":"hub","accepted":"2030","size":1,)"
        R"("state":"waiting","address":"q","steps":[{"time":"2030","step":"sent","address":"q","peer":"b",)"
        R"("detail":"x","detail_code":{"code":"batch-not-zstd","parameters":{"limit":"1"}}}],)"
        R"("copies":[{"address":"q","state":"waiting","why":"y"}]}]})",
        R"({"from":"a","to":"b","more":true,"counts_since":null,"rows":[]})"};
}

// What a relay passes on must be something that the next node can read.
bool take_routing(std::string_view input) {
    const auto message = routing::decode(input);
    FERRY_ASSERT(!message || routing::decode(routing::encode(*message)));
    return message.has_value();
}

// What a managing node does with another node's audit lines, and the time that a user may type.
bool take_audit(std::string_view input) {
    node::ChainVerifier verifier({"/nonexistent", "audit"}, {.node = "hub"});
    for (const std::string_view line : split(input, '\n')) {
        verifier.add(line);
        static_cast<void>(node::parse_log_time(line, node::Edge::end, {}));
        static_cast<void>(node::without_passwords(line));
    }
    FERRY_ASSERT(verifier.report().problems.size() <= node::ChainReport::max_problems);
    return verifier.report().entries > 0;
}

bool take_yaml(std::string_view input) {
    return config::parse_file(input, "/node.yaml").has_value();
}

// A node must be able to read the overlay that it writes.
bool take_overlay(std::string_view input) {
    const auto entries = config::parse_overlay(std::string(input), "overlay.yaml");
    FERRY_ASSERT(!entries ||
                 config::parse_overlay(config::overlay_text(*entries), "overlay.yaml").value().size() ==
                     entries->size());
    return entries.has_value();
}

struct Authority {
    Authority() {
        const Scratch scratch;
        FERRY_ASSERT(io::create_authority(scratch.path).has_value());
        certificate = io::read_pem(scratch.path + "/ca.crt").value();
        key = io::read_pem(scratch.path + "/ca.key").value();
        list = io::make_revocation_list(certificate, key, 7, {{"0A", {}}}).value();
    }

    io::Pem certificate;
    io::Pem key;
    io::RevocationList list;
};

const Authority& authority() {
    static const Authority made;
    return made;
}

// No other revocation list passes for the one that the CA has signed.
bool take_pem(std::string_view input) {
    const io::Pem pem{"the input", std::string(input)};
    const auto list = io::read_revocation_list(pem, authority().certificate);
    FERRY_ASSERT(!list || list->serials == authority().list.serials);
    return list || io::read_signing_request(pem) || io::build_chain(authority().certificate, pem);
}

}  // namespace

std::vector<Target> node_targets() {
    node::register_gateways();
    return {
        {"management", take_management, sample_management()},
        {"routing",
         take_routing,
         {routing::encode(routing::Query{1, "far", {"peer"}, {}, "body"}),
          routing::encode(routing::KeyAdvert{"a", 1, 1, "key", 1, {"certificate", "signature"}}),
          routing::encode(routing::Advert{"a", 1, {{"b", 1}}, 5, "signature"}),
          routing::encode(routing::KeySummary{{{"a", 5}}}),
          routing::encode(routing::Interest{"a", 1, true, {"adt.#"}, {}, {"c", "s"}, "b", {"c", "s"}})}},
        {"audit",
         take_audit,
         {R"({"time":"2030-01-31T08:00:00.000Z","seq":7,"prev":"","prev_time":"2029-01-31T08:00:00.000Z","keep_seconds":9,"signer":"a"})"
          "\n"
          R"({"resumes_after":3,"reason":"a","reason_code":{"code":"audit-line-foreign","parameters":{"number":"1"}}})"
          "\n2030-01-31T08:00+08:00\npassword: x"}},
        {"yaml",
         take_yaml,
         {"node: a\nqueues:\n  q: &q {max_bytes: 10 GiB, max_age: 1h30m}\n  r: {<<: *q}\n"
          "  c: {type: cluster, members: [q, r]}\nprograms: {p: {run: [x], at: \"02:30\"}}\n",
          "site: s\ndefaults: {queues: {q: {}}}\nnodes:\n  a: {address: \"a:1\", relay: true}\n  b: "
          "{links: [a]}\n",
          "node: a\nlisten: {http: 7421}\nqueues: {q: {}, r: {}, s: {}, t: {}}\n"
          "folders: [{outbox: out, to: q, ready: rename}, {inbox: in, queue: q, path: \"{origin}/{path}\"}]\n"
          "mllp: [{listen: 2575, allow: [10.1.0.0/16], to: q, charset: gb18030}, {connect: \"b:1\", queue: "
          "r}]\n"
          "webhooks: [{queue: s, url: \"https://example.org/a\"}]\n"
          "endpoints: [{path: /a, allow: [192.0.2.7], to: q, response: <ok/>}]\n"
          "databases: {d: {connection: DSN=a, queue: t, statement: \"INSERT INTO a VALUES (:id)\"}}\n"
          "alerts: [{webhook: \"https://example.org/b\", format: wecom}]\n"
          "subscriptions: {icu: {topic: adt.#, selector: \"ward = 'ICU'\"}}\n"}},
        {"overlay",
         take_overlay,
         {config::overlay_text({{.path = {"links", "hub", "rate"},
                                 .value = config::Value::of_text("1MiB/s", {}),
                                 .author = {"ops", "2030"},
                                 .pushed = true}})}},
        {"pem",
         take_pem,
         {authority().certificate.text, authority().list.pem,
          io::make_signing_request(authority().key, "a", {"example.org"}).value()}}};
}

}  // namespace ferry::fuzz
