#include "io/certificates.hpp"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/names.hpp"
#include "base/text.hpp"
#include "io/detail/pem.hpp"
#include "io/files.hpp"
#include "io/ip_address.hpp"
#include "io/random.hpp"

namespace ferry::io {
namespace {

constexpr int backdated_days = 2;
constexpr int authority_days = 30 * 365;
constexpr std::size_t max_host_name_bytes = 253;
constexpr std::size_t max_extra_hosts = 100;

struct Blueprint {
    std::string name;
    int days = 0;
    std::vector<std::pair<int, std::string>> extensions;  // in the notation of OpenSSL's configuration
};

bool is_host_name(std::string_view host) {
    if (host.starts_with("*.")) {
        host.remove_prefix(2);
    }
    return !host.empty() && host.size() <= max_host_name_bytes &&
           std::ranges::all_of(host, [](unsigned char c) {
               return c < 0x80 && (std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.');
           });
}

Result<std::string> alternative_names(const CertificateRequest& request) {
    if (request.hosts.size() > max_extra_hosts) {
        return fail(Code::invalid, "a certificate takes at most {} hosts", max_extra_hosts);
    }
    std::vector<std::string> hosts = request.hosts;
    hosts.insert(hosts.begin(), request.name);
    hosts.insert(hosts.end(), {"localhost", "127.0.0.1", "::1"});
    std::set<std::string> listed;
    std::string names;
    for (const std::string& host : hosts) {
        if (!is_ip_address(host) && !is_host_name(host)) {
            return fail(Code::invalid, "{} is neither a host name nor an IP address", quote(host));
        }
        if (listed.insert(host).second) {
            names +=
                fmt::format("{}{}:{}", names.empty() ? "" : ",", is_ip_address(host) ? "IP" : "DNS", host);
        }
    }
    return names;
}

bool set_serial_number(X509* certificate) {
    const std::string bits = random_bytes(16);
    const Owned<BIGNUM, BN_free> number(BN_bin2bn(reinterpret_cast<const unsigned char*>(bits.data()),
                                                  static_cast<int>(bits.size()), nullptr));
    return number && BN_to_ASN1_INTEGER(number.get(), X509_get_serialNumber(certificate)) != nullptr;
}

bool set_validity(X509* certificate, int days, const X509* issuer) {
    if (X509_time_adj_ex(X509_getm_notBefore(certificate), -backdated_days, 0, nullptr) == nullptr ||
        X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, nullptr) == nullptr) {
        return false;
    }
    const ASN1_TIME* latest = X509_get0_notAfter(issuer);
    return ASN1_TIME_compare(X509_get0_notAfter(certificate), latest) <= 0 ||
           X509_set1_notAfter(certificate, latest) == 1;
}

bool add_extensions(X509* certificate, const Blueprint& blueprint, X509* issuer) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
    return std::ranges::all_of(blueprint.extensions, [&](const auto& wanted) {
        const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
            X509V3_EXT_conf_nid(nullptr, &context, wanted.first, wanted.second.c_str()));
        return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
    });
}

// Without an authority, the certificate signs itself.
Result<Identity> make_identity(const Blueprint& blueprint, const Identity* authority) {
    Identity made;
    made.key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
    X509* certificate = made.chain.emplace_back(X509_new()).get();
    const Identity& signer = authority == nullptr ? made : *authority;
    X509* issuer = signer.chain.front().get();
    const auto* name = reinterpret_cast<const unsigned char*>(blueprint.name.c_str());
    const bool complete =
        made.key && certificate != nullptr && X509_set_version(certificate, X509_VERSION_3) == 1 &&
        set_serial_number(certificate) && set_validity(certificate, blueprint.days, issuer) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8, name,
                                   -1, -1, 0) == 1 &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
        X509_set_pubkey(certificate, made.key.get()) == 1 && add_extensions(certificate, blueprint, issuer) &&
        X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0;
    if (!complete) {
        return fail(Code::failed, "cannot make a certificate for {}: {}", quote(blueprint.name),
                    openssl_reason());
    }
    return made;
}

template <class Write>
std::string pem_text(Write write) {
    const Owned<BIO, BIO_free> sink(BIO_new(BIO_s_secmem()));
    const bool written = sink && write(sink.get()) == 1;
    FERRY_ASSERT(written);
    char* text = nullptr;
    const long size = BIO_get_mem_data(sink.get(), &text);
    return {text, static_cast<std::size_t>(size)};
}

// Both files, or neither.
Result<CertificateInfo> save_identity(const Identity& identity, const std::string& cert_path,
                                      const std::string& key_path) {
    const std::string key = pem_text([&](BIO* sink) {
        return PEM_write_bio_PrivateKey(sink, identity.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
    const std::string certificate =
        pem_text([&](BIO* sink) { return PEM_write_bio_X509(sink, identity.chain.front().get()); });
    if (const Result<> saved = create_file(key_path, key, Readers::owner); !saved) {
        return fail(saved.error());
    }
    if (const Result<> saved = create_file(cert_path, certificate, Readers::everyone); !saved) {
        ::unlink(key_path.c_str());
        return fail(saved.error());
    }
    return read_certificate(cert_path);
}

std::vector<std::string> hosts_of(const X509* certificate) {
    const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(
        static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
    std::vector<std::string> hosts;
    for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
        int type = 0;
        const auto* value = static_cast<const ASN1_STRING*>(
            GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type));
        if (type == GEN_DNS) {
            hosts.emplace_back(value->data, value->data + value->length);
        } else if (type == GEN_IPADD && (value->length == 4 || value->length == 16)) {
            std::array<char, INET6_ADDRSTRLEN> text{};
            hosts.emplace_back(
                inet_ntop(value->length == 4 ? AF_INET : AF_INET6, value->data, text.data(), text.size()));
        }
    }
    return hosts;
}

Result<Identity> load_authority(const std::filesystem::path& folder) {
    const std::string cert_path = folder / "ca.crt";
    const std::string key_path = folder / "ca.key";
    for (const std::string& path : {cert_path, key_path}) {
        if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
            return fail(Code::invalid,
                        R"(there is no {}; name the folder of a CA, or make one with "ferry cert init")",
                        printable(path));
        }
    }
    Result<Identity> authority = load_identity(cert_path, key_path);
    if (authority && X509_check_ca(authority->chain.front().get()) == 0) {
        return fail(Code::invalid, "{} is not the certificate of a CA", printable(cert_path));
    }
    if (authority && X509_cmp_current_time(X509_get0_notAfter(authority->chain.front().get())) < 0) {
        return fail(Code::invalid, "the CA's certificate {} has expired", printable(cert_path));
    }
    return authority;
}

// Nothing, or what is wrong with the chain when it is used for this purpose.
std::optional<std::string> chain_problem(X509_STORE* trusted, const std::vector<Certificate>& chain,
                                         int purpose) {
    STACK_OF(X509)* others = sk_X509_new_null();
    for (const Certificate& certificate : chain) {
        sk_X509_push(others, certificate.get());
    }
    const Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
    X509_STORE_CTX_init(check.get(), trusted, chain.front().get(), others);
    X509_STORE_CTX_set_purpose(check.get(), purpose);
    std::optional<std::string> problem;
    if (X509_verify_cert(check.get()) != 1) {
        const X509* at_fault = X509_STORE_CTX_get_current_cert(check.get());
        problem = verification_problem(X509_STORE_CTX_get_error(check.get()),
                                       at_fault == nullptr ? chain.front().get() : at_fault);
    }
    sk_X509_free(others);
    ERR_clear_error();
    return problem;
}

}  // namespace

Result<CertificateInfo> create_authority(const std::string& folder) {
    const std::filesystem::path place(folder);
    std::error_code error;
    std::filesystem::create_directories(place, error);
    if (error) {
        return fail(Code::failed, "cannot make the folder {}: {}", printable(folder),
                    system_reason(error.value()));
    }
    // The random part tells one network's CA from another's. No node can have a name with spaces.
    const Blueprint blueprint{"Ferry CA " + random_hex(6),
                              authority_days,
                              {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                               {NID_key_usage, "critical,keyCertSign,cRLSign"},
                               {NID_subject_key_identifier, "hash"}}};
    return make_identity(blueprint, nullptr).and_then([&](const Identity& made) {
        return save_identity(made, place / "ca.crt", place / "ca.key");
    });
}

Result<CertificateInfo> issue_certificate(const std::string& authority_folder,
                                          const CertificateRequest& request, const std::string& cert_path,
                                          const std::string& key_path) {
    if (request.days < 1 || request.days > longest_certificate_days) {
        return fail(Code::invalid, "a certificate lasts 1 to {} days", longest_certificate_days);
    }
    const auto names = check_node_name(request.name).and_then([&] { return alternative_names(request); });
    if (!names) {
        return fail(names.error());
    }
    const Result<Identity> authority = load_authority(authority_folder);
    if (!authority) {
        return fail(authority.error());
    }
    const Blueprint blueprint{request.name,
                              request.days,
                              {{NID_basic_constraints, "critical,CA:FALSE"},
                               {NID_key_usage, "critical,digitalSignature"},
                               {NID_ext_key_usage, "serverAuth,clientAuth"},
                               {NID_subject_key_identifier, "hash"},
                               {NID_authority_key_identifier, "keyid,issuer"},
                               {NID_subject_alt_name, *names}}};
    return make_identity(blueprint, &*authority).and_then([&](const Identity& made) {
        return save_identity(made, cert_path, key_path);
    });
}

Result<CertificateInfo> read_certificate(const std::string& path) {
    return load_certificates(path).map([](const std::vector<Certificate>& chain) {
        const X509* first = chain.front().get();
        return CertificateInfo{common_name(first), hosts_of(first), wall_time(X509_get0_notAfter(first))};
    });
}

Result<std::vector<std::string>> hosts_missing_from(const std::string& cert_path,
                                                    std::vector<std::string> hosts) {
    return load_certificates(cert_path).map([&](const std::vector<Certificate>& chain) {
        X509* first = chain.front().get();
        std::erase_if(hosts, [first](const std::string& host) {
            return (is_ip_address(host) ? X509_check_ip_asc(first, host.c_str(), 0)
                                        : X509_check_host(first, host.data(), host.size(), 0, nullptr)) == 1;
        });
        return hosts;
    });
}

Result<> check_identity(const CredentialFiles& files, const std::string& node) {
    const auto identity = load_certificates(files.ca).and_then(
        [&](const auto&) { return load_identity(files.cert, files.key); });
    if (!identity) {
        return fail(identity.error());
    }
    if (const std::string name = common_name(identity->chain.front().get()); name != node) {
        return fail(
            Code::invalid,
            R"(the certificate {} names {}, but this node is {}; make its own with "ferry cert issue {}")",
            printable(files.cert), quote(name), quote(node), printable(node));
    }
    return {};
}

Result<> check_trust(const CredentialFiles& files) {
    const Owned<X509_STORE, X509_STORE_free> trusted(X509_STORE_new());
    const auto chain =
        load_trusted(trusted.get(), files.ca).and_then([&] { return load_certificates(files.cert); });
    if (!chain) {
        return fail(chain.error());
    }
    for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT}) {
        if (const auto problem = chain_problem(trusted.get(), *chain, purpose)) {
            return fail(Code::invalid, "checked against {}, the certificate {} {}", printable(files.ca),
                        printable(files.cert), *problem);
        }
    }
    return {};
}

Result<> check_credentials(const CredentialFiles& files, const std::string& node) {
    return check_identity(files, node).and_then([&] { return check_trust(files); });
}

}  // namespace ferry::io
