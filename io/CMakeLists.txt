find_package(OpenSSL 3.0 REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(libarchive REQUIRED IMPORTED_TARGET libarchive)

# What a client needs. It goes into libferry, so it makes no call that only Linux has.
set(portable connect.cpp host.cpp ip_address.cpp large_file.cpp loop.cpp random.cpp read_file.cpp tls.cpp
    detail/addresses.cpp detail/pem.cpp detail/socket.cpp detail/tls_context.cpp)
add_library(ferry_portable_io STATIC ${portable})
target_link_libraries(ferry_portable_io PUBLIC ferry_base PRIVATE PkgConfig::libuv OpenSSL::SSL Threads::Threads)
ferry_in_library(ferry_portable_io)

ferry_layer(io FOLDERS detail folder EXCEPT ${portable} USES portable_io
            HIDES PkgConfig::libuv PkgConfig::libarchive OpenSSL::SSL Threads::Threads)
