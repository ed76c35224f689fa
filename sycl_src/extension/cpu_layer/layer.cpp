// An OpenCL layer that mends Intel's CPU driver.
#include <algorithm>
#include <cstring>

#include "binaries.hpp"
#include "in_order.hpp"

/// The loader passes the calls that are null here straight on.
static const cl_icd_dispatch overrides{.clCreateCommandQueueWithProperties = create_queue,
                                       .clCreateProgramWithIL = create_program};

extern "C" {

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void* value, size_t* size) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION || (value && room < sizeof version)) return CL_INVALID_VALUE;
  if (value) std::memcpy(value, &version, sizeof version);
  if (size) *size = sizeof version;
  return CL_SUCCESS;
}

/// The entry point for the loaders of oneAPI 2025 and of ocl-icd.
cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* target, cl_uint* own_entries,
                   const cl_icd_dispatch** own) {
  below = target;
  *own_entries = std::min<cl_uint>(entries, sizeof overrides / sizeof(void*));
  *own = &overrides;
  return CL_SUCCESS;
}

/// The entry point for the loader of oneAPI 2026, which skips a layer without it.
cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch* target,
                                 cl_uint* own_entries, const cl_icd_dispatch** own,
                                 const cl_properties*) {
  return clInitLayer(entries, target, own_entries, own);
}

}  // extern "C"
