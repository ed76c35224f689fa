cmake_minimum_required(VERSION 3.26)
project(dpreduce LANGUAGES CXX)

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# The extension. dpctl is imported before it, so its library is already loaded and needs no path.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('dpctl').submodule_search_locations[0])"
  OUTPUT_VARIABLE dpctl_folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
pybind11_add_module(launcher NO_EXTRAS sycl_src/extension/launcher.cpp)
target_compile_features(launcher PRIVATE cxx_std_17)
target_compile_options(launcher PRIVATE -Wall -Wextra)
target_include_directories(launcher SYSTEM PRIVATE "${dpctl_folder}/include")
target_link_libraries(launcher PRIVATE "${dpctl_folder}/libDPCTLSyclInterface.so")

# The OpenCL layer. The headers come with dpctl's SYCL runtime, and link to nothing.
find_path(opencl_headers CL/cl_layer.h HINTS "${dpctl_folder}/../../../../include" REQUIRED)
add_library(dpreduce_in_order MODULE sycl_src/extension/cpu_layer/layer.cpp)
target_compile_features(dpreduce_in_order PRIVATE cxx_std_20)
target_compile_options(dpreduce_in_order PRIVATE -Wall)
target_include_directories(dpreduce_in_order SYSTEM PRIVATE "${opencl_headers}")

install(TARGETS launcher dpreduce_in_order DESTINATION dpreduce/_runtime)

# The kernels: one compiler run for each source file and variant, so that they run in parallel.
function(add_kernels source)
  foreach(variant IN LISTS ARGN)
    set(folder "${CMAKE_BINARY_DIR}/kernels/${source}_${variant}")
    add_custom_command(
      OUTPUT "${folder}.stamp"
      COMMAND "${Python_EXECUTABLE}" -m tools.build_kernels ${source}.cpp ${variant} "${folder}"
      COMMAND "${CMAKE_COMMAND}" -E touch "${folder}.stamp"
      DEPENDS tools/build_kernels.py dpreduce/_compile/compiler.py dpreduce/_compile/compile.cpp
              dpreduce/_compile/packing.py
      WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
      DEPFILE "${folder}.d"
      COMMENT "Compiling the kernels of ${source}: ${variant}"
      VERBATIM)
    add_custom_target(${source}_${variant} ALL DEPENDS "${folder}.stamp")
    install(DIRECTORY "${folder}/" DESTINATION dpreduce/kernels)
  endforeach()
endfunction()

add_kernels(moments all)
add_kernels(gaps moments weighted norm vecdot average mean sum extreme prod count places logsumexp)
add_kernels(logsumexp all)
add_kernels(mean all)
add_kernels(extremes min max minmax argmin argmax)
add_kernels(sum all)
add_kernels(prod all)
add_kernels(count_nonzero all)
add_kernels(copy all)
add_kernels(limits all)
add_kernels(group_norm float16 float32 float64)
add_kernels(group_norm_backward float16 float32 float64)

install(DIRECTORY sycl_src/include sycl_src/cmake DESTINATION dpreduce)
