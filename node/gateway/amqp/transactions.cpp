#include "node/gateway/amqp/transactions.hpp"

#include <list>
#include <set>

#include "common/amqp/control.hpp"
#include "common/base/units.hpp"
#include "common/base/weak_guard.hpp"

namespace ferry::node {
namespace {

constexpr std::size_t max_control_bytes = 4 * kibibyte;
constexpr std::uint64_t control_credit = 32;
// How long the answer to a detach is delayed while one of the link's commits waits for quota.
constexpr Duration commit_grace = 1s;

}  // namespace

class Transactions::Coordinator final : public LinkService {
public:
    Coordinator(Transactions& all, const Caller& caller, const amqp::Engine& engine,
                std::shared_ptr<amqp::Link> link)
        : all_(all), caller_(caller), engine_(engine), link_(std::move(link)) {
        link_->accept({.capabilities = {amqp::capability::local_transactions, "amqp:multi-txns-per-ssn",
                                        "amqp:multi-ssns-per-txn"},
                       .coordinator = true});
    }

    ~Coordinator() override {
        const bool is_forced = link_->ending() && link_->ending()->error.name == amqp::condition::forced;
        for (const std::string& id : own_) {
            const auto entry = all_.open_.extract(id);
            entry.mapped()->closed = true;
            is_forced ? entry.mapped()->work->interrupt() : entry.mapped()->work->abandon();
            settle_outcomes(*entry.mapped(), false);
        }
    }

    bool step(Now now) override {
        if (const Result<> read = read_requests(); !read) {
            link_->close(amqp::to_condition(read.error()));
            return false;
        }
        carry_out_discharges();
        if (!link_->ending()) {
            if (link_->credit() <= control_credit / 2) {
                link_->grant(control_credit - link_->credit());
            }
            return true;
        }
        give_up_at_ = give_up_at_.value_or(now.instant + commit_grace);
        if (!discharges_.empty() && now.instant < *give_up_at_) {
            return true;
        }
        link_->close();
        return false;
    }

    [[nodiscard]] std::optional<Instant> next_deadline() const override { return give_up_at_; }

private:
    struct Discharge {
        amqp::TransferId request = 0;
        std::string id;
        bool commits = false;
        std::optional<Result<>> result;
    };

    Result<> read_requests() {
        while (const auto part = link_->read()) {
            request_ += part->bytes.view();
            if (request_.size() > max_control_bytes) {
                return fail(Code::too_large, "a message to a transaction's coordinator may take {} at most",
                            format_size(max_control_bytes));
            }
            if (part->last && !part->aborted) {
                take_request(part->id, request_);
            }
            if (part->last) {
                request_.clear();
            }
        }
        return {};
    }

    void take_request(amqp::TransferId request, std::string_view message) {
        const auto control = amqp::read_control(message);
        if (!control) {
            reject(request, amqp::to_condition(control.error()));
        } else if (control->discharges) {
            take_discharge(request, *control);
        } else if (control->distributed) {
            reject(request, {amqp::condition::not_implemented,
                             "this node does not take part in distributed transactions"});
        } else {
            declare(request);
        }
    }

    void declare(amqp::TransferId request) {
        if (all_.open_.size() >= max_transactions) {
            reject(request,
                   {amqp::condition::resource_limit,
                    fmt::format("a connection may have {} open transactions at most", max_transactions)});
            return;
        }
        const std::string id = std::to_string(++all_.declared_);
        all_.open_[id] =
            std::make_shared<OpenTransaction>(OpenTransaction{caller_.client_api.begin_transaction()});
        own_.insert(id);
        link_->settle(request, {.state = amqp::State::declared, .transaction = id});
    }

    void take_discharge(amqp::TransferId request, const amqp::Control& control) {
        const std::string& id = control.transaction;
        if (!own_.contains(id) || std::exchange(all_.open_.at(id)->discharged, true)) {
            reject(request, unknown_transaction());
            return;
        }
        discharges_.push_back({.request = request, .id = id, .commits = !control.fails});
    }

    // Discharges begin in the order in which they arrived.
    void carry_out_discharges() {
        for (Discharge& discharge : discharges_) {
            OpenTransaction& transaction = *all_.open_.at(discharge.id);
            if (transaction.closed) {
                continue;
            }
            if (engine_.has_unread_in(discharge.id)) {
                break;
            }
            transaction.closed = true;
            if (discharge.commits) {
                transaction.work->commit(weak_guard_.guard([this, &discharge](Result<> result) {
                    discharge.result = std::move(result);
                    caller_.wake();
                }));
            } else {
                transaction.withdrawn = true;
                transaction.work->roll_back();
                discharge.result = Result<>();
            }
        }
        discharges_.remove_if([this](const Discharge& discharge) {
            if (discharge.result) {
                answer(discharge);
            }
            return discharge.result.has_value();
        });
    }

    // A failed commit is reported with the error condition of its cause. Qpid JMS reports that as a rollback,
    // whereas it treats amqp:transaction:rollback as an outcome in doubt.
    void answer(const Discharge& discharge) {
        const Result<>& result = *discharge.result;
        own_.erase(discharge.id);
        settle_outcomes(*all_.open_.extract(discharge.id).mapped(), discharge.commits && result);
        if (result) {
            link_->settle(discharge.request, {.state = amqp::State::accepted});
        } else {
            reject(discharge.request,
                   amqp::to_condition(
                       {result.error().code, "the transaction was rolled back: " + result.error().message}));
        }
    }

    void settle_outcomes(OpenTransaction& transaction, bool committed) {
        all_.unsettled_ -= transaction.unsettled.size();
        for (const auto& [link, transfer, state] : std::exchange(transaction.unsettled, {})) {
            link->settle(transfer,
                         {.state = committed ? state : amqp::State::modified, .failed = !committed});
        }
    }

    void reject(amqp::TransferId request, const amqp::Condition& why) {
        link_->settle(request, {.state = amqp::State::rejected, .error = why});
    }

    Transactions& all_;
    const Caller& caller_;
    const amqp::Engine& engine_;
    std::shared_ptr<amqp::Link> link_;

    std::string request_;
    std::set<std::string> own_;
    std::list<Discharge> discharges_;
    std::optional<Instant> give_up_at_;
    WeakGuard weak_guard_;
};

std::shared_ptr<OpenTransaction> Transactions::find(const std::string& id) const {
    const auto found = open_.find(id);
    return found == open_.end() || found->second->closed ? nullptr : found->second;
}

void Transactions::mark_rollback_only(const std::string& id, const Error& why) const {
    if (const auto transaction = find(id)) {
        transaction->work->mark_rollback_only(why);
    }
}

void Transactions::mark_rollback_only_for_closed_link(const std::string& id) const {
    mark_rollback_only(id, {Code::failed, "a link closed before its messages or outcomes were taken"});
}

void Transactions::settle_later(OpenTransaction& transaction, OpenTransaction::Unsettled message) {
    if (unsettled_ < max_unsettled_in_transactions) {
        ++unsettled_;
        transaction.unsettled.push_back(std::move(message));
        return;
    }
    transaction.work->mark_rollback_only(
        {Code::too_large, fmt::format("a connection's transactions may hold {} unsettled outcomes at most",
                                      max_unsettled_in_transactions)});
    message.link->settle(message.transfer, {.state = amqp::State::modified, .failed = true});
}

NewService Transactions::serve(const Caller& caller, const amqp::Engine& engine,
                               std::shared_ptr<amqp::Link> link) {
    return std::make_unique<Coordinator>(*this, caller, engine, std::move(link));
}

amqp::Condition unknown_transaction() {
    return {amqp::condition::unknown_transaction, "no transaction with that id is open here"};
}

}  // namespace ferry::node
