#include "node/certificates/holdings.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "config/node_config.hpp"
#include "io/authority.hpp"
#include "io/files.hpp"

namespace ferry::node {
namespace {

constexpr std::string_view renewal_heading = "Replaces ";
constexpr std::size_t max_kept_bytes = 16 * io::max_list_bytes;

// Nothing if there is no such file.
Result<std::optional<io::Pem>> read_optional_pem(const std::string& path) {
    Result<std::string> text = io::read_file(path, max_kept_bytes);
    if (!text && text.error().code == Code::not_found) {
        return std::nullopt;
    }
    return std::move(text).map(
        [&](std::string read) { return std::optional(io::Pem{printable(path), std::move(read)}); });
}

void read_renewal(Holdings& holdings) {
    const auto file = read_optional_pem(holdings.renewal_path);
    if (file && !*file) {
        return;
    }
    const auto whole = file.and_then([](const auto& pem) { return io::describe_certificate(*pem); });
    if (!whole) {
        holdings.damage.push_back(whole.error().message);
        return;
    }
    const std::string& text = (*file)->text;
    const std::string heading = text.substr(0, text.find('\n'));
    holdings.renewal = {**file, heading.starts_with(renewal_heading) ? heading.substr(renewal_heading.size())
                                                                     : std::string()};
}

// Takes the sound lists in the file, and tells of the last one that is not. True if any was news.
bool read_lists(Holdings& holdings, const std::string& path, std::optional<Error>& problem) {
    const auto file = read_optional_pem(path);
    if (!file) {
        problem = file.error();
    }
    bool news = false;
    for (const io::Pem& part : file && *file ? io::split_revocation_lists(**file) : std::vector<io::Pem>()) {
        if (Result<io::RevocationList> list = io::read_revocation_list(part, holdings.files.ca)) {
            news = holdings.revocations.adopt(std::make_shared<io::RevocationList>(std::move(*list))) || news;
        } else {
            problem = list.error();
        }
    }
    return news;
}

}  // namespace

bool Revocations::is_news(const std::string& authority, std::uint64_t number) const {
    const SharedList held = of(authority);
    return !held || held->number < number;
}

bool Revocations::adopt(const SharedList& list) {
    if (!is_news(list->authority, list->number)) {
        return false;
    }
    lists_[list->authority] = list;
    return true;
}

bool Revocations::revokes(const io::CertificateInfo& certificate) const {
    return std::ranges::any_of(lists_, [&](const auto& entry) { return entry.second->revokes(certificate); });
}

SharedList Revocations::of(const std::string& authority) const {
    const auto found = lists_.find(authority);
    return found == lists_.end() ? nullptr : found->second;
}

std::string Renewal::file_text() const {
    return fmt::format("{}{}\n{}", renewal_heading, replaces, cert.text);
}

bool Holdings::trusts(const std::string& authority) const {
    return std::ranges::count(authorities, authority, &io::CertificateInfo::key) > 0;
}

const io::CertificateInfo& Holdings::authority_of(const io::CertificateInfo& certificate) const {
    // A root is its own issuer.
    return *std::ranges::max_element(authorities, {}, [&](const io::CertificateInfo& authority) {
        return std::pair(authority.issuer == certificate.issuer, authority.expires);
    });
}

Result<Shown> Holdings::try_out(const io::Pem& cert, const io::IsRevoked& is_revoked) const {
    const io::Credentials credentials{files.ca, cert, files.key};
    Shown shown{cert};
    return io::check_identity(credentials, node)
        .and_then([&] { return io::mutual_tls(credentials, is_revoked); })
        .and_then([&](io::SharedTls tls) {
            shown.channel_tls = std::move(tls);
            return io::server_tls(credentials);
        })
        .and_then([&](io::SharedTls tls) {
            shown.application_tls = std::move(tls);
            return io::describe_certificate(cert);
        })
        .map([&](const io::CertificateInfo& info) {
            shown.info = info;
            if (revocations.revokes(info)) {
                shown.problem =
                    fmt::format("the certificate {} is revoked (serial number {})", cert.origin, info.serial);
            } else if (const Result<> trusted = io::check_trust(files.ca, cert); !trusted) {
                shown.problem = trusted.error().message;
            }
            return std::move(shown);
        });
}

Result<Shown> Holdings::choose(const io::IsRevoked& is_revoked) const {
    Result<Shown> first = try_out(files.cert, is_revoked);
    if (!first || !renewal) {
        return first;
    }
    // This fails once the operator has given the node another key.
    Result<Shown> second = try_out(renewal->cert, is_revoked);
    if (!second) {
        return first;
    }
    second->is_renewal = !second->info.is(in_file);
    if (renewal->replaces == in_file.serial) {
        std::swap(first, second);
    }
    second->is_second_choice = true;
    return first->problem && !second->problem ? second : first;
}

Result<Holdings> read_holdings(const config::NodeConfig& config) {
    const std::filesystem::path data(config.data);
    Holdings holdings{config.node, data / "renewed.crt", data / "revoked.crl"};
    return io::read_credentials({config.tls->ca, config.tls->cert, config.tls->key})
        .and_then([&](io::Credentials files) {
            holdings.files = std::move(files);
            return io::describe_certificates(holdings.files.ca);
        })
        .and_then([&](std::vector<io::CertificateInfo> authorities) {
            holdings.authorities = std::move(authorities);
            return io::describe_certificate(holdings.files.cert);
        })
        .map([&](io::CertificateInfo in_file) {
            holdings.in_file = std::move(in_file);
            read_renewal(holdings);
            std::optional<Error> damage;
            read_lists(holdings, holdings.lists_path, damage);
            if (damage) {
                holdings.damage.push_back(damage->message);
            }
            holdings.lists_unsaved =
                read_lists(holdings, io::list_path_beside(config.tls->ca), holdings.list_file_problem);
            return std::move(holdings);
        });
}

Result<> check_certificates(const config::NodeConfig& config) {
    if (!config.tls) {
        return {};
    }
    return read_holdings(config).and_then([](const Holdings& holdings) {
        return holdings.choose({}).and_then([&](const Shown& shown) -> Result<> {
            if (shown.problem || holdings.list_file_problem) {
                return fail(
                    {Code::invalid, shown.problem ? *shown.problem : holdings.list_file_problem->message});
            }
            return {};
        });
    });
}

}  // namespace ferry::node
