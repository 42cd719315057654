// `ferry cert init` and `issue`: the network's CA, and a certificate for each node.
#include <fmt/format.h>

#include <filesystem>

#include "base/names.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "io/certificates.hpp"
#include "tools/commands.hpp"
#include "tools/manage.hpp"

namespace ferry::tools {
namespace {

// Where NAME.crt and NAME.key go.
struct PairOfFiles {
    PairOfFiles(const std::filesystem::path& folder, const std::string& name)
        : cert(folder / (name + ".crt")), key(folder / (name + ".key")) {}

    std::string cert;
    std::string key;
};

void print_certificate(const Call& call, const io::CertificateInfo& info, const PairOfFiles& files,
                       const std::string& next_step) {
    const std::string expires = format_time(info.expires);
    const JsonValue result = JsonValue::object({{"name", info.name},
                                                {"cert", files.cert},
                                                {"key", files.key},
                                                {"hosts", info.hosts},
                                                {"expires", expires}});
    print_result(call, result, [&](const JsonValue&) {
        return fmt::format("wrote {} and {}, valid until {}\n{}\n", printable(files.cert),
                           printable(files.key), expires.substr(0, expires.find('T')), next_step);
    });
}

std::string authority_folder(const Call& call) {
    return call.value("--dir").value_or(".");
}

Result<> init_authority(const Call& call) {
    const std::string folder = authority_folder(call);
    return io::create_authority(folder).map([&](const io::CertificateInfo& info) {
        print_certificate(
            call, info, {folder, "ca"},
            "keep ca.key secret and off the nodes: whoever has it can join the network as any node");
    });
}

Result<> issue_for_node(const Call& call) {
    io::CertificateRequest request{*call.value("NAME"), call.values("--host")};
    if (request.name == "ca") {
        return fail(Code::invalid,
                    R"(ca.crt and ca.key are the CA's own files; give the node another name than "ca")");
    }
    const auto days = call.parsed("--days", parse_count);
    if (!days) {
        return fail(days.error());
    }
    request.days = static_cast<int>(std::min<std::uint64_t>(days->value_or(request.days),
                                                            std::uint64_t{io::longest_certificate_days} + 1));
    const std::string folder = authority_folder(call);
    const PairOfFiles files(folder, request.name);
    return io::issue_certificate(folder, request, files.cert, files.key)
        .map([&](const io::CertificateInfo& info) {
            print_certificate(call, info, files,
                              fmt::format("copy both and ca.crt beside the node file, and add to it: "
                                          "tls: {{ca: ca.crt, cert: {0}.crt, key: {0}.key}}",
                                          request.name));
        });
}

}  // namespace

Command cert_command() {
    const Parameter folder{"--dir", "D", "The CA's folder (default: the current one)"};
    return {.name = "cert",
            .summary = "Make the network's CA, and certificates for its nodes",
            .examples = {"ferry cert init --dir pki", "ferry cert issue hospital-a --dir pki"},
            .subcommands = {
                {.name = "init",
                 .summary = "Make a CA: D/ca.crt and D/ca.key",
                 .examples = {"ferry cert init --dir pki"},
                 .options = {folder},
                 .globals = {.json = true},
                 .run = init_authority},
                {.name = "issue",
                 .summary = "Make a node's certificate and key: D/NAME.crt and D/NAME.key",
                 .examples =
                     {"ferry cert issue hospital-a --dir pki",
                      "ferry cert issue hub --dir pki --host hub.example.org --host 192.0.2.7 --days 825"},
                 .arguments = {{.name = "NAME", .help = "The node's name", .required = true}},
                 .options = {folder,
                             {.name = "--host",
                              .value = "HOST",
                              .help = "A host name or IP address that amqps clients dial; may be repeated",
                              .repeated = true},
                             {"--days", "N", "How long it is valid (default: 3650)"}},
                 .globals = {.json = true},
                 .run = issue_for_node}}};
}

}  // namespace ferry::tools
