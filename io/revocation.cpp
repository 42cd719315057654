#include "io/revocation.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <optional>

#include "base/codec.hpp"
#include "base/text.hpp"
#include "io/detail/signing.hpp"

namespace ferry::io {
namespace {

constexpr std::size_t max_serial_digits = 40;  // RFC 5280 allows 20 bytes

using Crl = Owned<X509_CRL, X509_CRL_free>;
using Integer = Owned<ASN1_INTEGER, ASN1_INTEGER_free>;
using Time = Owned<ASN1_TIME, ASN1_TIME_free>;

// Null unless the text is all hexadecimal.
Integer integer_of(const std::string& digits) {
    BIGNUM* parsed = nullptr;
    const int taken = BN_hex2bn(&parsed, digits.c_str());
    const Owned<BIGNUM, BN_free> number(parsed);
    const bool whole = taken > 0 && static_cast<std::size_t>(taken) == digits.size();
    return Integer(whole ? BN_to_ASN1_INTEGER(number.get(), nullptr) : nullptr);
}

std::optional<std::uint64_t> number_of(const X509_CRL* list) {
    const Integer given(
        static_cast<ASN1_INTEGER*>(X509_CRL_get_ext_d2i(list, NID_crl_number, nullptr, nullptr)));
    std::uint64_t number = 0;
    const bool fits =
        given && ASN1_INTEGER_get_uint64(&number, given.get()) == 1 && number <= Decoder::largest_number;
    ERR_clear_error();
    return fits ? std::optional(number) : std::nullopt;
}

const X509* signer_of(X509_CRL* list, const std::vector<Certificate>& authorities) {
    const auto signer = std::ranges::find_if(authorities, [&](const Certificate& authority) {
        return X509_NAME_cmp(X509_get_subject_name(authority.get()), X509_CRL_get_issuer(list)) == 0 &&
               X509_CRL_verify(list, X509_get0_pubkey(authority.get())) == 1;
    });
    ERR_clear_error();
    return signer == authorities.end() ? nullptr : signer->get();
}

RevokedSerials serials_in(X509_CRL* list) {
    RevokedSerials serials;
    const STACK_OF(X509_REVOKED)* entries = X509_CRL_get_REVOKED(list);
    for (int i = 0; i < sk_X509_REVOKED_num(entries); ++i) {
        const X509_REVOKED* entry = sk_X509_REVOKED_value(entries, i);
        serials.emplace(serial_text(X509_REVOKED_get0_serialNumber(entry)),
                        wall_time(X509_REVOKED_get0_revocationDate(entry)));
    }
    return serials;
}

bool add_entry(X509_CRL* list, const std::string& serial, WallTime when) {
    Owned<X509_REVOKED, X509_REVOKED_free> entry(X509_REVOKED_new());
    const Integer number = integer_of(serial);
    const Time date(
        ASN1_TIME_set(nullptr, std::chrono::floor<std::chrono::seconds>(when).time_since_epoch().count()));
    return entry && number && date && X509_REVOKED_set_serialNumber(entry.get(), number.get()) == 1 &&
           X509_REVOKED_set_revocationDate(entry.get(), date.get()) == 1 &&
           X509_CRL_add0_revoked(list, entry.release()) == 1;
}

bool add_heading(X509_CRL* list, X509* authority, std::uint64_t number) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, authority, nullptr, nullptr, list, 0);
    const Owned<X509_EXTENSION, X509_EXTENSION_free> key_id(
        X509V3_EXT_conf_nid(nullptr, &context, NID_authority_key_identifier, "keyid,issuer"));
    const Integer numbered(ASN1_INTEGER_new());
    const Time now(X509_gmtime_adj(nullptr, 0));
    return key_id && numbered && now && X509_CRL_set_version(list, X509_CRL_VERSION_2) == 1 &&
           X509_CRL_set_issuer_name(list, X509_get_subject_name(authority)) == 1 &&
           X509_CRL_set1_lastUpdate(list, now.get()) == 1 &&
           X509_CRL_set1_nextUpdate(list, X509_get0_notAfter(authority)) == 1 &&
           ASN1_INTEGER_set_uint64(numbered.get(), number) == 1 &&
           X509_CRL_add1_ext_i2d(list, NID_crl_number, numbered.get(), 0, 0) == 1 &&
           X509_CRL_add_ext(list, key_id.get(), -1) == 1;
}

std::string text_of(const X509_CRL* list) {
    return pem_text([&](BIO* sink) { return PEM_write_bio_X509_CRL(sink, list); });
}

}  // namespace

Result<RevocationList> read_revocation_list(const Pem& list, const Pem& ca) {
    const auto authorities = load_certificates(ca);
    if (!authorities) {
        return fail(authorities.error());
    }
    const Crl read(PEM_read_bio_X509_CRL(source_of(list).get(), nullptr, no_passphrase, nullptr));
    ERR_clear_error();
    if (!read) {
        return fail(Code::invalid, "the revocation list {} is not one in PEM form", list.origin);
    }
    const X509* signer = signer_of(read.get(), *authorities);
    if (signer == nullptr) {
        return fail(Code::invalid, "the revocation list {} is not signed by the CA in {}", list.origin,
                    ca.origin);
    }
    const std::optional<std::uint64_t> number = number_of(read.get());
    if (!number) {
        return fail(Code::invalid, "the revocation list {} has no CRL number up to 2^61", list.origin);
    }
    // Taken for the whole, a part would let back in what it leaves out.
    if (X509_CRL_get_ext_by_critical(read.get(), 1, -1) >= 0 ||
        X509_CRL_get_ext_by_NID(read.get(), NID_delta_crl, -1) >= 0) {
        return fail(Code::invalid,
                    "the revocation list {} is a delta or has a critical extension; give a whole, plain one",
                    list.origin);
    }
    RevocationList result{key_digest(X509_get_X509_PUBKEY(signer)),
                          name_digest(X509_get_subject_name(signer)), *number, serials_in(read.get()),
                          text_of(read.get())};
    if (result.pem.size() > max_list_bytes) {
        return fail(Code::too_large, "the revocation list {} is larger than {}", list.origin,
                    format_size(max_list_bytes));
    }
    result.digest = sha256_hex(result.pem);
    return result;
}

std::vector<Pem> split_revocation_lists(const Pem& lists) {
    constexpr std::string_view opening = "-----BEGIN X509 CRL-----";
    std::vector<Pem> parts;
    // The first part starts with the file, so that one without any list is read, and refused.
    std::size_t next = lists.text.find(opening);
    for (std::size_t start = 0; start != std::string::npos; start = next) {
        next = next == std::string::npos ? next : lists.text.find(opening, next + 1);
        parts.push_back({lists.origin, lists.text.substr(start, next - start)});
    }
    return parts;
}

Result<RevocationList> make_revocation_list(const Pem& ca, const Pem& ca_key, std::uint64_t number,
                                            const RevokedSerials& serials) {
    const Result<Identity> authority = load_identity(ca, ca_key);
    if (!authority) {
        return fail(authority.error());
    }
    const Crl list(X509_CRL_new());
    const bool complete =
        list && add_heading(list.get(), authority->chain.front().get(), number) &&
        std::ranges::all_of(serials,
                            [&](const auto& one) { return add_entry(list.get(), one.first, one.second); }) &&
        X509_CRL_sort(list.get()) == 1 &&
        X509_CRL_sign(list.get(), authority->key.get(), digest_for(authority->key.get())) > 0;
    if (!complete) {
        return fail(Code::failed, "cannot make a revocation list: {}", openssl_reason());
    }
    return read_revocation_list({"that this would make", text_of(list.get())}, ca);
}

Result<std::string> parse_serial(std::string text) {
    const std::string given = quote(text);
    std::erase(text, ':');
    const Integer number =
        text.size() <= max_serial_digits && !text.starts_with('-') ? integer_of(text) : Integer();
    if (!number) {
        return fail(Code::invalid,
                    R"({} is not a serial number, in hexadecimal as "ferry cert ls" shows them)", given);
    }
    return serial_text(number.get());
}

}  // namespace ferry::io
