// Tells an IP address from a host name.
#pragma once

#include <string>

namespace ferry::io {

// IPv4, or IPv6 without brackets.
[[nodiscard]] bool is_ip_address(const std::string& host);

}  // namespace ferry::io
