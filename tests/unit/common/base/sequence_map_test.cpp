#include "common/base/sequence_map.hpp"

#include <doctest/doctest.h>

#include <map>

#include "common/base/random.hpp"

namespace ferry {

TEST_CASE("a sequence map agrees with a plain map, in whatever order its keys are removed") {
    Random random({1, 2, 3, 4});
    SequenceMap<std::uint64_t, std::uint64_t> window;
    std::map<std::uint64_t, std::uint64_t> model;
    std::uint64_t newest = 20;
    for (std::uint64_t step = 0; step < 20'000; ++step) {
        if (random.below(3) == 0) {
            newest += 1 + random.below(2);
            model[newest] = window.add(newest, step);
        }
        const std::uint64_t key =
            model.empty() || random.below(4) > 0 ? newest + 1 - random.below(20) : model.begin()->first;
        const auto expected = model.extract(key);
        REQUIRE((window.find(key) != nullptr) == !expected.empty());
        REQUIRE(window.remove(key) == (expected ? std::optional(expected.mapped()) : std::nullopt));
        REQUIRE(window.size() == model.size());
    }
}

}  // namespace ferry
