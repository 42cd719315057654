#include "queue/store/body/read_ahead.hpp"

#include <doctest/doctest.h>

#include "tests/unit/queue/store/simulated_database.hpp"

using namespace ferry;
using namespace ferry::store;

namespace {

// It has room for one reader.
struct SmallPool : test::SimulatedDatabase {
    // Reads a body's first bytes over and over, as a busy receiver does, until they come or are lost.
    struct Client {
        Client(SmallPool& owner, BodyId id)
            : reading(owner.context,
                      [this] {
                          const Result<Bytes> bytes = reader->read(0);
                          reading.after(50ms);
                          if (bytes ? !bytes->empty() : bytes.error().code == Code::damaged) {
                              outcome = bytes;
                              reader.reset();
                              reading.cancel();
                          }
                      }),
              reader(std::in_place, owner.pool, Body{.size = block_bytes, .file = id},
                     [this] { reading.soon(); }) {
            const Bytes block(std::string(block_bytes, 'x'));
            REQUIRE(write_blocks(owner.disk.files[id], id, 0, {&block, 1}));
            reading.soon();
        }

        Timer reading;
        std::optional<PooledReader> reader;
        std::optional<Result<Bytes>> outcome;
    };

    SmallPool() { context.memory.of(MemoryUse::read_ahead).set_limit(block_bytes); }

    void run_for(Duration time) {
        for (const Instant end = clock.now() + time; clock.now() < end;) {
            clock.step(clock.now() + 10ms);
            context.now.instant = clock.now();
            while (database.run_completions() || context.run_timers()) {
            }
        }
    }

    ReadAheadPool pool{database, MemoryUse::read_ahead};
};

}  // namespace

TEST_CASE("a body that cannot be read does not keep the read-ahead from others") {
    SmallPool small;
    small.disk.read_errors[BodyId{1}] = Code::failed;
    const SmallPool::Client failing(small, BodyId{1});
    small.run_for(1s);
    const SmallPool::Client healthy(small, BodyId{2});
    small.run_for(1s);
    CHECK(healthy.outcome.value_or(Bytes()).value().view().starts_with("xxx"));
    CHECK_FALSE(failing.outcome);
}

TEST_CASE("the tries of a bad sector add up although its reader is evicted between them") {
    SmallPool small;
    small.disk.read_errors = {{BodyId{1}, Code::damaged}, {BodyId{2}, Code::failed}};
    const SmallPool::Client damaged(small, BodyId{1});
    const SmallPool::Client rival(small, BodyId{2});
    small.run_for(7s);
    CHECK_FALSE(damaged.outcome);
    small.run_for(13s);
    CHECK_FALSE(damaged.outcome.value_or(Bytes()).has_value());
}

TEST_CASE("a weak sector that was read has all its tries again") {
    SmallPool small;
    const Bytes block(std::string(block_bytes, 'x'));
    REQUIRE(write_blocks(small.disk.files[BodyId{1}], BodyId{1}, 0, {&block, 1}));
    PooledReader weak(small.pool, Body{.size = block_bytes, .file = BodyId{1}}, [] {});
    const auto read_for = [&](Duration time) {
        for (; time > 0s; time -= 50ms) {
            static_cast<void>(weak.read(0));
            small.run_for(50ms);
        }
        return weak.read(0);
    };
    for (std::uint64_t round = 0; round < 3; ++round) {
        small.disk.read_errors[BodyId{1}] = Code::damaged;
        const Result<Bytes> failing = read_for(5s);
        CHECK((failing ? failing->empty() : failing.error().code != Code::damaged));
        small.disk.read_errors.clear();
        CHECK_FALSE(read_for(3s).value().empty());
        const SmallPool::Client evicting(small, BodyId{2 + round});
        small.run_for(5s);
    }
}
