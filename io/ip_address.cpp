#include "io/ip_address.hpp"

#include <arpa/inet.h>

namespace ferry::io {

bool is_ip_address(const std::string& host) {
    in6_addr parsed{};
    return inet_pton(AF_INET, host.c_str(), &parsed) == 1 || inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

}  // namespace ferry::io
