#include "node/tls_gate.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace ferry::node {
namespace {

constexpr std::size_t max_handshakes = 1024;
constexpr Duration handshake_timeout = 20s;
constexpr Duration refusal_close_deadline = 1s;
constexpr std::size_t max_reasons_logged = 100;  // in a minute
constexpr std::size_t max_hosts_logged = 10;     // for each reason

std::string caller_host(const std::string& address) {
    return address.substr(0, address.rfind(':'));
}

}  // namespace

TlsGate::TlsGate(io::Loop& loop, io::SharedTls tls, Log& log, std::string port_name, Admit admit)
    : loop_(loop),
      tls_(std::move(tls)),
      log_(log),
      port_name_(std::move(port_name)),
      admit_(std::move(admit)),
      minute_(loop, [this] { log_summary(); }) {}

void TlsGate::accept(std::unique_ptr<io::Stream> stream) {
    if (callers_.size() >= max_handshakes) {
        make_room();
    }
    const std::uint64_t ticket = next_ticket_++;
    Caller& caller = callers_[ticket];
    caller.address = stream->peer_address();
    ++callers_by_host_[caller_host(caller.address)];
    caller.handshake =
        io::accept_tls(loop_, std::move(stream), *tls_, handshake_timeout,
                       [this, ticket](auto secured) { on_handshake(ticket, std::move(secured)); });
}

void TlsGate::on_handshake(std::uint64_t ticket, Result<std::unique_ptr<io::Stream>> stream) {
    const std::string address = dismiss(callers_.find(ticket));
    if (!stream) {
        log_refusal(address, stream.error().message);
    } else if (const Result<> admitted = admit_(*stream); !admitted) {
        log_refusal(address, admitted.error().message);
        (*stream)->close(refusal_close_deadline);
    }
}

// The oldest caller among those of the busiest hosts has to go.
void TlsGate::make_room() {
    const std::size_t most = std::ranges::max_element(callers_by_host_, {}, [](const auto& entry) {
                                 return entry.second;
                             })->second;
    const auto oldest = std::ranges::find_if(callers_, [&](const auto& entry) {
        return callers_by_host_.at(caller_host(entry.second.address)) == most;
    });
    log_refusal(dismiss(oldest), fmt::format("{} TLS handshakes are under way, which is the limit",
                                             format_count(max_handshakes)));
}

// Returns the caller's address.
std::string TlsGate::dismiss(Callers::iterator caller) {
    std::string address = std::move(caller->second.address);
    callers_.erase(caller);
    if (const std::string host = caller_host(address); --callers_by_host_.at(host) == 0) {
        callers_by_host_.erase(host);
    }
    return address;
}

void TlsGate::log_refusal(const std::string& address, const std::string& why) {
    if (hosts_logged_.empty()) {
        minute_.start(1min);
    }
    if (hosts_logged_.contains(why) || hosts_logged_.size() < max_reasons_logged) {
        std::set<std::string>& hosts = hosts_logged_[why];
        if (hosts.size() < max_hosts_logged && hosts.insert(caller_host(address)).second) {
            log_.warning("refused a connection from {} to the {} port: {}", address, port_name_, why);
            return;
        }
    }
    ++unlogged_;
}

void TlsGate::log_summary() {
    if (unlogged_ > 0) {
        log_.warning("refused {} more at the {} port in the last minute", format_count(unlogged_),
                     port_name_);
    }
    unlogged_ = 0;
    hosts_logged_.clear();
}

}  // namespace ferry::node
