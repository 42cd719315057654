// Text in another character set, to and from UTF-8, through iconv. Nothing is replaced or dropped: what
// cannot be converted is an error that names its place.
#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace ferry::io {

// That this system can convert it both ways. Names are iconv's: gb18030, gbk, big5, iso-8859-1, utf-8.
[[nodiscard]] Result<> check_charset(std::string_view charset);

// Both are safe on any thread, and fail with Code::invalid. An error holds none of the text.
[[nodiscard]] Result<std::string> to_utf8(std::string_view charset, std::string_view bytes);
[[nodiscard]] Result<std::string> from_utf8(std::string_view charset, std::string_view text);

}  // namespace ferry::io
