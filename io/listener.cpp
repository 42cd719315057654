#include "io/listener.hpp"

#include <netinet/in.h>
#include <sys/stat.h>

#include <set>

#include "base/text.hpp"
#include "io/detail/addresses.hpp"
#include "io/detail/socket.hpp"

namespace ferry::io {
namespace {

constexpr int accept_backlog = 4096;  // every neighbour of a hub dials at once when it returns

// One listening socket.
struct Acceptor {
    static void on_connection(uv_stream_t* server, int status) {
        auto& acceptor = *static_cast<Acceptor*>(server->data);
        if (status < 0) {
            return;  // out of descriptors: libuv has turned the caller away
        }
        auto socket = std::make_unique<Socket>(acceptor.loop, acceptor.kind);
        if (socket->accept_from(server) < 0) {
            return;
        }
        if (acceptor.kind == Socket::Kind::tcp) {
            socket->tune(acceptor.options);
        }
        note_awake(server);
        acceptor.on_accept(std::move(socket));
    }

    uv_any_handle handle{};
    Loop& loop;
    Socket::Kind kind;
    TcpOptions options;
    OnAccept on_accept;
};

class SocketListener final : public Listener {
public:
    SocketListener(Loop& loop, TcpOptions options, OnAccept on_accept)
        : loop_(loop), options_(options), on_accept_(std::move(on_accept)) {}
    SocketListener(const SocketListener&) = delete;
    SocketListener& operator=(const SocketListener&) = delete;

    ~SocketListener() override {
        if (!path_.empty()) {
            ::unlink(path_.c_str());
        }
        for (Acceptor* acceptor : acceptors_) {
            close_and_delete(acceptor);
        }
    }

    [[nodiscard]] std::uint16_t port() const override { return port_; }

    // These two return libuv's status. libuv sets SO_REUSEADDR, so a killed node gets its port back at once.
    int add_tcp(sockaddr_storage address) {
        if (port_ != 0) {
            // The port has the same place in both families of address.
            reinterpret_cast<sockaddr_in&>(address).sin_port = htons(port_);
        }
        uv_any_handle& handle = add(Socket::Kind::tcp);
        int status = uv_tcp_bind(&handle.tcp, as_sockaddr(address), 0);
        if (status == 0) {
            status = uv_listen(&handle.stream, accept_backlog, Acceptor::on_connection);
        }
        int length = sizeof(address);
        if (status == 0 &&
            uv_tcp_getsockname(&handle.tcp, reinterpret_cast<sockaddr*>(&address), &length) == 0) {
            port_ = endpoint_of(address).port;
        }
        return status;
    }

    int add_local(Descriptor bound, const std::string& path) {
        path_ = path;
        uv_any_handle& handle = add(Socket::Kind::local);
        if (const int status = uv_pipe_open(&handle.pipe, bound.get()); status < 0) {
            return status;
        }
        bound.release();
        return uv_listen(&handle.stream, accept_backlog, Acceptor::on_connection);
    }

private:
    uv_any_handle& add(Socket::Kind kind) {
        Acceptor* acceptor = acceptors_.emplace_back(new Acceptor{{}, loop_, kind, options_, on_accept_});
        if (kind == Socket::Kind::tcp) {
            uv_tcp_init(&loop_.state().loop, &acceptor->handle.tcp);
        } else {
            uv_pipe_init(&loop_.state().loop, &acceptor->handle.pipe, 0);
        }
        acceptor->handle.stream.data = acceptor;
        return acceptor->handle;
    }

    Loop& loop_;
    TcpOptions options_;
    OnAccept on_accept_;
    std::vector<Acceptor*> acceptors_;
    std::uint16_t port_ = 0;
    std::string path_;
};

std::string why_not_bound(int status) {
    switch (status) {
        case UV_EADDRINUSE:
            return "the port is in use by another process";
        case UV_EADDRNOTAVAIL:
            return "this machine has no such address";
        case UV_EACCES:
            return "this user may not open the port";
        default:
            return system_reason(-status);
    }
}

// Only a socket that nobody answers is removed. For anything else, bind() then fails.
void remove_stale_socket(const std::string& path, const UnixAddress& address) {
    struct stat found{};
    const Descriptor probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (::lstat(path.c_str(), &found) == 0 && S_ISSOCK(found.st_mode) && !address.connect(probe) &&
        errno == ECONNREFUSED) {
        ::unlink(path.c_str());
    }
}

}  // namespace

Result<std::unique_ptr<Listener>> listen_tcp(Loop& loop, const Endpoint& endpoint, TcpOptions options,
                                             OnAccept on_accept) {
    const auto refuse = [&](const std::string& why) {
        return fail(Code::failed, "cannot listen on {}: {}", printable(endpoint.text()), why);
    };
    const Result<Addresses> addresses = resolve(endpoint);
    if (!addresses) {
        return refuse(addresses.error().message);
    }
    auto listener = std::make_unique<SocketListener>(loop, options, std::move(on_accept));
    std::set<std::string> tried;  // a hosts file may list an address twice
    int status = 0;
    for (const sockaddr_storage& address : *addresses) {
        if (!tried.insert(endpoint_of(address).host).second) {
            continue;
        }
        status = listener->add_tcp(address);
        // "localhost" may stand for ::1 on a machine without IPv6, and one address is then enough.
        if (status < 0 && status != UV_EADDRNOTAVAIL && status != UV_EAFNOSUPPORT) {
            return refuse(why_not_bound(status));
        }
    }
    if (listener->port() == 0) {
        return refuse(why_not_bound(status));
    }
    return listener;
}

Result<std::unique_ptr<Listener>> listen_unix(Loop& loop, const std::string& path, OnAccept on_accept) {
    const auto refuse = [&](int error_number) {
        return fail(Code::failed, "cannot listen on {}: {}", printable(path),
                    error_number == EADDRINUSE ? "the path is in use" : system_reason(error_number));
    };
    UnixAddress address;
    if (!address.point_at(path)) {
        return refuse(errno);
    }
    remove_stale_socket(path, address);
    Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    // Nobody can connect before listen(), so the mode is in force from the first connection.
    if (!socket || !address.bind(socket) || ::chmod(path.c_str(), 0660) != 0) {
        return refuse(errno);
    }
    auto listener = std::make_unique<SocketListener>(loop, TcpOptions{}, std::move(on_accept));
    if (const int status = listener->add_local(std::move(socket), path); status < 0) {
        return refuse(-status);
    }
    return listener;
}

}  // namespace ferry::io
