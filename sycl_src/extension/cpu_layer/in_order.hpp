// Has Intel's CPU driver run every queue in order.
//
// That driver's out-of-order queues are not safe for threads: two waits for one queue can return
// early or crash, and waits for two queues can deadlock. dpctl's default queue is of that kind, and
// the waits are dpnp's, so nothing above the driver can keep them apart. Running in order is one of
// the schedules that such a queue allows, and dpnp chains its kernels in any case.
#pragma once

#include <string_view>
#include <vector>

#include "below.hpp"

inline bool is_intels_cpu_driver(cl_device_id device) {
  cl_device_type type = 0;
  cl_platform_id platform = nullptr;
  char vendor[256] = {};
  below->clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr);
  if (!(type & CL_DEVICE_TYPE_CPU)) return false;
  below->clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, nullptr);
  below->clGetPlatformInfo(platform, CL_PLATFORM_VENDOR, sizeof vendor, vendor, nullptr);
  return std::string_view(vendor).starts_with("Intel");
}

inline cl_command_queue create_queue(cl_context context, cl_device_id device,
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
