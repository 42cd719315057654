#include "node/mllp/inbound.hpp"

#include "base/checksum.hpp"
#include "config/node_config.hpp"
#include "io/random.hpp"
#include "node/mllp/acknowledgement.hpp"

namespace ferry::node::mllp {
namespace {

constexpr std::size_t fingerprint_block_bytes = 4 * kibibyte;
// A peer that has closed its side may still be reading, but more often it has given up and will send again.
// One that wants no answer will not, so what it has sent waits for room as long as that takes.
constexpr Duration half_closed_grace = 10s;
// Lets what is being committed as the node stops get its answer.
constexpr Duration listener_stop_grace = 1s;

bool answers(const config::MllpListener& settings, const Header& message, bool on_success) {
    return settings.acknowledge == config::Acknowledge::always || asks_for_answer(message, on_success);
}

}  // namespace

void Inbound::Fingerprint::add(std::string_view bytes) {
    while (!bytes.empty()) {
        const std::string_view part = bytes.substr(0, fingerprint_block_bytes - block_.size());
        bytes.remove_prefix(part.size());
        if (block_.append(part).size() == fingerprint_block_bytes) {
            first_ = checksum(block_, first_);
            second_ = checksum(block_, second_);
            block_.clear();
        }
    }
}

std::string Inbound::Fingerprint::text() const {
    return fmt::format("{:016x}{:016x}", checksum(block_, first_), checksum(block_, second_));
}

Inbound::Inbound(Roster::Wake wake, Listener& listener, std::unique_ptr<io::Stream> stream)
    : Clients::Member(listener.around().clients),
      wake_(wake),
      listener_(listener),
      stream_(std::move(stream)),
      inflow_(*stream_, wake),
      last_active_(io::read_clock().instant) {}

void Inbound::dismiss() {
    dismissed_ = true;
    wake_();
}

bool Inbound::step(Now now) {
    if (dismissed_) {
        return false;
    }
    Result<> going = read_frame(now);
    if (going && message_ && message_->whole && !message_->problem && !message_->submission) {
        submit(now);
    }
    if (going && message_ && message_->submission) {
        message_->submission->write_from(*message_->spool);
        if (const std::optional<Result<>> outcome = message_->submission->outcome()) {
            going = answer(*outcome, now);
        }
    } else if (going && message_ && message_->whole) {
        going = answer(fail(*message_->problem), now);
    }
    const Result<bool> stays = going.and_then([&] { return keep_watch(now); });
    if (!stays) {
        listener_.note_cut(stream_->peer_address(), stays.error().message);
    }
    if (!stays.value_or(false)) {
        stream_->close(listener_stop_grace);
        return false;
    }
    inflow_.tidy();
    return true;
}

// A peer that does not read its answers gets no further.
Result<> Inbound::read_frame(Now now) {
    const auto has_room = [this] {
        if (!message_) {
            return stream_->drained() && !listener_.stopping();
        }
        return !message_->whole &&
               (!message_->spool || message_->spool->error() || !message_->spool->backed_up());
    };
    while (!inflow_.empty() && has_room()) {
        const Result<Deframer::Piece> piece = deframer_.take(inflow_.unused());
        if (!piece) {
            return fail(piece.error());
        }
        deadline_.reset();
        last_active_ = now.instant;
        if (!message_ && deframer_.inside()) {
            message_ = std::make_unique<Message>();
            message_->spool.emplace(listener_.around(), wake_);
        } else if (message_) {
            keep(piece->bytes);
            message_->whole = piece->last;
        }
    }
    return {};
}

// A message that will be refused is still read to its end, where its sender looks for the answer.
void Inbound::keep(std::string_view bytes) {
    Message& message = *message_;
    keep_start(message.start, bytes);
    message.size += bytes.size();
    if (message.problem) {
        return;
    }
    const config::MllpListener& settings = listener_.settings();
    if (const Result<> frameable = check_frameable(bytes); !frameable) {
        message.problem = frameable.error();
    } else if (message.size > settings.max_message_size) {
        message.problem =
            Error{Code::too_large, fmt::format("the message is too large (max_message_size: {})",
                                               format_size(settings.max_message_size))};
    } else {
        message.problem = message.spool->error();
    }
    if (message.problem) {
        message.spool.reset();
        return;
    }
    message.spool->append(bytes);
    if (settings.drops_resends) {
        message.fingerprint.add(bytes);
    }
}

void Inbound::submit(Now now) {
    Message& message = *message_;
    const config::MllpListener& settings = listener_.settings();
    const Result<Header> header = Header::read(message.start, settings.charset);
    if (!header) {
        message.problem = header.error();
        return;
    }
    message.wants_answer = answers(settings, *header, true);
    broker::Send send{.address = settings.to};
    amqp::NewHead head{.priority = settings.priority,
                       .now = now.wall,
                       .id = io::random_hex(16),
                       .properties = header->properties(),
                       .content_type = "x-application/hl7-v2+er7; charset=" + header->charset()};
    // Control ids come round again, so only the same bytes make a resend.
    if (settings.drops_resends && !header->field(msh::control_id).empty()) {
        send.key =
            fmt::format("mllp-{}-{}-{}", settings.endpoint.port, message.size, message.fingerprint.text());
        head.id = amqp::id_for_key(listener_.around().config.node, {}, send.address, send.key);
    }
    message.submission.emplace(listener_.around().applications, broker::Client{}, std::move(send), head,
                               message.size, wake_);
}

Result<> Inbound::answer(const Result<>& outcome, Now now) {
    const config::MllpListener& settings = listener_.settings();
    const Header header = Header::guess(message_->start, settings.charset).value_or(Header::stand_in());
    listener_.note_message(stream_->peer_address(), outcome);
    message_.reset();
    last_active_ = now.instant;
    leave_at_ = listener_.stopping() ? leave_at_ : std::nullopt;
    wake_();
    if (answers(settings, header, outcome.has_value())) {
        stream_->write(acknowledge(header, outcome, now));
    } else if (!outcome) {
        return fail(Code::invalid,
                    "it wants no acknowledgements, so there is no other way to tell it of a refusal");
    }
    return {};
}

// False: the connection has ended in good order.
Result<bool> Inbound::keep_watch(Now now) {
    const bool committing = message_ && message_->whole;
    const bool starved = inflow_.empty() && !committing;
    if (inflow_.end() && starved && message_) {
        return fail(Code::unavailable, "{} inside a message", inflow_.end()->message);
    }
    if ((inflow_.end() && starved) || (listener_.stopping() && !committing)) {
        return false;
    }
    if (listener_.stopping()) {
        leave_at_ = sooner(leave_at_, now.instant + listener_stop_grace);
    } else if (inflow_.end() && (committing ? message_->wants_answer : !stream_->drained())) {
        leave_at_ = sooner(leave_at_, now.instant + half_closed_grace);
    } else {
        leave_at_.reset();
    }
    if (message_ ? starved : !stream_->drained()) {
        deadline_ = deadline_.value_or(now.instant + listener_.settings().timeout);
    } else {
        deadline_.reset();
    }
    if (deadline_ && now.instant >= *deadline_) {
        return fail(Code::timed_out, "it {} for {}",
                    message_ ? "paused inside a message" : "read no acknowledgement",
                    format_duration(listener_.settings().timeout));
    }
    const bool leaves = leave_at_ && now.instant >= *leave_at_;
    if (leaves && !listener_.stopping()) {
        return fail(Code::unavailable, "{} before it had its acknowledgement", inflow_.end()->message);
    }
    return !leaves;
}

}  // namespace ferry::node::mllp
