#include "tools/bench/load.hpp"

#include <algorithm>
#include <deque>
#include <list>

#include "common/amqp/body.hpp"
#include "common/amqp/message.hpp"
#include "common/base/codec.hpp"
#include "common/io/crypto/random.hpp"
#include "tools/bench/amqp_link.hpp"

namespace ferry::tools::bench {
namespace {

constexpr std::uint64_t receiver_credit = 2'000;
// Far more than a batch that a link compresses together, so that no body repeats within one.
constexpr std::size_t noise_bytes = 8 * mebibyte;

class Run {
public:
    explicit Run(const Load& load)
        : load_(load),
          start_of_message_(amqp::encode_head({}) + amqp::data_prefix(load.body_bytes)),
          noise_(io::random_bytes(load.to ? noise_bytes + load.body_bytes : 0)),
          next_numbers_(load.senders) {
        for (std::uint64_t index = 0; load.to && index < load.senders; ++index) {
            senders_.emplace_back(loop_, *load.to, index);
        }
        if (load.from) {
            receiver_.emplace(loop_, load.from->target, false, load.from->address);
        }
    }

    Result<Outcome> finish() {
        Result<> going;
        loop_.run_until([&] {
            going = going.and_then([this] { return step(); });
            return !going || done();
        });
        if (!going) {
            return fail(going.error());
        }
        outcome_.took = progressed_ - *started_;
        hang_up();
        std::ranges::sort(outcome_.latencies);
        return std::move(outcome_);
    }

private:
    struct Sender {
        Sender(io::Loop& loop, const End& end, std::uint64_t place)
            : line(loop, end.target, true, end.address), index(place) {}

        BenchConnection line;
        std::uint64_t index;
        amqp::Link* link = nullptr;
        std::uint64_t sent = 0;
        std::uint64_t unanswered = 0;
        std::deque<Instant> times;  // send times of the unanswered, in send-only mode
        std::string_view unwritten;
        std::string start;
        bool writing = false;
    };

    [[nodiscard]] bool done() const {
        return (!load_.to || accepted_ == load_.count) && (!load_.from || received_ == load_.count);
    }

    Result<> step() {
        now_ = io::read_clock().instant;
        if (now_ - progressed_ > load_.progress_timeout) {
            return fail(Code::timed_out,
                        "nothing has moved for {}; of {} messages, {} are accepted and {} received",
                        format_duration(load_.progress_timeout), load_.count, accepted_, received_);
        }
        // Every connection is stepped periodically, for its heartbeats.
        const bool all = now_ >= due_;
        if (all) {
            due_ = now_ + (load_.per_second ? 1ms : 100ms);
            timer_.at(due_);
        }
        Result<> going = receiver_ && (all || receiver_->has_activity()) ? receive() : Result<>();
        for (auto sender = senders_.begin(); going && sender != senders_.end(); ++sender) {
            going = all || sender->line.has_activity() ? send(*sender) : Result<>();
        }
        if (!started_ && (!receiver_ || receiving_ != nullptr) &&
            std::ranges::all_of(senders_, &Sender::link)) {
            started_ = progressed_ = due_ = now_;
            loop_.post([] {});
        }
        return going;
    }

    // Divides `total` among the senders. The first senders take the remainder.
    [[nodiscard]] std::uint64_t share(std::uint64_t total, const Sender& sender) const {
        return total / load_.senders + (sender.index < total % load_.senders ? 1 : 0);
    }

    Result<> send(Sender& sender) {
        const auto link = sender.line.receive(now_);
        if (!link) {
            return fail(link.error());
        }
        sender.link = *link;
        Result<> answered = sender.link != nullptr ? take_answers(sender) : Result<>();
        while (started_ && write_on(sender) && begin_next(sender)) {
        }
        if (sender.line.flush()) {
            loop_.post([] {});
        }
        return answered;
    }

    Result<> take_answers(Sender& sender) {
        while (const auto heard = sender.link->poll_disposition()) {
            const amqp::Disposition& answer = heard->second;
            if (answer.state == amqp::State::received) {
                continue;
            }
            if (answer.state != amqp::State::accepted) {
                return fail(Code::failed, "the broker did not accept a message{}",
                            answer.error.name.empty() ? "" : ": " + amqp::to_error(answer.error).message);
            }
            if (!receiver_) {
                note_latency(accepted_, sender.times.front());
                sender.times.pop_front();
            }
            --sender.unanswered;
            ++accepted_;
            progressed_ = now_;
        }
        return {};
    }

    bool begin_next(Sender& sender) {
        if (sender.sent == share(load_.count, sender) ||
            sender.unanswered >= share(load_.in_flight, sender) || !sender.link->can_begin()) {
            return false;
        }
        Instant time = now_;
        if (load_.per_second) {
            const std::uint64_t turn = sender.sent * load_.senders + sender.index;
            const Instant due = *started_ + Duration(turn * (1s / Duration(1)) / *load_.per_second);
            if (due > now_) {
                return false;
            }
            // Avoids coordinated omission: any delay beyond the timer's own 2 ms counts as the broker's
            // latency.
            time = std::min(now_, due + 2ms);
        }
        if (!receiver_) {
            sender.times.push_back(time);
        }
        Encoder start;
        start.raw(start_of_message_).fixed(run_).fixed(sender.index).fixed(sender.sent++);
        sender.start = start.fixed(time.time_since_epoch().count()).take();
        sender.unwritten = std::string_view(noise_).substr(noise_used_, load_.body_bytes - least_body_bytes);
        noise_used_ = (noise_used_ + load_.body_bytes) % noise_bytes;
        sender.link->begin();
        sender.writing = true;
        ++sender.unanswered;
        return true;
    }

    // True if no message is half written.
    static bool write_on(Sender& sender) {
        if (sender.writing) {
            sender.start.erase(0, sender.link->write(sender.start));
            sender.unwritten.remove_prefix(sender.start.empty() ? sender.link->write(sender.unwritten) : 0);
            sender.writing = !sender.start.empty() || !sender.unwritten.empty();
            if (!sender.writing) {
                sender.link->end();
            }
        }
        return !sender.writing;
    }

    Result<> receive() {
        const auto link = receiver_->receive(now_);
        if (!link) {
            return fail(link.error());
        }
        receiving_ = *link;
        while (auto part = receiving_ != nullptr ? receiving_->read() : std::nullopt) {
            message_ += part->bytes.view();
            if (part->last) {
                if (Result<> sound = check(message_); !sound) {
                    return sound;
                }
                message_.clear();
                receiving_->settle(part->id, {.state = amqp::State::accepted});
                ++received_;
                progressed_ = now_;
            }
        }
        const std::uint64_t wanted = std::min(received_ + receiver_credit, load_.count);
        if (started_ && wanted > granted_ &&
            (wanted == load_.count || wanted - granted_ >= receiver_credit / 4)) {
            receiving_->grant(wanted - std::exchange(granted_, wanted));
        }
        if (receiver_->flush()) {
            loop_.post([] {});
        }
        return {};
    }

    Result<> check(std::string_view message) {
        if (!load_.to) {
            return {};
        }
        const auto head = amqp::scan_head(message, true);
        const auto body =
            head && *head ? amqp::read_body(message.substr((*head)->body_offset)) : std::string();
        Decoder in(body ? std::string_view(*body) : "");
        const std::uint64_t run = in.fixed();
        const std::uint64_t sender = in.fixed();
        const std::uint64_t number = in.fixed();
        const Instant sent{Duration(in.fixed())};
        if (!in.ok() || run != run_ || sender >= load_.senders || body->size() != load_.body_bytes) {
            return fail(Code::failed,
                        "a message came that this run did not send, and has been left in its queue; use an "
                        "empty queue");
        }
        if (number != next_numbers_[sender]++) {
            return fail(Code::failed, "message {} of sender {} came in place of message {}", number, sender,
                        next_numbers_[sender] - 1);
        }
        note_latency(received_, sent);
        return {};
    }

    void note_latency(std::uint64_t number, Instant sent) {
        if (number % (load_.count / 1'000'000 + 1) == 0) {
            outcome_.latencies.push_back(now_ - sent);
        }
    }

    // The broker has the last acknowledgements once it has answered the detach.
    void hang_up() {
        if (receiver_) {
            receiving_->close();
            receiver_->flush();
            loop_.run_until([this] { return !receiver_->receive(now_); }, load_.progress_timeout);
            receiver_->close();
        }
        for (Sender& sender : senders_) {
            sender.line.close();
        }
    }

    const Load& load_;
    io::Loop loop_;
    Timer timer_{loop_, [] {}};
    const std::uint64_t run_ = Decoder(io::random_bytes(8)).fixed();
    const std::string start_of_message_;
    const std::string noise_;
    std::size_t noise_used_ = 0;
    std::list<Sender> senders_;
    std::optional<BenchConnection> receiver_;
    amqp::Link* receiving_ = nullptr;
    std::string message_;
    std::vector<std::uint64_t> next_numbers_;  // by sender
    std::uint64_t accepted_ = 0;
    std::uint64_t received_ = 0;
    std::uint64_t granted_ = 0;
    Instant now_ = io::read_clock().instant;
    Instant due_ = now_;
    Instant progressed_ = now_;
    std::optional<Instant> started_;
    Outcome outcome_;
};

}  // namespace

Result<Outcome> run_load(const Load& load) {
    return Run(load).finish();
}

}  // namespace ferry::tools::bench
