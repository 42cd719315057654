// The parsers of short texts, which people type or which come in a request's header.
#include <algorithm>
#include <array>

#include "client/core/target.hpp"
#include "common/amqp/typed_text.hpp"
#include "common/base/sql_parameters.hpp"
#include "common/base/topic.hpp"
#include "common/base/units.hpp"
#include "common/io/crypto/password.hpp"
#include "common/io/crypto/revocation.hpp"
#include "common/io/net/ip_address.hpp"
#include "node/broker/trace/day_parser.hpp"
#include "node/gateway/http/encodings.hpp"
#include "node/gateway/program/calendar.hpp"
#include "node/gateway/program/output_text.hpp"
#include "node/logs/search.hpp"
#include "tests/fuzz/targets.hpp"

namespace ferry::fuzz {
namespace {

const Now sample_now{.wall = WallTime(std::chrono::sys_days(std::chrono::year(2030) / 1 / 31))};

bool take_quantity(std::string_view text) {
    const Result<std::uint64_t> count = parse_count(text);
    FERRY_ASSERT(!count || parse_count(format_count(*count)).value() == *count);
    const Result<Duration> span = parse_duration(text);
    FERRY_ASSERT(!span || (*span >= Duration::zero() && *span <= max_duration));
    static_cast<void>(node::http::parse_digits(text));
    const std::array taken{parse_size(text).has_value(), parse_rate(text).has_value(),
                           amqp::encode_number_text(text).has_value(),
                           amqp::encode_boolean_text(text).has_value()};
    return count || span || std::ranges::count(taken, true) > 0;
}

bool take_day(std::string_view text) {
    using namespace broker::trace;
    const Result<Day> day = parse_day(text, sample_now);
    FERRY_ASSERT(!day || parse_day(format_day(*day), sample_now).value() == *day);
    return day.has_value();
}

bool take_cron(std::string_view text) {
    Result<config::Calendar> calendar = config::parse_cron(text);
    if (calendar) {
        calendar->zone = "Europe/Berlin";
        const std::optional<WallTime> next = calendar->next_after(sample_now.wall);
        FERRY_ASSERT(next && *next > sample_now.wall);
    }
    return calendar.has_value();
}

// "PATTERN NAME". The trie and the two comparisons must agree.
bool take_topic(std::string_view text) {
    const std::string_view pattern = text.substr(0, text.find(' '));
    const std::string_view name = text.substr(std::min(pattern.size() + 1, text.size()));
    if (!check_topic_pattern(pattern) || !check_topic_name(name)) {
        return false;
    }
    TopicIndex index;
    index.add(pattern, "holder");
    const bool matches = !index.holders(name).empty();
    FERRY_ASSERT(matches == topic_covers(pattern, name) && matches == topics_overlap(pattern, name));
    return true;
}

bool take_text(std::string_view text) {
    const SqlWithParameters sql = find_sql_parameters(text);
    FERRY_ASSERT(!sql.names.empty() || sql.text == text);
    const std::string shown = node::output_text(text).text;
    FERRY_ASSERT(is_utf8(shown) && shown.find('\x1b') == std::string::npos);
    const Result<std::string> decoded = node::http::percent_decode(text);
    FERRY_ASSERT(!decoded ||
                 node::http::percent_decode(node::http::percent_encode(*decoded)).value() == *decoded);
    const std::array taken{take_quantity(text),
                           take_day(text),
                           take_cron(text),
                           take_topic(text),
                           !sql.names.empty(),
                           decoded.value_or(std::string(text)) != text,
                           io::IpNetwork::parse(text).has_value(),
                           client::parse_url(text).has_value(),
                           node::LogCursor::parse(text).has_value(),
                           io::check_password_hash(text).has_value(),
                           io::parse_serial(std::string(text)).has_value()};
    return std::ranges::count(taken, true) > 0;
}

}  // namespace

std::vector<Target> text_targets() {
    return {{"texts",
             take_text,
             {"1,000", "1.5 GiB", "8Mbit/s", "1h30m", "-4.5e1", "true", "2030年1月31日", "2030/1/31",
              "*/15 2-4 1,15 jan-jun mon", "@daily", "adt.#.*.ward adt.admit.a.ward",
              "SELECT ':a', b::text /* :c */ WHERE d = :名 -- :e", "a%41%E5%8F%B7", "2001:db8::/32",
              "amqps://[::1]:5671", "0a:1B", fmt::format("pbkdf2-sha256.600000.{:0<32}.{:0<64}", "", "")}}};
}

}  // namespace ferry::fuzz
