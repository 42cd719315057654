// RAII wrappers for OpenSSL objects, and the loading of certificates and keys from PEM. Unusable input is
// Code::invalid, and the message says where the input came from.
#pragma once

#include <openssl/evp.h>
#include <openssl/x509.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/io/crypto/certificates.hpp"
#include "common/io/crypto/message_digest.hpp"

namespace ferry::io {

template <auto Free>
struct FreeWith {
    template <class T>
    void operator()(T* object) const {
        Free(object);
    }
};

template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

using Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;

// OpenSSL takes bytes as unsigned characters.
[[nodiscard]] inline const unsigned char* octets(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}
[[nodiscard]] inline unsigned char* writable_octets(std::span<char> bytes) {
    return reinterpret_cast<unsigned char*>(bytes.data());
}

// The comment extension that marks the certificate of an invitation.
constexpr std::string_view invitation_mark = "Ferry invitation";

// A certificate, then any that lead from it to the CA; and its key.
struct Identity {
    std::vector<Certificate> chain;
    Key key;
};

// An input for OpenSSL's PEM_read_bio functions. `pem` must outlive it.
[[nodiscard]] Owned<BIO, BIO_free> source_of(const Pem& pem);
int no_passphrase(char* buffer, int size, int writing, void* context);
// Returns the text that `write` produces with one of OpenSSL's PEM_write_bio functions.
[[nodiscard]] std::string pem_text(const std::function<int(BIO*)>& write);

// Fails if there is no certificate.
[[nodiscard]] Result<std::vector<Certificate>> load_certificates(const Pem& pem);
[[nodiscard]] Result<Key> load_key(const Pem& pem);
// Checks that the two belong together.
[[nodiscard]] Result<Identity> load_identity(const Pem& cert, const Pem& key);
// Each certificate in `ca` becomes a trust anchor, whether it is a root or an issuing CA.
[[nodiscard]] Result<> load_trusted(X509_STORE* store, const Pem& ca);

struct ChainRules {
    int purpose = 0;  // an X509_PURPOSE_ value; 0: any
    bool ignores_dates = false;
};

// Path validation (RFC 5280, section 6). The chain may lead through `others`. An error is a
// verification_problem().
[[nodiscard]] Result<CertificateChain> verify_chain(X509_STORE* trusted, X509* certificate,
                                                    const std::vector<Certificate>& others, ChainRules rules);

[[nodiscard]] CertificateInfo describe(const X509* certificate);
[[nodiscard]] CertificateChain describe_chain(const STACK_OF(X509) * chain);
[[nodiscard]] std::string common_name(const X509* certificate);
[[nodiscard]] std::string common_name(const X509_NAME* subject);
[[nodiscard]] std::vector<std::string> hosts_in(const STACK_OF(X509_EXTENSION) * extensions);
[[nodiscard]] std::string serial_text(const ASN1_INTEGER* serial);
[[nodiscard]] std::string name_digest(const X509_NAME* name);
[[nodiscard]] std::string key_digest(const X509_PUBKEY* key);
[[nodiscard]] WallTime wall_time(const ASN1_TIME* time);

// Why a certificate failed verification, as the end of a sentence: "is from another CA".
[[nodiscard]] Reason verification_problem(const X509_STORE_CTX* check);
// Returns the text of OpenSSL's last error, and clears the error.
[[nodiscard]] std::string openssl_reason();

}  // namespace ferry::io
