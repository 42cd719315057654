# Against an installed Ferry:  cmake -B build && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(ferry_examples LANGUAGES CXX)

find_package(ferry 0.1 REQUIRED)

foreach(example messaging booking)
    add_executable(${example} ${example}.cpp)
    target_link_libraries(${example} PRIVATE ferry::ferry)
endforeach()
