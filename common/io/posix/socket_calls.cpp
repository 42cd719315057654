#include "common/io/detail/socket_calls.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pwd.h>
#include <sys/ioctl.h>

#include <array>
#include <map>

#include "common/base/units.hpp"
#include "common/io/detail/addresses.hpp"
#include "common/io/os/environment.hpp"
#include "common/io/os/files.hpp"
#include "common/io/posix/unix_address.hpp"

namespace ferry::io {
namespace {

constexpr int unsent_limit_option = 25;  // TCP_NOTSENT_LOWAT, from Linux 3.12 on

// Names are cached, because a directory service may be slow to answer.
const std::string& account_name(uid_t user) {
    thread_local std::map<uid_t, std::string> names;
    const auto [known, is_new] = names.try_emplace(user, std::to_string(user));
    passwd entry{};
    passwd* found = nullptr;
    if (std::array<char, 4096> texts{};
        is_new && ::getpwuid_r(user, &entry, texts.data(), texts.size(), &found) == 0 && found != nullptr) {
        known->second = found->pw_name;
    }
    return known->second;
}

}  // namespace

bool UnixAddress::point_at(const std::string& path) {
    std::string short_path = path;
    const std::size_t slash = path.rfind('/');
    if (path.size() >= sizeof(address_.sun_path) && slash != std::string::npos) {
        folder_ = Descriptor(::open(path.substr(0, slash + 1).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
        if (!folder_) {
            return false;
        }
        short_path = fmt::format("/proc/self/fd/{}{}", folder_.get(), path.substr(slash));
    }
    if (short_path.size() >= sizeof(address_.sun_path)) {
        errno = ENAMETOOLONG;
        return false;
    }
    address_ = {.sun_family = AF_UNIX};
    short_path.copy(address_.sun_path, short_path.size());
    return true;
}

bool UnixAddress::bind(const Descriptor& socket) const {
    return ::bind(socket.get(), as_sockaddr(address_), sizeof(address_)) == 0;
}

bool UnixAddress::connect(const Descriptor& socket) const {
    return ::connect(socket.get(), as_sockaddr(address_), sizeof(address_)) == 0;
}

void start_sockets() {}

std::string lookup_failure_text(int status) {
    return gai_strerror(status);
}

Descriptor bind_tcp_socket(const sockaddr_storage& address) {
    const int on = 1;
    const int off = 0;
    const bool is_ipv6 = address.ss_family == AF_INET6;
    Descriptor socket(::socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const bool bound =
        socket && ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
        (!is_ipv6 || ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) == 0) &&
        ::bind(socket.get(), as_sockaddr(address), is_ipv6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in)) == 0;
    return bound ? std::move(socket) : Descriptor();
}

bool listen_on(const Descriptor& socket, int backlog) {
    return ::listen(socket.get(), backlog) == 0;
}

Descriptor accept_from(const Descriptor& socket, sockaddr_storage& address) {
    socklen_t length = sizeof(address);
    return Descriptor(::accept4(socket.get(), reinterpret_cast<sockaddr*>(&address), &length,
                                SOCK_CLOEXEC | SOCK_NONBLOCK));
}

Descriptor open_spare_descriptor() {
    return Descriptor(::open("/dev/null", O_RDONLY | O_CLOEXEC));
}

Descriptor connect_local_socket(const std::string& path) {
    Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    UnixAddress address;
    return socket && address.point_at(path) && address.connect(socket) ? std::move(socket) : Descriptor();
}

// Linux keeps the account that has logged in through sudo and su. It is the one that names a person.
std::string local_peer_account(uv_os_fd_t socket) {
    ucred peer{};
    if (socklen_t size = sizeof(peer); ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        return {};
    }
    const Result<std::uint64_t> login =
        read_file(fmt::format("/proc/{}/loginuid", peer.pid), 16).and_then(parse_count);
    const bool differs = login && *login != peer.uid && *login < static_cast<uid_t>(-1);
    return differs ? fmt::format("{} as {}", account_name(static_cast<uid_t>(*login)), account_name(peer.uid))
                   : account_name(peer.uid);
}

int open_pipe(uv_pipe_t& handle, NativeHandle pipe) {
    return uv_pipe_open(&handle, pipe);
}

std::size_t number_of(uv_os_fd_t descriptor) {
    return static_cast<std::size_t>(descriptor);
}

bool set_tcp_options(uv_os_fd_t socket, const TcpOptions& options, int probe_interval_seconds,
                     int max_missed_probes) {
    const auto set = [socket](int option, int value) {
        setsockopt(socket, IPPROTO_TCP, option, &value, sizeof(value));
    };
    set(TCP_KEEPINTVL, probe_interval_seconds);
    set(TCP_KEEPCNT, max_missed_probes);
    constexpr std::string_view bbr = "bbr";
    return options.tolerates_loss &&
           setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, bbr.data(), bbr.size()) == 0;
}

void set_unsent_limit(uv_os_fd_t socket, int bytes) {
    setsockopt(socket, IPPROTO_TCP, unsent_limit_option, &bytes, sizeof(bytes));
}

std::optional<TcpSample> sample_tcp(uv_os_fd_t socket) {
    tcp_info info{};
    socklen_t length = sizeof(info);
    int queued_bytes = 0;
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) != 0 ||
        ioctl(socket, TIOCOUTQ, &queued_bytes) != 0) {
        return std::nullopt;
    }
    return TcpSample{Duration(info.tcpi_rtt), info.tcpi_total_retrans,
                     std::uint64_t{info.tcpi_snd_cwnd} * info.tcpi_snd_mss,
                     static_cast<std::uint64_t>(queued_bytes)};
}

// The portable build's OpenSSL looks in Debian's place. Red Hat's family keeps the CAs in another.
void trust_system_authorities(SSL_CTX* context) {
    SSL_CTX_set_default_verify_paths(context);
    if (!environment_value(X509_get_default_cert_file_env())) {
        SSL_CTX_load_verify_file(context, "/etc/pki/tls/cert.pem");
        ERR_clear_error();
    }
}

}  // namespace ferry::io
