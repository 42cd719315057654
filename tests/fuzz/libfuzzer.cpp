// libFuzzer's way in: ferry-fuzz --TARGET CORPUS [libFuzzer's options]. It puts the target's seeds in the
// corpus.
#include <fmt/format.h>

#include <cstdint>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.hpp"

namespace {

bool (*chosen)(std::string_view) = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
    std::string names;
    for (const ferry::fuzz::Target& target : ferry::fuzz::all_targets()) {
        names += target.name + '\n';
        if (*count < 3 || (*words)[1] != "--" + target.name) {
            continue;
        }
        const std::filesystem::path corpus = (*words)[2];
        for (std::size_t index = 0; index < target.seeds.size() && is_directory(corpus); ++index) {
            std::ofstream(corpus / fmt::format("seed-{}", index)) << target.seeds[index];
        }
        chosen = target.run;
        return 0;
    }
    fmt::print("{}", names);
    std::exit(*count == 1 ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    chosen({reinterpret_cast<const char*>(bytes), size});
    return 0;
}
// NOLINTEND(readability-identifier-naming)
