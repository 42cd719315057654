// Receivers: taking messages, streamed bodies, and settling.
#include "client/c_api/objects.hpp"
#include "client/c_api/options.hpp"
#include "common/base/text.hpp"
#include "common/io/os/large_file.hpp"

namespace ferry::client::abi {
namespace {

constexpr std::int64_t default_prefetch = 32;
constexpr std::int64_t max_default_prefetch = 2048;
constexpr std::int64_t default_memory_limit = 16 * mebibyte;
constexpr std::size_t max_reason_bytes = 1024;
constexpr std::uint64_t progress_step_bytes = 256 * kibibyte;

amqp::Source source_for(const char* address, const Settings& settings) {
    amqp::Source source{.selector = settings.text(FERRY_OPTION_SELECTOR),
                        .subscription = settings.text(FERRY_OPTION_SUBSCRIPTION),
                        .browse = settings.flag(FERRY_OPTION_BROWSE),
                        .dynamic = settings.flag(FERRY_OPTION_TEMPORARY)};
    if (!source.dynamic) {
        source.address = text_argument(address, "the address");
        need(check_receive_address(source.address));
    } else if (address != nullptr && *address != '\0') {
        raise(FERRY_INVALID, "with FERRY_OPTION_TEMPORARY the node chooses the address; give NULL");
    }
    const bool is_topic = source.address.starts_with(topic_prefix);
    if (!source.subscription.empty()) {
        need(amqp::check_subscription_name(source.subscription));
        if (!is_topic) {
            raise(FERRY_INVALID, "FERRY_OPTION_SUBSCRIPTION goes with an address such as topic:adt.#");
        }
    }
    if (source.browse && (is_topic || source.dynamic)) {
        raise(FERRY_INVALID, "FERRY_OPTION_BROWSE goes with the name of a queue");
    }
    return source;
}

std::unique_lock<std::mutex> begin_reading(ReceiverObject& from) {
    std::unique_lock lock(from.reading, std::try_to_lock);
    if (!lock) {
        raise(FERRY_BUSY, "another thread is reading from the receiver");
    }
    return lock;
}

std::shared_ptr<MessageObject> next_head(const std::shared_ptr<ReceiverObject>& from,
                                         const Deadline& deadline) {
    Receiver& receiver = *from->receiver;
    ++from->turn;
    const Received* received = need(receiver.next(deadline.left()));
    if (received == nullptr) {
        if (receiver.take_restart()) {
            raise(FERRY_RESTARTED, "{}", ferry_status_text(FERRY_RESTARTED));
        }
        const bool attached = receiver.attached();
        // A browser takes a timeout to mean that it has seen everything, so a lost link needs another status.
        raise(attached || !from->browses ? FERRY_TIMED_OUT : FERRY_UNAVAILABLE, "no message came{}",
              attached ? " in time" : ": the connection is lost, and not back yet");
    }
    auto message = std::make_shared<MessageObject>();
    message->receiver = from;
    message->number = received->number;
    message->turn = from->turn;
    message->take_head(received->head);
    return message;
}

// Reads the body up to the memory limit. Of a larger body, it reads only enough to know the body's kind.
Result<> read_start_of_body(ReceiverObject& from, MessageObject& message) {
    while (!message.streamed) {
        const auto piece = from.receiver->read();
        if (!piece) {
            return fail(piece.error());
        }
        message.body_kind = from.receiver->body_kind();
        if (piece->empty()) {
            break;
        }
        message.body += *piece;
        message.streamed =
            std::max<std::uint64_t>(message.body.size(), message.expected_bytes) > from.memory_limit;
    }
    return {};
}

std::shared_ptr<MessageObject> receive_next(const std::shared_ptr<ReceiverObject>& from, Timeout timeout) {
    const Deadline deadline(timeout);
    Receiver& receiver = *from->receiver;
    const auto reading = begin_reading(*from);
    for (;;) {
        auto message = from->partial ? std::move(from->partial) : next_head(from, deadline);
        const Result<> read = read_start_of_body(*from, *message);
        if (read) {
            // The node expects a browsed copy to be settled too.
            message->unsettled = !from->browses;
            if (from->browses) {
                receiver.accept(message->number);
            }
            return message;
        }
        if (is_interruption(read.error())) {
            from->partial = std::move(message);
            throw fault_of(read.error());
        }
        // A message that was cut off is redelivered. A malformed message must be rejected or skipped, or it
        // would block every receiver at this position.
        if (read.error().code == Code::invalid) {
            from->browses || !message->dead_reason.empty() ? receiver.pass_over(message->number)
                                                           : receiver.reject(message->number, read.error());
        }
    }
}

// Replaces the buffered part of a streamed body with the next chunk, which is empty at the end.
void fetch_piece(MessageObject& message, Timeout timeout) {
    const auto from = message.receiver.lock();
    if (!from) {
        raise_stale();
    }
    const auto reading = begin_reading(*from);
    if (from->turn != message.turn) {
        raise(FERRY_WRONG_STATE, "the receiver has moved on, and passed over the rest of this body");
    }
    const auto piece = from->receiver->read(timeout);
    if (!piece && !is_interruption(piece.error()) && !from->receiver->holds(message.number)) {
        raise(FERRY_STALE, "the body was cut off, and a queue delivers the message again: {}",
              piece.error().message);
    }
    message.body = need(piece);
    message.read_offset = 0;
    message.stream_touched = true;
}

std::size_t copy_body(MessageObject& message, char* buffer, std::size_t capacity, Timeout timeout) {
    std::size_t filled = 0;
    while (filled < capacity) {
        if (message.read_offset == message.body.size() && message.streamed) {
            try {
                fetch_piece(message, timeout);
            } catch (const Fault&) {
                // The bytes already copied must not be lost, so they are returned. The next call gets the
                // same error.
                if (filled == 0) {
                    throw;
                }
            }
        }
        const std::size_t copied = message.body.copy(buffer + filled, capacity - filled, message.read_offset);
        if (copied == 0) {
            break;
        }
        message.read_offset += copied;
        filled += copied;
    }
    return filled;
}

void save_body(MessageObject& message, const std::string& path, Timeout timeout, ferry_progress progress,
               void* context) {
    if (message.stream_touched && message.streamed) {
        raise(FERRY_WRONG_STATE, "some of this streamed body has been read; ferry_retry() gets it again");
    }
    io::FileDraft draft(path);
    need(draft.open());
    std::uint64_t done = 0;
    std::uint64_t total = message.streamed ? message.expected_bytes : message.body.size();
    std::uint64_t told = 0;
    const auto tell = [&] {
        told = done;
        if (progress != nullptr && progress(context, static_cast<std::int64_t>(done),
                                            static_cast<std::int64_t>(std::max(done, total))) != 0) {
            need(Result<>(interruption()));
        }
    };
    tell();
    while (!message.body.empty()) {
        need(draft.write(message.body));
        done += message.body.size();
        if (!message.streamed) {
            break;
        }
        if (done - told >= progress_step_bytes) {
            tell();
        }
        fetch_piece(message, timeout);
    }
    total = done;
    tell();
    need(draft.publish());
}

template <class Settle>
void settle_with(MessageObject& message, const Settle& settle) {
    if (!settle(*begin_settling(message)->receiver, message.number)) {
        raise_stale();
    }
}

Error rejection(std::string_view reason) {
    std::string_view rest = reason;
    while (!rest.empty() && reason.size() - rest.size() < max_reason_bytes) {
        take_character(rest);
    }
    return {Code::failed, reason.empty() ? "no reason was given"
                                         : std::string(reason.substr(0, reason.size() - rest.size()))};
}

// Returns false if the handler asks to stop.
bool handle_one(const std::shared_ptr<MessageObject>& message, ferry_handler handler, void* context) {
    const std::unique_ptr<ferry_message, void (*)(ferry_message*)> lent(
        hand_out(message), [](ferry_message* handle) { remove_handle(handle); });
    const std::int32_t said = handler(context, lent.get());
    const std::int32_t verdict = said & ~FERRY_HANDLER_STOP;
    if (verdict < FERRY_HANDLER_RETRY || verdict > FERRY_HANDLER_POSTPONE) {
        raise(FERRY_INVALID, "the handler has returned {}, which is no FERRY_HANDLER_ value", said);
    }
    // An unsettled message returns to its queue when it is freed. If its link is gone, it is redelivered.
    if (verdict != FERRY_HANDLER_RETRY && message->unsettled) {
        Receiver& receiver = *begin_settling(*message)->receiver;
        if (verdict == FERRY_HANDLER_ACCEPT) {
            receiver.accept(message->number);
        } else if (verdict == FERRY_HANDLER_POSTPONE) {
            receiver.postpone(message->number);
        } else {
            receiver.reject(message->number, rejection(""));
        }
    }
    return (said & FERRY_HANDLER_STOP) == 0;
}

}  // namespace

void raise_stale() {
    raise(FERRY_STALE, "{}", ferry_status_text(FERRY_STALE));
}

std::shared_ptr<ReceiverObject> begin_settling(MessageObject& message) {
    if (!std::exchange(message.unsettled, false)) {
        raise(FERRY_WRONG_STATE, "the message is settled already, or was browsed or never received");
    }
    auto from = message.receiver.lock();
    if (!from) {
        raise_stale();
    }
    return from;
}

void ReceiverObject::finish(const Deadline& deadline) {
    const Result<> closed = receiver->close(deadline.left());
    if (!closed && !browses && receiver->has_settled()) {
        throw unknown_outcome(
            {closed.error().code, closed.error().message + "; the last messages may come again"});
    }
}

}  // namespace ferry::client::abi

using namespace ferry::client::abi;

ferry_status FERRY_CALL ferry_receiver_open(ferry_connection* connection, const char* address,
                                            ferry_options* options, ferry_receiver** receiver) {
    return call([&] {
        auto& made = output(receiver, "receiver");
        const auto object = std::make_shared<ReceiverObject>(share<ConnectionObject>(connection));
        const Settings settings = Settings::read(options, Settings::For::receiver);
        const ferry::amqp::Source source = source_for(address, settings);
        object->browses = source.browse;
        object->memory_limit = static_cast<std::size_t>(std::min<std::uint64_t>(
            settings.number(FERRY_OPTION_MEMORY_LIMIT, default_memory_limit), SIZE_MAX));
        ferry::client::Connection& open = *object->owner->connection;
        object->receiver = need(ferry::client::Receiver::open(
            open, source,
            {.prefetch = static_cast<uint64_t>(settings.number(FERRY_OPTION_PREFETCH, default_prefetch)),
             .cancel = object->cancel,
             .max_prefetch =
                 static_cast<uint64_t>(settings.number(FERRY_OPTION_PREFETCH, max_default_prefetch))},
            open.target().timeout));
        made = object->owner->adopt(object);
    });
}

ferry_status FERRY_CALL ferry_receiver_close(ferry_receiver* receiver, int32_t timeout_ms) {
    return close_member<ReceiverObject>(receiver, timeout_ms);
}

ferry_status FERRY_CALL ferry_receiver_address(ferry_receiver* receiver, const char** address) {
    return call([&] {
        auto& found = output(address, "address");
        const Use<ReceiverObject> used(receiver);
        used->address = used->receiver->address();
        found = used->address.c_str();
    });
}

ferry_status FERRY_CALL ferry_receive(ferry_receiver* receiver, int32_t timeout_ms, ferry_message** message) {
    return call([&] {
        auto& made = output(message, "message");
        const Use<ReceiverObject> used(receiver);
        made = hand_out(receive_next(used.shared(), timeout_argument(timeout_ms)));
    });
}

ferry_status FERRY_CALL ferry_listen(ferry_receiver* receiver, ferry_handler handler, void* context,
                                     int32_t timeout_ms) {
    return call([&] {
        const Use<ReceiverObject> used(receiver);
        if (handler == nullptr) {
            raise(FERRY_INVALID, "the handler is NULL");
        }
        while (handle_one(receive_next(used.shared(), timeout_argument(timeout_ms)), handler, context)) {
        }
    });
}

ferry_status FERRY_CALL ferry_message_read_body(ferry_message* message, void* buffer, int32_t capacity,
                                                int32_t timeout_ms, int32_t* size) {
    return call([&] {
        auto& filled = output(size, "size");
        const Use<MessageObject> used(message);
        if (buffer == nullptr || capacity < 1) {
            raise(FERRY_INVALID, "the buffer is NULL, or has no room");
        }
        filled = static_cast<int32_t>(
            copy_body(*used, static_cast<char*>(buffer), capacity, timeout_argument(timeout_ms)));
    });
}

ferry_status FERRY_CALL ferry_message_save(ferry_message* message, const char* path, int32_t timeout_ms,
                                           ferry_progress progress, void* context) {
    return call([&] {
        const Use<MessageObject> used(message);
        save_body(*used, bytes_argument(path, "the path"), timeout_argument(timeout_ms), progress, context);
    });
}

ferry_status FERRY_CALL ferry_accept(ferry_message* message) {
    return call([&] {
        settle_with(*Use<MessageObject>(message),
                    [](auto& from, uint64_t number) { return from.accept(number); });
    });
}

ferry_status FERRY_CALL ferry_retry(ferry_message* message) {
    return call([&] {
        settle_with(*Use<MessageObject>(message),
                    [](auto& from, uint64_t number) { return from.put_back(number); });
    });
}

ferry_status FERRY_CALL ferry_postpone(ferry_message* message) {
    return call([&] {
        settle_with(*Use<MessageObject>(message),
                    [](auto& from, uint64_t number) { return from.postpone(number); });
    });
}

ferry_status FERRY_CALL ferry_reject(ferry_message* message, const char* reason) {
    return call([&] {
        const Use<MessageObject> used(message);
        const ferry::Error why = rejection(reason == nullptr ? "" : text_argument(reason, "the reason"));
        settle_with(*used, [&](auto& from, uint64_t number) { return from.reject(number, why); });
    });
}
