#pragma once

#include "common/base/log.hpp"

namespace ferry::test {

class SilentLog final : public Log {
    void write(Level /*level*/, std::string_view /*line*/) override {}
};

}  // namespace ferry::test
