// OpenSSL's objects with owners, and certificates and keys read from PEM files.
// A file that cannot be used is Code::invalid, in a sentence that names it.
#pragma once

#include <openssl/evp.h>
#include <openssl/x509.h>

#include <memory>
#include <string>
#include <vector>

#include "io/certificates.hpp"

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

// A certificate, then any that lead from it to the CA; and its key.
struct Identity {
    std::vector<Certificate> chain;
    Key key;
};

// At least one.
[[nodiscard]] Result<std::vector<Certificate>> load_certificates(const std::string& path);
// Checks that the two belong together.
[[nodiscard]] Result<Identity> load_identity(const std::string& cert_path, const std::string& key_path);
[[nodiscard]] Result<> load_trusted(X509_STORE* store, const std::string& ca_path);

[[nodiscard]] std::string common_name(const X509* certificate);
[[nodiscard]] WallTime wall_time(const ASN1_TIME* time);

// What is wrong with a certificate that failed verification, to follow its mention: "is from another CA".
[[nodiscard]] std::string verification_problem(int error, const X509* certificate);
// OpenSSL's words for its last error, which is then forgotten.
[[nodiscard]] std::string openssl_reason();

}  // namespace ferry::io
