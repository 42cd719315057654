// Spooling of a message that an application is sending: a small body stays in memory, and a large body is
// streamed to a file. Destroying the upload removes the file, unless a stored message now owns it.
#pragma once

#include <functional>
#include <memory>

#include "queue/head_capture.hpp"
#include "queue/message.hpp"

namespace ferry::broker {

class Upload {
public:
    explicit Upload(store::Database& database) : database_(&database) {}

    // `wake` runs after each disk operation.
    void append(Bytes part, const std::function<void()>& wake);
    // In place of append(): a file that is whole and synced.
    void adopt(const store::Body& body, std::string_view start);
    void finish();
    // Frees the bytes of a refused message.
    void discard();

    [[nodiscard]] std::uint64_t size() const { return size_; }
    [[nodiscard]] std::uint64_t unwritten_bytes() const { return writer_ ? writer_->unwritten_bytes() : 0; }
    [[nodiscard]] std::optional<Error> error() const { return writer_ ? writer_->error() : std::nullopt; }
    // After finish(): whether the whole body is ready to be committed.
    [[nodiscard]] bool synced() const { return !writer_ || writer_->done(); }

    // Once it is synced: sets the message's body and head.
    void fill(queue::Message& message);
    // Call after the message is put. Gives up the file if any stored copy refers to it.
    void hand_over();

private:
    store::Database* database_;
    std::uint64_t size_ = 0;
    Bytes only_part_;
    std::unique_ptr<store::BodyWriter> writer_;
    queue::HeadCapture head_;
};

}  // namespace ferry::broker
