#include "node/broker/admin/batch_scan.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"

namespace ferry::broker {
namespace {

const ReasonCode<1> remote_holds_nothing{
    "remote-queue-holds-nothing",
    "{queue} is a remote queue, which holds nothing; what waits for another node is in sys.transmit.NODE",
    "{queue} 是远程队列，不存放消息；等待发往其他节点的消息在 sys.transmit.节点名 中"};
const ReasonCode<1> cluster_holds_nothing{
    "cluster-queue-holds-nothing",
    "{queue} is a cluster queue, which holds nothing; what waits for another node is in sys.transmit.NODE",
    "{queue} 是集群队列，不存放消息；等待发往其他节点的消息在 sys.transmit.节点名 中"};
const ReasonCode<1> no_transmit_queue{"no-transmit-queue",
                                      "there is no queue {queue}: nothing waits for that node",
                                      "队列 {queue} 不存在：没有等待发往该节点的消息"};
const ReasonCode<1> topic_holds_nothing{
    "topic-holds-nothing",
    "{topic} is a topic, which holds nothing; a subscription's messages are in sys.subscription.NAME, as "
    "`ferry subscription ls` shows",
    "{topic} 是主题，不存放消息；订阅的消息在 sys.subscription.订阅名 中"};
const ReasonCode<3> queue_is_elsewhere{
    "queue-is-elsewhere",
    "{address} is on node {node}, so ask that node for {queue}; what waits for another node is in "
    "sys.transmit.NODE",
    "{address} 在节点 {node} 上，请到该节点查看 {queue}；等待发往其他节点的消息在 sys.transmit.节点名 中"};
const ReasonCode<2> name_is_subscription{"name-is-a-subscription",
                                         "{name} is a subscription; its messages are in the queue {queue}",
                                         "{name} 是订阅，其消息在队列 {queue} 中"};
const ReasonCode<1> not_a_page_end{"not-a-page-end", "{place} is not the end of an earlier page",
                                   "{place} 不是之前某一页的结束位置"};
const ReasonCode<1> not_a_mark{"not-a-count-mark", "{mark} is not the mark of an earlier count",
                               "{mark} 不是之前某次计数的标记"};
const ReasonCode<0> mark_outdated{
    "count-mark-outdated",
    "the node has restarted since the messages were counted, so nothing was done; count them again",
    "节点在计数之后重启过，因此未执行任何操作；请重新查看消息数量后再试"};

Result<> check_stored_queue(queue::Queues& queues, const std::string& name) {
    const bool transmit =
        name.starts_with(transmit_prefix) && queues.transmits().contains(name.substr(transmit_prefix.size()));
    if (transmit || name == pending_topics_queue || queues.locals().contains(name)) {
        return {};
    }
    if (const config::Queue* settings = queues.catalog().find(name)) {
        const bool remote = settings->type == config::QueueType::remote;
        return fail(Code::invalid, (remote ? remote_holds_nothing : cluster_holds_nothing)(quote(name)));
    }
    if (name.starts_with(transmit_prefix)) {
        return fail(Code::not_found, no_transmit_queue(quote(name)));
    }
    if (name.starts_with(topic_prefix)) {
        return fail(Code::not_found, topic_holds_nothing(quote(name)));
    }
    if (const std::size_t at = name.find('@'); at != std::string::npos) {
        return fail(Code::not_found,
                    queue_is_elsewhere(quote(name), quote(name.substr(at + 1)), quote(name.substr(0, at))));
    }
    if (const std::string own = std::string(subscription_prefix) + name; queues.locals().contains(own)) {
        return fail(Code::not_found, name_is_subscription(quote(name), own));
    }
    return queues.catalog().unknown(name);
}

// Parses numbers that are joined by dots. Empty if the text is anything else.
std::vector<std::uint64_t> dotted_numbers(std::string_view text) {
    std::vector<std::uint64_t> numbers;
    for (const std::string_view part : split(text, '.')) {
        const auto number = parse_count(part);
        if (!number) {
            return {};
        }
        numbers.push_back(*number);
    }
    return numbers;
}

// Ignores the case of ASCII letters.
bool is_named_by(const amqp::Head& head, std::string_view part) {
    const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; };
    const std::array names{
        head.properties.field(amqp::property::message_id), head.properties.field(amqp::property::subject),
        head.properties.field(amqp::property::correlation_id), head.application_properties.find("filename")};
    return std::ranges::any_of(names, [&](const amqp::Value& name) {
        const std::string_view text = name.text().value_or("");
        return !std::ranges::search(text, part, {}, lower, lower).empty();
    });
}

}  // namespace

Result<std::unique_ptr<BatchScan>> BatchScan::start(queue::QueueManager& queue_manager,
                                                    const Selection& selection, const std::string& from,
                                                    const CopiesOf& copies_of, Visit visit, Finish finish) {
    const bool only_copies = selection.queue.empty() && copies_of;
    return (only_copies ? Result<>() : check_stored_queue(queue_manager.queues(), selection.queue))
        .and_then([&] { return amqp::Selector::parse(selection.selector); })
        .and_then([&](amqp::Selector selector) {
            auto scan = std::make_unique<BatchScan>(queue_manager, selection, std::move(selector),
                                                    std::move(visit), std::move(finish));
            return scan->lay_out(from, copies_of).and_then([&] { return scan->narrow_to_mark(); }).map([&] {
                scan->narrow_to_tag();
                return std::move(scan);
            });
        });
}

BatchScan::BatchScan(queue::QueueManager& queue_manager, Selection selection, amqp::Selector selector,
                     Visit visit, Finish finish)
    : queue_manager_(queue_manager),
      selection_(std::move(selection)),
      selector_(std::move(selector)),
      visit_(std::move(visit)),
      finish_(std::move(finish)),
      stepping_(queue_manager.database().context(), [this] { step(); }) {
    stepping_.soon();
}

// A position is "RANK.PARTITION.NUMBER", so it stays valid even if that partition has been deleted.
Result<> BatchScan::lay_out(const std::string& from, const CopiesOf& copies_of) {
    const std::vector<std::uint64_t> place = dotted_numbers(from.empty() ? "0.0.0" : from);
    if (place.size() != 3) {
        return fail(Code::invalid, not_a_page_end(quote(from)));
    }
    for (const queue::Partition* partition : queue_manager_.queues().partitions().of(selection_.queue)) {
        const std::pair own(partition->rank(), static_cast<std::uint64_t>(partition->id()));
        if (const std::pair resumed(place[0], place[1]); own >= resumed) {
            ranges_.push_back({partition->id(), own == resumed ? place[2] : 0, partition->synced_end()});
        }
    }
    if (!copies_of) {
        return {};
    }
    for (const auto& [id, partition] : queue_manager_.queues().partitions().all()) {
        if (partition->state().copies.messages > 0 && !partition->state().queue.empty() &&
            copies_of(*partition)) {
            ranges_.push_back({id, 0, partition->synced_end(), true});
        }
    }
    return {};
}

// A mark is "RUN.PARTITION.END.PARTITION.END...". It names the run, because a restart can reuse numbers.
std::string BatchScan::high_water_mark(queue::QueueManager& queue_manager, const std::string& queue,
                                       bool with_unsynced) {
    std::string mark = std::to_string(queue_manager.database().context().run >> 32);
    for (const queue::Partition* partition : queue_manager.queues().partitions().of(queue)) {
        mark += fmt::format(".{}.{}", static_cast<std::uint64_t>(partition->id()),
                            with_unsynced ? partition->state().end : partition->synced_end());
    }
    return mark;
}

Result<> BatchScan::narrow_to_mark() {
    if (selection_.through.empty()) {
        return {};
    }
    const std::vector<std::uint64_t> mark = dotted_numbers(selection_.through);
    if (mark.size() % 2 == 0) {
        return fail(Code::invalid, not_a_mark(quote(selection_.through)));
    }
    if (mark.front() != queue_manager_.database().context().run >> 32) {
        return fail(Code::failed, mark_outdated());
    }
    std::map<queue::PartitionId, std::uint64_t> ends;
    for (std::size_t at = 1; at < mark.size(); at += 2) {
        ends[static_cast<queue::PartitionId>(mark[at])] = mark[at + 1];
    }
    for (ScanRange& range : ranges_) {
        range.to = std::min(range.to, ends[range.partition]);
    }
    return {};
}

// A tag holds its message's position, so that message is found without a scan.
void BatchScan::narrow_to_tag() {
    const std::vector<std::string_view> parts = split(selection_.id, '-');
    if (parts.size() != 3) {
        return;
    }
    const auto id = static_cast<queue::PartitionId>(parse_count(parts[0]).value_or(0));
    const std::uint64_t number = parse_count(parts[1]).value_or(0);
    const auto range = std::ranges::find(ranges_, id, &ScanRange::partition);
    if (range == ranges_.end() || range->copies || number < range->from || number >= range->to) {
        return;
    }
    queue::Partition* partition = queue_manager_.queues().partitions().find(id);
    const auto stored = partition != nullptr ? partition->at(number) : std::nullopt;
    if (stored && partition->tag(*stored).text() == selection_.id) {
        ranges_.assign(1, ScanRange{id, number, number + 1});
    }
}

std::string BatchScan::address_of(queue::Partition& partition, const queue::Message& message) {
    return message.dead_reason.empty() ? partition.owner().place_of(message) : message.dead_address;
}

bool BatchScan::selects(queue::Partition& partition, const queue::PartitionEntry& stored) const {
    if (!selection_.address.empty() && selection_.address != address_of(partition, stored.message)) {
        return false;
    }
    if (selection_.id.empty() && selection_.search.empty() && selector_.empty()) {
        return true;
    }
    const amqp::Head head = stored.message.read_head();
    const auto has_id = [&](const std::string& id) {
        return head.properties.field(amqp::property::message_id).text() == id ||
               amqp::jms_message_id(head) == id || partition.tag(stored).text() == id;
    };
    const std::string& search = selection_.search;
    return (selection_.id.empty() || has_id(selection_.id)) &&
           (search.empty() || is_named_by(head, search) || has_id(search)) &&
           selector_.selects(head, partition.owner().failures(partition, stored));
}

void BatchScan::step() {
    TurnBudget& turn = queue_manager_.database().context().turn;
    while (budget_.left() && turn.admit(turn_ticket_, [this] { stepping_.soon(); })) {
        if (ranges_.empty()) {
            end("");
            return;
        }
        ScanRange& range = ranges_.front();
        queue::Partition* partition = queue_manager_.queues().partitions().find(range.partition);
        const auto stored = partition == nullptr ? std::nullopt
                            : range.copies       ? partition->first_copy(range.from, range.to)
                                                 : partition->first(range.from, range.to);
        if (!stored) {
            ranges_.pop_front();
            continue;
        }
        budget_.spend(selector_.cost(stored->message.start().size()));
        turn.spend(1);
        std::string place = fmt::format("{}.{}.{}", partition->rank(),
                                        static_cast<std::uint64_t>(partition->id()), stored->number);
        if (selects(*partition, *stored) && !visit_(*partition, *stored)) {
            end(std::move(place));
            return;
        }
        range.from = stored->number + 1;
    }
    if (turn_ticket_) {
        return;
    }
    budget_ = {};
    // With nothing to commit, after_commit() calls back at once. The timer lets other work run between steps.
    queue_manager_.database().after_commit(weak_guard_.guard([this] { stepping_.after(1us); }));
}

void BatchScan::end(std::string rest) {
    queue_manager_.database().after_commit(
        weak_guard_.guard([finish = std::move(finish_), rest = std::move(rest)] { finish(rest); }));
}

}  // namespace ferry::broker
