# find_package(dpreduce) gives dpreduce::headers. Compile and link with -fsycl.
if(NOT TARGET dpreduce::headers)
  get_filename_component(dpreduce_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../include" ABSOLUTE)
  add_library(dpreduce::headers INTERFACE IMPORTED)
  target_include_directories(dpreduce::headers INTERFACE "${dpreduce_INCLUDE_DIR}")
  target_compile_features(dpreduce::headers INTERFACE cxx_std_17)
endif()
