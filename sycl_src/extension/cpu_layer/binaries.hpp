// Lets dpreduce keep the machine code that the CPU driver makes of a module.
//
// GPU drivers have such a cache of their own. This one takes a quarter of a second for each kernel
// in each process, and dpctl has no call that takes or gives a driver's binary.
#pragma once

#include <string_view>

#include "below.hpp"

/// What this thread last made from a module. It is valid while the caller holds the kernel.
inline thread_local cl_program last_program;

/// A module that is an ELF file is such a binary, for a context with one device.
inline cl_program create_program(cl_context context, const void* module, size_t size,
                                 cl_int* error) {
  if (!module || !std::string_view(static_cast<const char*>(module), size).starts_with("\177ELF")) {
    return last_program = below->clCreateProgramWithIL(context, module, size, error);
  }
  cl_device_id device = nullptr;
  below->clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, nullptr);
  const auto* binary = static_cast<const unsigned char*>(module);
  return below->clCreateProgramWithBinary(context, 1, &device, &size, &binary, nullptr, error);
}

/// The size of that program's binary, which is also copied to `binary` unless that is null. It is
/// zero if the layer is not in use.
extern "C" [[gnu::used]] inline size_t dpreduce_last_binary(unsigned char* binary) {
  size_t size = 0;
  if (!last_program) return size;
  below->clGetProgramInfo(last_program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  if (binary)
    below->clGetProgramInfo(last_program, CL_PROGRAM_BINARIES, sizeof binary, &binary, nullptr);
  return size;
}
