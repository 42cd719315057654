find_package(OpenSSL 3.0 REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)

ferry_layer(io FOLDERS detail USES base HIDES PkgConfig::libuv OpenSSL::SSL Threads::Threads)
