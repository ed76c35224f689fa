// What lies under the layer: the next one, or the drivers.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

inline const cl_icd_dispatch* below;
