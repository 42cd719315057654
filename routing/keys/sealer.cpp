#include "routing/keys/sealer.hpp"

#include "common/base/checksum.hpp"

namespace ferry::routing {
namespace {

const ReasonCode<2> sealed_for_other_key{"sealed-for-other-key",
                                         "{other} does not have the present encryption key of {node} yet",
                                         "{other} 尚未获得 {node} 当前的加密密钥"};
const ReasonCode<1> key_unusable{"key-unusable", "the encryption key of {node} cannot be used",
                                 "{node} 的加密密钥无法使用"};
const ReasonCode<0> fails_its_seal{"fails-its-seal", "it fails its check", "未通过校验"};

// The first byte of everything that a pair's key is applied to.
enum class KeyUse { salt, piece_key, tag };

// Each key seals one piece, so the nonce can be fixed.
constexpr std::string_view zero_nonce{"\0\0\0\0\0\0\0\0\0\0\0\0", Crypto::nonce_bytes};

std::string piece_key(Crypto& crypto, std::string_view pair_key, Purpose purpose, std::string_view salt) {
    return crypto.hmac(pair_key, Encoder().choice(KeyUse::piece_key).choice(purpose).raw(salt).view());
}

std::string tag_of(Crypto& crypto, std::string_view pair_key, Purpose purpose, std::string_view bytes) {
    return crypto.hmac(pair_key, Encoder().choice(KeyUse::tag).choice(purpose).raw(bytes).view())
        .substr(0, Crypto::tag_bytes);
}

}  // namespace

Result<Sealer::PairKey> Sealer::pair_key(const std::string& node, std::optional<std::uint64_t> ids) {
    const auto half = [&](int shift) {
        return ids ? std::optional(static_cast<KeyId>(*ids >> shift)) : std::nullopt;
    };
    const Result<KeyDirectory::PublicKey*> other = directory_.key_of(node, half(32));
    if (!other) {
        return fail(other.error());
    }
    const KeyDirectory::OwnKey* own = directory_.own_key(half(0));
    if (own == nullptr) {
        return fail(Code::unavailable, sealed_for_other_key(node, context_.node));
    }
    const std::string& other_key = (*other)->advert.public_key;
    const KeyId own_id = key_id(own->public_key);
    auto agreed = (*other)->agreed.find(own_id);
    if (agreed == (*other)->agreed.end()) {
        const std::optional<std::string> shared = crypto_.agree(own->secret, other_key);
        if (!shared) {
            return fail(Code::forbidden, key_unusable(node));
        }
        const std::string own_part = Encoder().text(context_.node).text(own->public_key).take();
        const std::string other_part = Encoder().text(node).text(other_key).take();
        const std::string label = Encoder().text("Ferry pair key").number(Crypto::suite).take();
        agreed = (*other)
                     ->agreed
                     .try_emplace(own_id, crypto_.hkdf(*shared, label + own_part + other_part),
                                  crypto_.hkdf(*shared, label + other_part + own_part))
                     .first;
    }
    return ids ? PairKey{*ids, agreed->second.second}
               : PairKey{std::uint64_t{own_id} << 32 | key_id(other_key), agreed->second.first};
}

std::uint64_t Sealer::incarnation_of(const std::string& node) {
    const auto key = directory_.key_of(node);
    return key ? (*key)->advert.incarnation : 0;
}

Result<> Sealer::can_seal_for(const std::string& node) {
    return pair_key(node, std::nullopt).map([](const PairKey&) {});
}

// The salt also depends on the time and the content. So different pieces get different keys even if the
// system's generator repeats.
Result<Bytes> Sealer::seal(const std::string& to, Purpose purpose, std::string_view associated,
                           std::string_view plain) {
    return pair_key(to, std::nullopt).map([&](const PairKey& pair) {
        Encoder fresh;
        fresh.choice(KeyUse::salt).raw(crypto_.random_bytes(salt_bytes)).time(context_.now.wall);
        fresh.fixed(checksum(associated)).fixed(checksum(plain));
        const std::string salt = crypto_.hmac(pair.key, fresh.view()).substr(0, salt_bytes);
        Buffer sealed(plain.size() + overhead_bytes);
        const std::size_t start =
            Encoder().fixed(pair.ids).raw(salt).view().copy(sealed.span().data(), overhead_bytes);
        crypto_.encrypt({piece_key(crypto_, pair.key, purpose, salt), zero_nonce, associated}, plain,
                        sealed.span().subspan(start));
        return Bytes(std::move(sealed));
    });
}

Result<Bytes> Sealer::open(const std::string& from, Purpose purpose, std::string_view associated,
                           std::string_view sealed) {
    if (sealed.size() < overhead_bytes) {
        return fail(Code::invalid, fails_its_seal());
    }
    Decoder in(sealed);
    return pair_key(from, in.fixed()).and_then([&](const PairKey& pair) -> Result<Bytes> {
        const std::string key = piece_key(crypto_, pair.key, purpose, in.raw(salt_bytes));
        Buffer plain(sealed.size() - overhead_bytes);
        if (!crypto_.decrypt({key, zero_nonce, associated}, in.rest(), plain.span())) {
            return fail(Code::invalid, fails_its_seal());
        }
        return Bytes(std::move(plain));
    });
}

Result<std::string> Sealer::tag(const std::string& to, Purpose purpose, std::string_view bytes) {
    return pair_key(to, std::nullopt).map([&](const PairKey& pair) {
        return Encoder().fixed(pair.ids).raw(tag_of(crypto_, pair.key, purpose, bytes)).take();
    });
}

Result<> Sealer::check_tag(const std::string& from, Purpose purpose, std::string_view bytes,
                           std::string_view tag) {
    if (tag.empty()) {
        return directory_.key_of(from).and_then([&](const KeyDirectory::PublicKey*) -> Result<> {
            return fail(Code::unavailable, sealed_for_other_key(from, context_.node));
        });
    }
    Decoder in(tag);
    return pair_key(from, in.fixed()).and_then([&](const PairKey& pair) -> Result<> {
        return crypto_.same_tag(in.rest(), tag_of(crypto_, pair.key, purpose, bytes))
                   ? Result<>()
                   : fail(Code::invalid, fails_its_seal());
    });
}

std::uint64_t Sealer::fresh_number() {
    const std::uint64_t bits =
        checksum(crypto_.random_bytes(8), context_.now.wall.time_since_epoch().count());
    return 1 + bits % Decoder::largest_number;
}

}  // namespace ferry::routing
