#include "node/broker/trace/recorder.hpp"

#include <algorithm>

#include "common/base/reasons.hpp"
#include "node/broker/trace/listing.hpp"
#include "node/broker/trace/relay_search.hpp"
#include "node/broker/trace/search.hpp"
#include "node/broker/trace/search_terms.hpp"
#include "queue/lifecycle/message_lifecycle.hpp"

namespace ferry::broker::trace {
namespace {

const ReasonCode<1> trace_conditions_out_of_range{
    "trace-conditions-out-of-range",
    "name the message by its id, key, file name or properties, with 1 to {limit} in all",
    "请用 ID、幂等键、文件名或属性指明消息，条件总数为 1 到 {limit} 个"};
const ReasonCode<1> trace_limit_out_of_range{
    "trace-limit-out-of-range", "the limit must be from 1 to {limit}", "数量上限必须在 1 到 {limit} 之间"};
const ReasonCode<2> too_many_traces{"too-many-traces",
                                    "{node} is busy with {count} traces and reports; try again",
                                    "{node} 正在处理 {count} 个追踪和报表请求；请稍后重试"};

constexpr std::size_t max_detail_bytes = 256;
constexpr std::size_t max_tasks = 16;
constexpr std::size_t max_conditions = 16;

Step step_for(queue::Step step) {
    switch (step) {
        case queue::Step::accepted:
            return Step::accepted;
        case queue::Step::passing:
            return Step::received;
        case queue::Step::outgoing:
            return Step::queued;
        case queue::Step::confirmed:
            return Step::arrived;
        case queue::Step::delivered:
            return Step::delivered;
        case queue::Step::consumed:
            return Step::consumed;
        case queue::Step::dead:
            return Step::dead;
        case queue::Step::dropped:
        case queue::Step::unrouted:
            return Step::dropped;
        case queue::Step::purged:
            return Step::purged;
        case queue::Step::lost:
            return Step::lost;
        case queue::Step::moved:
            break;
    }
    return Step::moved;
}

}  // namespace

Recorder::Recorder(store::Database& database, const config::NodeConfig& config)
    : context_(database.context()),
      started_(context_.now.wall),
      journal_(database, config.log, config.limits),
      counts_(database, config.log, journal_),
      working_(context_, [this] { work(); }) {}

void Recorder::load() {
    journal_.load();
    counts_.load();
}

void Recorder::settings_changed() {
    journal_.settings_changed();
    counts_.settings_changed();
}

void Recorder::write() {
    journal_.write();
    counts_.write();
}

void Recorder::on_step(queue::Step step, const std::string& place, const queue::Message& message,
                       std::string_view detail) {
    Entry entry{.what = step_for(step), .address = place};
    const bool transient =
        (!message.persistent || place.starts_with(temporary_prefix)) && place.find('@') == std::string::npos;
    const std::string forwarded = message.forwarder.empty() ? "" : "sent anew by " + message.forwarder;
    std::string coded_detail;
    if (step == queue::Step::dead) {
        coded_detail = std::string(detail.substr(0, max_detail_bytes)) + detail_code_separator +
                       pack_code(message.dead_reason);
        entry.detail = coded_detail;
    } else if (entry.what == Step::arrived) {
        entry.peer = detail;
    } else if (entry.what == Step::received || entry.what == Step::delivered) {
        entry.peer = message.came_by;
        entry.detail = transient && entry.what == Step::delivered ? transient_detail : forwarded;
    } else if (entry.what != Step::accepted) {
        entry.detail = detail.substr(0, max_detail_bytes);
    }
    if (const auto& [stream, number] = message.stream_place;
        stream != 0 && (entry.what == Step::queued || !entry.peer.empty())) {
        entry.range = {stream, number, 1};
    }
    const Term name = record(std::move(entry), message, step == queue::Step::accepted ? detail : "");
    count(step_for(step), place, message, name, transient,
          step == queue::Step::dead && queue::tells_of_expiry(message.dead_reason));
}

void Recorder::count(Step step, const std::string& place, const queue::Message& message, Term name,
                     bool transient, bool expired) {
    const std::pair now(name, context_.now.instant);
    if (step == Step::accepted || step == Step::received || step == Step::moved) {
        routed_ = now;
        routed_by_ = step;
    }
    // An event message has no `born` time.
    if (step == Step::accepted || message.envelope.born == WallTime()) {
        return;
    }
    const Day day = std::chrono::floor<std::chrono::days>(message.envelope.born + message.envelope.zone);
    if (place != dead_letters_queue) {
        // Another copy may come straight from a channel in the same turn of the loop.
        const bool indirect = step == Step::delivered && routed_ == now &&
                              (routed_by_ == Step::moved || message.came_by.empty());
        counts_.add(day, message.origin, place, {step, transient, indirect, expired});
    } else if (step == Step::moved) {
        counts_.add(day, message.origin, message.dead_address,
                    {.expired = queue::tells_of_expiry(message.dead_reason), .retried = true});
    }
}

// A message is cached with its first byte, and forwarded with its last.
void Recorder::cached(const channel::StreamId& stream, const channel::Record& record,
                      const std::string& from) {
    const auto begun_below = [](channel::Position at) { return at.number + (at.offset > 0 ? 1 : 0); };
    record_relayed(Step::cached, stream, begun_below(record.start), begun_below(record.end), from);
}

void Recorder::forwarded(const channel::StreamId& stream, const channel::Record& record,
                         const std::string& to) {
    record_relayed(Step::forwarded, stream, record.start.number, record.end.number, to);
}

void Recorder::record_relayed(Step step, const channel::StreamId& stream, std::uint64_t first,
                              std::uint64_t end, const std::string& peer) {
    // No honest record holds more.
    end = std::min(end, first + numbers_per_relay_term);
    while (first < end) {
        const std::uint64_t count =
            std::min(end - first, numbers_per_relay_term - first % numbers_per_relay_term);
        const queue::StreamPlace place{stream.name(), std::exchange(first, first + count)};
        journal_.add({.what = step,
                      .message = relay_term(place),
                      .address = stream.address.text(),
                      .peer = peer,
                      .time = context_.now.wall,
                      .range = StreamRange{place.stream, place.number, count}});
    }
}

Term Recorder::record(Entry&& entry, const queue::Message& message, std::string_view key) {
    entry.message = name_of(message);
    entry.time = context_.now.wall;
    const bool enters = entry.what == Step::accepted || entry.what == Step::received ||
                        entry.what == Step::queued || entry.what == Step::delivered;
    if (enters && std::exchange(introduced_, entry.message) != entry.message) {
        entry.identity = identify(message, key);
    }
    journal_.add(entry);
    return entry.message;
}

Result<> Recorder::find(const TraceQuery& query, std::function<void(Traced)> done) {
    std::vector<Term> terms = terms_of(query);
    if (terms.empty() || terms.size() > max_conditions) {
        return fail(Code::invalid, trace_conditions_out_of_range(max_conditions));
    }
    if (query.most == 0 || query.most > max_traced_messages) {
        return fail(Code::invalid, trace_limit_out_of_range(format_count(max_traced_messages)));
    }
    return begin_task([search = Search(journal_, started_, std::move(terms), query.most),
                       done = std::move(done)]() mutable {
        auto traced = search.step();
        if (traced) {
            done(std::move(*traced));
        }
        return traced.has_value();
    });
}

Result<> Recorder::find_relayed(const std::vector<queue::StreamPlace>& places,
                                std::function<void(RelayedSteps)> done) {
    return begin_task([search = RelaySearch(journal_, places), done = std::move(done)]() mutable {
        auto found = search.step();
        if (found) {
            done(std::move(*found));
        }
        return found.has_value();
    });
}

Result<> Recorder::recent(const JournalQuery& query, std::function<void(JournalPage)> done) {
    return Listing::start(journal_, query).and_then([&](Listing started) {
        return begin_task([listing = std::move(started), done = std::move(done)]() mutable {
            auto page = listing.step();
            if (page) {
                done(std::move(*page));
            }
            return page.has_value();
        });
    });
}

Result<> Recorder::report(const ReportQuery& query, std::function<void(DayReport)> done) {
    return parse_days(query.from, query.to, context_.now).and_then([&](DayRange days) {
        return begin_task(
            [this, reading = DailyCounts::Reading{days, query.origin}, done = std::move(done)]() mutable {
                auto report = counts_.read(reading, destinations_());
                if (report) {
                    done(std::move(*report));
                }
                return report.has_value();
            });
    });
}

Result<> Recorder::begin_task(std::function<bool()> step) {
    if (tasks_.size() >= max_tasks) {
        return fail(Code::full, too_many_traces(context_.node, max_tasks));
    }
    tasks_.push_back(std::move(step));
    working_.soon();
    return {};
}

// Runs one step of one query. The pause between steps lets the event loop do other work.
void Recorder::work() {
    std::function<bool()> step = std::move(tasks_.front());
    tasks_.pop_front();
    if (!step()) {
        tasks_.push_back(std::move(step));
    }
    if (!tasks_.empty()) {
        working_.after(1ms);
    }
}

}  // namespace ferry::broker::trace
