// Revocation lists (X.509 CRLs) as values. One exists only once its CA's signature has been checked.
//
// A list's dates count for nothing: a network whose CA is locked away must go on working. Its number alone
// says which of two is the newer.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "io/certificates.hpp"

namespace ferry::io {

constexpr std::size_t max_list_bytes = 2 * mebibyte;  // as PEM: some 40,000 certificates

// When each was revoked, by serial number.
using RevokedSerials = std::map<std::string, WallTime>;

struct RevocationList {
    std::string authority;  // the `key` of the CA's certificate
    std::string issuer;     // the `issuer` of the certificates that it is about
    std::uint64_t number = 0;
    RevokedSerials serials;
    std::string pem;
    std::string digest;  // of `pem`

    [[nodiscard]] bool revokes(const CertificateInfo& certificate) const {
        return certificate.issuer == issuer && serials.contains(certificate.serial);
    }
};

// The list must be whole, numbered, and signed by one of the CAs in `ca`.
[[nodiscard]] Result<RevocationList> read_revocation_list(const Pem& list, const Pem& ca);
// The lists in a file that may hold several, unread.
[[nodiscard]] std::vector<Pem> split_revocation_lists(const Pem& lists);

// Signs a list, whose date for the next is the end of the CA's certificate.
[[nodiscard]] Result<RevocationList> make_revocation_list(const Pem& ca, const Pem& ca_key,
                                                          std::uint64_t number,
                                                          const RevokedSerials& serials);

// A serial number as people and other programs write it, in the form that it has here.
[[nodiscard]] Result<std::string> parse_serial(std::string text);

}  // namespace ferry::io
