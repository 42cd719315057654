// Error handling: Result (tl::expected) for expected failures, and an assertion for broken invariants.
#pragma once

#include <fmt/core.h>
#include <tl/expected.hpp>

#include <memory>
#include <string>
#include <utility>

#include "common/base/reason.hpp"

namespace ferry {

enum class Code {
    invalid,      // a wrong call, file or byte
    not_found,    // no such queue, link or file
    forbidden,    // a failed login, or a missing right
    full,         // no room now
    too_large,    // can never fit
    unavailable,  // not reachable, or gone
    timed_out,
    damaged,   // stored bytes fail their checksum
    conflict,  // an idempotency key was used for another body
    unrouted,  // no subscription takes a message
    failed,    // the system refused
};

// `message` is one English sentence for a person, without a full stop. It names the cause. Logic reads `code`
// or reason(), never `message`.
struct Error {
    [[nodiscard, gnu::cold]] static Error of(Code code, Reason reason);
    // The message as a code with parameters. It is verbatim if the error was not made from a reason.
    [[nodiscard]] Reason reason() const { return coded ? *coded : Reason::verbatim(message); }

    Code code = Code::failed;
    std::string message;
    std::shared_ptr<const Reason> coded;
};

template <class T = void>
using Result = tl::expected<T, Error>;

// Failures are "cold", so that the compiler keeps their code apart from the code that runs for every message.
[[nodiscard, gnu::cold]] inline tl::unexpected<Error> fail(Error error) {
    return tl::unexpected<Error>(std::move(error));
}

[[nodiscard, gnu::cold]] inline tl::unexpected<Error> fail(Code code, Reason reason) {
    return fail(Error::of(code, std::move(reason)));
}

template <class... Args>
[[nodiscard, gnu::cold]] tl::unexpected<Error> fail(Code code, fmt::format_string<Args...> format,
                                                    Args&&... args) {
    return fail(Error{code, fmt::format(format, std::forward<Args>(args)...)});
}

[[noreturn]] void broken_invariant(const char* condition, const char* file, int line);

}  // namespace ferry

// Aborts, in release builds too. Never for bytes from a peer, a client or the disk.
#define FERRY_ASSERT(condition) \
    ((condition) ? static_cast<void>(0) : ::ferry::broken_invariant(#condition, __FILE__, __LINE__))
