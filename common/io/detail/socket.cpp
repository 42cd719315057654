// Reading, writing and the orderly close of one socket.
#include "common/io/detail/socket.hpp"

#include "common/io/detail/addresses.hpp"
#include "common/io/detail/reasons.hpp"
#include "common/io/detail/socket_calls.hpp"
#include "common/io/detail/system_codes.hpp"
#include "common/io/detail/unsent_limit.hpp"
#include "common/io/os/monotonic_clock.hpp"
#include "common/io/os/system_cause.hpp"

namespace ferry::io {
namespace {

const ReasonCode<0> peer_reset_connection{"peer-reset-connection", "it reset the connection",
                                          "对端重置了连接"};

// After a failed write, keep reading for this long: the peer's last bytes often say why it closed.
constexpr Duration final_read_wait = 100ms;

// TCP keepalive. A peer that has lost power never closes. Probes detect that in two minutes, and also stop a
// firewall from dropping an idle connection.
constexpr int quiet_before_probes_seconds = 60;
constexpr int between_probes_seconds = 10;
constexpr int max_unanswered_probes = 6;

Error ending_for(int status) {
    if (status == UV_EOF || status == UV_EPIPE) {
        return Error::of(Code::unavailable, peer_closed_connection());
    }
    if (status == UV_ECONNRESET) {
        return Error::of(Code::unavailable, peer_reset_connection());
    }
    return Error::of(Code::failed, system_cause(error_number_of_uv(status)));
}

// libuv only reads through the pointer, but its type does not say so.
uv_buf_t buffer_of(std::string_view bytes) {
    uv_buf_t buffer{};
    buffer.base = const_cast<char*>(bytes.data());
    buffer.len = static_cast<decltype(buffer.len)>(bytes.size());
    return buffer;
}

struct QueuedWrite {
    uv_write_t request{};
    std::string bytes;
};

}  // namespace

struct Socket::State {
    enum class Phase { open, ended, closing, gone };

    explicit State(Loop& owner) : loop(owner) {}

    static State& of(const uv_stream_t* stream) { return *static_cast<State*>(stream->data); }

    void start_reading() {
        const auto lend_buffer = [](uv_handle_t* reader, std::size_t /*suggested*/, uv_buf_t* buffer) {
            auto& shared = static_cast<Loop::State*>(reader->loop->data)->read_buffer;
            if (!shared) {
                shared = std::make_unique_for_overwrite<std::array<char, read_buffer_bytes>>();
            }
            *buffer = uv_buf_init(shared->data(), read_buffer_bytes);
        };
        uv_read_start(&handle.stream, lend_buffer,
                      [](uv_stream_t* stream, ssize_t count, const uv_buf_t* buffer) {
                          of(stream).on_read(count, buffer->base);
                      });
    }

    void on_read(ssize_t count, const char* bytes) {
        if (count > 0 && phase == Phase::open) {
            loop.state().awake();
            handlers.on_data({bytes, static_cast<std::size_t>(count)});
        } else if (count < 0) {
            read_all = true;
            end(static_cast<int>(count));
            drop_if_finished();
        }
    }

    void end(int status) {
        if (phase == Phase::open && handlers.on_end) {
            phase = Phase::ended;
            uv_read_stop(&handle.stream);
            loop.state().awake();
            handlers.on_end(ending_for(status));
        }
    }

    void limit_unsent(std::uint64_t bytes) const {
        if (uv_os_fd_t descriptor{}; uv_fileno(&handle.handle, &descriptor) == 0) {
            set_unsent_limit(descriptor, static_cast<int>(bytes));
        }
    }

    void queue(std::string_view bytes) {
        auto* write = new QueuedWrite{{}, std::string(bytes)};
        write->request.data = write;
        const uv_buf_t buffer = buffer_of(write->bytes);
        const int status =
            uv_write(&write->request, &handle.stream, &buffer, 1, [](uv_write_t* request, int result) {
                const std::unique_ptr<QueuedWrite> finished(static_cast<QueuedWrite*>(request->data));
                of(request->handle).on_written(finished->bytes.size(), result);
            });
        if (status < 0) {
            delete write;
            on_write_failed(status);
        }
    }

    void on_written(std::size_t count, int status) {
        if (status < 0) {
            on_write_failed(status);
            return;
        }
        unsent -= count;
        if (unsent == 0 && phase == Phase::open && handlers.on_drained) {
            loop.state().awake();
            handlers.on_drained();
        }
    }

    void on_write_failed(int status) {
        if (!std::exchange(cannot_write, true) && phase == Phase::open) {
            timer.emplace(loop, [this, status] { end(status); });
            timer->after(final_read_wait);
        }
    }

    // Lingering close: the socket is read to its end. Closing with unread bytes would reset the connection,
    // and the peer might lose the bytes that we sent.
    void begin_closing(Duration deadline) {
        phase = Phase::closing;
        shutdown.data = this;
        const auto on_shut = [](uv_shutdown_t* request, int /*status*/) {
            of(request->handle).sent_all = true;
            of(request->handle).drop_if_finished();
        };
        if (cannot_write || loop.state().dying || uv_shutdown(&shutdown, &handle.stream, on_shut) < 0) {
            drop();
            return;
        }
        loop.state().closing[this] = [this] { drop(); };
        timer.emplace(loop, [this] { drop(); });
        timer->after(deadline);
        if (!read_all) {
            start_reading();
        }
    }

    void drop_if_finished() {
        if (phase == Phase::closing && read_all && sent_all) {
            drop();
        }
    }

    void drop() {
        phase = Phase::gone;
        timer.reset();
        loop.state().closing.erase(this);
        close_and_delete(this);
    }

    uv_any_handle handle{};
    Loop& loop;
    Handlers handlers;
    Phase phase = Phase::open;
    std::size_t unsent = 0;  // never falls after a failed write, so that writers stop
    std::optional<UnsentLimit> unsent_limit;
    bool uses_bbr = false;
    bool paused = false;
    bool cannot_write = false;
    bool read_all = false;
    bool sent_all = false;
    std::optional<Timer> timer;
    uv_shutdown_t shutdown{};
    uv_connect_t connecting{};
    std::function<void(int)> on_connected;
};

Socket::Socket(Loop& loop, Kind kind) : state_(new State(loop)) {
    if (kind == Kind::tcp) {
        uv_tcp_init(&loop.state().loop, &state_->handle.tcp);
    } else {
        uv_pipe_init(&loop.state().loop, &state_->handle.pipe, 0);
    }
    state_->handle.stream.data = state_;
}

Socket::~Socket() {
    if (state_ != nullptr) {
        state_->drop();
    }
}

int Socket::adopt(Descriptor descriptor) {
    uv_any_handle& handle = state_->handle;
    const int status = handle.handle.type == UV_TCP ? uv_tcp_open(&handle.tcp, descriptor.get())
                                                    : open_pipe(handle.pipe, descriptor.get());
    if (status == 0) {
        descriptor.release();
    }
    return status;
}

int Socket::accept(uv_stream_t& listening) {
    return uv_accept(&listening, &state_->handle.stream);
}

std::string Socket::peer_account() const {
    uv_os_fd_t descriptor{};
    return state_ != nullptr && uv_fileno(&state_->handle.handle, &descriptor) == 0
               ? local_peer_account(descriptor)
               : "";
}

std::size_t Socket::descriptor_number() const {
    uv_os_fd_t descriptor{};
    return state_ != nullptr && uv_fileno(&state_->handle.handle, &descriptor) == 0 ? number_of(descriptor)
                                                                                    : 0;
}

std::optional<TcpSample> Socket::tcp_sample() const {
    uv_os_fd_t descriptor{};
    const bool is_open = state_ != nullptr && uv_fileno(&state_->handle.handle, &descriptor) == 0;
    std::optional<TcpSample> sample = is_open ? sample_tcp(descriptor) : std::nullopt;
    if (sample) {
        sample->queued_bytes += unsent_bytes();
        sample->tolerates_loss = state_->uses_bbr;
    }
    return sample;
}

int Socket::connect(const sockaddr_storage& address, std::function<void(int)> done) {
    state_->on_connected = std::move(done);
    return uv_tcp_connect(&state_->connecting, &state_->handle.tcp, as_sockaddr(address),
                          [](uv_connect_t* request, int status) {
                              State& state = State::of(request->handle);
                              if (state.phase == State::Phase::open) {
                                  state.loop.state().awake();
                                  state.on_connected(status);
                              }
                          });
}

void Socket::tune(const TcpOptions& options) {
    uv_tcp_t* tcp = &state_->handle.tcp;
    uv_tcp_nodelay(tcp, 1);
    uv_tcp_keepalive(tcp, 1, quiet_before_probes_seconds);
    if (uv_os_fd_t descriptor{}; uv_fileno(as_handle(*tcp), &descriptor) == 0) {
        state_->uses_bbr =
            set_tcp_options(descriptor, options, between_probes_seconds, max_unanswered_probes);
    }
    if (options.unsent_limit_bytes) {
        state_->limit_unsent(*options.unsent_limit_bytes);
        if (options.tunes_unsent_limit) {
            state_->unsent_limit.emplace(*options.unsent_limit_bytes);
        }
    }
    sockaddr_storage address{};
    int length = sizeof(address);
    const bool known = uv_tcp_getpeername(tcp, reinterpret_cast<sockaddr*>(&address), &length) == 0;
    peer_address_ = known ? endpoint_of(address).text() : "an unknown address";
}

void Socket::start(Handlers handlers) {
    FERRY_ASSERT(state_ != nullptr && !state_->handlers.on_data && handlers.on_data && handlers.on_end);
    state_->handlers = std::move(handlers);
    if (!state_->paused) {
        state_->start_reading();
    }
}

void Socket::pause() {
    if (state_ != nullptr && !std::exchange(state_->paused, true)) {
        uv_read_stop(&state_->handle.stream);
    }
}

void Socket::resume() {
    if (state_ != nullptr && std::exchange(state_->paused, false) && state_->phase == State::Phase::open &&
        state_->handlers.on_data) {
        state_->start_reading();
    }
}

void Socket::write(std::string_view bytes) {
    if (state_ == nullptr || bytes.empty()) {
        return;
    }
    if (state_->unsent_limit && state_->unsent_limit->note_write(bytes.size(), read_instant())) {
        state_->limit_unsent(state_->unsent_limit->bytes());
    }
    if (state_->unsent == 0) {
        const uv_buf_t buffer = buffer_of(bytes);
        const int taken = uv_try_write(&state_->handle.stream, &buffer, 1);
        if (taken >= 0) {
            bytes.remove_prefix(taken);
        } else if (taken != UV_EAGAIN) {
            state_->on_write_failed(taken);
        }
    }
    state_->unsent += bytes.size();
    if (!bytes.empty() && !state_->cannot_write) {
        state_->queue(bytes);
    }
}

std::size_t Socket::unsent_bytes() const {
    return state_ == nullptr ? 0 : state_->unsent;
}

void Socket::close(Duration deadline) {
    if (state_ != nullptr) {
        std::exchange(state_, nullptr)->begin_closing(deadline);
    }
}

}  // namespace ferry::io
