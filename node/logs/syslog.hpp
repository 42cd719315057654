// Syslog client (RFC 5424) over UDP (RFC 5426), TCP with octet counting (RFC 6587) or TLS (RFC 5425). A
// message's text is the log's line of JSON.
//
// Syslog has no acknowledgements, so lines can be lost when a connection breaks. While the server cannot be
// reached, lines wait in memory, up to a limit. The files stay the record.
#pragma once

#include <deque>

#include "common/io/net/connect.hpp"
#include "common/io/net/udp.hpp"
#include "config/node_config.hpp"

namespace ferry::node {

class SyslogClient {
public:
    enum class Facility { daemon = 3, audit = 13 };

    // `tls` is null unless the protocol is `tls`.
    SyslogClient(io::Loop& loop, config::Syslog settings, io::SharedTls tls, std::string node);
    ~SyslogClient();
    SyslogClient(const SyslogClient&) = delete;
    SyslogClient& operator=(const SyslogClient&) = delete;

    void send(Facility facility, std::string_view line);

    // For the next connection.
    void trust(io::SharedTls tls) { tls_ = std::move(tls); }

    [[nodiscard]] const config::Syslog& settings() const { return settings_; }
    [[nodiscard]] const std::optional<Error>& trouble() const { return trouble_; }
    [[nodiscard]] std::uint64_t lost() const { return lost_; }

private:
    void connect();
    void connected(const Result<>& outcome);
    void break_off(const Error& why);
    void flush();

    io::Loop& loop_;
    config::Syslog settings_;
    io::SharedTls tls_;
    std::string node_;
    std::deque<std::string> waiting_;
    std::size_t waiting_bytes_ = 0;
    std::uint64_t lost_ = 0;
    std::optional<Error> trouble_;
    bool is_connected_ = false;
    std::unique_ptr<io::Attempt> attempt_;
    std::unique_ptr<io::Stream> stream_;
    std::optional<io::UdpSender> udp_;
    Timer retry_{loop_, [this] { connect(); }};
};

}  // namespace ferry::node
