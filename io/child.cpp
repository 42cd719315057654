// libuv's own spawning cannot tie a child's life to its parent's, so this forks by hand.
#include "io/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/lifeline.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "io/detail/socket.hpp"

namespace ferry::io {
namespace {

constexpr std::size_t max_line_bytes = 64 * kibibyte;
constexpr Duration orphaned_output_wait = 2s;  // a grandchild may hold the pipes open for ever

struct Pipe {
    bool open() {
        std::array<int, 2> ends{-1, -1};
        const bool made = ::pipe2(ends.data(), O_CLOEXEC) == 0;
        reader = Descriptor(ends[0]);
        writer = Descriptor(ends[1]);
        return made;
    }

    Descriptor reader;
    Descriptor writer;
};

struct ChildPipes {
    Pipe output;
    Pipe errors;
    Pipe failure;  // carries errno if the program cannot be run; exec closes it
};

// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void become_program(char* const* words, const ChildPipes& pipes, pid_t parent) {
    for (int number = 1; number < NSIG; ++number) {
        std::signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    ::setpgid(0, 0);
    if (::prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && ::getppid() == parent &&
        ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
        ::dup2(pipes.output.writer.get(), STDOUT_FILENO) >= 0 &&
        ::dup2(pipes.errors.writer.get(), STDERR_FILENO) >= 0) {
        ::execv(words[0], words);
    }
    const int error_number = errno;
    ::_exit(::write(pipes.failure.writer.get(), &error_number, sizeof(error_number)) > 0 ? 127 : 126);
}

// Signals are blocked across the fork, or the child could run the parent's handlers.
pid_t fork_program(std::vector<std::string>& words, const ChildPipes& pipes) {
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    const pid_t parent = ::getpid();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t id = ::fork();
    if (id == 0) {
        become_program(pointers.data(), pipes, parent);
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return id;
}

class ForkedChild final : public Child {
public:
    ForkedChild(Loop& loop, Handlers handlers)
        : loop_(loop),
          handlers_(std::move(handlers)),
          exit_signal_(loop, SIGCHLD, [this] { reap(); }),
          timer_(loop, [this] { report_exit(); }) {}
    ForkedChild(const ForkedChild&) = delete;
    ForkedChild& operator=(const ForkedChild&) = delete;

    ~ForkedChild() override {
        if (id_ > 0 && !exit_) {
            ::kill(id_, SIGKILL);
            ::waitpid(id_, nullptr, 0);
        }
    }

    // Zero, or errno.
    int launch(std::vector<std::string> words) {
        ChildPipes pipes;
        if (!pipes.output.open() || !pipes.errors.open() || !pipes.failure.open()) {
            return errno;
        }
        id_ = fork_program(words, pipes);
        if (id_ < 0) {
            return errno;
        }
        pipes.failure.writer = Descriptor();
        int error_number = 0;
        if (::read(pipes.failure.reader.get(), &error_number, sizeof(error_number)) > 0) {
            return error_number;
        }
        const int status = follow(outputs_[0], std::move(pipes.output.reader), handlers_.on_output_line);
        return -(status < 0 ? status
                            : follow(outputs_[1], std::move(pipes.errors.reader), handlers_.on_error_line));
    }

    [[nodiscard]] int id() const override { return id_; }

    void signal(int number) override {
        if (!exit_) {
            ::kill(id_, number);
        }
    }

private:
    using OnLine = std::function<void(std::string_view)>;

    struct Output {
        std::unique_ptr<Socket> pipe;
        std::string unfinished;
    };

    int follow(Output& output, Descriptor reader, const OnLine& on_line) {
        output.pipe = std::make_unique<Socket>(loop_, Socket::Kind::local);
        const int status = output.pipe->adopt(std::move(reader));
        output.pipe->start(
            {.on_data = [this, &output, &on_line](std::string_view bytes) { split(output, bytes, on_line); },
             .on_end =
                 [this, &output, &on_line](const Error&) {
                     split(output, output.unfinished.empty() ? "" : "\n", on_line);
                     output.pipe.reset();
                     report_exit_when_read();
                 }});
        return status;
    }

    // Lines are posted, so that a handler which destroys the child does not do it in the middle of this.
    void split(Output& output, std::string_view bytes, const OnLine& on_line) {
        for (const char byte : bytes) {
            if (on_line && (byte == '\n' || output.unfinished.size() == max_line_bytes)) {
                loop_.post(lifeline_.guard(
                    [on_line, line = std::exchange(output.unfinished, {})] { on_line(line); }));
            }
            if (on_line && byte != '\n') {
                output.unfinished += byte;
            }
        }
    }

    void reap() {
        int status = 0;
        if (!exit_ && ::waitpid(id_, &status, WNOHANG) == id_) {
            exit_ =
                WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)};
            timer_.start(orphaned_output_wait);
            report_exit_when_read();
        }
    }

    void report_exit_when_read() {
        if (exit_ && !outputs_[0].pipe && !outputs_[1].pipe) {
            report_exit();
        }
    }

    void report_exit() {
        timer_.stop();
        outputs_ = {};
        if (handlers_.on_exit) {
            loop_.post(lifeline_.guard([on_exit = handlers_.on_exit, how = *exit_] { on_exit(how); }));
        }
    }

    Loop& loop_;
    Handlers handlers_;
    Signal exit_signal_;
    Timer timer_;
    pid_t id_ = -1;
    std::array<Output, 2> outputs_;
    std::optional<Exit> exit_;
    Lifeline lifeline_;
};

}  // namespace

Result<std::unique_ptr<Child>> Child::start(Loop& loop, std::vector<std::string> words, Handlers handlers) {
    FERRY_ASSERT(!words.empty());
    const std::string program = words.front();
    auto child = std::make_unique<ForkedChild>(loop, std::move(handlers));
    if (const int error_number = child->launch(std::move(words)); error_number != 0) {
        return fail(Code::failed, "cannot run {}: {}", printable(program), system_reason(error_number));
    }
    return child;
}

}  // namespace ferry::io
