#include "node/broker/excerpt.hpp"

#include "base/lifeline.hpp"

namespace ferry::broker {

Excerpt::Excerpt(store::Journal& journal, const store::Body& body, std::uint64_t bytes,
                 std::function<void(Result<Bytes>)> done)
    : wanted_bytes_(std::min(bytes, body.size)),
      done_(std::move(done)),
      reading_(journal.context(), [this] { read_on(); }),
      reader_(journal, body, [this] { reading_.soon(); }) {
    reading_.soon();
}

// If the message is received meanwhile, its file goes and the read fails. That is no sign of damage.
void Excerpt::read_on() {
    while (read_.size() < wanted_bytes_) {
        const Result<Bytes> more = reader_.read(read_.size());
        if (!more) {
            call_copy(done_, fail(Code::unavailable, "the message has left its queue, or cannot be read: {}",
                                  more.error().message));
            return;
        }
        if (more->size() == 0) {
            return;
        }
        read_ += more->view();
    }
    call_copy(done_, Bytes(std::move(read_)));
}

}  // namespace ferry::broker
