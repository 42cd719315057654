#include "tests/sim/credentials.hpp"

namespace ferry::sim {
namespace {

std::string fake_signature(std::string_view certificate, std::string_view bytes) {
    return Encoder().fixed(checksum(bytes, checksum(certificate))).take();
}

}  // namespace

std::string SeededCrypto::random_bytes(std::size_t count) {
    Encoder out;
    while (out.size() < count) {
        out.fixed(random_.next());
    }
    return out.take().substr(0, count);
}

bool SeededCrypto::same_tag(std::string_view one, std::string_view other) {
    return bug_ == PlantedBug::tags_unchecked || OpenSslCrypto::same_tag(one, other);
}

void SeededCrypto::encrypt(const Aead& aead, std::string_view plain, std::span<char> sealed) {
    if (bug_ == PlantedBug::seals_unchecked) {
        std::ranges::fill(sealed.subspan(plain.copy(sealed.data(), plain.size())), '\0');
    } else {
        OpenSslCrypto::encrypt(aead, plain, sealed);
    }
}

bool SeededCrypto::decrypt(const Aead& aead, std::string_view sealed, std::span<char> plain) {
    return bug_ == PlantedBug::seals_unchecked ? sealed.copy(plain.data(), plain.size()) == plain.size()
                                               : OpenSslCrypto::decrypt(aead, sealed, plain);
}

Signature FakeSigner::sign(std::string_view bytes) {
    return {certificate_, fake_signature(certificate_, bytes)};
}

Result<> FakeSigner::verify(const std::string& node, std::string_view bytes, const Signature& signature,
                            Dates /*dates*/) {
    if (checks && (!signature.certificate.starts_with(node + '#') ||
                   signature.bytes != fake_signature(signature.certificate, bytes))) {
        return fail(Code::invalid, "{} did not sign it", node);
    }
    if (revoked.contains(signature.certificate)) {
        return fail(Code::forbidden, "the certificate of {} is revoked", node);
    }
    return {};
}

KeyHolder::KeyHolder(const std::string& node, std::uint64_t seed, PlantedBug bug)
    : context_(node, *this, {}, {seed}),
      crypto_(seed, bug),
      signer_(node),
      directory_(database_, crypto_, signer_,
                 {[](const routing::KeyAdvert&, const std::string&) {}, [](const std::string&) {}}) {
    directory_.load();
}

channel::StreamSealer KeyHolder::sealer_of(const channel::StreamId& stream) const {
    return {sealing_, stream, stream.origin == context_.node ? stream.address.node : stream.origin};
}

channel::Slice KeyHolder::seal(const channel::StreamId& stream, std::vector<channel::Fragment> fragments,
                               std::optional<int> level) const {
    const channel::Record record = sealer_of(stream).seal({0, std::move(fragments)}, level, {});
    return {channel::Slice::Head{record, 0, record.sealed.size()}, record.sealed};
}

}  // namespace ferry::sim
