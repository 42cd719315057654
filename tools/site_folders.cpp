#include "tools/site_folders.hpp"

#include <algorithm>
#include <filesystem>

#include "base/names.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "io/certificates.hpp"
#include "io/files.hpp"

namespace ferry::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view node_file_banner =
    "# Written by \"ferry site build\", which overwrites it: make changes in the site file.\n";

bool is_present(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

io::CredentialFiles credentials_in(const fs::path& out, const std::string& node) {
    return {out / "ca.crt", out / node / (node + ".crt"), out / node / (node + ".key")};
}

Result<> make_site_folder(const fs::path& folder) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) {
        return fail(Code::failed, "cannot make the folder {}: {}", quote(folder.string()), error.message());
    }
    return {};
}

// True if it had to write.
Result<bool> write_if_different(const std::string& path, const std::string& content, io::Readers readers) {
    if (io::read_file(path, content.size()) == content) {
        return false;
    }
    return io::replace_file(path, content, readers).map([] { return true; });
}

// A new CA beside old certificates would split the network in two.
Result<> ensure_authority(const config::Site& site, const fs::path& out) {
    if (is_present(out / "ca.crt") ||
        std::ranges::none_of(site.nodes, &config::SiteNode::needs_certificate)) {
        return {};
    }
    for (const config::SiteNode& node : site.nodes) {
        if (node.needs_certificate && is_present(credentials_in(out, node.name).cert)) {
            return fail(
                Code::invalid,
                "node {} has a certificate, but the site's CA {} is gone; put ca.crt and ca.key back, "
                "or build into a new folder",
                quote(node.name), quote((out / "ca.crt").string()));
        }
    }
    return io::create_authority(out).map([](const io::CertificateInfo&) {});
}

std::string how_to_renew(const io::CredentialFiles& files) {
    return fmt::format("for a new certificate, remove {} and {}, and build again", quote(files.cert),
                       quote(files.key));
}

// Only a warning, because links between nodes do not look at hosts.
Result<> warn_of_new_hosts(const config::SiteNode& node, const fs::path& out, SiteChanges& changes) {
    const io::CredentialFiles files = credentials_in(out, node.name);
    return io::hosts_missing_from(files.cert, node.hosts).map([&](const std::vector<std::string>& hosts) {
        for (const std::string& host : hosts) {
            changes.warnings.push_back(fmt::format(
                "the certificate of node {} does not name {}, so amqps clients that dial that host "
                "will refuse it, though links will work; {}",
                quote(node.name), quote(host), how_to_renew(files)));
        }
    });
}

// True if it had to write. The CA's key is read only to issue a certificate, so it can be kept offline.
Result<bool> ensure_credentials(const config::SiteNode& node, const fs::path& out) {
    const io::CredentialFiles files = credentials_in(out, node.name);
    const bool is_new = !is_present(files.cert) && !is_present(files.key);
    if (is_new) {
        if (const auto issued = io::issue_certificate(out, {node.name, node.hosts}, files.cert, files.key);
            !issued) {
            return fail(issued.error());
        }
    }
    const Result<> usable = io::check_credentials(files, node.name);
    if (!usable) {
        return fail(Code::invalid, "{} ({})", usable.error().message, how_to_renew(files));
    }
    return io::read_file(files.ca, mebibyte)
        .and_then([&](const std::string& authority) {
            return write_if_different(out / node.name / "ca.crt", authority, io::Readers::everyone);
        })
        .map([is_new](bool copied) { return is_new || copied; });
}

Result<> write_node_folder(const config::SiteNode& node, const fs::path& out, SiteChanges& changes) {
    const std::string path = node_file_path(out, node.name);
    const bool existed = is_present(path);
    const Result<bool> new_credentials = make_site_folder(out / node.name).and_then([&]() -> Result<bool> {
        return node.needs_certificate ? ensure_credentials(node, out) : false;
    });
    if (!new_credentials) {
        return fail(new_credentials.error());
    }
    // It may hold password hashes.
    return write_if_different(path, std::string(node_file_banner) + node.node_file, io::Readers::owner)
        .map([&](bool new_file) {
            auto& changed_or_not = new_file || *new_credentials ? changes.changed : changes.unchanged;
            (existed ? changed_or_not : changes.added).push_back(node.name);
        });
}

std::vector<std::string> left_over_folders(const config::Site& site, const fs::path& out) {
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(out, error); entry != fs::directory_iterator();
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (check_node_name(name) && is_present(node_file_path(out, name)) &&
            std::ranges::find(site.nodes, name, &config::SiteNode::name) == site.nodes.end()) {
            names.push_back(name);
        }
    }
    std::ranges::sort(names);
    return names;
}

}  // namespace

std::string node_file_path(const std::string& out, const std::string& node) {
    return fs::path(out) / node / "node.yaml";
}

Result<SiteChanges> write_site_folders(const config::Site& site, const std::string& out) {
    SiteChanges changes;
    Result<> written = make_site_folder(out).and_then([&] { return ensure_authority(site, out); });
    for (auto node = site.nodes.begin(); written && node != site.nodes.end(); ++node) {
        written = write_node_folder(*node, out, changes).and_then([&] {
            return node->needs_certificate ? warn_of_new_hosts(*node, out, changes) : Result<>();
        });
    }
    changes.left_over = left_over_folders(site, out);
    return written.map([&] { return changes; });
}

}  // namespace ferry::tools
