#include "node/broker/client/upload.hpp"

namespace ferry::broker {

void Upload::append(Bytes part, const std::function<void()>& wake) {
    size_ += part.size();
    if (size_ == part.size() && size_ <= store::max_inline_bytes) {
        only_part_ = std::move(part);
        return;
    }
    if (!writer_) {
        writer_ = std::make_unique<store::BodyWriter>(*database_, wake);
    }
    for (const Bytes& bytes : {std::exchange(only_part_, {}), part}) {
        head_.append(bytes.view());
        writer_->append(bytes);
    }
}

void Upload::adopt(const store::Body& body, std::string_view start) {
    size_ = body.size;
    writer_ = store::BodyWriter::adopt(*database_, body);
    head_.append(start);
}

void Upload::finish() {
    if (writer_) {
        writer_->finish();
    }
}

void Upload::discard() {
    only_part_ = {};
    writer_.reset();
}

void Upload::fill(queue::Message& message) {
    message.body = writer_ ? writer_->synced() : store::Body::of(std::exchange(only_part_, {}));
    if (writer_) {
        message.head = message.body.file ? head_.take() : Bytes();
        head_ = {};
    }
}

void Upload::hand_over() {
    if (writer_ && writer_->synced().file && database_->is_referenced(*writer_->synced().file)) {
        writer_->hand_over();
    }
}

}  // namespace ferry::broker
