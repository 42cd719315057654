#include "client/line.hpp"

#include "io/connect.hpp"

namespace ferry::client {

tl::unexpected<Error> no_answer(Duration timeout) {
    return fail(Code::timed_out, "the node did not answer within {}", format_duration(timeout));
}

Line::Line(io::Loop& loop, const Target& target)
    : timeout_(target.timeout), sasl_({target.user, target.password}) {
    if (!target.socket_path.empty()) {
        on_dialled(io::connect_unix(loop, target.socket_path));
        return;
    }
    // Read for each attempt, so that a renewed CA file counts.
    const auto tls = target.tls ? io::client_tls(target.ca.empty() ? std::nullopt : std::optional(target.ca))
                                : io::SharedTls();
    if (!tls) {
        end_ = tls.error();
        return;
    }
    attempt_ = io::connect_tcp(loop, target.endpoint, {.timeout = target.timeout, .tls = *tls},
                               [this](auto dialled) { on_dialled(std::move(dialled)); });
}

void Line::on_dialled(Result<std::unique_ptr<io::Stream>> dialled) {
    if (!dialled) {
        end_ = dialled.error();
        return;
    }
    deadline_ = instant_now() + timeout_;
    stream_ = std::move(*dialled);
    stream_->start({.on_data = [this](std::string_view bytes) { input_ += bytes; },
                    .on_end = [this](const Error& why) { end_ = why; }});
}

Result<bool> Line::log_in() {
    if (!stream_) {
        return end_ ? Result<bool>(fail(*end_)) : false;
    }
    const Result<bool> admitted = sasl_.receive(input_);
    stream_->write(sasl_.take_output());
    if (!admitted) {
        login_refused_ = admitted.error().code == Code::forbidden;
        return fail(login_refused_ ? Code::forbidden : Code::failed, "{}", admitted.error().message);
    }
    if (!*admitted && end_) {
        return fail(Code::failed, "{} before the login", end_->message);
    }
    if (!*admitted && instant_now() >= deadline_) {
        return no_answer(timeout_);
    }
    return *admitted;
}

}  // namespace ferry::client
