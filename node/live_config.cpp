#include "node/live_config.hpp"

namespace ferry::node {

Result<Commit> LiveConfig::prepare(config::NodeConfig next) {
    std::vector<Commit> commits;
    for (const Prepare& part : parts_) {
        Result<Commit> commit = part(next);
        if (!commit) {
            return commit;
        }
        if (*commit) {
            commits.push_back(std::move(*commit));
        }
    }
    return [this, commits = std::move(commits), next = std::move(next)] {
        config_ = next;
        for (const Commit& commit : commits) {
            commit();
        }
    };
}

}  // namespace ferry::node
