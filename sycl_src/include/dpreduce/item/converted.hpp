// An input whose dtype a switch gives, so that one kernel serves all that convert to its own.
#pragma once

#include <dpreduce/core/basics.hpp>
#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/switches.hpp>

namespace dpreduce {

/// The real dtypes, by rising size.
enum class Storage {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  float16,
  bfloat16,
  int32,
  uint32,
  float32,
  int64,
  uint64,
  float64
};
DPREDUCE_SWITCH(Storage, first_storage)
DPREDUCE_SWITCH(Storage, second_storage)

/// As an input: array `Number` of the call, whose elements the operator gets as T. As a value: a
/// place in that array, which acts like a pointer.
template <class T, int Number>
class Converted {
 public:
  Converted() = default;
  explicit Converted(const void* array, Index offset = 0) : array_(array), offset_(offset) {}

  static int itemsize() {
    return 1 << ((storage() >= Storage::int16) + (storage() >= Storage::int32) +
                 (storage() >= Storage::int64));
  }

  Converted operator+(Index more) const { return Converted(array_, offset_ + more); }

  T operator[](Index k) const {
    return convert<1>([&]<class Bits>(Bits) { return Tile<Bits, 1>{as<Bits>()[k]}; })[0];
  }

  /// This place, if each element takes `size` Units.
  template <class Unit>
  const Unit* as(int size = 1) const {
    return static_cast<const Unit*>(array_) + offset_ * size;
  }

  /// `load(Bits())` brings a tile of unsigned integers as wide as the elements. The choices are
  /// made once for the tile, which keeps the module small.
  template <int N, class Load>
  static Tile<T, N> convert(Load load) {
    using enum Storage;
    if (itemsize() == 1) {
      const auto bits = load(std::uint8_t());
      if (storage() == boolean) return decode<bool>(bits);
      return storage() == int8 ? decode<std::int8_t>(bits) : decode<std::uint8_t>(bits);
    }
    if (itemsize() == 2) {
      const auto bits = load(std::uint16_t());
      if constexpr (std::is_floating_point_v<T>) {
        if (storage() == float16) return decode<sycl::half>(bits);
        if (storage() == bfloat16) return decode<BFloat16>(bits);
      }
      return storage() == int16 ? decode<std::int16_t>(bits) : decode<std::uint16_t>(bits);
    }
    if (itemsize() == 4) return decode_wide<std::int32_t, float, int32>(load(std::uint32_t()));
    return decode_wide<std::int64_t, double, int64>(load(std::uint64_t()));
  }

 private:
  const void* array_;
  Index offset_;

  static Storage storage() { return Number == 0 ? first_storage() : second_storage(); }

  template <class Element, class Bits, int N>
  static Tile<T, N> decode(const Tile<Bits, N>& bits) {
    Tile<T, N> values;
    unrolled<N>([&](int k) {
      if constexpr (std::is_same_v<Element, bool>) {
        values[k] = bits[k] != 0;
      } else {
        values[k] = Working<Element>(sycl::bit_cast<Element>(bits[k]));
      }
    });
    return values;
  }

  /// No plan narrows a real number, so a float32 kernel never touches a double.
  template <class Signed, class Real, Storage IfSigned, class Bits, int N>
  static Tile<T, N> decode_wide(const Tile<Bits, N>& bits) {
    if constexpr (std::is_floating_point_v<T> && sizeof(Real) <= sizeof(T)) {
      if (storage() == Storage::float32 || storage() == Storage::float64) return decode<Real>(bits);
    }
    return storage() == IfSigned ? decode<Signed>(bits) : decode<Bits>(bits);
  }
};

template <class T>
inline constexpr bool is_converted = false;
template <class T, int Number>
inline constexpr bool is_converted<Converted<T, Number>> = true;

}  // namespace dpreduce
