// End-to-end authenticated encryption between two nodes, with no handshake: static Diffie-Hellman on their
// signed keys, and a key of its own for each sealed piece. docs/internals/protocol.md has the construction.
//
// Errors: Code::unavailable, a key is not known; Code::forbidden, the other node's certificate is not
// trusted; Code::invalid, the bytes are forged.
#pragma once

#include "common/base/bytes.hpp"
#include "routing/keys/key_directory.hpp"

namespace ferry::routing {

// Bytes that were sealed or tagged for one purpose fail their check for every other.
enum class Purpose { record, settlement, acknowledgement, query, answer };

class Sealer {
public:
    static constexpr std::size_t key_ids_bytes = 8;
    static constexpr std::size_t salt_bytes = 16;
    static constexpr std::size_t overhead_bytes = key_ids_bytes + salt_bytes + Crypto::tag_bytes;
    static constexpr std::size_t tag_bytes = key_ids_bytes + Crypto::tag_bytes;

    Sealer(Context& context, Crypto& crypto, KeyDirectory& directory)
        : context_(context), crypto_(crypto), directory_(directory) {}

    // Whether seal() and tag() would succeed.
    [[nodiscard]] Result<> can_seal_for(const std::string& node);
    // The incarnation of the node for which they would seal. Zero if they would fail.
    [[nodiscard]] std::uint64_t incarnation_of(const std::string& node);
    [[nodiscard]] KeyDirectory& directory() const { return directory_; }

    // `associated` is authenticated too, but is not part of the result.
    [[nodiscard]] Result<Bytes> seal(const std::string& to, Purpose purpose, std::string_view associated,
                                     std::string_view plain);
    [[nodiscard]] Result<Bytes> open(const std::string& from, Purpose purpose, std::string_view associated,
                                     std::string_view sealed);

    // A message authentication code, for bytes that relays may read. Equal bytes get an equal tag.
    [[nodiscard]] Result<std::string> tag(const std::string& to, Purpose purpose, std::string_view bytes);
    [[nodiscard]] Result<> check_tag(const std::string& from, Purpose purpose, std::string_view bytes,
                                     std::string_view tag);

    // From 1 to Decoder::largest_number. It does not repeat after a virtual machine's snapshot is restored.
    [[nodiscard]] std::uint64_t fresh_number();

private:
    struct PairKey {
        std::uint64_t ids = 0;
        std::string_view key;
    };

    // Without `ids`: the key for sending. With them: the key for receiving what names them.
    [[nodiscard]] Result<PairKey> pair_key(const std::string& node, std::optional<std::uint64_t> ids);

    Context& context_;
    Crypto& crypto_;
    KeyDirectory& directory_;
};

}  // namespace ferry::routing
