cmake_minimum_required(VERSION 3.20)
project(group_reduce LANGUAGES CXX)

find_package(dpreduce REQUIRED)

add_executable(decimal decimal.cpp)
target_link_libraries(decimal PRIVATE dpreduce::headers)
target_compile_options(decimal PRIVATE -fsycl)
target_link_options(decimal PRIVATE -fsycl)
