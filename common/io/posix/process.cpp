#include "common/io/os/process.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <sstream>
#include <thread>

#include "common/base/units.hpp"
#include "common/io/os/descriptor.hpp"
#include "common/io/os/files.hpp"
#include "common/io/posix/newer_calls.hpp"

// Null in a program that is linked without tcmalloc.
extern "C" [[gnu::weak]] void MallocExtension_ReleaseFreeMemory();  // NOLINT(readability-identifier-naming)

namespace ferry::io {

std::uint32_t own_user_id() {
    return ::geteuid();
}

bool runs_as_root() {
    return own_user_id() == 0;
}

ResourceUsage read_resource_usage() {
    ResourceUsage usage;
    if (rusage used{}; ::getrusage(RUSAGE_SELF, &used) == 0) {
        usage.cpu_time = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1s +
                         (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1us;
    }
    std::istringstream pages(read_file("/proc/self/statm", kibibyte).value_or(""));
    if (long mapped = 0, resident = 0; pages >> mapped >> resident) {
        usage.resident_bytes = static_cast<std::uint64_t>(resident * ::sysconf(_SC_PAGESIZE));
    }
    if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        usage.descriptor_limit = limit.rlim_cur;
    }
    std::error_code error;
    std::uint64_t count = 0;
    for (std::filesystem::directory_iterator entry("/proc/self/fd", error);
         !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
        ++count;
    }
    if (!error) {
        usage.open_descriptors = count;
    }
    return usage;
}

void return_free_memory() {
    if (MallocExtension_ReleaseFreeMemory != nullptr) {
        MallocExtension_ReleaseFreeMemory();
    }
}

void use_fine_timers() {}

std::uint64_t raise_descriptor_limit() {
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit raised{limit.rlim_max, limit.rlim_max};
    return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

void exit_after(Duration delay, std::string message) {
    std::thread([delay, words = std::move(message)] {
        std::this_thread::sleep_for(delay);
        // Write only if that cannot block: a full log pipe may be the reason why the process hangs.
        pollfd errors{STDERR_FILENO, POLLOUT, 0};
        if (::poll(&errors, 1, 0) == 1) {
            ::dprintf(STDERR_FILENO, "%s\n", words.c_str());
        }
        ::_exit(1);
    }).detach();
}

ProcessId own_process_id() {
    std::error_code unknown;
    return {::getpid(), std::filesystem::read_symlink("/proc/self/ns/pid", unknown)};
}

Result<> wait_for_exit(const ProcessId& process, Duration timeout) {
    if (process.name_space.empty() || process.name_space != own_process_id().name_space) {
        return fail(Code::unavailable, "process {} is in another container", process.number);
    }
    // Unlike kill(), this also sees the exit of a process whose parent has not collected it.
    const Descriptor watch(static_cast<int>(::syscall(SYS_pidfd_open, process.number, 0)));
    if (!watch && errno == ESRCH) {
        return {};
    }
    pollfd exited{watch.get(), POLLIN, 0};
    const int count = watch ? ::poll(&exited, 1, static_cast<int>(timeout / 1ms)) : -1;
    if (count < 0) {
        return fail(Code::unavailable, "cannot watch process {}: {}", process.number, system_reason());
    }
    if (count == 0) {
        return fail(Code::timed_out, "process {} still runs after {}", process.number,
                    format_duration(timeout));
    }
    return {};
}

}  // namespace ferry::io
