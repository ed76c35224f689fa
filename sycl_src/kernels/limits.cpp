// Yardsticks for benchmarks: the plainest kernels that move the same bytes as the real ones.
#include <dpreduce/core/kernel.hpp>

using namespace dpreduce;

struct Share {
  Index count;
  Index per_sub_group;

  /// Calls `each(k, i)` on this item's words i: eight at a time where it can, numbered by k.
  template <class Each>
  void for_each(const Item& item, Each each) const {
    const sycl::sub_group sub_group = item.get_sub_group();
    const Index number =
        item.group * sub_group.get_group_linear_range() + sub_group.get_group_linear_id();
    const int lane = sub_group.get_local_linear_id();
    auto [first, end] = Range{0, count}.part(number, per_sub_group);
    for (; first + 8 * lanes <= end; first += 8 * lanes) {
      unrolled<8>([&](int k) { each(k, first + k * lanes + lane); });
    }
    for (; first < end; first += lanes) {
      if (first + lane < end) each(0, first + lane);
    }
  }
};

DPREDUCE_KERNEL(plain_copy, Share, (const int* from, int* to),
                { arguments.for_each(item, [&](int, Index i) { to[i] = from[i]; }); })

DPREDUCE_KERNEL(plain_read, Share, (const unsigned* from, unsigned* to), {
  unsigned sums[8] = {};
  arguments.for_each(item, [&](int k, Index i) { sums[k] += from[i]; });
  unrolled<7>([&](int k) { sums[7] += sums[k]; });
  if (sums[7] == 0x9e3779b9) *to = 0;  // Keeps the loads alive.
})

DPREDUCE_KERNEL(atomic_sum, Share, (const int* from, int* to), {
  sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device> sum(*to);
  arguments.for_each(item, [&](int, Index i) { sum += from[i]; });
})
