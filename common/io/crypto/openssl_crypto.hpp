// The cryptographic primitives of common/base/crypto.hpp, from OpenSSL. One object serves one thread.
#pragma once

#include <memory>

#include "common/base/crypto.hpp"

namespace ferry::io {

class OpenSslCrypto : public Crypto {
public:
    OpenSslCrypto();
    ~OpenSslCrypto() override;

    std::string random_bytes(std::size_t count) override;
    std::string public_key(std::string_view secret) override;
    std::optional<std::string> agree(std::string_view secret, std::string_view public_key) override;
    std::string hkdf(std::string_view secret, std::string_view info) override;
    std::string hmac(std::string_view key, std::string_view bytes) override;
    bool same_tag(std::string_view one, std::string_view other) override;
    void encrypt(const Aead& aead, std::string_view plain, std::span<char> sealed) override;
    bool decrypt(const Aead& aead, std::string_view sealed, std::span<char> plain) override;

private:
    struct Contexts;
    std::unique_ptr<Contexts> contexts_;
};

}  // namespace ferry::io
