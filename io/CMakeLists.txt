find_package(OpenSSL 3.0 REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(libarchive REQUIRED IMPORTED_TARGET libarchive)

ferry_layer(io FOLDERS detail folder USES base
            HIDES PkgConfig::libuv PkgConfig::libarchive OpenSSL::SSL Threads::Threads)
