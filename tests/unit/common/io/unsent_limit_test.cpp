#include "common/io/detail/unsent_limit.hpp"

#include <doctest/doctest.h>

using namespace ferry;

namespace {

struct SteadyWriter {
    io::UnsentLimit limit{16 * kibibyte};
    Instant now{1h};

    // Writes for a second, and returns how often the limit has changed.
    int write_at(std::uint64_t bytes_per_second) {
        int changes = 0;
        for (int step = 0; step < 1000; ++step) {
            changes += limit.note_write(bytes_per_second / 1000, now += 1ms) ? 1 : 0;
        }
        return changes;
    }
};

}  // namespace

TEST_CASE_FIXTURE(SteadyWriter, "the limit on unsent bytes rises only on a fast link, and has a bound") {
    CHECK(write_at(8'000'000) == 0);
    CHECK(limit.bytes() == 16 * kibibyte);
    CHECK(write_at(100'000'000) == 1);
    CHECK(limit.bytes() == 256 * kibibyte);
    CHECK(write_at(5'000'000'000) == 1);
    CHECK(limit.bytes() == mebibyte);
}

TEST_CASE_FIXTURE(SteadyWriter, "the limit on unsent bytes is low again for the first write after a pause") {
    write_at(500'000'000);
    CHECK(limit.note_write(mebibyte, now + 10s));
    CHECK(limit.bytes() == 16 * kibibyte);
}
