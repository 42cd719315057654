#include "common/io/detail/socket_calls.hpp"

#include <io.h>
#include <mstcpip.h>

#include <array>

#include "common/io/detail/addresses.hpp"
#include "common/io/os/files.hpp"
#include "common/io/windows/local_pipe.hpp"
#include "common/io/windows/security.hpp"

// wincrypt.h defines names that OpenSSL's headers then take back.
#include <wincrypt.h>
// After wincrypt.h.
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace ferry::io {
namespace {

constexpr DWORD busy_pipe_wait_ms = 5000;

// TCP_INFO_v0 and its control code, from Windows 10 1703 on. MinGW's headers lack them.
constexpr DWORD tcp_info_control = _WSAIORW(IOC_VENDOR, 39);
struct TcpInfo {
    ULONG state;
    ULONG segment_bytes;
    ULONG64 age_ms;
    BOOLEAN has_timestamps;
    ULONG round_trip_us;
    ULONG min_round_trip_us;
    ULONG bytes_in_flight;
    ULONG congestion_window;
    std::array<ULONG, 3> windows;
    std::array<ULONG64, 2> bytes_out_and_in;
    ULONG bytes_reordered;
    ULONG bytes_retransmitted;
    std::array<ULONG, 4> counts;
};

Descriptor own_socket(SOCKET socket) {
    return Descriptor(succeeded(socket != INVALID_SOCKET) ? static_cast<NativeHandle>(socket) : -1,
                      Descriptor::Kind::socket);
}

bool set_option(SOCKET socket, int level, int option, int value) {
    return succeeded(
        setsockopt(socket, level, option, reinterpret_cast<const char*>(&value), sizeof(value)) == 0);
}

// With this flag, the pipe's server cannot act with the caller's rights.
Descriptor open_client_end(const std::wstring& name) {
    return own_handle(CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr, OPEN_EXISTING,
                                  FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION,
                                  nullptr));
}

}  // namespace

void start_sockets() {
    WSADATA unused{};
    [[maybe_unused]] static const int started = WSAStartup(MAKEWORD(2, 2), &unused);
}

std::string lookup_failure_text(int status) {
    return status == WSAHOST_NOT_FOUND ? "Name or service not known"
                                       : system_reason(std::error_code(status, std::system_category()));
}

// It needs no option. Here SO_REUSEADDR would share the port, and SO_EXCLUSIVEADDRUSE would wait for old
// connections.
Descriptor bind_tcp_socket(const sockaddr_storage& address) {
    const bool is_ipv6 = address.ss_family == AF_INET6;
    Descriptor socket = own_socket(WSASocketW(address.ss_family, SOCK_STREAM, 0, nullptr, 0,
                                              WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT));
    const bool bound = socket && (!is_ipv6 || set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
                       succeeded(bind(socket.get(), as_sockaddr(address),
                                      is_ipv6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in)) == 0);
    return bound ? std::move(socket) : Descriptor();
}

// Windows takes a backlog above 200 only as a negative number (SOMAXCONN_HINT).
bool listen_on(const Descriptor& socket, int backlog) {
    return succeeded(listen(socket.get(), -backlog) == 0);
}

Descriptor accept_from(const Descriptor& socket, sockaddr_storage& address) {
    int length = sizeof(address);
    return own_socket(accept(socket.get(), reinterpret_cast<sockaddr*>(&address), &length));
}

// Windows does not run out of handles in that way.
Descriptor open_spare_descriptor() {
    return Descriptor();
}

Descriptor connect_local_socket(const std::string& path) {
    const Descriptor file = open_at(current_folder, path, {.access = FILE_GENERIC_READ});
    std::array<char, 256> buffer{};
    const std::optional<std::size_t> count = file ? read_at(file, 0, buffer) : std::nullopt;
    const std::string name(buffer.data(), count.value_or(0));
    if (!name.starts_with(local_pipe_prefix)) {
        errno = count ? ECONNREFUSED : errno;
        return Descriptor();
    }
    Descriptor pipe = open_client_end(to_wide(name));
    while (!pipe && errno == EBUSY && WaitNamedPipeW(to_wide(name).c_str(), busy_pipe_wait_ms) != 0) {
        pipe = open_client_end(to_wide(name));
    }
    // After a node's crash, any user could make a pipe of its name.
    if (pipe ? !has_trusted_owner(pipe) && !have_one_owner(pipe, file) : errno == ENOENT) {
        errno = ECONNREFUSED;
        return Descriptor();
    }
    return pipe;
}

std::string local_peer_account(uv_os_fd_t socket) {
    return pipe_client_account(socket);
}

// libuv takes a descriptor of the C library, which then owns its handle even if libuv refuses it.
int open_pipe(uv_pipe_t& handle, NativeHandle pipe) {
    Descriptor original(pipe);
    const int number = _open_osfhandle(original.duplicate().release(), 0);
    const int status = number < 0 ? UV_EMFILE : uv_pipe_open(&handle, number);
    if (status != 0) {
        original.release();
        if (number >= 0) {
            _close(number);
        }
    }
    return status;
}

// Handles are multiples of four.
std::size_t number_of(uv_os_fd_t descriptor) {
    return HandleToULong(descriptor) / 4;
}

// Windows lets no program choose the congestion control.
bool set_tcp_options(uv_os_fd_t socket, const TcpOptions& /*options*/, int probe_interval_seconds,
                     int max_missed_probes) {
    constexpr int keep_count = 16;     // TCP_KEEPCNT
    constexpr int keep_interval = 17;  // TCP_KEEPINTVL
    set_option(HandleToULong(socket), IPPROTO_TCP, keep_interval, probe_interval_seconds);
    set_option(HandleToULong(socket), IPPROTO_TCP, keep_count, max_missed_probes);
    return false;
}

// Windows has no such limit.
void set_unsent_limit(uv_os_fd_t /*socket*/, int /*bytes*/) {}

std::optional<TcpSample> sample_tcp(uv_os_fd_t socket) {
    DWORD version = 0;
    TcpInfo info{};
    DWORD size = 0;
    if (WSAIoctl(HandleToULong(socket), tcp_info_control, &version, sizeof(version), &info, sizeof(info),
                 &size, nullptr, nullptr) != 0 ||
        info.segment_bytes == 0) {
        return std::nullopt;
    }
    return TcpSample{Duration(info.round_trip_us), info.bytes_retransmitted / info.segment_bytes,
                     info.congestion_window, info.bytes_in_flight};
}

void trust_system_authorities(SSL_CTX* context) {
    HCERTSTORE store = CertOpenSystemStoreW(0, L"ROOT");
    PCCERT_CONTEXT entry = nullptr;
    while (store != nullptr && (entry = CertEnumCertificatesInStore(store, entry)) != nullptr) {
        const unsigned char* encoded = entry->pbCertEncoded;
        X509* certificate = d2i_X509(nullptr, &encoded, static_cast<long>(entry->cbCertEncoded));
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
        X509_free(certificate);
    }
    CertCloseStore(store, 0);
    ERR_clear_error();
}

}  // namespace ferry::io
