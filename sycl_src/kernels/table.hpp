// The words that the tables of built-in kernels are written in.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/device/entry_points.hpp>

using namespace dpreduce;

// NumPy's names, so that one word gives a kernel both its type and its name.
using int8 = std::int8_t;
using int16 = std::int16_t;
using int32 = std::int32_t;
using int64 = std::int64_t;
using uint8 = std::uint8_t;
using uint16 = std::uint16_t;
using uint32 = std::uint32_t;
using uint64 = std::uint64_t;
using float16 = ShortFloat;
using float32 = float;
using float64 = double;
using complex64 = Complex<float>;
using complex128 = Complex<double>;

#define JOIN_EXPANDED(first, second) first##_##second
#define JOIN(first, second) JOIN_EXPANDED(first, second)

#define NARROW_INTEGERS(Row) Row(int8) Row(int16) Row(int32) Row(uint8) Row(uint16) Row(uint32)
#define INTEGERS(Row) NARROW_INTEGERS(Row) Row(int64) Row(uint64)

#define POINTERS (void* x, void* first, void* second), (x, first, second)

/// The kernels of an operator whose partial states another row's merge kernel takes.
#define SHARING_MERGE(operation, types, ...) \
  DPREDUCE_FIRST_KERNELS(operation, types, (__VA_ARGS__), POINTERS)

/// All kernels of an operator.
#define KERNELS(operation, types, ...)         \
  SHARING_MERGE(operation, types, __VA_ARGS__) \
  MERGE(operation, types, __VA_ARGS__)

#define MERGE(operation, types, ...) \
  DPREDUCE_MERGE_KERNEL(operation, types, (__VA_ARGS__), POINTERS)
