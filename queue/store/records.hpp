// The LMDB file. One thread reads and another commits; no transaction outlives a call, because an
// open reader would stop LMDB from reusing pages.
#pragma once

#include <memory>
#include <string>

#include "queue/store/store.hpp"

struct MDB_env;
struct MDB_txn;
struct MDB_cursor;

namespace ferry::store {

class Records {
public:
    explicit Records(std::string path) : path_(std::move(path)) {}
    Records(const Records&) = delete;
    Records& operator=(const Records&) = delete;
    ~Records();

    Result<> open();
    Result<std::optional<Record>> seek(std::string_view from, std::string_view to);
    Result<> commit(const Changes& changes);

private:
    int map(std::size_t bytes);
    [[nodiscard]] tl::unexpected<Error> failure(std::string_view action, int status) const;

    std::string path_;
    MDB_env* environment_ = nullptr;
    MDB_txn* reader_ = nullptr;
    MDB_cursor* cursor_ = nullptr;
    unsigned int table_ = 0;
};

}  // namespace ferry::store
