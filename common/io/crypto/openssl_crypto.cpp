#include "common/io/crypto/openssl_crypto.hpp"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/kdf.h>
#include <uv.h>

#include <algorithm>
#include <array>

#include "common/io/detail/pem.hpp"

namespace ferry::io {
namespace {

Key x25519_secret(std::string_view secret) {
    Key key(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, octets(secret), secret.size()));
    FERRY_ASSERT(key != nullptr);
    return key;
}

// OpenSSL only reads through the pointers of these two, but their types do not say so.
OSSL_PARAM sha256_parameter() {
    return OSSL_PARAM_construct_utf8_string(OSSL_ALG_PARAM_DIGEST, const_cast<char*>("SHA256"), 0);
}

OSSL_PARAM bytes_parameter(const char* name, std::string_view bytes) {
    return OSSL_PARAM_construct_octet_string(name, const_cast<char*>(bytes.data()), bytes.size());
}

// Runs AES-GCM over `input`, up to the tag.
bool run_gcm(EVP_CIPHER_CTX* cipher, const Crypto::Aead& aead, int encrypts, std::string_view input,
             unsigned char* output) {
    FERRY_ASSERT(aead.key.size() == Crypto::key_bytes && aead.nonce.size() == Crypto::nonce_bytes);
    int length = 0;
    const auto update = [&](unsigned char* to, std::string_view from) {
        return from.empty() ||
               EVP_CipherUpdate(cipher, to, &length, octets(from), static_cast<int>(from.size())) == 1;
    };
    return EVP_CipherInit_ex2(cipher, nullptr, octets(aead.key), octets(aead.nonce), encrypts, nullptr) ==
               1 &&
           update(nullptr, aead.associated) && update(output, input);
}

}  // namespace

// OpenSSL 3 takes longer to set up a context than to seal a small record, so these two are kept.
struct OpenSslCrypto::Contexts {
    Owned<EVP_MAC_CTX, EVP_MAC_CTX_free> mac;
    Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> cipher{EVP_CIPHER_CTX_new()};
};

OpenSslCrypto::OpenSslCrypto() : contexts_(std::make_unique<Contexts>()) {
    const Owned<EVP_MAC, EVP_MAC_free> mac(EVP_MAC_fetch(nullptr, "HMAC", nullptr));
    FERRY_ASSERT(mac != nullptr);
    contexts_->mac.reset(EVP_MAC_CTX_new(mac.get()));
    const std::array parameters{sha256_parameter(), OSSL_PARAM_construct_end()};
    FERRY_ASSERT(contexts_->mac && EVP_MAC_CTX_set_params(contexts_->mac.get(), parameters.data()) == 1);
    FERRY_ASSERT(contexts_->cipher && EVP_CipherInit_ex2(contexts_->cipher.get(), EVP_aes_256_gcm(), nullptr,
                                                         nullptr, 1, nullptr) == 1);
}

OpenSslCrypto::~OpenSslCrypto() = default;

// Not OpenSSL's generator: a virtual machine's snapshot would repeat its state.
std::string OpenSslCrypto::random_bytes(std::size_t count) {
    std::string bytes(count, '\0');
    FERRY_ASSERT(uv_random(nullptr, nullptr, bytes.data(), count, 0, nullptr) == 0);
    return bytes;
}

std::string OpenSslCrypto::public_key(std::string_view secret) {
    std::string key(key_bytes, '\0');
    std::size_t size = key.size();
    FERRY_ASSERT(EVP_PKEY_get_raw_public_key(x25519_secret(secret).get(), writable_octets(key), &size) == 1);
    return key;
}

std::optional<std::string> OpenSslCrypto::agree(std::string_view secret, std::string_view public_key) {
    const Key own = x25519_secret(secret);
    const Key peer(
        EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, octets(public_key), public_key.size()));
    const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> exchange(EVP_PKEY_CTX_new(own.get(), nullptr));
    std::string shared(key_bytes, '\0');
    std::size_t size = shared.size();
    // OpenSSL refuses a result of all zeros.
    const bool agreed = peer && exchange && EVP_PKEY_derive_init(exchange.get()) == 1 &&
                        EVP_PKEY_derive_set_peer(exchange.get(), peer.get()) == 1 &&
                        EVP_PKEY_derive(exchange.get(), writable_octets(shared), &size) == 1;
    ERR_clear_error();
    return agreed ? std::optional(std::move(shared)) : std::nullopt;
}

std::string OpenSslCrypto::hkdf(std::string_view secret, std::string_view info) {
    const Owned<EVP_KDF, EVP_KDF_free> kdf(EVP_KDF_fetch(nullptr, "HKDF", nullptr));
    const Owned<EVP_KDF_CTX, EVP_KDF_CTX_free> derivation(EVP_KDF_CTX_new(kdf.get()));
    const std::array parameters{sha256_parameter(), bytes_parameter(OSSL_KDF_PARAM_KEY, secret),
                                bytes_parameter(OSSL_KDF_PARAM_INFO, info), OSSL_PARAM_construct_end()};
    std::string key(key_bytes, '\0');
    FERRY_ASSERT(derivation &&
                 EVP_KDF_derive(derivation.get(), writable_octets(key), key.size(), parameters.data()) == 1);
    return key;
}

std::string OpenSslCrypto::hmac(std::string_view key, std::string_view bytes) {
    EVP_MAC_CTX* mac = contexts_->mac.get();
    std::string tag(key_bytes, '\0');
    std::size_t size = 0;
    FERRY_ASSERT(!key.empty() && EVP_MAC_init(mac, octets(key), key.size(), nullptr) == 1 &&
                 EVP_MAC_update(mac, octets(bytes), bytes.size()) == 1 &&
                 EVP_MAC_final(mac, writable_octets(tag), &size, tag.size()) == 1);
    return tag;
}

bool OpenSslCrypto::same_tag(std::string_view one, std::string_view other) {
    return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

void OpenSslCrypto::encrypt(const Aead& aead, std::string_view plain, std::span<char> sealed) {
    FERRY_ASSERT(sealed.size() == plain.size() + tag_bytes);
    EVP_CIPHER_CTX* cipher = contexts_->cipher.get();
    unsigned char* tag = writable_octets(sealed.last(tag_bytes));
    int length = 0;
    FERRY_ASSERT(run_gcm(cipher, aead, 1, plain, writable_octets(sealed)) &&
                 EVP_CipherFinal_ex(cipher, tag, &length) == 1 &&
                 EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, tag_bytes, tag) == 1);
}

bool OpenSslCrypto::decrypt(const Aead& aead, std::string_view sealed, std::span<char> plain) {
    FERRY_ASSERT(sealed.size() == plain.size() + tag_bytes);
    EVP_CIPHER_CTX* cipher = contexts_->cipher.get();
    std::array<unsigned char, tag_bytes> tag{};
    std::ranges::copy(sealed.substr(plain.size()), tag.begin());
    int length = 0;
    if (!run_gcm(cipher, aead, 0, sealed.substr(0, plain.size()), writable_octets(plain)) ||
        EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, tag_bytes, tag.data()) != 1 ||
        EVP_CipherFinal_ex(cipher, tag.data(), &length) != 1) {
        ERR_clear_error();
        return false;
    }
    return true;
}

}  // namespace ferry::io
