#include "queue/store/records.hpp"

#include <lmdb.h>

#include <cerrno>

#include "base/text.hpp"
#include "base/units.hpp"

namespace ferry::store {
namespace {

MDB_val value_of(std::string_view bytes) {
    return {bytes.size(), const_cast<char*>(bytes.data())};
}

std::string_view view_of(const MDB_val& value) {
    return {static_cast<const char*>(value.mv_data), value.mv_size};
}

}  // namespace

Records::~Records() {
    if (cursor_ != nullptr) {
        mdb_cursor_close(cursor_);
    }
    mdb_txn_abort(reader_);
    mdb_env_close(environment_);
}

tl::unexpected<Error> Records::failure(std::string_view action, int status) const {
    return fail(Code::failed, "cannot {} {}: {}", action, printable(path_), mdb_strerror(status));
}

// No flag here weakens a commit: each of LMDB's faster modes can lose or corrupt one.
int Records::map(std::size_t bytes) {
    mdb_env_close(std::exchange(environment_, nullptr));
    int status = mdb_env_create(&environment_);
    if (status == 0) {
        status = mdb_env_set_mapsize(environment_, bytes);
    }
    return status != 0 ? status : mdb_env_open(environment_, path_.c_str(), MDB_NOSUBDIR | MDB_NOTLS, 0600);
}

Result<> Records::open() {
    // The map is only address space, and cannot grow safely later: take the largest that is granted.
    int status = ENOMEM;
    for (std::size_t bytes = 4096 * gibibyte; status == ENOMEM && bytes >= gibibyte; bytes /= 4) {
        status = map(bytes);
    }
    // A killed process may have left its last commit in the page cache only.
    status = status != 0 ? status : mdb_env_sync(environment_, 1);
    status = status != 0 ? status : mdb_txn_begin(environment_, nullptr, MDB_RDONLY, &reader_);
    status = status != 0 ? status : mdb_dbi_open(reader_, nullptr, 0, &table_);
    status = status != 0 ? status : mdb_cursor_open(reader_, table_, &cursor_);
    if (status != 0) {
        return failure("open", status);
    }
    mdb_txn_reset(reader_);
    return {};
}

Result<std::optional<Record>> Records::seek(std::string_view from, std::string_view to) {
    MDB_val key = value_of(from);
    MDB_val value{};
    int status = mdb_txn_renew(reader_);
    status = status != 0 ? status : mdb_cursor_renew(reader_, cursor_);
    status = status != 0 ? status : mdb_cursor_get(cursor_, &key, &value, MDB_SET_RANGE);
    std::optional<Record> record;
    if (status == 0 && view_of(key) < to) {
        record = Record{std::string(view_of(key)), Bytes(std::string(view_of(value)))};
    }
    mdb_txn_reset(reader_);
    if (status != 0 && status != MDB_NOTFOUND) {
        return failure("read", status);
    }
    return record;
}

Result<> Records::commit(const Changes& changes) {
    // A backup that was killed leaves its reader behind, and no page would ever be reused.
    mdb_reader_check(environment_, nullptr);
    MDB_txn* transaction = nullptr;
    int status = mdb_txn_begin(environment_, nullptr, 0, &transaction);
    for (auto change = changes.begin(); status == 0 && change != changes.end(); ++change) {
        MDB_val key = value_of(change->first);
        if (change->second) {
            MDB_val value = value_of(change->second->view());
            status = mdb_put(transaction, table_, &key, &value, 0);
        } else {
            status = mdb_del(transaction, table_, &key, nullptr);
            status = status == MDB_NOTFOUND ? 0 : status;
        }
    }
    if (status != 0) {
        mdb_txn_abort(transaction);
        return failure("write", status);
    }
    status = mdb_txn_commit(transaction);
    return status == 0 ? Result<>() : failure("commit to", status);
}

}  // namespace ferry::store
