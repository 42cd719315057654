#include "config/load.hpp"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "base/text.hpp"
#include "config/sections.hpp"
#include "config/source.hpp"

namespace ferry::config {
namespace {

// At most one byte more than is allowed, which is enough to refuse it.
Result<std::string> read_start_of(const std::string& path) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
    std::string bytes(max_file_bytes + 1, '\0');
    if (file) {
        bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
    }
    if (!file || std::ferror(file.get()) != 0) {
        const int cause = errno;
        const bool is_default = cause == ENOENT && path == "node.yaml";
        return fail(Code::invalid, "cannot read {}: {}{}", quote(path), std::strerror(cause),
                    is_default ? "; name the node file with -c FILE or FERRY_CONFIG" : "");
    }
    return bytes;
}

std::string folder_of(const std::string& path) {
    std::error_code ignored;
    const std::filesystem::path folder = std::filesystem::absolute(path, ignored).parent_path();
    const std::filesystem::path resolved = std::filesystem::weakly_canonical(folder, ignored);
    return (resolved.empty() ? folder : resolved).string();
}

std::optional<NodeOrSite> read_text(const std::string& text, const std::string& path, Problems& problems) {
    find_slips(text, problems);
    const std::optional<Value> root = problems.empty() ? parse_document(text, problems) : std::nullopt;
    if (!root) {
        return std::nullopt;
    }
    if (root->find("node") == nullptr && (root->find("site") != nullptr || root->find("nodes") != nullptr)) {
        return read_site(*root, problems);
    }
    return read_node(*root, folder_of(path), problems);
}

template <class Wanted>
Result<Wanted> load_as(const std::string& path, std::string_view otherwise) {
    Result<NodeOrSite> loaded = load_file(path);
    if (!loaded) {
        return fail(loaded.error());
    }
    if (!std::holds_alternative<Wanted>(*loaded)) {
        return fail(Code::invalid, "{}:1:1: {}", printable(path), otherwise);
    }
    return std::get<Wanted>(std::move(*loaded));
}

}  // namespace

Result<NodeOrSite> parse_file(std::string_view bytes, const std::string& path) {
    if (bytes.size() > max_file_bytes) {
        return fail(Code::invalid, "{}:1:1: the file is over {}, the most that a node or site file may be",
                    printable(path), format_size(max_file_bytes));
    }
    Problems problems;
    const std::string text = decode_text(bytes, problems);
    std::optional<NodeOrSite> read = problems.empty() ? read_text(text, path, problems) : std::nullopt;
    if (!problems.empty()) {
        return fail(problems.error(path, text));
    }
    return std::move(*read);
}

Result<NodeOrSite> load_file(const std::string& path) {
    return read_start_of(path).and_then([&](const std::string& bytes) { return parse_file(bytes, path); });
}

Result<NodeConfig> load_node_file(const std::string& path) {
    return load_as<NodeConfig>(
        path,
        R"(this is a site file, not a node file; use "ferry site run", or a node.yaml from "ferry site build")");
}

Result<Site> load_site_file(const std::string& path) {
    return load_as<Site>(path, R"(this is a node file, not a site file; start it with "ferry run")");
}

}  // namespace ferry::config
