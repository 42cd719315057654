add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -fstack-protector-strong)
# g++ 12 reports overlapping copies inside std::string that cannot happen (GCC bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# clang 19 reports that libstdc++ 12's own stable_sort calls a deprecated function.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
if(FERRY_SELF_CONTAINED)
    include_directories(SYSTEM ${FERRY_PREFIX}/include)
    add_compile_definitions(PROTON_DECLARE_STATIC CURL_STATICLIB LIBARCHIVE_STATIC YAML_CPP_STATIC_DEFINE BOOST_URL_STATIC_LINK)
endif()
if(WIN32)
    add_compile_definitions(_WIN32_WINNT=0x0A00 NTDDI_VERSION=0x0A000003 WIN32_LEAN_AND_MEAN NOGDI UNICODE)
    add_compile_options(-Wa,-mbig-obj)
    add_link_options(-fstack-protector-strong LINKER:--dynamicbase,--nxcompat)
endif()

# ferry_sources(VARIABLE): the .cpp files in this folder and below it, but for subfolders with a CMakeLists.txt.
function(ferry_sources variable)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS *.cpp)
    file(GLOB others */CMakeLists.txt)
    foreach(other ${others})
        cmake_path(GET other PARENT_PATH folder)
        file(GLOB_RECURSE theirs ${folder}/*.cpp)
        list(REMOVE_ITEM found ${theirs})
    endforeach()
    set(${variable} ${found} PARENT_SCOPE)
endfunction()

# ferry_layer(NAME [EXCEPT file...] [USES layer...] [HIDES library...]): the library ferry_NAME.
# What it USES is passed on to its own users; what it HIDES is seen by this layer alone.
function(ferry_layer name)
    cmake_parse_arguments(layer "" "" "EXCEPT;USES;HIDES" ${ARGN})
    ferry_sources(sources)
    list(TRANSFORM layer_EXCEPT PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
    list(REMOVE_ITEM sources ${layer_EXCEPT})
    add_library(ferry_${name} STATIC ${sources})
    list(TRANSFORM layer_USES PREPEND ferry_)
    target_include_directories(ferry_${name} PUBLIC ${PROJECT_SOURCE_DIR})
    target_link_libraries(ferry_${name} PUBLIC ${layer_USES} PRIVATE ${layer_HIDES})
endfunction()

# ferry_in_library(TARGET...): their objects also go into libferry, which exports none of their symbols.
function(ferry_in_library)
    set_target_properties(${ARGN} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                          VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# For the code that every message passes through. Where files are joined, g++ reaches its usual limit on inlining
# early, and then calls even the smallest functions.
# A call into a shared library is cheaper without the PLT. On AMD's processors, `rep stos` is slow for a struct.
set(for_every_message $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=150> $<$<PLATFORM_ID:Linux>:-fno-plt>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    list(APPEND for_every_message $<$<CONFIG:Release>:-mstringop-strategy=libcall>)
endif()
