// Process control: the user, resource limits and usage, a forced exit, and waiting for another process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/result.hpp"
#include "common/base/time.hpp"

namespace ferry::io {

// The effective user, whose rights this process has.
[[nodiscard]] std::uint32_t own_user_id();
[[nodiscard]] bool runs_as_root();

// A figure is missing if the system does not provide it.
struct ResourceUsage {
    std::optional<Duration> cpu_time;  // user and system time
    std::optional<std::uint64_t> resident_bytes;
    std::optional<std::uint64_t> descriptor_limit;
    std::optional<std::uint64_t> open_descriptors;
};

// It waits for no disk, so the loop may call it.
[[nodiscard]] ResourceUsage read_resource_usage();

// Raises the limit on open descriptors as far as is allowed, and returns it.
std::uint64_t raise_descriptor_limit();

// Makes the process's timers exact to about a millisecond. Windows would round each wait up to 16 ms.
void use_fine_timers();

// Returns free heap memory to the system. The allocator would otherwise stay at its peak size.
void return_free_memory();

// If the process still runs after `delay`, writes `message` to standard error and exits with 1.
void exit_after(Duration delay, std::string message);

// A process id means something only within its namespace, and containers have their own.
struct ProcessId {
    int number = 0;
    std::string name_space;
};

[[nodiscard]] ProcessId own_process_id();
// Blocks. Code::timed_out if it still runs, and Code::unavailable if it cannot be watched from here.
[[nodiscard]] Result<> wait_for_exit(const ProcessId& process, Duration timeout);

}  // namespace ferry::io
