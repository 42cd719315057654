// Salted, slow password hashes: `pbkdf2-sha256.ROUNDS.SALT.HASH`, with the last two in hexadecimal.
// The text needs no quotes in YAML or in a shell.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace ferry::io {

constexpr std::size_t max_password_bytes = 1024;

// Takes some tenths of a second, as does verify_password(): call them through Loop::work().
[[nodiscard]] Result<std::string> hash_password(std::string_view password);

// With a malformed hash, such as the empty one of an unknown user, it takes the usual time to say no.
[[nodiscard]] bool verify_password(std::string_view password, std::string_view hash);

// Whether the text is a hash with bounded parameters. The error does not repeat it: it may be a password.
[[nodiscard]] Result<> check_password_hash(std::string_view hash);

}  // namespace ferry::io
