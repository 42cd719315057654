// Fuzz targets: each puts parsers behind one call that takes any bytes, and aborts if a property fails.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferry::fuzz {

struct Target {
    std::string name;
    // True if the input was good enough to be taken.
    bool (*run)(std::string_view input);
    std::vector<std::string> seeds;  // all good
};

[[nodiscard]] std::vector<Target> channel_targets();
[[nodiscard]] std::vector<Target> amqp_targets();
[[nodiscard]] std::vector<Target> data_folder_targets();
[[nodiscard]] std::vector<Target> gateway_targets();
[[nodiscard]] std::vector<Target> node_targets();
[[nodiscard]] std::vector<Target> store_targets();
[[nodiscard]] std::vector<Target> text_targets();

[[nodiscard]] inline std::vector<Target> all_targets() {
    std::vector<Target> all = channel_targets();
    for (const std::vector<Target>& more : {amqp_targets(), data_folder_targets(), gateway_targets(),
                                            node_targets(), store_targets(), text_targets()}) {
        all.insert(all.end(), more.begin(), more.end());
    }
    return all;
}

}  // namespace ferry::fuzz
