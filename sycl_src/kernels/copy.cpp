// A copy between any strides is a reduction over no axis. Only the size of an element matters.
#include "table.hpp"

template <class T>
struct Copy {
  using Input = Inputs<T>;
  using State = Words<T>;
  static constexpr bool commutative = true;

  static State identity() { return {}; }
  static State load(T x) { return to_words(x); }
  static State combine(State a, State b) {
    unrolled<word_count<T>>([&](int i) { a[i] |= b[i]; });
    return a;
  }
  static T finish(State bits) { return from_words<T>(bits); }
};

struct Wide {
  uint64 halves[2];
};

#define ROW(bits, T) \
  DPREDUCE_REDUCTION_KERNEL(copy_items_##bits, ByItems, (Copy<T>), (void* x, void* y), (x, y))

ROW(8bit, uint8)
ROW(16bit, uint16)
ROW(32bit, uint32)
ROW(64bit, uint64)
ROW(128bit, Wide)
