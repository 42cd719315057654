#include "tools/messaging/recv_program.hpp"

#include "common/io/os/environment.hpp"
#include "common/io/os/path.hpp"
#include "node/common/message_environment.hpp"
#include "tools/cli/language.hpp"
#include "tools/messaging/message_json.hpp"

namespace ferry::tools {
namespace {

const ReasonCode<2> exec_cannot_run{"exec-cannot-run",
                                    "cannot run {program}: {cause}; the message stays in the queue",
                                    "无法运行 {program}：{cause}；消息仍留在队列中"};
const ReasonCode<2> exec_exited_badly{
    "exec-exited-badly", "the program exited with code {status}, so message {id} is not acknowledged",
    "程序的退出码为 {status}，因此未确认消息 {id}"};
const ReasonCode<2> exec_was_killed{
    "exec-was-killed", "the program was killed by signal {signal}, so message {id} is not acknowledged",
    "程序被信号 {signal} 终止，因此未确认消息 {id}"};
const ReasonCode<1> exec_left_failures{
    "exec-left-failures",
    "the program failed for {count} of the messages; each is in its queue, or is a dead letter",
    "程序处理 {count} 条消息时失败；它们仍在队列中，或已成为死信"};

constexpr Duration heartbeat_check_interval = 100ms;
constexpr std::size_t max_remembered_failures = 10'000;

Result<io::File> body_as_file(const io::Pull& body) {
    const std::string folder = io::temporary_folder();
    Result<io::File> file = io::or_failure(io::File::open_temporary(folder), "make a file in", folder);
    while (file) {
        const Result<std::string_view> piece = body();
        if (piece && piece->empty()) {
            break;
        }
        const Result<> written = piece.and_then([&](std::string_view bytes) {
            return io::or_failure(file->write(bytes), "write a file in", folder);
        });
        if (!written) {
            return fail(written.error());
        }
    }
    return file;
}

}  // namespace

RecvProgram::RecvProgram(std::vector<std::string> words, const std::string& node_file,
                         client::Connection& connection, client::Receiver& receiver)
    : words_(std::move(words)),
      environment_(io::whole_environment()),
      connection_(connection),
      receiver_(receiver) {
    environment_["FERRY_CONFIG"] = io::absolute_path(node_file);
}

Result<bool> RecvProgram::deliver(const client::Received& message, const io::Pull& body) {
    const node::DeliveryFacts facts{std::string(message.annotation(amqp::origin_annotation)),
                                    std::string(message.annotation(amqp::topic_annotation)),
                                    message.head.header().delivery_count > 0};
    const Result<io::Exit> exit = node::put_in_environment(message.head, facts, environment_)
                                      .and_then([&] { return body_as_file(body); })
                                      .and_then([&](const io::File& input) { return run(input); });
    if (!exit) {
        return fail(exit.error());
    }
    const std::string id = id_text(message);
    // A program that was asked to end may exit with 0 before its work is done.
    const bool succeeded = exit->signal == 0 && exit->code == 0 && !asked_to_end_;
    if (succeeded) {
        receiver_.accept(message.number);
        if (!id.empty()) {
            failed_ids_.erase(id);
        }
    } else if (exit->code == node::exit_code_for_later || io::interrupted()) {
        receiver_.postpone(message.number);
    } else {
        warn_of(exit->signal > 0 ? exec_was_killed(exit->signal, quote(id))
                                 : exec_exited_badly(exit->code, quote(id)));
        receiver_.put_back(message.number);
        if (failed_ids_.size() < max_remembered_failures) {
            failed_ids_.insert(id);
        }
    }
    static_cast<void>(connection_.poll());  // the outcome leaves now; the next call reports a lost connection
    return succeeded;
}

// A run that has begun may end, even if the connection is lost. An interrupt is passed on to it.
Result<io::Exit> RecvProgram::run(const io::File& input) {
    std::optional<io::Exit> exit;
    const auto child = io::Child::confine(loop_, words_,
                                          {.folder = io::absolute_path("."),
                                           .environment = environment_,
                                           .input = &input,
                                           .on_exit = [&](const io::Exit& how) { exit = how; }});
    while (child && !loop_.run_until([&] { return exit.has_value(); }, heartbeat_check_interval)) {
        static_cast<void>(connection_.poll());
        if (io::interrupted() && !std::exchange(asked_to_end_, true)) {
            (*child)->signal(io::SignalKind::terminate);
        }
    }
    if (!child || exit->start_error) {
        return fail(Code::failed,
                    exec_cannot_run(quote(words_.front()), child ? *exit->start_error : child.error()));
    }
    return *exit;
}

Result<> RecvProgram::conclude() const {
    return failed_ids_.empty() ? Result<>() : fail(Code::failed, exec_left_failures(failed_ids_.size()));
}

}  // namespace ferry::tools
