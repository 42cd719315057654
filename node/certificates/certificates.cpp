// The node's own certificate, its revocation lists, the checks of neighbours, and the expiry warnings.
#include "node/certificates/certificates.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/io/os/files.hpp"
#include "config/node_config.hpp"
#include "node/broker/broker.hpp"
#include "node/certificates/revocation_distribution.hpp"
#include "node/links/link_sockets.hpp"

namespace ferry::node {
namespace {

const ReasonCode<2> list_not_newer{
    "list-not-newer",
    "this node keeps its revocation list {held}, as the one that was sent, number {sent}, is no newer; if "
    "the CA's folder has fallen behind, `ferry cert revoke` with this node brings it up to date",
    "本节点保留其吊销列表 {held}，因为所发送的列表（编号 {sent}）并不比它新；如果 CA "
    "的文件夹已落后，可通过本节点执行 `ferry cert revoke` 使其更新"};
const ReasonCode<1> sent_no_certificate{"sent-no-certificate",
                                        "what was sent is not a certificate in PEM form of at most {limit}",
                                        "所发送的内容不是不超过 {limit} 的 PEM 格式证书"};
const ReasonCode<2> sent_other_certificate{
    "sent-other-certificate", "the certificate that was sent names {name}, but this node is {node}",
    "所发送的证书上的名称是 {name}，而本节点是 {node}"};
const ReasonCode<0> sent_for_other_key{"sent-for-other-key",
                                       "the certificate that was sent is for another key than this node's",
                                       "所发送的证书与本节点的密钥不匹配"};
const ReasonCode<1> list_too_large{"list-too-large", "a revocation list takes at most {limit}",
                                   "吊销列表不能超过 {limit}"};
const ReasonCode<0> list_piece_out_of_order{
    "list-piece-out-of-order", "that is not the next piece of the revocation list; hand it over again",
    "这不是吊销列表的下一段；请重新提交"};
const ReasonCode<0> list_authority_gone{"list-authority-gone",
                                        "a reload has taken away the CA of the revocation list",
                                        "该吊销列表的 CA 已在重新加载时被移除"};
const ReasonCode<1> certificate_unusable_now{
    "certificate-unusable-now", "the certificate {file} cannot be used now", "证书 {file} 目前无法使用"};

const ReasonCode<1> invitation_is_used{
    "invitation-is-used",
    "another machine has used this invitation; for a new one, run `ferry site apply --invite {node}`",
    "该邀请已被另一台机器使用；如需新的邀请，请执行 `ferry site apply --invite {node}`"};

constexpr std::size_t max_installed_bytes = 32 * kibibyte;

std::string list_in_words(const io::RevocationList& list) {
    return fmt::format("revocation list {} is in force, with {} certificate{}", list.number,
                       format_count(list.serials.size()), list.serials.size() == 1 ? "" : "s");
}

std::string certificate_in_words(const ActiveCertificate& active) {
    return fmt::format("the node now shows the certificate {} (serial number {}), valid until {}",
                       active.cert.origin, active.info.serial, format_time(active.info.expires));
}

Result<> check_not_older(const io::RevocationList& list, const io::RevocationList& held) {
    if (list.digest == held.digest) {
        return {};
    }
    return fail(Code::failed, list_not_newer(held.number, list.number));
}

constexpr Duration review_interval = 1min;
constexpr Duration reminder_interval = 24h;
// A neighbour is forgotten after this long without a connection, because its certificate may have changed.
constexpr Duration neighbour_memory = std::chrono::days(7);

// A neighbour's revoked certificate is reported when its channel is refused. A CA that is not valid yet is
// reported through the node's own certificate.
bool is_worth_telling(const Finding& finding) {
    return finding.validity == Validity::expiring || finding.validity == Validity::expired ||
           (finding.holder == Holder::node && finding.validity != Validity::valid);
}

const ReasonCode<2> lockout_other_authority{
    "lockout-other-authority",
    "with that certificate or CA, {node} and its neighbour {peer} might no longer trust each other; make "
    "this change on the node's own machine",
    "使用该证书或 CA 后，{node} 与邻居 {peer} 可能不再互相信任；请在该节点本机进行此更改"};

}  // namespace

Certificates::Certificates(io::Loop& loop, Log& log) : loop_(loop), log_(log), waking_(loop, [] {}) {}

Certificates::~Certificates() = default;

Result<> Certificates::load(const config::NodeConfig& config) {
    if (!config.tls) {
        return {};
    }
    return read_credential_store(config)
        .and_then([this](CredentialStore credential_store) {
            credential_store_ = std::move(credential_store);
            return credential_store_.check_lists();
        })
        .and_then([this] { return credential_store_.choose(); })
        .map([this](ActiveCertificate active) { active_ = std::move(active); });
}

void Certificates::start(broker::Broker& broker, Links& links) {
    if (!in_use()) {
        return;
    }
    broker_ = &broker;
    links_ = &links;
    worker_.emplace(loop_);
    distribution_ = std::make_unique<RevocationDistribution>(
        loop_, broker.datagram_rpc(), links,
        RevocationDistribution::Owner{credential_store_,
                                      std::bind_front(&Certificates::take_neighbours_list, this),
                                      std::bind_front(&Certificates::hear_of_certificate, this)});
    broker.watch_channels([this](const std::string& peer) { distribution_->channel_opened(peer); });
    vet_links();
    for (const std::string& left_out : credential_store_.left_out) {
        log_.warning("{}; the node goes on without it", left_out);
    }
    for (const std::string& warning : trust_warnings(credential_store_, active_, io::read_clock().wall)) {
        log_.warning("{}", warning);
    }
    review(io::read_clock().wall);
}

Result<Commit> Certificates::prepare(const config::NodeConfig& config, LiveConfig& live) {
    if (!in_use()) {
        return Commit();
    }
    Result<CredentialStore> next = read_credential_store(config);
    if (!next || next->list_file_problem) {
        return fail(Code::invalid, (next ? *next->list_file_problem : next.error()).reason());
    }
    // The lists in memory are kept, in case the stored copy is older or damaged.
    for (const auto& [series, list] : credential_store_.revocations.all()) {
        next->lists_unsaved |=
            next->revocations.is_newer(series, list->number) &&
            io::read_revocation_list({{}, list->pem}, next->files.ca, next->own_chains()) &&
            next->revocations.adopt(list);
    }
    Result<ActiveCertificate> active = next->choose();
    if (!active) {
        return fail(active.error());
    }
    const bool new_file = next->files.cert.text != credential_store_.files.cert.text;
    const bool new_trust = next->files.ca.text != credential_store_.files.ca.text;
    if (active->problem && (new_file || new_trust || !active->info.is(active_.info))) {
        return fail(Code::invalid, *active->problem);
    }
    // The node could keep using its renewal, but the operator meant the new file to be used, so its problem
    // is reported.
    if (new_file && active->is_renewal && active->is_second_choice) {
        const Result<ActiveCertificate> tried = next->try_out(next->files.cert);
        if (tried && tried->problem) {
            return fail(Code::invalid, *tried->problem);
        }
    }
    return [this, &live, credential_store = std::move(*next), chosen = std::move(*active)] {
        commit(credential_store, chosen, live);
    };
}

void Certificates::commit(CredentialStore credential_store, ActiveCertificate active, LiveConfig& live) {
    const CredentialStore before = std::exchange(credential_store_, std::move(credential_store));
    if (!active.info.is(active_.info)) {
        live.note(certificate_in_words(active));
    }
    activate(std::move(active));
    if (credential_store_.files.ca.text != before.files.ca.text) {
        broker_->trust_changed();
        live.note(fmt::format("new channels are checked against the changed {}",
                              credential_store_.files.ca.origin));
    }
    for (const auto& [series, list] : credential_store_.revocations.all()) {
        if (before.revocations.is_newer(series, list->number)) {
            live.note(list_in_words(*list));
            announce(*list, "the file beside the CA's certificate");
        }
    }
}

void Certificates::follow(std::function<void(const io::Credentials&)> follower) {
    follower_ = std::move(follower);
    tell_follower();
}

void Certificates::tell_follower() {
    if (follower_ && in_use()) {
        follower_({credential_store_.files.ca, {active_.cert.origin, signer_.certificate()}, active_.key});
    }
}

void Certificates::activate(ActiveCertificate active) {
    const bool changed = !active.info.is(active_.info);
    active_ = std::move(active);
    reviewed_ = {};
    tell_follower();
    if (changed) {
        broker_->client_api().raise(
            {"cert.renewed",
             Level::info,
             certificate_in_words(active_),
             {{"serial", active_.info.serial}, {"expires", format_time(active_.info.expires)}}});
        distribution_->certificate_changed(active_.cert.text);
        broker_->trust_changed();
    }
}

void Certificates::choose_again() {
    if (Result<ActiveCertificate> chosen = credential_store_.choose()) {
        activate(std::move(*chosen));
    }
}

Result<> Certificates::install(const std::string& certificate, Done done) {
    const auto chain = certificate.size() <= max_installed_bytes
                           ? io::describe_certificates({{}, certificate})
                           : fail(Error{});
    if (!chain) {
        return fail(Code::invalid, sent_no_certificate(format_size(max_installed_bytes)));
    }
    if (chain->front().name != credential_store_.node) {
        return fail(Code::invalid,
                    sent_other_certificate(quote(chain->front().name), quote(credential_store_.node)));
    }
    if (chain->front().key != credential_store_.in_file.key) {
        return fail(Code::invalid, sent_for_other_key());
    }
    // Only the certificates in the text are kept.
    Renewal renewal{{"that was sent", {}}, credential_store_.in_file.serial};
    for (const io::CertificateInfo& one : *chain) {
        renewal.cert.text += one.pem;
    }
    if (const Result<ActiveCertificate> tried = credential_store_.try_out(renewal.cert);
        !tried || tried->problem) {
        return fail(Code::invalid, tried ? *tried->problem : tried.error().reason());
    }
    renewal.cert.origin = printable(credential_store_.renewal_path);
    worker_->run([path = credential_store_.renewal_path,
                  text = renewal.file_text()] { return io::replace_file(path, text, io::Readers::everyone); },
                 [this, renewal, done = std::move(done)](const Result<>& saved) {
                     if (saved) {
                         credential_store_.renewal = renewal;
                         choose_again();
                     }
                     done(saved);
                 });
    return {};
}

void Certificates::take_list_piece(std::uint64_t offset, std::string_view piece, std::uint64_t total_bytes,
                                   Done done) {
    if (total_bytes > io::max_list_bytes) {
        done(fail(Code::too_large, list_too_large(format_size(io::max_list_bytes))));
        return;
    }
    if ((offset != 0 && offset != handed_list_.size()) || offset + piece.size() > total_bytes) {
        done(fail(Code::failed, list_piece_out_of_order()));
        return;
    }
    handed_list_.resize(offset);
    if (handed_list_.append(piece).size() < total_bytes) {
        done({});
        return;
    }
    verify_list({"that was sent", std::exchange(handed_list_, {})}, [this, done = std::move(done)](
                                                                        const Result<SharedList>& list) {
        const Result<> taken = list.and_then([this](const SharedList& sound) {
            return adopt(sound, "an operator")
                       ? Result<>()
                       : check_not_older(*sound, *credential_store_.revocations.of(sound->series));
        });
        taken ? save_lists(done) : done(taken);
    });
}

void Certificates::take_neighbours_list(const std::string& peer, std::string list,
                                        std::function<void(bool)> done) {
    verify_list({"from " + peer, std::move(list)},
                [this, peer, done = std::move(done)](const Result<SharedList>& read) {
                    if (!read) {
                        remind("list " + peer, 1h,
                               {"cert.list_refused", Level::warning, read.error().message, {{"peer", peer}}});
                    }
                    // A list that was announced as newer and is not counts as a failure too, so its sender is
                    // backed off.
                    done(read && adopt(*read, peer));
                });
}

// Checks one notice at a time for each neighbour, which could otherwise queue work without limit.
void Certificates::take_notice(const std::string& peer, std::string list) {
    if (notices_in_check_.insert(peer).second) {
        take_neighbours_list(peer, std::move(list),
                             [this, peer](bool /*sound*/) { notices_in_check_.erase(peer); });
    }
}

// Runs on the worker thread, because a long list takes a while to parse.
void Certificates::verify_list(io::Pem list, std::function<void(Result<SharedList>)> done) {
    const std::string origin = list.origin;
    worker_->run(
        [list = std::move(list), ca = credential_store_.files.ca, chains = credential_store_.own_chains()] {
            return io::read_revocation_list(list, ca, chains).map([](io::RevocationList read) {
                return std::make_shared<const io::RevocationList>(std::move(read));
            });
        },
        [this, origin, done = std::move(done)](const Result<SharedList>& read) {
            done(read.and_then([&](const SharedList& sound) -> Result<SharedList> {
                if (!credential_store_.trusts(sound->signers.back().key)) {
                    return fail(Code::invalid, list_authority_gone());
                }
                return credential_store_.check_adoptable(*sound, origin).map([&] { return sound; });
            }));
        });
}

// The list is enforced before it is synced: losing it in a crash is better than delaying a revocation.
bool Certificates::adopt(const SharedList& list, const std::string& source) {
    if (!credential_store_.revocations.adopt(list)) {
        return false;
    }
    credential_store_.lists_unsaved = true;
    announce(*list, source);
    return true;
}

void Certificates::announce(const io::RevocationList& list, const std::string& source) {
    broker_->client_api().raise({"cert.list",
                                 Level::info,
                                 fmt::format("{}; it came from {}", list_in_words(list), source),
                                 {{"number", list.number}, {"revoked", std::uint64_t{list.serials.size()}}}});
    lists_changed_ = true;
}

void Certificates::save_lists(Done done) {
    credential_store_.lists_unsaved = false;
    worker_->run(
        [path = credential_store_.lists_path, lists = credential_store_.revocations] {
            std::string text;
            for (const auto& [series, list] : lists.all()) {
                text += list->pem;
            }
            return io::replace_file(path, io::checksum_heading(text) + text, io::Readers::everyone);
        },
        [this, done = std::move(done)](const Result<>& saved) {
            if (!saved) {
                credential_store_.lists_unsaved = true;
                log_.error("{}; the revocation list is in force, and is saved again in a minute",
                           saved.error().message);
            }
            if (done) {
                done(saved);
            }
        });
}

// Deferred to step(), because a list may arrive inside a callback of a channel that it closes.
void Certificates::enforce_lists() {
    if (credential_store_.find_revoked(active_.chain)) {
        choose_again();
    }
    reviewed_ = {};
    links_->close_revoked();
    distribution_->lists_changed();
    broker_->trust_changed();
}

void Certificates::vet_links() {
    const auto find_revoked = [this](const io::CertificateChain& chain) -> std::optional<Links::Revoked> {
        const std::optional<Revocation> found = credential_store_.find_revoked(chain);
        if (!found) {
            return std::nullopt;
        }
        return Links::Revoked{found->certificate.serial, found->reason(chain.front()), found->list};
    };
    const auto on_revoked = [this](const std::string& peer, const Links::Revoked& revoked, bool was_open) {
        Event event{"cert.refused",
                    Level::warning,
                    fmt::format("{} channel with {}, as its certificate {}",
                                was_open ? "closed the" : "refused a", printable(peer), revoked.reason),
                    {{"peer", printable(peer)}, {"serial", revoked.serial}}};
        if (was_open) {
            broker_->client_api().raise(std::move(event));
        } else {
            remind("refused " + revoked.serial, 1h, std::move(event));
        }
    };
    links_->vet_with({find_revoked, on_revoked, std::bind_front(&Certificates::meet, this),
                      std::bind_front(&Certificates::take_notice, this),
                      std::bind_front(&Certificates::pin_invitation, this),
                      std::bind_front(&broker::ClientApi::when_synced, &broker_->client_api())});
}

// Trust on first use.  note "invitation SERIAL":  | the key of the first machine that has shown it |
Result<> Certificates::pin_invitation(const io::CertificateInfo& invitation, const std::string& holder) {
    const std::string note = "invitation " + invitation.serial;
    const std::optional<std::string> pinned = broker_->gateway_api().read_state(note);
    if (!pinned) {
        broker_->gateway_api().write_state({note, holder});
    }
    return pinned.value_or(holder) == holder ? Result<>()
                                             : fail(Code::forbidden, invitation_is_used(invitation.name));
}

void Certificates::meet(const io::CertificateChain& chain) {
    const WallTime now = io::read_clock().wall;
    const bool known = neighbours_.contains(chain.front().name);
    neighbours_[chain.front().name] = {chain, now};
    if (!known && validity_by_dates(chain.front(), Holder::neighbour, now) != Validity::valid) {
        reviewed_ = {};
    }
}

void Certificates::hear_of_certificate(const std::string& peer, std::string certificate) {
    const io::Pem pem{peer, std::move(certificate)};
    const Result<io::CertificateChain> chain = io::check_trust(credential_store_.files.ca, pem).and_then([&] {
        return io::build_chain(credential_store_.files.ca, pem);
    });
    if (chain && chain->front().name == peer && !credential_store_.find_revoked(*chain)) {
        meet(*chain);
        links_->recertify(*chain);
    }
}

std::vector<Finding> Certificates::own_findings(WallTime now) const {
    if (!in_use()) {
        return {};
    }
    Validity validity = validity_by_dates(active_.info, Holder::node, now);
    if (credential_store_.find_revoked(active_.chain)) {
        validity = Validity::revoked;
    } else if (active_.problem && validity < Validity::expired) {
        validity = Validity::untrusted;
    }
    const auto problem = [](const std::string& origin) { return certificate_unusable_now(origin); };
    std::vector<Finding> all{{active_.info, Holder::node, validity, active_.cert.origin,
                              active_.problem.value_or(problem(active_.cert.origin))}};
    for (const io::CertificateInfo& authority : own_authorities()) {
        const std::string& origin =
            credential_store_.trusts(authority.key) ? credential_store_.files.ca.origin : active_.cert.origin;
        all.push_back({authority, Holder::authority, validity_by_dates(authority, Holder::authority, now),
                       origin, problem(origin)});
    }
    return all;
}

io::CertificateChain Certificates::own_authorities() const {
    if (active_.chain.size() < 2) {
        return {credential_store_.authority_of(active_.info)};
    }
    return {active_.chain.begin() + 1, active_.chain.end()};
}

std::vector<Finding> Certificates::findings(WallTime now) const {
    std::vector<Finding> all = own_findings(now);
    for (const auto& [name, neighbour] : neighbours_) {
        const io::CertificateInfo& certificate = neighbour.chain.front();
        all.push_back({certificate, Holder::neighbour,
                       credential_store_.find_revoked(neighbour.chain)
                           ? Validity::revoked
                           : validity_by_dates(certificate, Holder::neighbour, now)});
    }
    return all;
}

std::vector<broker::Alarm> Certificates::alarms() const {
    const WallTime now = io::read_clock().wall;
    std::vector<broker::Alarm> all;
    for (const Finding& finding : own_findings(now)) {
        if (is_worth_telling(finding)) {
            all.push_back(finding.alarm(now));
        }
    }
    return all;
}

std::optional<WallTime> Certificates::expires() const {
    return in_use() ? std::optional(active_.info.expires) : std::nullopt;
}

std::optional<WallTime> Certificates::authority_expires() const {
    if (!in_use()) {
        return std::nullopt;
    }
    return std::ranges::min(own_authorities(), {}, &io::CertificateInfo::expires).expires;
}

// Uses the wall clock, as certificates do, so that a change of the clock takes effect at once.
void Certificates::step(Now now) {
    if (std::exchange(lists_changed_, false)) {
        enforce_lists();
    }
    if (in_use() && std::chrono::abs(now.wall - reviewed_) >= review_interval) {
        review(now.wall);
    }
}

void Certificates::review(WallTime now) {
    // Time alone can make a certificate usable or unusable.
    if (active_.problem || active_.is_second_choice ||
        std::ranges::any_of(own_findings(now),
                            [](const Finding& one) { return one.validity >= Validity::expired; })) {
        choose_again();
    }
    reviewed_ = now;
    waking_.after(review_interval + 1s);
    if (credential_store_.lists_unsaved) {
        save_lists({});
    }
    for (auto& [name, neighbour] : neighbours_) {
        neighbour.seen = links_->has_channel(name) ? now : neighbour.seen;
    }
    std::erase_if(neighbours_, [&](const auto& entry) { return now - entry.second.seen > neighbour_memory; });
    std::erase_if(silent_until_, [&](const auto& entry) {
        return entry.second <= now || entry.second > now + reminder_interval + review_interval;
    });
    for (const Finding& finding : findings(now)) {
        if (is_worth_telling(finding)) {
            remind(fmt::format("{} {}", validity_name(finding.validity), finding.certificate.serial),
                   reminder_interval, finding.event(now));
        }
    }
}

void Certificates::remind(const std::string& about, Duration interval, Event event) {
    if (silent_until_.try_emplace(about, io::read_clock().wall + interval).second) {
        broker_->client_api().raise(std::move(event));
    }
}

// A neighbour is known to trust the CA of this node's present certificate, and the CA of its own.
Result<> Certificates::check_mutual_trust(const CredentialStore& store, const ActiveCertificate& next,
                                          const config::NodeConfig& config, const std::string& via) const {
    const auto has = [](const io::CertificateChain& chain, const io::CertificateInfo& authority) {
        return std::ranges::count(chain, authority.key, &io::CertificateInfo::key) > 0;
    };
    for (const auto& [peer, neighbour] : neighbours_) {
        const auto link = config.links.find(peer);
        if (next.problem || link == config.links.end() || (!link->second.relay && peer != via)) {
            continue;
        }
        const bool is_trusted =
            has(next.chain, active_.chain.back()) || has(next.chain, neighbour.chain.back());
        const bool trusts =
            store.files.ca.text == credential_store_.files.ca.text ||
            has(next.chain, neighbour.chain.back()) ||
            std::ranges::any_of(neighbour.chain, [&](const auto& one) { return store.trusts(one.key); });
        if (!is_trusted || !trusts) {
            return fail(Code::forbidden, lockout_other_authority(config.node, peer));
        }
    }
    return {};
}

Result<> Certificates::check_remote_install(const std::string& certificate, const config::NodeConfig& config,
                                            const std::string& via) const {
    if (via.empty()) {
        return {};
    }
    const Result<ActiveCertificate> next = credential_store_.try_out({{}, certificate});
    return next ? check_mutual_trust(credential_store_, *next, config, via) : Result<>();
}

Result<> Certificates::check_remote_reload(const config::NodeConfig& next, const std::string& via) const {
    if (!in_use()) {
        return {};
    }
    const Result<CredentialStore> store = read_credential_store(next);
    const Result<ActiveCertificate> chosen = store.and_then(&CredentialStore::choose);
    return chosen ? check_mutual_trust(*store, *chosen, next, via) : Result<>();
}

}  // namespace ferry::node
