// A Database on the simulator's disk and clock, as a base for fixtures.
#pragma once

#include "queue/store/database.hpp"
#include "tests/sim/memory_store.hpp"
#include "tests/unit/silent_log.hpp"

namespace ferry::test {

struct SimulatedDatabase {
    sim::Clock clock{1};
    sim::Disk disk;
    sim::MemoryStore memory{clock, disk, [] {}};
    SilentLog log;
    Context context{"a", log, {.instant = clock.now()}, {1, 2, 3, 4}};
    store::Database database{context, memory};
};

}  // namespace ferry::test
