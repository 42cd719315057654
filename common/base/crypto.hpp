// Cryptography interface: the primitives and the signatures on which end-to-end sealing rests. The node uses
// OpenSSL and its certificate. The simulator supplies its own random bytes and signatures.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/result.hpp"

namespace ferry {

// Suite 1: X25519, SHA-256 and AES-256-GCM. Every key has `key_bytes`.
class Crypto {
public:
    static constexpr std::uint64_t suite = 1;
    static constexpr std::size_t key_bytes = 32;
    static constexpr std::size_t nonce_bytes = 12;
    static constexpr std::size_t tag_bytes = 16;

    virtual ~Crypto() = default;

    // At most 256 bytes, straight from the system's generator.
    [[nodiscard]] virtual std::string random_bytes(std::size_t count) = 0;

    // Diffie-Hellman (RFC 7748). agree() gives nothing for a public key of small order.
    [[nodiscard]] virtual std::string public_key(std::string_view secret) = 0;
    [[nodiscard]] virtual std::optional<std::string> agree(std::string_view secret,
                                                           std::string_view public_key) = 0;
    // HKDF (RFC 5869) with no salt, and HMAC (RFC 2104). Both give `key_bytes`.
    [[nodiscard]] virtual std::string hkdf(std::string_view secret, std::string_view info) = 0;
    [[nodiscard]] virtual std::string hmac(std::string_view key, std::string_view bytes) = 0;
    // Compares in constant time.
    [[nodiscard]] virtual bool same_tag(std::string_view one, std::string_view other) = 0;

    // AEAD (RFC 5116). Sealed bytes are the ciphertext and then its tag, so they are `tag_bytes` longer than
    // the plain ones. If decrypt() returns false, its output must not be used.
    struct Aead {
        std::string_view key;
        std::string_view nonce;
        std::string_view associated;
    };
    virtual void encrypt(const Aead& aead, std::string_view plain, std::span<char> sealed) = 0;
    [[nodiscard]] virtual bool decrypt(const Aead& aead, std::string_view sealed, std::span<char> plain) = 0;
};

// A signature with the certificate that made it, so that any node can check it.
struct Signature {
    static constexpr std::size_t max_certificate_bytes = 32'768;
    static constexpr std::size_t max_bytes = 2'048;

    std::string certificate;
    std::string bytes;
};

class Signer {
public:
    enum class Dates { checked, ignored };

    virtual ~Signer() = default;

    // This node's certificate. Empty if it has none; sign() then gives an empty signature.
    [[nodiscard]] virtual const std::string& certificate() = 0;
    [[nodiscard]] virtual Signature sign(std::string_view bytes) = 0;
    // Code::forbidden: the certificate is not trusted now, which an honest neighbour may not know yet.
    // Code::invalid: `node` did not sign these bytes.
    [[nodiscard]] virtual Result<> verify(const std::string& node, std::string_view bytes,
                                          const Signature& signature, Dates dates) = 0;
};

}  // namespace ferry
