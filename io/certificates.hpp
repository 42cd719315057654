// The network's own CA and its nodes' certificates, as PEM files with EC P-256 keys.
//
// Keys have mode 0600, and no file is ever overwritten. Files that are missing or unusable are
// Code::invalid, in a sentence that names the file.
#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "base/time.hpp"

namespace ferry::io {

struct CredentialFiles {
    std::string ca;
    std::string cert;
    std::string key;
};

struct CertificateInfo {
    std::string name;
    std::vector<std::string> hosts;  // the host names and IP addresses that it is made out for
    WallTime expires;
};

constexpr int longest_certificate_days = 36'500;

struct CertificateRequest {
    std::string name;
    std::vector<std::string> hosts;  // besides the name, localhost, 127.0.0.1 and ::1
    int days = 3'650;                // cut short where the CA's own certificate ends
};

// Writes ca.crt and ca.key into `folder`, which is made if need be.
[[nodiscard]] Result<CertificateInfo> create_authority(const std::string& folder);

// Writes a new key, and a certificate for it that serves both ends of a connection. It is valid from two
// days ago, because sites' clocks disagree.
[[nodiscard]] Result<CertificateInfo> issue_certificate(const std::string& authority_folder,
                                                        const CertificateRequest& request,
                                                        const std::string& cert_path,
                                                        const std::string& key_path);

[[nodiscard]] Result<CertificateInfo> read_certificate(const std::string& path);

// Those of `hosts` that a client which dials them would not accept the certificate for.
[[nodiscard]] Result<std::vector<std::string>> hosts_missing_from(const std::string& cert_path,
                                                                  std::vector<std::string> hosts);

// That the three files can be read, the key belongs to the certificate, and the certificate names `node`.
[[nodiscard]] Result<> check_identity(const CredentialFiles& files, const std::string& node);
// That the certificate is from the CA, is valid now, and may serve both ends of a connection.
[[nodiscard]] Result<> check_trust(const CredentialFiles& files);
// Both of those.
[[nodiscard]] Result<> check_credentials(const CredentialFiles& files, const std::string& node);

}  // namespace ferry::io
