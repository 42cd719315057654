// A message goes through four steps, many messages at a time. Its draft is a hidden temporary file. After a
// crash, the draft and the note show which step was reached:
//
//   step                                             after a crash
//   1. its draft is written and synced               a draft without a note is removed, and written anew
//   2. a note under its tag names the draft          a note and a draft: go on at 3
//   3. the draft is renamed, and that is synced      a note without a draft: go on at 4
//   4. one commit acknowledges it and erases the note
//
// So a draft that has a note is removed only once the note's erasure is synced. Where it can, step 1 links
// the draft to the message's file in the store, and writes nothing.
//
// Messages keep their order: when one goes back to the queue, so do all that were taken after it.
#include "node/gateway/folder/inbox.hpp"

#include "common/amqp/message.hpp"
#include "common/base/codec.hpp"
#include "config/node_config.hpp"
#include "node/gateway/folder/body_pipe.hpp"
#include "node/gateway/folder/temp_files.hpp"

namespace ferry::node::folders {
namespace {

const ReasonCode<1> draft_taken_away{"draft-taken-away",
                                     "a hidden draft was taken away; readers must leave {prefix}* alone",
                                     "一个隐藏的临时文件被取走了；读取程序不得改动 {prefix}*"};

constexpr std::uint64_t max_inbox_messages = 512;
constexpr std::uint64_t max_unwritten_bytes = 8 * mebibyte;
constexpr std::size_t all_inbox_notes = 1'000'000;

bool holds_events(const config::NodeConfig& config, const std::string& name) {
    const auto queue = config.queues.find(name);
    return name == events_queue ||
           (queue != config.queues.end() && queue->second.type == config::QueueType::event &&
            name != dead_letters_queue);
}

class Inbox final : public Folder {
public:
    Inbox(const GatewayContext& gateway_context, const std::shared_ptr<RealPaths>& paths,
          const config::Inbox& settings)
        : Folder(gateway_context, paths, "inbox", settings.path, settings.queue),
          settings_(settings),

          drafts_(std::make_shared<Drafts>(root, settings, gateway_context.config.node,
                                           gateway_context.config.data)),
          clock_(Decoder(context.gateway_api.read_state(clock_key()).value_or("")).time()) {}
    Inbox(const Inbox&) = delete;
    Inbox& operator=(const Inbox&) = delete;
    ~Inbox() override {
        if (reading_ && reading_->pipe) {
            reading_->pipe->close(false);
        }
    }

private:
    struct Taken {
        broker::DeliveryId id{};
        std::uint64_t turn = 0;
        std::uint64_t size = 0;
        std::string key;  // of its note
        Draft draft;
    };

    struct Reading {
        Taken message;
        std::string origin;
        std::uint64_t offset = 0;
        std::string head;
        bool taking_file = false;
        std::shared_ptr<BodyPipe> pipe;  // once the head is read, unless the file is taken
    };

    enum class Tidiness { unknown, tidying, tidy };

    // This note holds the latest file's time, so that times still rise after a restart:  | time |
    [[nodiscard]] std::string clock_key() const { return "clock of " + note_prefix(); }

    void work() override {
        if (!open_consumer() || !tidy()) {
            return;
        }
        while (reading_ ? read_on() : take_next()) {
        }
        // The messages of any remaining notes have expired, or gone to another receiver.
        if (has_old_notes_ && taken_ == 0 && consumer_->exhausted() &&
            context.gateway_api.pending_bytes(settings_.queue) == 0) {
            for (const broker::GatewayState& note :
                 context.gateway_api.list_states(note_prefix(), "", all_inbox_notes)) {
                context.gateway_api.write_state({note.key, std::nullopt});
            }
            tidiness_ = Tidiness::unknown;
            wake_at(now().instant);
        }
    }

    void drop_work() override {
        if (reading_) {
            stop_reading();
        }
        if (consumer_) {
            consumer_->set_credit(0);
        }
        tidiness_ = Tidiness::unknown;
    }

    [[nodiscard]] std::uint64_t under_way() const override { return taken_; }
    void describe(FolderStatus& status) const override { status.pending = taken_; }

    bool open_consumer() {
        if (consumer_ && taken_ == 0 && consumer_->ended()) {
            consumer_.reset();
        }
        if (!consumer_) {
            auto opened = context.client_api.open_consumer({.id = "inbox " + settings_.path},
                                                           {.address = settings_.queue}, [] {});
            if (!opened) {
                pause(Error::of(Code::failed, opened.error().reason()));
                return false;
            }
            consumer_ = std::move(*opened);
        }
        return true;
    }

    // Removes the drafts that a crash or a failure has left without a note.
    bool tidy() {
        if (tidiness_ != Tidiness::unknown || taken_ > 0 || !worker.idle()) {
            return tidiness_ == Tidiness::tidy;
        }
        tidiness_ = Tidiness::tidying;
        first_given_back_ = unlimited;
        std::set<std::string> kept;
        for (const broker::GatewayState& note :
             context.gateway_api.list_states(note_prefix(), "", all_inbox_notes)) {
            kept.insert(Draft::decode(*note.value).name);
        }
        has_old_notes_ = !kept.empty();
        const auto done = [this](const Result<>& removed) {
            if (!removed) {
                pause(removed.error());
            } else if (tidiness_ == Tidiness::tidying) {
                tidiness_ = Tidiness::tidy;
            }
        };
        ++taken_;  // keeps a second tidying from starting while this one waits
        context.client_api.when_synced(weak_guard.guard([this, kept = std::move(kept), done] {
            worker.run([drafts = drafts_, kept] { return drafts->remove_all_but(kept); }, done);
            --taken_;
        }));
        return false;
    }

    bool take_next() {
        if (taken_ >= max_inbox_messages || unwritten_bytes_ >= max_unwritten_bytes) {
            return false;
        }
        consumer_->set_credit(max_inbox_messages - taken_);
        auto delivery = consumer_->next();
        if (!delivery) {
            return false;
        }
        ++taken_;
        Taken message{delivery->id, ++turns_, delivery->size, note_key(delivery->tag.text())};
        if (const auto note = has_old_notes_ ? context.gateway_api.read_state(message.key) : std::nullopt) {
            message.draft = Draft::decode(*note);
            // An empty job on the worker keeps this message behind the messages that are being written.
            worker.run([] { return true; }, [this, message](bool) { drafted(message); });
        } else {
            reading_ = Reading{std::move(message), std::move(delivery->origin)};
        }
        return true;
    }

    // False if it has to wait.
    bool read_on() {
        Reading& reading = *reading_;
        if (reading.taking_file || (reading.pipe && reading.pipe->full())) {
            return false;
        }
        const auto bytes = reading.offset < reading.message.size
                               ? consumer_->read(reading.message.id, reading.offset)
                               : Bytes();
        if (!bytes) {
            stop_reading();
            return true;
        }
        reading.offset += bytes->size();
        const bool whole = reading.offset == reading.message.size;
        if (reading.pipe) {
            reading.pipe->push(*bytes);
        } else if (const Result<> headed = read_head(bytes->view(), whole); !headed) {
            reject(std::exchange(reading_, std::nullopt)->message, headed.error());
            return true;
        }
        if (whole && reading.pipe) {
            std::exchange(reading_, std::nullopt)->pipe->close(true);
        }
        return whole || !bytes->empty();
    }

    // If there is a pipe, closing it makes the write job fail, and that returns the message to the queue.
    void stop_reading() {
        const auto reading = std::exchange(reading_, std::nullopt);
        reading->pipe ? reading->pipe->close(false) : settle(reading->message, broker::Outcome::released);
    }

    Result<> read_head(std::string_view bytes, bool whole) {
        Reading& reading = *reading_;
        reading.head += bytes;
        return amqp::scan_head(reading.head, whole).and_then([&](const std::optional<amqp::Head>& head) {
            if (!head) {
                return Result<>();
            }
            return label_of(*head).map([&](io::FileLabel label) {
                apply_layout(label, reading.origin);
                reading.message.draft.path = label.path;
                const Bytes sections = Bytes(std::move(reading.head)).slice(head->body_offset);
                const auto file = label.is_folder ? std::nullopt : consumer_->file_of(reading.message.id);
                file ? take_file(*file, std::move(label), sections) : write(label, sections);
            });
        });
    }

    [[nodiscard]] Result<io::FileLabel> label_of(const amqp::Head& head) const {
        const amqp::Value id = head.properties.field(amqp::property::message_id);
        return io::FileLabel::read(
            [&](std::string_view name) {
                const amqp::Value sent = head.application_properties.find(name);
                const bool binary = sent.type() == amqp::Type::binary;
                return io::SentProperty{binary ? sent.bytes() : sent.text().value_or(""), binary};
            },
            id.text().value_or(""), settings_.name_charset);
    }

    void apply_layout(io::FileLabel& label, std::string_view origin) {
        const WallTime landed = clock_.next(now().wall);
        label.modified = label.modified.value_or(landed);
        std::string time = format_time(landed);
        std::erase_if(time, [](char letter) { return letter == '-' || letter == ':' || letter == '.'; });
        const std::string local = format_time(now().wall + now().utc_offset);
        const config::LayoutFields fields{label.path, io::last_name(label.path), origin,
                                          std::string_view(local).substr(0, local.find('T')), time};
        label.path = io::safe_path(config::fill_layout(settings_.layout, fields).value());
    }

    // No later message is read meanwhile, so the order holds if the file has to be written after all. If the
    // message is given back meanwhile, tidy() removes its draft.
    void take_file(const broker::DeliveredFile& file, io::FileLabel label, const Bytes& sections) {
        reading_->taking_file = true;
        const store::Body body{reading_->message.size, file.checksum, static_cast<store::BodyId>(file.id)};
        auto job = [drafts = drafts_, label, body, file] {
            return drafts->take(label, body, file.shared, file.fresh);
        };
        worker.run(std::move(job), [this, turn = reading_->message.turn, label = std::move(label),
                                    sections](std::optional<Draft> draft) {
            if (!reading_ || reading_->message.turn != turn) {
                return;
            }
            reading_->taking_file = false;
            if (!draft) {
                return write(label, sections);
            }
            Taken message = std::exchange(reading_, std::nullopt)->message;
            message.draft = std::move(*draft);
            drafted(std::move(message));
        });
    }

    // `sections` are the bytes after the head that have been read so far.
    void write(const io::FileLabel& label, const Bytes& sections) {
        const auto pipe = reading_->pipe = std::make_shared<BodyPipe>(worker.waker());
        pipe->push(sections);
        Taken message = reading_->message;
        const std::uint64_t memory = std::min(message.size, BodyPipe::max_bytes);
        unwritten_bytes_ += memory;
        worker.run(
            [drafts = drafts_, label, pipe] { return drafts->write(label, [&] { return pipe->pull(); }); },
            [this, memory, message = std::move(message)](Result<Draft> draft) mutable {
                unwritten_bytes_ -= memory;
                if (!draft) {
                    return write_failed(message, draft.error());
                }
                message.draft = std::move(*draft);
                drafted(std::move(message));
            });
    }

    void drafted(Taken message) {
        if (message.turn > first_given_back_) {
            return give_back(message);
        }
        written_.push_back(std::move(message));
        sync();
    }

    // No more messages are taken until all are settled and the drafts without a note are removed.
    void give_back(const Taken& message) {
        first_given_back_ = std::min(first_given_back_, message.turn);
        settle(message, broker::Outcome::released);
        drop_work();
    }

    // Whether to dead-letter the message. Never for an event: dead-lettering it would raise another event,
    // without end.
    [[nodiscard]] bool is_its_own_fault(const Error& why) const {
        return why.code == Code::invalid && !holds_events(context.config, settings_.queue);
    }

    void write_failed(const Taken& message, const Error& why) {
        if (reading_ && reading_->message.id == message.id) {
            reading_.reset();
        }
        is_its_own_fault(why) ? reject(message, why) : hold_back(message, why);
    }

    // Code::unavailable is not a failure of the folder: the message was taken back, or must wait its turn.
    void hold_back(const Taken& message, const Error& why) {
        give_back(message);
        if (why.code != Code::unavailable) {
            pause(why);
        }
    }

    // Group commit of drafts. Jobs finish in order, so when this job finishes, `written_` holds exactly the
    // drafts that it has synced.
    void sync() {
        if (std::exchange(syncing_, true)) {
            return;
        }
        worker.run([drafts = drafts_] { return drafts->sync(); },
                   [this](const Result<>& synced) {
                       syncing_ = false;
                       std::vector<Taken> batch = std::exchange(written_, {});
                       context.gateway_api.write_state({clock_key(), Encoder().time(clock_.last()).take()});
                       for (const Taken& message : batch) {
                           synced ? context.gateway_api.write_state({message.key, message.draft.encode()})
                                  : give_back(message);
                       }
                       synced ? place_once_synced(std::move(batch)) : pause(synced.error());
                   });
    }

    void place_once_synced(std::vector<Taken> messages) {
        context.client_api.when_synced(weak_guard.guard([this, batch = std::move(messages)] {
            std::vector<Draft> placing;
            placing.reserve(batch.size());
            for (const Taken& message : batch) {
                placing.push_back(message.draft);
            }
            worker.run([drafts = drafts_, placing = std::move(placing)] { return drafts->place(placing); },
                       [this, batch](const std::vector<Result<bool>>& results) {
                           for (std::size_t index = 0; index < batch.size(); ++index) {
                               finish(batch[index], results[index]);
                           }
                       });
        }));
    }

    void finish(const Taken& message, const Result<bool>& placed) {
        if (!placed && !is_its_own_fault(placed.error())) {
            return hold_back(message, placed.error());
        }
        context.gateway_api.write_state({message.key, std::nullopt});
        if (!placed) {
            reject(message, placed.error());
            context.client_api.when_synced(weak_guard.guard([this, name = message.draft.name] {
                worker.run([drafts = drafts_, name] { return drafts->remove(name); }, [](const Result<>&) {});
            }));
        } else if (*placed) {
            settle(message, broker::Outcome::accepted);
            count_file(message.size);
        } else {
            give_back(message);
            if (!message.draft.recalled) {
                pause(Error::of(Code::failed, draft_taken_away(io::work_name_prefix)));
            }
        }
    }

    // A rejected dead letter would be delivered again at once, so it is settled as unwanted.
    void reject(const Taken& message, const Error& why) {
        report("folder.unplaced", message.draft.path, why.message);
        settle(message,
               settings_.queue == dead_letters_queue ? broker::Outcome::unwanted : broker::Outcome::rejected,
               why.reason());
    }

    void settle(const Taken& message, broker::Outcome outcome, const Reason& reason = {}) {
        consumer_->settle(message.id, outcome, reason);
        --taken_;
    }

    config::Inbox settings_;

    std::shared_ptr<Drafts> drafts_;  // used only by jobs on the worker
    io::PublishClock clock_;
    std::unique_ptr<broker::Consumer> consumer_;
    Tidiness tidiness_ = Tidiness::unknown;
    bool has_old_notes_ = false;  // there are notes of messages that the inbox does not hold now
    std::uint64_t taken_ = 0;     // messages taken and not yet settled
    std::uint64_t turns_ = 0;
    std::uint64_t first_given_back_ = unlimited;  // the turn of the first message returned to the queue
    std::optional<Reading> reading_;
    std::uint64_t unwritten_bytes_ = 0;
    std::vector<Taken> written_;
    bool syncing_ = false;
};

}  // namespace

std::unique_ptr<Folder> make_inbox(const GatewayContext& context, const std::shared_ptr<RealPaths>& paths,
                                   const config::Inbox& settings) {
    return std::make_unique<Inbox>(context, paths, settings);
}

}  // namespace ferry::node::folders
