#include "node/gateway/amqp/management_links.hpp"

#include "common/amqp/body.hpp"
#include "common/amqp/message.hpp"
#include "common/amqp/writer.hpp"

namespace ferry::node {
namespace {

constexpr std::size_t max_unanswered_requests = 4;

}  // namespace

class ManagementLinks::Requests final : public LinkService {
public:
    Requests(ManagementLinks& management, std::shared_ptr<amqp::Link> link)
        : management_(management), link_(std::move(link)) {}

    bool step(Now /*now*/) override {
        // Credit alone does not limit the requests, since a connection can have many links, each with credit.
        while (link_->readable() && management_.unanswered_ < max_unanswered_requests) {
            const auto part = link_->read();
            request_ += part->bytes.view();
            if (request_.size() > max_management_request_bytes) {
                link_->close(amqp::to_condition(
                    {Code::too_large, fmt::format("a management request may take {} at most",
                                                  format_size(max_management_request_bytes))}));
                return false;
            }
            if (part->last) {
                const std::string request = std::exchange(request_, {});
                const Result<> taken = part->aborted ? Result<>() : management_.submit(request);
                link_->settle(part->id, taken
                                            ? amqp::Disposition{.state = amqp::State::accepted}
                                            : amqp::Disposition{.state = amqp::State::rejected,
                                                                .error = amqp::to_condition(taken.error())});
            }
        }
        link_->report_kept(request_.size());
        if (link_->ending()) {
            link_->close();
            return false;
        }
        if (link_->credit() + link_->unread_messages() == 0 &&
            management_.unanswered_ < max_unanswered_requests) {
            link_->grant(1);
        }
        return true;
    }

private:
    ManagementLinks& management_;
    std::shared_ptr<amqp::Link> link_;
    std::string request_;
};

class ManagementLinks::Replies final : public LinkService {
public:
    Replies(ManagementLinks& management, std::shared_ptr<amqp::Link> link)
        : management_(management), link_(std::move(link)) {}

    bool step(Now /*now*/) override {
        if (link_->ending()) {
            link_->close();
            return false;
        }
        while (!unsent_.empty() || begin_next()) {
            unsent_ = unsent_.slice(link_->write(unsent_.view()));
            if (!unsent_.empty()) {
                return true;
            }
            link_->end();
            // A reply is not kept, so there is no outcome to wait for.
            link_->settle(transfer_, {});
        }
        if (management_.replies_.empty()) {
            link_->answer_drain();
        }
        return true;
    }

private:
    bool begin_next() {
        if (management_.replies_.empty() || !link_->can_begin()) {
            return false;
        }
        unsent_ = std::move(management_.replies_.front());
        management_.replies_.pop_front();
        --management_.unanswered_;
        management_.caller_.wake();
        transfer_ = link_->begin();
        return true;
    }

    ManagementLinks& management_;
    std::shared_ptr<amqp::Link> link_;
    Bytes unsent_;
    amqp::TransferId transfer_ = 0;
};

NewService ManagementLinks::serve(std::shared_ptr<amqp::Link> link) {
    if (link->sends()) {
        return std::make_unique<Replies>(*this, std::move(link));
    }
    return std::make_unique<Requests>(*this, std::move(link));
}

Result<> ManagementLinks::submit(std::string_view message) {
    const auto head = amqp::scan_head(message, true);
    auto request =
        head.and_then([&](const auto& whole) { return amqp::read_body(message.substr(whole->body_offset)); });
    if (!request) {
        return fail(request.error());
    }
    const std::string id((*head)->properties.field(amqp::property::message_id).encoded());
    ++unanswered_;
    manage_(std::move(*request), caller_.rights,
            weak_guard_.guard([this, id](const Result<std::string>& answer) {
                amqp::NewHead reply{.encoded_correlation_id = id};
                if (!answer) {
                    const amqp::Condition why = amqp::to_condition(answer.error());
                    reply.properties.emplace_back(amqp::management_error_property, why.name);
                    reply.encoded_properties.emplace_back(amqp::packed_code_key,
                                                          amqp::Writer().binary(why.packed_code).take());
                }
                replies_.emplace_back(amqp::encode_head(reply) +
                                      amqp::text_section(answer ? *answer : answer.error().message));
                caller_.wake();
            }));
    return {};
}

}  // namespace ferry::node
