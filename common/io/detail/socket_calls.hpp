// What each half provides for sockets, where libuv has no call or the wrong one. A failure sets errno.
#pragma once

#include <uv.h>

#include "common/io/net/stream.hpp"
#include "common/io/os/descriptor.hpp"

struct ssl_ctx_st;

namespace ferry::io {

// Call it before any socket call that is not libuv's.
void start_sockets();
// For a status of getaddrinfo().
[[nodiscard]] std::string lookup_failure_text(int status);

// A port is taken again at once after a kill, and never shared with another process.
[[nodiscard]] Descriptor bind_tcp_socket(const sockaddr_storage& address);
[[nodiscard]] bool listen_on(const Descriptor& socket, int backlog);
// It does not wait: errno is EAGAIN if nobody calls.
[[nodiscard]] Descriptor accept_from(const Descriptor& socket, sockaddr_storage& address);
// A descriptor that is kept only to be closed when the process has run out of them.
[[nodiscard]] Descriptor open_spare_descriptor();

// To what listen_local() has opened at the path.
[[nodiscard]] Descriptor connect_local_socket(const std::string& path);
// As Stream::peer_account().
[[nodiscard]] std::string local_peer_account(uv_os_fd_t socket);

// As uv_pipe_open(). If it succeeds, libuv owns the handle.
[[nodiscard]] int open_pipe(uv_pipe_t& handle, NativeHandle pipe);
// As Stream::descriptor_number().
[[nodiscard]] std::size_t number_of(uv_os_fd_t descriptor);

// Sets what libuv cannot. Returns whether the socket now uses BBR.
[[nodiscard]] bool set_tcp_options(uv_os_fd_t socket, const TcpOptions& options, int probe_interval_seconds,
                                   int max_missed_probes);
void set_unsent_limit(uv_os_fd_t socket, int bytes);
[[nodiscard]] std::optional<TcpSample> sample_tcp(uv_os_fd_t socket);

// Adds the CAs that the operating system trusts.
void trust_system_authorities(ssl_ctx_st* context);

}  // namespace ferry::io
