#include "node/folders/folders.hpp"

#include <algorithm>

#include "config/folders.hpp"
#include "config/node_config.hpp"
#include "node/folders/inbox.hpp"
#include "node/folders/outbox.hpp"

namespace ferry::node {
namespace {

// So that the folders exist when the node says that it is ready, unless a share hangs.
constexpr Duration longest_folder_start = 1s;

// The node's own files are on a local disk, so their links may be followed here.
std::shared_ptr<folders::RealPaths> own_paths(const config::NodeConfig& config) {
    auto paths = std::make_shared<folders::RealPaths>();
    paths->enter(config.data, folders::real_path(config.data));
    if (config.tls) {
        paths->enter(config.tls->key, folders::real_path(config.tls->key));
    }
    return paths;
}

class AllFolders final : public FolderGateway {
public:
    explicit AllFolders(const Surroundings& around) {
        const auto paths = own_paths(around.config);
        for (const config::Outbox& outbox : around.config.folders->outboxes) {
            folders_.push_back(folders::make_outbox(around, paths, outbox));
        }
        for (const config::Inbox& inbox : around.config.folders->inboxes) {
            folders_.push_back(folders::make_inbox(around, paths, inbox));
        }
        const Instant latest = io::read_clock().instant + longest_folder_start;
        for (const auto& folder : folders_) {
            folder->wait_for_first_look(latest - io::read_clock().instant);
        }
    }

    void step(Now now) override {
        for (const auto& folder : folders_) {
            folder->step(now);
        }
    }

    [[nodiscard]] std::optional<Instant> next_deadline() const override {
        Instant due = Instant::max();
        for (const auto& folder : folders_) {
            due = std::min(due, folder->next_deadline());
        }
        return due == Instant::max() ? std::nullopt : std::optional(due);
    }

    void stop() override {
        for (const auto& folder : folders_) {
            folder->stop();
        }
    }

    [[nodiscard]] bool stopped() const override {
        return std::ranges::all_of(folders_, [](const auto& folder) { return folder->stopped(); });
    }

    [[nodiscard]] std::vector<FolderStatus> status() const override {
        std::vector<FolderStatus> all;
        all.reserve(folders_.size());
        for (const auto& folder : folders_) {
            all.push_back(folder->status());
        }
        return all;
    }

private:
    std::vector<std::unique_ptr<folders::Folder>> folders_;
};

}  // namespace

Result<std::unique_ptr<FolderGateway>> open_folders(const Surroundings& surroundings) {
    return surroundings.config.folders ? std::make_unique<AllFolders>(surroundings) : nullptr;
}

}  // namespace ferry::node
