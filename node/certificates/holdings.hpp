// What a node has to prove itself and to judge others, and which of its certificates it shows.
//
// The files under `tls` are the operator's, and are only read, as is a revocation list beside the CA's
// certificate. What reaches a running node goes into its data folder:
//
//   renewed.crt   a line "Replaces SERIAL", which names the file's certificate at the time; then PEM
//   revoked.crl   the newest list of each CA, as PEM
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/revocation.hpp"
#include "io/tls.hpp"

namespace ferry::config {
struct NodeConfig;
}

namespace ferry::node {

using SharedList = std::shared_ptr<const io::RevocationList>;

// The newest list of each CA.
class Revocations {
public:
    // It holds neither that number of that CA's, nor a higher one.
    [[nodiscard]] bool is_news(const std::string& authority, std::uint64_t number) const;
    // False unless it is news.
    bool adopt(const SharedList& list);

    [[nodiscard]] bool revokes(const io::CertificateInfo& certificate) const;
    [[nodiscard]] SharedList of(const std::string& authority) const;  // or null
    [[nodiscard]] const std::map<std::string, SharedList>& all() const { return lists_; }

private:
    std::map<std::string, SharedList> lists_;
};

struct Renewal {
    io::Pem cert;
    std::string replaces;

    [[nodiscard]] std::string file_text() const;
};

// A certificate that belongs to the node's name and key, ready for use.
struct Shown {
    io::Pem cert;
    io::CertificateInfo info;
    bool is_renewal = false;
    bool is_second_choice = false;
    std::optional<std::string> problem;  // why other nodes would refuse it
    io::SharedTls channel_tls;
    io::SharedTls application_tls;
};

struct Holdings {
    std::string node;
    std::string renewal_path;
    std::string lists_path;
    io::Credentials files;
    io::CertificateInfo in_file;
    std::vector<io::CertificateInfo> authorities;
    std::optional<Renewal> renewal;
    Revocations revocations;
    bool lists_unsaved = false;  // the data folder lacks one of them

    // What could not be read, and was left out. A node runs without either.
    std::optional<Error> list_file_problem;
    std::vector<std::string> damage;  // in the data folder

    [[nodiscard]] bool trusts(const std::string& authority) const;
    // The CA of that certificate; failing that, the one that lasts longest.
    [[nodiscard]] const io::CertificateInfo& authority_of(const io::CertificateInfo& certificate) const;

    [[nodiscard]] Result<Shown> try_out(const io::Pem& cert, const io::IsRevoked& is_revoked) const;
    // Whichever came last: the renewal, unless the operator has replaced the file since. But one that would
    // be refused gives way to one that would not.
    [[nodiscard]] Result<Shown> choose(const io::IsRevoked& is_revoked) const;
};

// Blocks. The configuration has `tls`.
[[nodiscard]] Result<Holdings> read_holdings(const config::NodeConfig& config);

// Why a node with this configuration would not start, or would be refused by others. Blocks.
[[nodiscard]] Result<> check_certificates(const config::NodeConfig& config);

}  // namespace ferry::node
