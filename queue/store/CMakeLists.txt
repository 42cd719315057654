pkg_check_modules(lmdb REQUIRED IMPORTED_TARGET lmdb)

ferry_layer(store USES base HIDES PkgConfig::lmdb Threads::Threads)
