// What a node relies on in a store. The simulator's passes the same test as the real one.
#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <semaphore>

#include "queue/store/body/body.hpp"
#include "queue/store/disk/disk_store.hpp"
#include "queue/store/record_checksum.hpp"
#include "tests/sim/memory_store.hpp"
#include "tests/unit/queue/store/checked_record.hpp"
#include "tests/unit/test_folder.hpp"

using namespace ferry;
using namespace ferry::store;

namespace {

struct OnDisk {
    std::string folder = make_test_folder();
    std::counting_semaphore<> completions{0};
    std::unique_ptr<Store> store;

    OnDisk() = default;
    ~OnDisk() {
        store.reset();
        std::error_code ignored;
        std::filesystem::remove_all(folder, ignored);
    }

    void reopen() {
        store.reset();
        store = open_disk_store(folder + "/deep/data", [this] { completions.release(); }).value();
    }
    void wait() { completions.acquire(); }
};

struct InMemory {
    sim::Clock clock{1};
    sim::Disk disk;
    std::unique_ptr<Store> store;

    void reopen() {
        disk.lose_power(clock.random);
        store = std::make_unique<sim::MemoryStore>(clock, disk, [] {});
    }
    void wait() { REQUIRE(clock.step(clock.now() + 1h)); }
};

template <class Place>
Result<Bytes> completion_of(Place& place, std::uint64_t id) {
    std::optional<Completion> completion;
    while (!(completion = place.store->poll_completion())) {
        place.wait();
    }
    REQUIRE(completion->id == OperationId{id});
    return completion->result;
}

std::string key_from(Store& store, std::string_view from, std::string_view to = "\xff\xff") {
    const auto record = store.seek(from, to).value();
    return record ? record->key + '=' + std::string(checked_value(record->key, record->value.view()).value())
                  : "none";
}

class NoLog final : public Log {
    void write(Level /*level*/, std::string_view /*line*/) override {}
};

// What a journal stands on.
template <class Place>
struct WithDatabase : Place {
    NoLog log;
    Context context{"a", log, {}, {1}};
    std::optional<Database> database;

    WithDatabase() {
        this->reopen();
        database.emplace(context, *this->store);
    }
};

template <class Place>
void run_until_idle(Place& place, Database& database) {
    for (database.flush(); !database.idle(); database.flush()) {
        if (!database.run_completions()) {
            place.wait();
        }
    }
}

}  // namespace

TEST_CASE_TEMPLATE("records are ordered by unsigned bytes, and outlive the process", Place, OnDisk,
                   InMemory) {
    Place place;
    place.reopen();
    place.store->commit(
        OperationId{1},
        std::make_shared<Commit>(Commit{
            {checked_record("b", "2"), checked_record("\xf0", "3"), checked_record("a", ""), {"gone", {}}}}));
    CHECK(completion_of(place, 1));
    place.store->commit(OperationId{2},
                        std::make_shared<Commit>(Commit{{{"b", {}}, checked_record("i", "4")}}));
    CHECK(completion_of(place, 2));
    place.reopen();
    CHECK(key_from(*place.store, "a") == "a=");
    CHECK(key_from(*place.store, "b") == "i=4");
    CHECK(key_from(*place.store, "b", "c") == "none");
    CHECK(key_from(*place.store, "j") == "\xf0=3");
}

TEST_CASE_TEMPLATE("operations on a body run in order, and a synced one outlives the process", Place, OnDisk,
                   InMemory) {
    Place place;
    place.reopen();
    const BodyId body{0xABC};
    const Bytes block(std::string(block_bytes, 'a'));
    place.store->write_body(OperationId{1}, body, 0, {block, Bytes("hello there")});
    place.store->write_body(OperationId{2}, body, block_bytes, {Bytes("hello"), Bytes(" world!")});
    place.store->sync_body(OperationId{3}, body);
    for (std::uint64_t id = 1; id <= 3; ++id) {
        CHECK(completion_of(place, id));
    }
    place.reopen();
    CHECK(place.store->list_bodies().value() == std::vector{body});
    place.store->read_body(OperationId{4}, body, block_bytes, 100);
    place.store->remove_body(body);
    place.store->read_body(OperationId{5}, body, 0, 100);
    place.store->write_body(OperationId{6}, body, block_bytes, {Bytes("more")});
    CHECK(completion_of(place, 4)->view() == "hello world!");
    CHECK(completion_of(place, 5)->empty());
    CHECK_FALSE(completion_of(place, 6));
    CHECK(place.store->list_bodies()->empty());
}

TEST_CASE_TEMPLATE("a segment stays while it is active or has a record", Place, OnDisk, InMemory) {
    Place place;
    place.reopen();
    std::uint64_t id = 0;
    const auto commit = [&](Commit changes) {
        place.store->commit(OperationId{++id}, std::make_shared<Commit>(std::move(changes)));
        REQUIRE(completion_of(place, id));
    };
    const LogPosition start = place.store->log_end();
    const std::string name = segment_key(start.segment);
    commit({{checked_record(name, "")}, {Bytes("one "), Bytes("two")}, true});
    const SegmentId second = place.store->log_end().segment;
    CHECK(second > start.segment);
    commit({{}, {Bytes("three")}, true});
    CHECK_FALSE(place.store->segment_bytes(second));
    place.reopen();
    CHECK(place.store->read_log(start, 7)->view() == "one two");
    commit({{{name, {}}}});
    CHECK_FALSE(place.store->segment_bytes(start.segment));
    place.reopen();
    CHECK(place.store->read_log(start, 7)->empty());
}

TEST_CASE("a data folder has one user at a time") {
    OnDisk place;
    place.reopen();
    const auto second = open_disk_store(place.folder + "/deep/data", [] {});
    CHECK(second.error().message.find("in use by another ferry process") != std::string::npos);
}

TEST_CASE_TEMPLATE("a journal reads its own changes, and answers only after their commit", Place, OnDisk,
                   InMemory) {
    WithDatabase<Place> place;
    Database& database = *place.database;
    database.put("k1", "committed");
    database.put("k2", "erased later");
    run_until_idle(place, database);
    database.erase("k2");
    database.put("k3", "committing");
    database.put("k4", "replaced later");
    database.flush();
    database.put("k4", "gathering");
    std::string seen;
    database.after_commit([&] { seen += key_from(*place.store, "k4").substr(0, 12); });
    database.scan("k", [&](const Entry& entry) { seen += entry.value.copy() + ' '; });
    run_until_idle(place, database);
    CHECK(seen == "committed committing gathering k4=gathering");
}

TEST_CASE("a store of a later format, or of another node, is refused") {
    WithDatabase<InMemory> place;
    Database& database = *place.database;
    REQUIRE(database.open());
    run_until_idle(place, database);
    Context other("b", place.log, {}, {1});
    CHECK(Database(other, *place.store).open().error().message.find(R"(belongs to node "a")") !=
          std::string::npos);
    database.put(key(Table::format).take(), Encoder().number(format_version + 1).take());
    CHECK(database.open().error().message.find("has format 3") != std::string::npos);
}

TEST_CASE_TEMPLATE("a body of any size reads back as written, with one checksum however it came", Place,
                   OnDisk, InMemory) {
    WithDatabase<Place> place;
    Database& database = *place.database;
    for (const std::uint64_t size : {std::uint64_t{0}, block_bytes, max_inline_bytes, max_inline_bytes + 1,
                                     4 * block_bytes, 13 * block_bytes + 5}) {
        std::string bytes;
        while (bytes.size() < size) {
            bytes += std::to_string(bytes.size());
        }
        bytes.resize(size);
        BodyWriter writer(database, [] {});
        for (std::size_t offset = 0; offset < size; offset += 50'000) {
            writer.append(Bytes(bytes.substr(offset, 50'000)));
        }
        writer.finish();
        run_until_idle(place, database);
        REQUIRE(writer.done());
        CHECK(writer.synced().file.has_value() == (size > max_inline_bytes));
        CHECK(writer.synced().checksum == Body::of(Bytes(bytes)).checksum);
        BodyReader reader(database, writer.synced(), [] {});
        std::string read;
        for (; read.size() < size; run_until_idle(place, database)) {
            read += reader.read(read.size())->view();
        }
        CHECK((read == bytes));
    }
}

TEST_CASE("a new store writes no file before its format, so a crash never leaves it unable to open") {
    WithDatabase<InMemory> place;
    Database& database = *place.database;
    REQUIRE(database.open());
    BodyWriter writer(database, [] {}, 0);
    writer.append(Bytes("body"));
    writer.finish();
    CHECK_FALSE(place.clock.step(place.clock.now() + 1h));
    run_until_idle(place, database);
    CHECK(writer.done());
}
