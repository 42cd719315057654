#include "io/detail/pem.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <ctime>

#include "base/text.hpp"
#include "base/units.hpp"
#include "io/files.hpp"

namespace ferry::io {
namespace {

constexpr std::size_t max_pem_bytes = 4 * mebibyte;  // room for a system's whole bundle of CAs

// Without this, OpenSSL would ask on the terminal.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) {
    return -1;
}

Result<Owned<BIO, BIO_free>> open_pem(const std::string& path) {
    const Result<std::string> text = read_file(path, max_pem_bytes);
    if (!text) {
        return fail(Error{Code::invalid, text.error().message});
    }
    Owned<BIO, BIO_free> source(BIO_new(BIO_s_secmem()));
    BIO_write(source.get(), text->data(), static_cast<int>(text->size()));
    return source;
}

}  // namespace

Result<std::vector<Certificate>> load_certificates(const std::string& path) {
    const auto source = open_pem(path);
    if (!source) {
        return fail(source.error());
    }
    std::vector<Certificate> found;
    while (X509* next = PEM_read_bio_X509(source->get(), nullptr, no_passphrase, nullptr)) {
        found.emplace_back(next);
    }
    ERR_clear_error();
    if (found.empty()) {
        return fail(Code::invalid, "{} holds no certificate in PEM form", printable(path));
    }
    return found;
}

Result<Identity> load_identity(const std::string& cert_path, const std::string& key_path) {
    auto chain = load_certificates(cert_path);
    if (!chain) {
        return fail(chain.error());
    }
    const auto source = open_pem(key_path);
    if (!source) {
        return fail(source.error());
    }
    Key key(PEM_read_bio_PrivateKey(source->get(), nullptr, no_passphrase, nullptr));
    const bool paired = key && X509_check_private_key(chain->front().get(), key.get()) == 1;
    ERR_clear_error();
    if (!key) {
        return fail(Code::invalid, "{} holds no private key in PEM form without a passphrase",
                    printable(key_path));
    }
    if (!paired) {
        return fail(Code::invalid,
                    "the key {} does not match the certificate {}; use the two that were issued together",
                    printable(key_path), printable(cert_path));
    }
    return Identity{std::move(*chain), std::move(key)};
}

Result<> load_trusted(X509_STORE* store, const std::string& ca_path) {
    return load_certificates(ca_path).map([&](const std::vector<Certificate>& authorities) {
        for (const Certificate& authority : authorities) {
            X509_STORE_add_cert(store, authority.get());
        }
    });
}

std::string common_name(const X509* certificate) {
    const X509_NAME* subject = X509_get_subject_name(certificate);
    const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    // With two names, there is no saying which one the CA meant.
    if (index < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0) {
        return {};
    }
    unsigned char* text = nullptr;
    const int length =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    std::string name = length > 0 ? std::string(text, text + length) : std::string();
    OPENSSL_free(text);
    return name;
}

WallTime wall_time(const ASN1_TIME* time) {
    std::tm parts{};
    ASN1_TIME_to_tm(time, &parts);
    return WallTime(std::chrono::seconds(timegm(&parts)));
}

std::string verification_problem(int error, const X509* certificate) {
    switch (error) {
        case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
        case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
        case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
        case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
        case X509_V_ERR_CERT_SIGNATURE_FAILURE:
            return "is from another CA";
        case X509_V_ERR_CERT_HAS_EXPIRED:
            return fmt::format("expired at {}", format_time(wall_time(X509_get0_notAfter(certificate))));
        case X509_V_ERR_CERT_NOT_YET_VALID:
            return fmt::format("is not valid before {}, so a clock may be wrong",
                               format_time(wall_time(X509_get0_notBefore(certificate))));
        case X509_V_ERR_HOSTNAME_MISMATCH:
        case X509_V_ERR_IP_ADDRESS_MISMATCH:
            return "is not made out for the host that was dialled";
        case X509_V_ERR_INVALID_PURPOSE:
            return "is not made out for both ends of a TLS connection";
        default:
            return fmt::format("cannot be used ({})", X509_verify_cert_error_string(error));
    }
}

std::string openssl_reason() {
    const char* reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason == nullptr ? "no reason given" : reason;
}

}  // namespace ferry::io
