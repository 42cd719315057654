// The `ferry` command.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "tools/commands.hpp"

namespace {

// A closed standard stream would lend its number to the next socket or file, and message bodies would be
// printed into that. Its stand-in is opened the wrong way round, so that using it still fails.
void occupy_closed_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(stream, F_GETFD) < 0) {
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

}  // namespace

int main(int argc, char** argv) {
    using namespace ferry::tools;
    occupy_closed_streams();
    // A closed pipe or socket is then an error from write(), which gets a sentence, not a silent death.
    std::signal(SIGPIPE, SIG_IGN);
    const Command ferry{
        .name = "ferry",
        .summary = "Ferry carries messages and files between sites, exactly once and in order",
        .examples = {"ferry site run site.yaml", "ferry -c hospital-a/node.yaml send results@centre hello",
                     "ferry -c centre/node.yaml recv results --count 1", "ferry send --help"},
        .subcommands = {
            // Setting up.
            check_command(),
            site_command(),
            cert_command(),
            passwd_command(),

            // Running a node.
            run_command(),
            stop_command(),

            // Sending and receiving.
            send_command(),
            recv_command(),

            // Looking inside.
            status_command(),
            link_command(),
            route_command(),
        }};
    return run_command_line(ferry, argc, argv);
}
