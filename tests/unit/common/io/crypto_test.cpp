// Each primitive of the seal against its published test values, and signatures by real certificates.
#include <doctest/doctest.h>

#include <filesystem>

#include "common/io/crypto/certificate_authority.hpp"
#include "common/io/crypto/openssl_crypto.hpp"
#include "common/io/crypto/signatures.hpp"
#include "tests/unit/test_folder.hpp"

using namespace ferry;

namespace {

std::string from_hex(const std::string& digits) {
    std::string bytes;
    for (std::size_t at = 0; at < digits.size(); at += 2) {
        bytes += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
    }
    return bytes;
}

struct SigningNode {
    std::string folder = make_test_folder();
    io::Credentials credentials;

    SigningNode() {
        REQUIRE(io::create_authority(folder));
        REQUIRE(io::issue_certificate(folder, {"a"}, folder + "/a.crt", folder + "/a.key"));
        credentials =
            io::read_credentials({folder + "/ca.crt", folder + "/a.crt", folder + "/a.key"}).value();
    }
    ~SigningNode() {
        std::error_code ignored;
        std::filesystem::remove_all(folder, ignored);
    }
    [[nodiscard]] Signature sign(std::string_view bytes) const {
        return io::sign_bytes(credentials.key, credentials.cert.text, bytes);
    }
};

}  // namespace

TEST_CASE("X25519 gives the values of RFC 7748, 6.1, and refuses a point of small order") {
    io::OpenSslCrypto crypto;
    const std::string secret = from_hex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a");
    CHECK(crypto.public_key(secret) ==
          from_hex("8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"));
    CHECK(
        crypto.agree(secret, from_hex("de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f")) ==
        from_hex("4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742"));
    CHECK_FALSE(crypto.agree(secret, std::string(Crypto::key_bytes, '\0')));
    CHECK_FALSE(crypto.agree(secret, "short"));
}

TEST_CASE("HKDF gives the value of RFC 5869, A.3, and HMAC that of RFC 4231, 4.3") {
    io::OpenSslCrypto crypto;
    const std::string secret(22, '\x0b');
    CHECK(crypto.hkdf(secret, "") ==
          from_hex("8da4e775a563c18f715f802a063c5a31b8a11f5c5ee1879ec3454e5f3c738d2d"));
    // The pseudorandom key of the same test case.
    const std::string extracted =
        from_hex("19ef24a32c717b167f33a91d6f648bdf96596776afdb6377ac434c1c293ccb04");
    CHECK(crypto.hkdf(secret, "info") == crypto.hmac(extracted, "info\x01"));
    CHECK(crypto.hmac("Jefe", "what do ya want for nothing?") ==
          from_hex("5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"));
}

TEST_CASE("AES-256-GCM gives the value of its specification's test case 16, and notices every changed bit") {
    io::OpenSslCrypto crypto;
    const std::string key = from_hex("feffe9928665731c6d6a8f9467308308feffe9928665731c6d6a8f9467308308");
    const std::string nonce = from_hex("cafebabefacedbaddecaf888");
    const std::string associated = from_hex("feedfacedeadbeeffeedfacedeadbeefabaddad2");
    const std::string plain = from_hex(
        "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
        "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39");
    std::string sealed(plain.size() + Crypto::tag_bytes, '\0');
    std::string opened(plain.size(), '\0');
    crypto.encrypt({key, nonce, associated}, plain, sealed);
    CHECK(sealed == from_hex("522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa"
                             "8cb08e48590dbb3da7b08b1056828838c5f61e6393ba7a0abcc9f662"
                             "76fc6ece0f4e1768cddf8853bb2d551b"));
    for (std::size_t bit = 0; bit < 8 * sealed.size(); ++bit) {
        std::string changed = sealed;
        changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ 1 << bit % 8);
        CHECK_FALSE(crypto.decrypt({key, nonce, associated}, changed, opened));
    }
    CHECK_FALSE(crypto.decrypt({key, nonce, "other"}, sealed, opened));
    CHECK(crypto.decrypt({key, nonce, associated}, sealed, opened));
    CHECK(opened == plain);
}

TEST_CASE("a signature counts only for its bytes, its certificate and a trusted CA") {
    const SigningNode node;
    const SigningNode stranger;
    const io::SignatureVerifier verifier(node.credentials.ca);
    const auto verify = [&](const Signature& signature) {
        return verifier.verify("bytes", signature, Signer::Dates::checked);
    };
    CHECK(verify(node.sign("bytes"))->front().name == "a");
    CHECK(verify(node.sign("other bytes")).error().code == Code::invalid);
    CHECK(verify({node.credentials.cert.text, stranger.sign("bytes").bytes}).error().code == Code::invalid);
    CHECK(verify({node.credentials.cert.text + '\n', node.sign("bytes").bytes}).error().code ==
          Code::invalid);
    CHECK(verify({"no certificate", node.sign("bytes").bytes}).error().code == Code::invalid);
    CHECK(verify(stranger.sign("bytes")).error().code == Code::forbidden);
}
