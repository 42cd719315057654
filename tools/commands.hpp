// The commands of `ferry`. Each is defined in the file named after it, and listed in main.cpp.
#pragma once

#include "tools/command.hpp"

namespace ferry::tools {

// Setting up.
Command check_command();
Command site_command();

// Running a node.

// Sending and receiving.
Command send_command();
Command recv_command();

// Looking inside.

}  // namespace ferry::tools
