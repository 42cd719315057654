// Reference-counted immutable byte buffer: cheap to copy and to slice, and safe to pass to another thread.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace ferry {

// Memory that a read or a cipher fills, and that then becomes Bytes. Unlike a string, it is not zeroed first.
class Buffer {
public:
    explicit Buffer(std::size_t size)
        : owner_(std::make_shared_for_overwrite<char[]>(size)),  // NOLINT(*-avoid-c-arrays)
          span_(owner_.get(), size) {}

    [[nodiscard]] std::span<char> span() const { return span_; }

private:
    friend class Bytes;
    std::shared_ptr<char[]> owner_;  // NOLINT(*-avoid-c-arrays)
    std::span<char> span_;
};

class Bytes {
public:
    Bytes() = default;
    explicit Bytes(std::string text) : Bytes(std::make_shared<const std::string>(std::move(text))) {}
    // If the buffer is only partly filled, take a slice at once.
    explicit Bytes(Buffer buffer)
        : view_(buffer.span_.data(), buffer.span_.size()),
          capacity_(buffer.span_.size()),
          owner_(std::move(buffer.owner_)) {}

    [[nodiscard]] std::string_view view() const { return view_; }
    [[nodiscard]] std::string copy() const { return std::string(view_); }
    [[nodiscard]] std::size_t size() const { return view_.size(); }
    [[nodiscard]] bool empty() const { return view_.empty(); }

    // A slice keeps the whole buffer alive. `offset` is at most size().
    [[nodiscard]] Bytes slice(std::size_t offset, std::size_t length = std::string_view::npos) const {
        Bytes part = *this;
        part.view_ = view_.substr(offset, length);
        return part;
    }

    // Returns `part`, which must be a view into these bytes, as a slice that shares the buffer.
    [[nodiscard]] Bytes share(std::string_view part) const {
        return part.empty() ? Bytes() : slice(part.data() - view_.data(), part.size());
    }

    // The memory that this slice keeps alive, apart from what `other` keeps alive too.
    [[nodiscard]] std::size_t retained_bytes(const Bytes& other) const {
        return owner_ == nullptr || owner_ == other.owner_ ? 0 : capacity_;
    }

private:
    explicit Bytes(std::shared_ptr<const std::string> text)
        : view_(*text), capacity_(text->capacity()), owner_(std::move(text)) {}

    std::string_view view_;
    std::size_t capacity_ = 0;
    std::shared_ptr<const void> owner_;
};

}  // namespace ferry
