# The client, which the command links too, and libferry: the same objects behind a C interface.
find_package(fmt REQUIRED)
find_package(OpenSSL 3.0 REQUIRED)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
add_library(ferry_client STATIC ${core_sources})
target_link_libraries(ferry_client PUBLIC ferry_base ferry_amqp ferry_client_io PRIVATE Threads::Threads)
target_compile_definitions(ferry_client PRIVATE FERRY_VERSION="${PROJECT_VERSION}")

file(GLOB abi_sources CONFIGURE_DEPENDS c_api/*.cpp)
add_library(ferry_abi OBJECT ${abi_sources})
target_link_libraries(ferry_abi PRIVATE ferry_client)
target_include_directories(ferry_abi PRIVATE include)
math(EXPR version_number
     "${PROJECT_VERSION_MAJOR} * 1000000 + ${PROJECT_VERSION_MINOR} * 1000 + ${PROJECT_VERSION_PATCH}")
target_compile_definitions(ferry_abi PRIVATE FERRY_BUILDING_LIBRARY FERRY_VERSION="${PROJECT_VERSION}"
                           FERRY_VERSION_NUMBER=${version_number})
ferry_in_library(ferry_client ferry_abi)
target_compile_options(ferry_client PRIVATE ${for_every_message})
target_compile_options(ferry_abi PRIVATE ${for_every_message})

set(objects ferry_abi ferry_client ferry_client_io ferry_amqp ferry_base)
list(TRANSFORM objects REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
add_library(ferry_shared SHARED ${objects})
add_library(ferry_static STATIC ${objects})
foreach(library ferry_shared ferry_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME ferry LINKER_LANGUAGE CXX
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                          ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${library} PRIVATE ${proton_library} PkgConfig::libuv PkgConfig::xxhash OpenSSL::SSL
                          fmt::fmt Threads::Threads)
endforeach()
target_compile_definitions(ferry_static INTERFACE FERRY_STATIC)

if(WIN32)
    add_subdirectory(com)
    # The names of 32-bit stdcall functions are exported bare, as VB6 and PowerBuilder declare them.
    set_target_properties(ferry_shared PROPERTIES PREFIX "")
    target_sources(ferry_shared PRIVATE $<TARGET_OBJECTS:ferry_com> com/exports.def)
    target_link_libraries(ferry_shared PRIVATE ntdll crypt32)
    target_link_options(ferry_shared PRIVATE LINKER:--add-stdcall-alias,--enable-stdcall-fixup)
    return()
endif()

# The 1 is the interface's, which only grows. A connection's thread may outlive a dlclose(), hence nodelete.
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/libferry.map)
set_target_properties(ferry_shared PROPERTIES SOVERSION 1 VERSION 1.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH}
                      LINK_DEPENDS ${symbols})
target_link_options(ferry_shared PRIVATE LINKER:--version-script=${symbols} LINKER:-z,nodelete LINKER:--as-needed)
