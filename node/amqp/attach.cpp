#include "node/amqp/attach.hpp"

#include "node/amqp/intake.hpp"
#include "node/amqp/outlet.hpp"

namespace ferry::node {
namespace {

const char* unsupported_request(const amqp::Terminus& asked) {
    if (asked.coordinator) {
        return "transactions";
    }
    if (asked.dynamic || asked.has("temporary-queue") || asked.has("temporary-topic")) {
        return "temporary queues";
    }
    if (asked.has("topic") || asked.address.starts_with("topic:")) {
        return "topics";
    }
    if (!asked.filters.empty()) {
        return "selectors or other filters";
    }
    return asked.copies ? "browsing a queue" : nullptr;
}

Result<std::unique_ptr<LinkService>> find_service(const Caller& caller, ManagementDesk& desk,
                                                  const std::shared_ptr<amqp::Link>& link) {
    const std::string& address = link->terminus()->address;
    if (address == amqp::management_address) {
        return desk.serve(link);
    }
    if (!link->sends()) {
        return serve_intake(caller, link);
    }
    if (address.empty()) {
        return fail(Code::not_found, "a receiver needs the name of a queue as its source's address");
    }
    return serve_outlet(caller, link);
}

std::vector<std::string> honoured_capabilities(const amqp::Link& link) {
    std::vector<std::string> honoured = link.terminus()->capabilities;
    std::erase_if(honoured, [&](const std::string& capability) {
        return capability != "queue" && (link.sends() || capability != amqp::await_arrival_capability);
    });
    return honoured;
}

}  // namespace

std::unique_ptr<LinkService> answer_attach(const Caller& caller, ManagementDesk& desk,
                                           const std::shared_ptr<amqp::Link>& link) {
    amqp::Condition refusal;
    if (const char* feature = unsupported_request(*link->terminus())) {
        refusal = {amqp::condition::not_implemented, fmt::format("this node does not support {}", feature)};
    } else if (auto service = find_service(caller, desk, link)) {
        link->accept({link->terminus()->address, honoured_capabilities(*link)});
        return std::move(*service);
    } else {
        refusal = amqp::to_condition(service.error());
    }
    caller.log_refusal(refusal.description);
    link->refuse(refusal);
    return nullptr;
}

}  // namespace ferry::node
