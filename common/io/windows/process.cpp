#include "common/io/os/process.hpp"

#include <malloc.h>
#include <uv.h>
// This header needs the types that uv.h brings in.
#include <timeapi.h>

#include <thread>

#include "common/base/units.hpp"
#include "common/io/os/standard_streams.hpp"
#include "common/io/windows/handles.hpp"

namespace ferry::io {
namespace {

constexpr std::uint64_t max_handles = 1 << 20;  // Windows itself allows 16 times as many

}  // namespace

std::uint32_t own_user_id() {
    return 0;
}

bool runs_as_root() {
    return false;
}

ResourceUsage read_resource_usage() {
    ResourceUsage usage{.descriptor_limit = max_handles};
    if (uv_rusage_t used{}; uv_getrusage(&used) == 0) {
        usage.cpu_time = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1s +
                         (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1us;
    }
    if (std::size_t bytes = 0; uv_resident_set_memory(&bytes) == 0) {
        usage.resident_bytes = bytes;
    }
    if (DWORD count = 0; GetProcessHandleCount(GetCurrentProcess(), &count) != 0) {
        usage.open_descriptors = count;
    }
    return usage;
}

void use_fine_timers() {
    timeBeginPeriod(1);
}

std::uint64_t raise_descriptor_limit() {
    return max_handles;
}

void return_free_memory() {
    _heapmin();
}

void exit_after(Duration delay, std::string message) {
    std::thread([delay, words = std::move(message)] {
        std::this_thread::sleep_for(delay);
        // On another thread, because a full log pipe may be the reason why the process hangs.
        std::thread([words] { write_standard_error(words + '\n'); }).detach();
        std::this_thread::sleep_for(100ms);
        TerminateProcess(GetCurrentProcess(), 1);
    }).detach();
}

ProcessId own_process_id() {
    return {static_cast<int>(GetCurrentProcessId()), "windows"};
}

Result<> wait_for_exit(const ProcessId& process, Duration timeout) {
    if (process.name_space != own_process_id().name_space) {
        return fail(Code::unavailable, "process {} is on another system", process.number);
    }
    const Descriptor watch = own_handle(OpenProcess(SYNCHRONIZE, FALSE, process.number));
    if (!watch) {
        return errno == EINVAL
                   ? Result<>()
                   : fail(Code::unavailable, "cannot watch process {}: {}", process.number, system_reason());
    }
    if (WaitForSingleObject(handle_of(watch), static_cast<DWORD>(timeout / 1ms)) != WAIT_OBJECT_0) {
        return fail(Code::timed_out, "process {} still runs after {}", process.number,
                    format_duration(timeout));
    }
    return {};
}

}  // namespace ferry::io
