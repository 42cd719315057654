find_package(OpenSSL 3.0 REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)

if(WIN32)
    set(half windows)
    file(GLOB other_half RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} posix/*.cpp)
    set(system_libraries ntdll crypt32)
else()
    set(half posix)
    file(GLOB other_half RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} windows/*.cpp)
    set(system_libraries "")
endif()

# What a client needs. It goes into libferry too.
set(for_clients crypto/message_digest.cpp crypto/random.cpp net/connect.cpp net/ip_address.cpp net/loop.cpp net/tls.cpp os/environment.cpp
    os/file.cpp os/files.cpp os/large_file.cpp os/process_info.cpp os/system_cause.cpp os/thread_pool.cpp
    detail/addresses.cpp detail/pem.cpp detail/socket.cpp detail/tls_context.cpp
    ${half}/clock.cpp ${half}/descriptor.cpp ${half}/file.cpp ${half}/path.cpp ${half}/socket_calls.cpp)
if(WIN32)
    list(APPEND for_clients windows/handles.cpp windows/security.cpp)
endif()
add_library(ferry_client_io STATIC ${for_clients})
target_link_libraries(ferry_client_io PUBLIC ferry_base
                      PRIVATE PkgConfig::libuv OpenSSL::SSL Threads::Threads ${system_libraries})
ferry_in_library(ferry_client_io)
if(FERRY_LIBRARY_ONLY)
    return()
endif()

pkg_check_modules(libarchive REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl)
find_library(cctz_library cctz REQUIRED)
ferry_layer(io EXCEPT ${for_clients} ${other_half} USES client_io
            HIDES PkgConfig::libuv PkgConfig::libarchive PkgConfig::libcurl ${cctz_library} OpenSSL::SSL Threads::Threads)
if(WIN32)
    target_link_libraries(ferry_io PRIVATE winmm)
endif()
if(FERRY_SELF_CONTAINED)
    find_library(iconv_library ferry_iconv REQUIRED)
    target_link_libraries(ferry_io PRIVATE ${iconv_library})
endif()
