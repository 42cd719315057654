// Model test: the message log on a real disk, against plain queues in memory. A seed decides the appends,
// removals, pauses and restarts. FERRY_LOG_SEEDS sets how many seeds run.
#include "queue/store/log/message_log.hpp"

#include <doctest/doctest.h>

#include <filesystem>
#include <semaphore>

#include "common/io/os/files.hpp"
#include "queue/store/disk/disk_store.hpp"
#include "queue/store/disk/segment_files.hpp"
#include "tests/unit/silent_log.hpp"
#include "tests/unit/test_folder.hpp"

using namespace ferry;
using namespace ferry::store;

namespace {

class LogModel {
public:
    struct Held {
        std::string metadata;
        Bytes body;
    };

    explicit LogModel(std::uint64_t seed) : context_("a", silent_, {}, {seed, 1, 2, 3}) { open(); }

    ~LogModel() {
        close();
        std::error_code ignored;
        std::filesystem::remove_all(root_, ignored);
    }

    Random& random() { return context_.random; }
    MessageLog& log() { return *log_; }

    // One body for all the partitions.
    void append(const std::vector<std::uint64_t>& partitions, std::size_t size) {
        std::string text = fmt::format("<body {}>", ++bodies_);
        text.resize(std::max(size, text.size()), '.');
        const Body body = Body::of(Bytes(std::move(text)));
        for (const std::uint64_t partition : partitions) {
            const std::uint64_t number = ends_[partition] +=
                1 + (random().below(50) == 0 ? random().below(5000) : 0);
            const std::string metadata(random().below(40), 'm');
            log_->append(PartitionId{partition}, {number, metadata, body});
            queues_[partition][number] = {metadata, body.bytes};
        }
    }

    // Reads `count` messages in order, from a random one or the first, and removes one in `stride`.
    void consume(std::uint64_t partition, bool from_head, std::uint64_t count, std::uint64_t stride = 1) {
        std::map<std::uint64_t, Held>& queue = queues_[partition];
        std::uint64_t from = from_head ? 0 : random().below(ends_[partition] + 1);
        for (auto held = queue.lower_bound(from); held != queue.end() && count > 0; --count) {
            check_next(partition, from, held->first);
            from = held->first + 1;
            if (count % stride == 0) {
                log_->remove(PartitionId{partition}, held->first);
                held = queue.erase(held);
            } else {
                ++held;
            }
        }
    }

    void check_all() {
        for (const auto& [partition, queue] : queues_) {
            std::uint64_t from = 0;
            for (const auto& [number, held] : queue) {
                check_next(partition, std::exchange(from, number + 1), number);
            }
            REQUIRE_FALSE(log_->first(PartitionId{partition}, from));
            REQUIRE(log_->count(PartitionId{partition}) == queue.size());
        }
    }

    void start_commit() {
        database_->run_completions();
        database_->flush();
    }

    void run_for(Duration time) {
        for (const Instant end = context_.now.instant + time;; context_.now.instant += 1s) {
            while (context_.run_timers() || !database_->idle() || database_->has_callbacks()) {
                database_->flush();
                if (!database_->run_completions() && !database_->idle()) {
                    completions_.acquire();
                }
                REQUIRE_FALSE(database_->failure());
            }
            if (context_.now.instant >= end) {
                return;
            }
        }
    }

    // A kill leaves the files as they are, without the last checkpoint.
    void restart(bool killed) {
        run_for(0s);
        const std::string next = fmt::format("{}/{}", root_, ++restarts_);
        if (killed) {
            for (const char* name : {"records.mdb", "segments"}) {
                std::filesystem::create_directories(next);
                std::error_code removed_meanwhile;
                copy_files(folder_ + '/' + name, next + '/' + name, removed_meanwhile);
            }
        }
        close();
        folder_ = killed ? next : folder_;
        open();
    }

    // How often each body is in the segments.
    std::map<std::string, int> bodies_on_disk() {
        run_for(0s);
        close();
        std::map<std::string, int> found;
        for (const auto segments = list_segments(folder_).value(); const auto& [segment, size] : segments) {
            const std::string bytes = io::read_file(segment_path(folder_, segment), size).value();
            for (std::size_t at = 0; (at = bytes.find("<body ", at)) != std::string::npos; ++at) {
                ++found[bytes.substr(at, bytes.find('>', at) + 1 - at)];
            }
        }
        open();
        return found;
    }

    [[nodiscard]] std::set<std::string> live_bodies() const {
        std::set<std::string> names;
        for (const auto& [partition, queue] : queues_) {
            for (const auto& [number, held] : queue) {
                names.emplace(held.body.view().substr(0, held.body.view().find('>') + 1));
            }
        }
        return names;
    }

    [[nodiscard]] std::size_t extents() {
        std::size_t count = 0;
        database_->scan(key(Table::extent).take(), [&](const Entry&) { ++count; });
        return count;
    }

private:
    static void copy_files(const std::filesystem::path& from, const std::filesystem::path& to,
                           std::error_code& error) {
        if (!std::filesystem::is_directory(from)) {
            std::filesystem::copy_file(from, to);
            return;
        }
        std::filesystem::create_directory(to);
        for (const auto& file : std::filesystem::directory_iterator(from)) {
            std::filesystem::copy_file(file, to / file.path().filename(), error);
        }
    }

    void open() {
        folder_ = folder_.empty() ? root_ + "/0" : folder_;
        store_ = open_disk_store(folder_, [this] { completions_.release(); }, 256 * kibibyte).value();
        REQUIRE(database_.emplace(context_, *store_).open());
        REQUIRE(log_.emplace(*database_, 100 * kibibyte).load());
    }

    void close() {
        log_.reset();
        database_.reset();
        store_.reset();
    }

    void check_next(std::uint64_t partition, std::uint64_t from, std::uint64_t number) {
        const Held& held = queues_[partition][number];
        const LogEntry* entry = log_->first(PartitionId{partition}, from) == number
                                    ? log_->read(PartitionId{partition}, number)
                                    : nullptr;
        if (entry == nullptr || entry->metadata != held.metadata ||
            entry->body.bytes.view() != held.body.view()) {
            FAIL("the log differs at message ", number, " of partition ", partition);
        }
    }

    std::string root_ = make_test_folder();
    std::string folder_;
    test::SilentLog silent_;
    Context context_;
    std::counting_semaphore<> completions_{0};
    std::unique_ptr<Store> store_;
    std::optional<Database> database_;
    std::optional<MessageLog> log_;
    std::map<std::uint64_t, std::map<std::uint64_t, Held>> queues_;
    std::map<std::uint64_t, std::uint64_t> ends_;
    std::uint64_t bodies_ = 0;
    int restarts_ = 0;
};

void take_random_step(LogModel& model) {
    Random& random = model.random();
    const std::uint64_t partition = 1 + random.below(4);
    const std::uint64_t kind = random.below(100);
    if (kind < 35) {
        const auto partitions = kind < 8 ? std::vector<std::uint64_t>{4, 2, 3} : std::vector{partition};
        for (std::uint64_t left = 1 + random.below(kind % 2 == 0 ? 150 : 3); left > 0; --left) {
            model.append(partitions, random.below(random.below(40) == 0 ? max_inline_bytes : 600));
        }
    } else if (kind < 65) {
        model.consume(partition, kind < 50, random.below(200), 1 + random.below(3) / 2);
    } else if (kind < 88) {
        model.start_commit();
    } else if (kind < 97) {
        model.run_for(std::chrono::seconds(random.below(6)));
    } else {
        model.restart(kind > 97);
        model.check_all();
    }
}

}  // namespace

TEST_CASE("the log agrees with plain queues, and then holds only the bodies that they hold") {
    const char* asked = std::getenv("FERRY_LOG_SEEDS");  // NOLINT(concurrency-mt-unsafe)
    for (std::uint64_t seed = 1; seed <= (asked != nullptr ? std::stoull(asked) : 12); ++seed) {
        CAPTURE(seed);
        LogModel model(seed);
        for (int step = 0; step < 300; ++step) {
            take_random_step(model);
        }
        model.run_for(60s);
        model.check_all();
        std::set<std::string> on_disk;
        for (const auto& [body, count] : model.bodies_on_disk()) {
            on_disk.insert(body);
        }
        REQUIRE((on_disk == model.live_bodies()));
    }
}

TEST_CASE("copies of a message share its bytes, also after a compaction") {
    LogModel model(1);
    for (int count = 0; count < 100; ++count) {
        model.append({1, 2, 3, 4}, 200);
        model.append({5}, 1500);
    }
    const auto check_written_once = [&](std::size_t bodies) {
        const std::map<std::string, int> found = model.bodies_on_disk();
        CHECK(found.size() == bodies);
        CHECK(std::ranges::all_of(found, [](const auto& body) { return body.second == 1; }));
        model.check_all();
    };
    check_written_once(200);
    model.consume(1, true, 100);
    model.consume(5, true, 100);
    model.run_for(10s);
    check_written_once(100);
}

TEST_CASE("messages that came one by one are joined into few batches") {
    LogModel model(1);
    for (int count = 0; count < 200; ++count) {
        model.append({1}, 100);
        model.run_for(0s);
    }
    model.restart(false);
    model.run_for(10s);
    CHECK(model.extents() <= 8);
    model.check_all();
}
