#include "node/broker/producer.hpp"

#include <algorithm>
#include <deque>

namespace ferry::broker {
namespace {

constexpr std::uint64_t most_backlog_bytes = 4 * mebibyte;
constexpr std::uint64_t most_node_backlog_bytes = 32 * mebibyte;

class QueueProducer final : public Producer {
public:
    QueueProducer(store::Journal& journal, queue::Queues& queues, channel::Origins& origins,
                  std::function<void()> wake)
        : journal_(journal),
          context_(journal.context()),
          queues_(queues),
          origins_(origins),
          wake_(std::move(wake)),
          resuming_(context_, [this] { resume(); }) {}

    Result<> prepare(std::string_view address) override {
        return queues_.resolve(address).map([](const Address&) {});
    }

    void begin(Send send) override {
        Result<Address> target = queues_.resolve(send.address);
        current_ = Upload{std::move(send), std::move(target)};
    }

    Result<> write(Bytes part) override {
        Upload& upload = *current_;
        upload.size += part.size();
        if (const Result<> fits = upload.target ? check(upload) : Result<>(); !fits) {
            upload.target = fail(fits.error());
        }
        if (!upload.target) {
            upload.writer.reset();
            return fail(upload.target.error());
        }
        if (upload.size == part.size() && part.size() <= store::most_inline_bytes) {
            upload.only_part = std::move(part);
            return {};
        }
        if (!upload.writer) {
            upload.writer = std::make_unique<store::BodyWriter>(journal_, [this] { resuming_.soon(); });
            upload.writer->append(std::exchange(upload.only_part, {}).view());
        }
        upload.writer->append(part.view());
        return {};
    }

    void end() override {
        if (current_->writer) {
            current_->writer->finish();
        }
        backlog_bytes_ += memory_of(*current_);
        uploads_.push_back(std::move(*current_));
        current_.reset();
        admit();
    }

    void abort() override { current_.reset(); }

    [[nodiscard]] bool backed_up() const override {
        const std::uint64_t own_bytes =
            backlog_bytes_ + (current_ && current_->writer ? current_->writer->unwritten_bytes() : 0);
        const bool waits_for_room =
            !uploads_.empty() && uploads_.front().claim && !uploads_.front().claim->granted();
        // A producer with nothing under way is never held up, as nothing would wake it.
        return waits_for_room || own_bytes > most_backlog_bytes ||
               (own_bytes > 0 && journal_.unwritten_bytes() > most_node_backlog_bytes);
    }

private:
    struct Upload {
        Send send;
        Result<Address> target;  // or why the message is refused
        std::uint64_t size = 0;
        Bytes only_part;
        std::unique_ptr<store::BodyWriter> writer;
        std::unique_ptr<queue::Claim> claim;
    };

    struct Answer {
        store::CommitNumber commit = 0;
        std::uint64_t bytes = 0;
        std::function<void(Result<>)> callback;
        Result<> result;
    };

    static std::uint64_t memory_of(const Upload& upload) { return std::min(upload.size, mebibyte) + 256; }

    [[nodiscard]] queue::Room& room_of(const Address& target) const {
        return target.node.empty() ? queues_.local(target.queue).room() : queues_.transmit(target.node);
    }

    [[nodiscard]] Result<> check(const Upload& upload) const {
        if (upload.writer && upload.writer->error()) {
            return fail(*upload.writer->error());
        }
        if (queues_.space().disk_bytes() == 0) {
            return fail(queues_.space().disk_shortage());
        }
        return room_of(*upload.target).check_size(upload.size);
    }

    void resume() {
        admit();
        call_copy(wake_);
    }

    void admit() {
        for (; !uploads_.empty(); uploads_.pop_front()) {
            Upload& upload = uploads_.front();
            auto result = try_to_store(upload);
            if (!result) {
                return;
            }
            if (answers_.empty() || answers_.back().commit != journal_.horizon()) {
                journal_.after_commit(lifeline_.guard([this] { answer(); }));
            }
            answers_.push_back({journal_.horizon(), memory_of(upload), std::move(upload.send.on_committed),
                                std::move(*result)});
        }
    }

    // Nothing while the message waits for the disk or for room.
    std::optional<Result<>> try_to_store(Upload& upload) {
        if (Result<> sound = upload.target ? check(upload) : fail(upload.target.error()); !sound) {
            return sound;
        }
        if (upload.writer && !upload.writer->done()) {
            return std::nullopt;
        }
        queue::Room& room = room_of(*upload.target);
        if (!upload.claim && !room.admits({upload.size})) {
            if (room.rejects()) {
                return fail(room.shortage({upload.size}).error);
            }
            upload.claim =
                std::make_unique<queue::Claim>(room, queue::Need{upload.size}, [this] { resuming_.soon(); });
        }
        if (upload.claim && !upload.claim->granted()) {
            return std::nullopt;
        }
        return put(upload, room);
    }

    Result<> put(Upload& upload, const queue::Room& room) {
        const WallTime now = context_.clock();
        std::optional<WallTime> expires;
        if (upload.send.time_to_live) {
            expires = now + std::clamp(*upload.send.time_to_live, Duration{}, longest_duration);
        }
        const queue::Message message{
            upload.writer ? upload.writer->synced() : store::Body::of(upload.only_part), context_.node, now,
            room.deadline(expires)};
        const Priority priority = std::min(upload.send.priority, highest_priority);
        channel::OnArrived on_arrived;
        if (upload.send.on_arrived) {
            on_arrived = lifeline_.guard(std::move(upload.send.on_arrived));
        }
        if (upload.target->node.empty()) {
            queues_.local(upload.target->queue).put(priority, message);
            if (on_arrived) {
                upload.send.on_committed = [committed = std::move(upload.send.on_committed),
                                            on_arrived](const Result<>& result) {
                    committed(result);
                    on_arrived(result);
                };
            }
        } else if (auto stored = origins_.put(*upload.target, priority, message, std::move(on_arrived));
                   !stored) {
            return stored;
        }
        if (upload.writer) {
            upload.writer->hand_over();
        }
        return {};
    }

    void answer() {
        const auto alive = lifeline_.watch();
        resuming_.soon();
        while (!alive.expired() && !answers_.empty() && answers_.front().commit <= journal_.synced()) {
            Answer first = std::move(answers_.front());
            answers_.pop_front();
            backlog_bytes_ -= first.bytes;
            first.callback(std::move(first.result));
        }
    }

    store::Journal& journal_;
    Context& context_;
    queue::Queues& queues_;
    channel::Origins& origins_;
    std::function<void()> wake_;
    std::optional<Upload> current_;
    std::deque<Upload> uploads_;
    std::deque<Answer> answers_;
    std::uint64_t backlog_bytes_ = 0;  // of both
    Timer resuming_;
    Lifeline lifeline_;
};

}  // namespace

std::unique_ptr<Producer> make_producer(store::Journal& journal, queue::Queues& queues,
                                        channel::Origins& origins, std::function<void()> wake) {
    return std::make_unique<QueueProducer>(journal, queues, origins, std::move(wake));
}

}  // namespace ferry::broker
