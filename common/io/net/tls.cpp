// TLS as a layer over another stream. OpenSSL reads straight from the socket's buffer and writes into one
// that all connections share, so an idle connection holds next to nothing.
#include "common/io/net/tls.hpp"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/base/weak_guard.hpp"
#include "common/io/detail/loop_state.hpp"
#include "common/io/detail/reasons.hpp"
#include "common/io/detail/tls_context.hpp"
#include "common/io/net/ip_address.hpp"

namespace ferry::io {
namespace {

const ReasonCode<0> tls_no_certificate{"tls-no-certificate", "it showed no certificate", "对端未出示证书"};
const ReasonCode<0> tls_other_ca{"tls-other-ca", "it refused our certificate, because it trusts another CA",
                                 "对端拒绝了本节点的证书，因为它信任的是另一个 CA"};
const ReasonCode<0> tls_refused_expired{"tls-refused-expired", "it refused our certificate as expired",
                                        "对端拒绝了本节点的证书：证书已过期"};
const ReasonCode<0> tls_refused_revoked{"tls-refused-revoked", "it refused our certificate as revoked",
                                        "对端拒绝了本节点的证书：证书已被吊销"};
const ReasonCode<1> tls_refused_certificate{"tls-refused-certificate", "it refused our certificate ({words})",
                                            "对端拒绝了本节点的证书（{words}）"};
const ReasonCode<0> tls_demands_certificate{"tls-demands-certificate",
                                            "it demands a certificate, as a port for other nodes does",
                                            "对端要求出示证书，这通常是供其他节点连接的端口"};
const ReasonCode<0> tls_not_spoken{"tls-not-spoken", "it does not speak TLS", "对端不支持 TLS"};
const ReasonCode<0> tls_versions_too_old{"tls-versions-too-old", "it speaks neither TLS 1.2 nor TLS 1.3",
                                         "对端既不支持 TLS 1.2，也不支持 TLS 1.3"};
const ReasonCode<0> tls_version_too_old{"tls-version-too-old", "it does not speak TLS 1.3",
                                        "对端不支持 TLS 1.3"};
const ReasonCode<0> tls_no_cipher{
    "tls-no-cipher",
    "it offers no cipher suite that fits this node's key; TLS 1.2 needs ECDHE with AES-GCM or ChaCha20",
    "对端没有提供与本节点密钥匹配的密码套件；TLS 1.2 需要 ECDHE 加 AES-GCM 或 ChaCha20"};
const ReasonCode<1> tls_failed{"tls-failed", "TLS failed ({words})", "TLS 失败（{words}）"};
const ReasonCode<2> tls_peer_certificate{"tls-peer-certificate", "its certificate, for {name}, {state}",
                                         "对端的证书（名称为 {name}）{state}"};
const ReasonCode<1> during_handshake{"during-handshake", "{cause} during the TLS handshake",
                                     "TLS 握手期间：{cause}"};
const ReasonCode<0> handshake_timed_out{"handshake-timed-out", "it did not finish the TLS handshake in time",
                                        "对端未及时完成 TLS 握手"};

constexpr Duration alert_deadline = 1s;  // for the alert that tells a refused peer why
constexpr std::size_t encrypt_at_once_bytes = 256 * kibibyte;
// OpenSSL copies each record into one buffer. On AMD's processors that is five times slower if the source
// lies a whole number of pages from it. So a record is a little shorter than four pages.
constexpr long max_record_bytes = SSL3_RT_MAX_PLAIN_LENGTH - 192;
// One read, and the start of a record that the read before left unfinished.
constexpr std::size_t plain_buffer_bytes = read_buffer_bytes + std::size_t{2} * SSL3_RT_MAX_PLAIN_LENGTH;

// Empty whenever control leaves a TlsStream.
std::string& cipher_output() {
    thread_local std::string buffer;
    return buffer;
}

// Its data is the string_view of what has been received and not yet read.
const BIO_METHOD* shared_buffer_method() {
    static const BIO_METHOD* const method = [] {
        BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "ferry");
        BIO_meth_set_write_ex(made, [](BIO*, const char* bytes, std::size_t size, std::size_t* written) {
            cipher_output().append(bytes, size);
            *written = size;
            return 1;
        });
        BIO_meth_set_read_ex(made, [](BIO* bio, char* into, std::size_t room, std::size_t* count) {
            auto& input = *static_cast<std::string_view*>(BIO_get_data(bio));
            *count = input.copy(into, room);
            input.remove_prefix(*count);
            BIO_clear_retry_flags(bio);
            if (*count == 0) {
                BIO_set_retry_read(bio);
            }
            return *count == 0 ? 0 : 1;
        });
        BIO_meth_set_ctrl(made,
                          [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
        return made;
    }();
    return method;
}

Error last_tls_error(SSL* session) {
    const int reason = ERR_GET_REASON(ERR_peek_error());
    const std::string words = openssl_reason();
    switch (reason) {
        case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
            return Error::of(Code::forbidden, tls_no_certificate());
        case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
            return Error::of(Code::forbidden, tls_other_ca());
        case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
            return Error::of(Code::forbidden, tls_refused_expired());
        case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
            return Error::of(Code::forbidden, tls_refused_revoked());
        case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
        case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
        case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
        case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
            return Error::of(Code::forbidden, tls_refused_certificate(words));
        case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
            return Error::of(Code::forbidden, tls_demands_certificate());
        case SSL_R_WRONG_VERSION_NUMBER:
        case SSL_R_HTTP_REQUEST:
        case SSL_R_HTTPS_PROXY_REQUEST:
        case SSL_R_PACKET_LENGTH_TOO_LONG:
        case SSL_R_UNKNOWN_PROTOCOL:
            return Error::of(Code::failed, tls_not_spoken());
        case SSL_R_UNSUPPORTED_PROTOCOL:
        case SSL_R_VERSION_TOO_LOW:
        case SSL_R_TLSV1_ALERT_PROTOCOL_VERSION:
            return Error::of(Code::failed, SSL_get_min_proto_version(session) == TLS1_2_VERSION
                                               ? tls_versions_too_old()
                                               : tls_version_too_old());
        case SSL_R_NO_SHARED_CIPHER:
            return Error::of(Code::failed, tls_no_cipher());
        default:
            return Error::of(Code::failed, tls_failed(words));
    }
}

class TlsStream final : public Stream {
public:
    TlsStream(Loop& loop, std::unique_ptr<Stream> inner, const TlsContext& context)
        : loop_(loop), inner_(std::move(inner)), session_(SSL_new(context.native.get())) {
        BIO* bio = BIO_new(shared_buffer_method());
        FERRY_ASSERT(session_ && bio != nullptr);
        BIO_set_data(bio, &input_);
        SSL_set_bio(session_.get(), bio, bio);
        SSL_set_app_data(session_.get(), this);
        SSL_set_max_send_fragment(session_.get(), max_record_bytes);
        SSL_set_verify(session_.get(), SSL_get_verify_mode(session_.get()), on_verified);
    }

    [[nodiscard]] SSL* session() const { return session_.get(); }

    void shake_hands(std::function<void(Result<>)> done) {
        on_handshake_ = std::move(done);
        inner_->start({.on_data = [this](std::string_view bytes) { on_cipher(bytes); },
                       .on_drained = [this] { on_inner_drained(); },
                       .on_end = [this](const Error& why) { on_inner_end(why); }});
        loop_.post(weak_guard_.guard([this] {
            if (on_handshake_) {
                on_cipher({});
            }
        }));
    }

    void start(Handlers handlers) override {
        FERRY_ASSERT(!handlers_ && handlers.on_data && handlers.on_end);
        handlers_ = std::make_shared<const Handlers>(std::move(handlers));
        read_on();
    }

    void pause() override {
        paused_ = true;
        inner_->pause();
    }

    void resume() override {
        if (std::exchange(paused_, false)) {
            read_on();
        }
    }

    void write(std::string_view bytes) override {
        while (!bytes.empty() && !ending_) {
            std::size_t taken = 0;
            ERR_clear_error();
            if (SSL_write_ex(session(), bytes.data(), std::min(bytes.size(), encrypt_at_once_bytes),
                             &taken) != 1) {
                ending_ = last_tls_error(session());
            }
            bytes.remove_prefix(taken);
            flush();
        }
        if (!bytes.empty()) {
            dropped_bytes_ += bytes.size();
            end_even_if_paused();
        }
    }

    [[nodiscard]] std::size_t unsent_bytes() const override {
        return inner_->unsent_bytes() + dropped_bytes_;
    }

    void close(Duration deadline) override {
        if (!ending_ || ending_->code == Code::unavailable) {
            SSL_shutdown(session());
            ERR_clear_error();
            flush();
        }
        ending_ = Error{};
        weak_guard_.cut();
        handlers_.reset();
        inner_->close(deadline);
    }

    [[nodiscard]] const std::string& peer_address() const override { return inner_->peer_address(); }
    [[nodiscard]] std::size_t descriptor_number() const override { return inner_->descriptor_number(); }
    [[nodiscard]] std::optional<TcpSample> tcp_sample() const override { return inner_->tcp_sample(); }

    [[nodiscard]] std::string peer_name() const override {
        const X509* certificate = SSL_get0_peer_certificate(session());
        return certificate == nullptr ? std::string() : common_name(certificate);
    }

private:
    // OpenSSL discards a certificate that it refuses, so the error message is built in this callback.
    static int on_verified(int good, X509_STORE_CTX* check) {
        const auto* session =
            static_cast<SSL*>(X509_STORE_CTX_get_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx()));
        auto& stream = *static_cast<TlsStream*>(SSL_get_app_data(session));
        if (good == 0) {
            stream.refusal_ = tls_peer_certificate(quote(common_name(X509_STORE_CTX_get0_cert(check))),
                                                   verification_problem(check));
        }
        return good;
    }

    void flush() {
        inner_->write(cipher_output());
        cipher_output().clear();
    }

    void on_cipher(std::string_view bytes) {
        input_ = bytes;
        if (on_handshake_) {
            continue_handshake();
        } else if (!ending_) {
            deliver(decrypt());
        }
    }

    void continue_handshake() {
        ERR_clear_error();
        const int status = SSL_do_handshake(session());
        note_failure(status);
        flush();
        if (ending_) {
            std::exchange(on_handshake_, nullptr)(fail(*ending_));
        } else if (status == 1) {
            held_ = decrypt();
            inner_->pause();
            std::exchange(on_handshake_, nullptr)({});
        }
    }

    // Uses up the input, which is in a buffer that the next read overwrites.
    std::string_view decrypt() {
        thread_local const auto plain =
            std::make_unique_for_overwrite<std::array<char, plain_buffer_bytes>>();
        std::size_t filled = 0;
        int status = 1;
        ERR_clear_error();
        while (status == 1) {
            std::size_t count = 0;
            status = SSL_read_ex(session(), plain->data() + filled, plain->size() - filled, &count);
            filled += count;
        }
        note_failure(status);
        input_ = {};
        flush();
        return {plain->data(), filled};
    }

    void note_failure(int status) {
        const int error = SSL_get_error(session(), status);
        if (error == SSL_ERROR_ZERO_RETURN) {
            ending_ = Error::of(Code::unavailable, peer_closed_connection());
        } else if (error != SSL_ERROR_NONE && error != SSL_ERROR_WANT_READ) {
            const Error reported = last_tls_error(session());
            ending_ = refusal_.empty() ? reported : Error::of(Code::forbidden, refusal_);
        }
    }

    void on_inner_drained() {
        if (const auto handlers = handlers_; handlers && handlers->on_drained && drained()) {
            handlers->on_drained();
        }
    }

    void on_inner_end(const Error& why) {
        if (on_handshake_) {
            ending_ = why;
            std::exchange(on_handshake_, nullptr)(fail(why.code, during_handshake(why)));
            return;
        }
        ending_ = ending_.value_or(why);
        end_even_if_paused();
    }

    void end_even_if_paused() {
        if (!std::exchange(must_end_, true)) {
            deliver_soon();
        }
    }

    void read_on() {
        if (!held_.empty() || ending_) {
            deliver_soon();
        } else if (handlers_ && !paused_) {
            inner_->resume();
        }
    }

    // Data that arrived with the end of the handshake is delivered first. The socket stays paused until then.
    void deliver_soon() {
        loop_.post(weak_guard_.guard([this] {
            if (handlers_ && paused_) {
                deliver({});
            } else if (handlers_) {
                inner_->resume();
                deliver(std::exchange(held_, {}));
            }
        }));
    }

    void deliver(std::string_view plain) {
        const auto handlers = handlers_;  // they may destroy this stream
        auto end_if_over = weak_guard_.guard([&] {
            if (ending_ && (!paused_ || must_end_)) {
                handlers_.reset();
                inner_->pause();
                handlers->on_end(Error(*ending_));
            }
        });
        if (!plain.empty()) {
            handlers->on_data(plain);
        }
        end_if_over();
    }

    Loop& loop_;
    std::unique_ptr<Stream> inner_;
    Owned<SSL, SSL_free> session_;
    std::string_view input_;
    std::function<void(Result<>)> on_handshake_;
    std::shared_ptr<const Handlers> handlers_;  // from start() until the end
    std::string held_;
    Reason refusal_;
    std::optional<Error> ending_;
    std::size_t dropped_bytes_ = 0;  // counted as unsent, so that writers stop
    bool paused_ = false;
    bool must_end_ = false;
    WeakGuard weak_guard_;
};

class Handshake final : public Attempt {
public:
    Handshake(Loop& loop, std::unique_ptr<TlsStream> stream, Duration timeout, OnStream done)
        : stream_(std::move(stream)),
          done_(std::move(done)),
          timer_(loop, [this] { finish(fail(Code::timed_out, handshake_timed_out())); }) {
        timer_.after(timeout);
        stream_->shake_hands([this](const Result<>& result) { finish(result); });
    }

private:
    void finish(const Result<>& result) {
        timer_.cancel();
        const OnStream done = std::move(done_);
        if (result) {
            done(std::move(stream_));
        } else {
            stream_->close(alert_deadline);
            done(fail(result.error()));
        }
    }

    std::unique_ptr<TlsStream> stream_;
    OnStream done_;
    Timer timer_;
};

}  // namespace

CertificateChain peer_chain(const Stream& stream) {
    const auto* secured = dynamic_cast<const TlsStream*>(&stream);
    return secured == nullptr ? CertificateChain()
                              : describe_chain(SSL_get0_verified_chain(secured->session()));
}

std::string last_peer_key(const Stream& stream) {
    const auto* secured = dynamic_cast<const TlsStream*>(&stream);
    const CertificateChain sent =
        secured == nullptr ? CertificateChain() : describe_chain(SSL_get_peer_cert_chain(secured->session()));
    return sent.empty() ? "" : sent.back().key;
}

std::string application_protocol(const Stream& stream) {
    const unsigned char* name = nullptr;
    unsigned int length = 0;
    if (const auto* secured = dynamic_cast<const TlsStream*>(&stream)) {
        SSL_get0_alpn_selected(secured->session(), &name, &length);
    }
    return {name, name + length};
}

std::unique_ptr<Attempt> accept_tls(Loop& loop, std::unique_ptr<Stream> stream, const TlsContext& context,
                                    Duration timeout, OnStream done) {
    auto secured = std::make_unique<TlsStream>(loop, std::move(stream), context);
    SSL_set_accept_state(secured->session());
    return std::make_unique<Handshake>(loop, std::move(secured), timeout, std::move(done));
}

std::unique_ptr<Attempt> connect_tls(Loop& loop, std::unique_ptr<Stream> stream, const TlsContext& context,
                                     const std::string& host, const std::string& protocol, Duration timeout,
                                     OnStream done) {
    auto secured = std::make_unique<TlsStream>(loop, std::move(stream), context);
    SSL* session = secured->session();
    SSL_set_connect_state(session);
    if (!is_ip_address(host)) {
        SSL_set_tlsext_host_name(session, host.c_str());
    }
    if (!protocol.empty()) {
        const std::string list = static_cast<char>(protocol.size()) + protocol;
        SSL_set_alpn_protos(session, reinterpret_cast<const unsigned char*>(list.data()),
                            static_cast<unsigned int>(list.size()));
    }
    if (context.checks_host) {
        // SSL_set1_host() also takes an IP address. If no host were set, any host would pass.
        const bool host_is_set = !host.empty() && SSL_set1_host(session, host.c_str()) == 1;
        FERRY_ASSERT(host_is_set);
    }
    return std::make_unique<Handshake>(loop, std::move(secured), timeout, std::move(done));
}

}  // namespace ferry::io
