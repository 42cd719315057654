// Cryptography for the simulator: OpenSSL's primitives with seeded random bytes, and signatures that are
// cheap and repeatable. Only a node's own signer makes its signatures, as if no one else had its key.
#pragma once

#include <set>

#include "channel/transfer/stream_sealer.hpp"
#include "common/io/crypto/openssl_crypto.hpp"
#include "tests/sim/memory_store.hpp"

namespace ferry::sim {

class SeededCrypto final : public io::OpenSslCrypto {
public:
    explicit SeededCrypto(std::uint64_t seed, PlantedBug bug = PlantedBug::none)
        : random_({seed, 7}), bug_(bug) {}

    std::string random_bytes(std::size_t count) override;
    bool same_tag(std::string_view one, std::string_view other) override;
    void encrypt(const Aead& aead, std::string_view plain, std::span<char> sealed) override;
    bool decrypt(const Aead& aead, std::string_view sealed, std::span<char> plain) override;

private:
    Random random_;
    PlantedBug bug_;
};

// A certificate is the text NAME#SERIAL.
class FakeSigner final : public Signer {
public:
    explicit FakeSigner(const std::string& node, int serial = 1) { renew(node, serial); }

    void renew(const std::string& node, int serial) { certificate_ = fmt::format("{}#{}", node, serial); }
    std::set<std::string> revoked;
    bool checks = true;

    const std::string& certificate() override { return certificate_; }
    Signature sign(std::string_view bytes) override;
    Result<> verify(const std::string& node, std::string_view bytes, const Signature& signature,
                    Dates dates) override;

private:
    std::string certificate_;
};

// A node's keys without the node, for tests that write frames by hand. One seed gives one key.
class KeyHolder final : private Log {
public:
    KeyHolder(const std::string& node, std::uint64_t seed, PlantedBug bug = PlantedBug::none);

    [[nodiscard]] const routing::KeyAdvert& advert() const {
        return directory_.all().at(context_.node).back().advert;
    }
    void learn(const routing::KeyAdvert& advert) { FERRY_ASSERT(directory_.add(advert, {})); }
    [[nodiscard]] routing::Sealer& sealer() { return sealer_; }
    [[nodiscard]] channel::StreamSealer sealer_of(const channel::StreamId& stream) const;
    // One record, in one slice.
    [[nodiscard]] channel::Slice seal(const channel::StreamId& stream,
                                      std::vector<channel::Fragment> fragments,
                                      std::optional<int> level = std::nullopt) const;

private:
    void write(Level /*level*/, std::string_view /*line*/) override {}

    Clock clock_{1};
    Disk disk_;
    MemoryStore store_{clock_, disk_, [] {}};
    Context context_;
    store::Database database_{context_, store_};
    SeededCrypto crypto_;
    FakeSigner signer_;
    routing::KeyDirectory directory_;
    routing::Sealer sealer_{context_, crypto_, directory_};
    routing::ForgeryMonitor forgeries_{context_};
    channel::Zstd zstd_;
    channel::Sealing sealing_{sealer_, forgeries_, zstd_};
};

}  // namespace ferry::sim
