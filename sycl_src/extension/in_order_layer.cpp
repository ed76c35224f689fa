// An OpenCL layer that has Intel's CPU driver run every queue in order.
//
// That driver's out-of-order queues are not safe for threads: two waits for one queue can return
// early or crash, and waits for two queues can deadlock. dpctl's default queue is of that kind, and
// the waits are dpnp's, so nothing above the driver can keep them apart. Running in order is one of
// the schedules that such a queue allows, and dpnp chains its kernels in any case.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

namespace {

const cl_icd_dispatch* below;

bool is_intels_cpu_driver(cl_device_id device) {
  cl_device_type type = 0;
  cl_platform_id platform = nullptr;
  char vendor[256] = {};
  below->clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  if (!(type & CL_DEVICE_TYPE_CPU)) return false;
  below->clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, nullptr);
  below->clGetPlatformInfo(platform, CL_PLATFORM_VENDOR, sizeof vendor, vendor, nullptr);
  return std::string_view(vendor).starts_with("Intel");
}

cl_command_queue create_queue(cl_context context, cl_device_id device,
                              const cl_queue_properties* properties, cl_int* error) {
  if (!properties || !is_intels_cpu_driver(device)) {
    return below->clCreateCommandQueueWithProperties(context, device, properties, error);
  }
  std::vector<cl_queue_properties> in_order;
  for (const cl_queue_properties* pair = properties; *pair; pair += 2) {
    cl_queue_properties value = pair[1];
    // A queue that kernels submit to has to be out of order.
    if (*pair == CL_QUEUE_PROPERTIES && !(value & CL_QUEUE_ON_DEVICE)) {
      value &= ~CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    }
    in_order.insert(in_order.end(), {*pair, value});
  }
  in_order.push_back(0);
  return below->clCreateCommandQueueWithProperties(context, device, in_order.data(), error);
}

/// The loader passes the calls that are null here straight on.
const cl_icd_dispatch overrides{.clCreateCommandQueueWithProperties = create_queue};

}  // namespace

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
