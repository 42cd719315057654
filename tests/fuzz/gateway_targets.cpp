// What the gateways read: HL7 over MLLP, HTTP requests, and the archives and names of sent files.
#include <algorithm>

#include "common/base/text.hpp"
#include "common/io/folder/archive.hpp"
#include "common/io/folder/names.hpp"
#include "common/io/folder/tree.hpp"
#include "node/gateway/http/authentication.hpp"
#include "node/gateway/http/content.hpp"
#include "node/gateway/http/message_response.hpp"
#include "node/gateway/http/parser.hpp"
#include "node/gateway/http/routes.hpp"
#include "node/gateway/http/tus/upload_record.hpp"
#include "node/gateway/mllp/acknowledgement.hpp"
#include "node/gateway/mllp/correlator.hpp"
#include "node/gateway/mllp/framing.hpp"
#include "node/gateway/mllp/splitter.hpp"
#include "tests/fuzz/scratch.hpp"
#include "tests/fuzz/targets.hpp"

namespace ferry::fuzz {
namespace {

namespace fs = std::filesystem;

// Messages lie in order within their frame, and an answer is one frame, whatever the message held.
bool take_mllp(std::string_view input) {
    using namespace node::mllp;
    Deframer deframer;
    Splitter splitter(100);
    std::string content;
    for (Result<Deframer::Piece> piece; !input.empty() && (piece = deframer.take(input));) {
        splitter.add(piece->bytes);
        content += piece->bytes;
    }
    bool is_taken = splitter.finish().has_value() && !splitter.is_blank();
    const std::vector<Acknowledgement> answers = read_acknowledgements(content, "utf-8");
    Correlator correlator(true);
    std::uint64_t end = 0;
    std::string written;
    for (const MessageSpan& message : splitter.messages()) {
        FERRY_ASSERT(end <= message.begin && message.begin < message.end && message.end <= content.size());
        end = message.end;
        std::string sent;
        LineEndFilter(message).append(sent,
                                      std::string_view(content).substr(message.begin, end - message.begin));
        FERRY_ASSERT(sent.starts_with(message.msh));
        const Result<Header> read = Header::read(message.msh, content.size() % 2 == 0 ? "" : "gb18030");
        is_taken = is_taken && read.has_value();
        const Header header = read.value_or(Header::undecoded(message.msh));
        static_cast<void>(header.properties());
        static_cast<void>(correlator.needs_new_connection(header));
        if (!answers.empty() &&
            correlator.match(answers[0], &header).kind == Correlator::Match::Kind::current) {
            correlator.record(header, answers[0]);
        }
        written += acknowledge(header, fail(Error{Code::full, "满|^~\\&\r"}), {});
    }
    const std::string answer =
        framed(response_batch(splitter.file_header(), splitter.batch_header(), written, 1, {}));
    FERRY_ASSERT(check_frameable(answer.substr(1, answer.size() - 3)).has_value());
    return is_taken;
}

void read_http_headers(const node::http::Request& request) {
    using namespace node::http;
    const std::string proxy = "192.0.2.7:50312";
    const std::string client = client_address(request, proxy, {"192.0.2.0/24"});
    FERRY_ASSERT(client.ends_with(proxy) && client == printable(client));
    FERRY_ASSERT(parse_range(request.header("range"), 100).value_or(ByteRange()).end <= 100);
    static_cast<void>(find_route(request));
    static_cast<void>(read_credentials(request));
    static_cast<void>(check_same_site(request));
    static_cast<void>(check_not_rebound(request, "127.0.0.1:50312"));
    static_cast<void>(check_content_headers(request));
    static_cast<void>(refuse_unless_whole_message(request));
    static_cast<void>(DigestCheck::start(request));
    static_cast<void>(
        UploadRecord{.query = request.query, .metadata = request.header("upload-metadata")}.head({}));
}

bool take_http(std::string_view input) {
    node::http::RequestParser parser;
    if (!parser.take_head(input).value_or(false)) {
        return false;
    }
    read_http_headers(parser.request());
    while (!parser.done() && !parser.take_body(input).value_or("").empty()) {
    }
    return parser.done();
}

// Nothing lands outside its folder, and nothing but files and folders.
bool take_unit(std::string_view input) {
    const Scratch scratch;
    fs::create_directories(scratch.path + "/a/b");
    io::SyncBatch syncs;
    const auto pull = [&]() -> Result<std::string_view> { return std::exchange(input, {}); };
    const Result<> unpacked =
        io::unpack_folder(pull, io::open_root(scratch.path + "/a/b").value().get(), "", syncs);
    std::error_code too_deep;
    for (fs::recursive_directory_iterator entry(scratch.path), end; entry != end; entry.increment(too_deep)) {
        const std::string path = io::Path(entry->path()).string().substr(scratch.path.size());
        FERRY_ASSERT((path == "/a" || path == "/a/b" || path.starts_with("/a/b/")) &&
                     !entry->is_symlink(too_deep));
    }
    return unpacked.has_value();
}

std::string sample_unit() {
    const Scratch scratch;
    scratch.write("a/结果.txt", "HGB 135");
    const auto source = io::pack_folder(io::open_root(scratch.path).value(), "", "").value();
    std::string bytes;
    while (!source->done()) {
        bytes += source->read().value().view();
    }
    return bytes;
}

// The properties of a sent file, one on each line. Its path never leaves the inbox, or names a work file.
bool take_file_label(std::string_view input) {
    std::vector<std::string_view> lines = split(input, '\n');
    lines.resize(4);
    const std::map<std::string_view, std::string_view> sent{{io::filepath_property, lines[0]},
                                                            {io::filename_property, lines[1]},
                                                            {io::filetime_property, lines[2]},
                                                            {io::filetype_property, lines[3]}};
    const auto label = io::FileLabel::read(
        [&](std::string_view name) { return io::SentProperty{sent.at(name), !is_utf8(sent.at(name))}; }, "id",
        "gb18030");
    if (!label) {
        return false;
    }
    for (const std::string_view name : split(label->path, '/')) {
        FERRY_ASSERT(!name.empty() && name != "." && name != ".." && !name.starts_with(io::work_name_prefix));
        const std::string on_windows = io::name_for_windows(name);
        FERRY_ASSERT(on_windows.find_first_of("\\:*?\"<>|") == std::string::npos &&
                     !on_windows.ends_with('.') && !on_windows.ends_with(' '));
    }
    return true;
}

}  // namespace

std::vector<Target> gateway_targets() {
    return {
        {"mllp",
         take_mllp,
         {"\vMSH|^~\\&|LIS|医院|EHR|P|20300131||ORU^R01|42|P|2.5|||AL|NE||UNICODE "
          "UTF-8\rMSA|AE|7|a\\F\\b\r\x1c\r",
          "\x02\v\xef\xbb\xbf\nBHS|^~\\&|LIS\nMSH|^~\\&|||||||ORU|1\nPID|1\n\nMSH|^~\\&|||||||ORU|"
          "2\r\nBTS|2\x1c\r"}},
        {"http",
         take_http,
         {"POST /v1/messages/q%40a?key=1 HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: "
          "chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
          "POST /v1/uploads/q?priority=9&ttl=1h HTTP/1.1\r\nHost: localhost:1\r\nOrigin: "
          "http://localhost:1\r\n"
          "Authorization: Basic YTpi\r\nX-Forwarded-For: 10.0.0.1, 192.0.2.8\r\nRange: bytes=1-5\r\n"
          "Upload-Metadata: filename YS50eHQ=,filetype dGV4dC9wbGFpbg==\r\nContent-Type: text/plain\r\n"
          "Content-MD5: ndTkYSaMgDT1yFZOFVxnpg==\r\nContent-Digest: sha-256=:YQ==:\r\nContent-Length: "
          "1\r\n\r\nx"}},
        {"unit", take_unit, {sample_unit()}},
        {"file-label",
         take_file_label,
         {"ward/../CON/REPORT~1.txt.\nb\n2030-01-31T08:00:00.123456789Z\nfolder", "\n\xbd\xe1\xb9\xfb.txt"}}};
}

}  // namespace ferry::fuzz
