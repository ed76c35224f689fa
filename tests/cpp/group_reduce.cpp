// Checks reduce_over_group against a sequential fold, on every device, as a C++17 user would call
// it.
#include <algorithm>
#include <array>
#include <cstdio>
#include <dpreduce/work_group/reduce.hpp>
#include <string_view>
#include <vector>

namespace {

using std::uint32_t;

/// Products do not commute. With determinant 1, no factor is ever lost to wrap-around.
struct Matrix {
  uint32_t a, b, c, d;

  static Matrix of(uint32_t seed) { return {1, seed, seed ^ 5, seed * (seed ^ 5) + 1}; }
  Matrix operator*(Matrix m) const {
    return {a * m.a + b * m.c, a * m.b + b * m.d, c * m.a + d * m.c, c * m.b + d * m.d};
  }
  bool operator==(Matrix m) const { return a == m.a && b == m.b && c == m.c && d == m.d; }
};

/// Three bytes, and no default constructor.
struct Bytes {
  std::uint8_t first, last, sum;

  Bytes(int first, int last, int sum) : first(first), last(last), sum(sum) {}
  static Bytes of(uint32_t seed) { return Bytes(seed, seed >> 8, seed >> 3); }
  Bytes operator*(Bytes b) const { return Bytes(first, b.last, sum + b.sum); }
  bool operator==(Bytes b) const { return first == b.first && last == b.last && sum == b.sum; }
};

/// Fields of mixed widths, with padding between them.
struct Padded {
  char first;
  std::uint64_t sum;
  float peak;

  static Padded of(uint32_t seed) {
    return {char(seed), std::uint64_t(seed) << 20, float(seed % 999)};
  }
  Padded operator*(Padded p) const { return {first, sum + p.sum, std::max(peak, p.peak)}; }
  bool operator==(Padded p) const { return first == p.first && sum == p.sum && peak == p.peak; }
};

/// Unlike the others it commutes. A value that is taken twice, or not at all, changes the product.
struct Odd {
  uint32_t value;

  static Odd of(uint32_t seed) { return {seed | 1}; }
  Odd operator*(Odd other) const { return {value * other.value}; }
  bool operator==(Odd other) const { return value == other.value; }
};

/// Several reductions follow each other on one scratch buffer, with no barrier of the caller's.
constexpr int rounds = 5;
constexpr bool for_all_items(int round) { return round == 2 || round == 3; }

uint32_t seed_of(uint32_t round, uint32_t item) { return (round * 4099 + item + 1) * 2654435761u; }

int passed = 0, failed = 0;
bool starve_scratch = false;  // To show that the sanitizer is awake.

void record(bool right, const char* what, int sub_group, size_t items, uint32_t valid) {
  ++(right ? passed : failed);
  if (!right)
    std::printf("%s: sub-groups of %d, %zu items, %u valid\n", what, sub_group, items, valid);
}

/// Work-group g has g valid items, so one launch covers every count.
template <int SubGroup, class T>
void check_every_count(sycl::queue& queue, size_t items) {
  constexpr bool commutes = std::is_same_v<T, Odd>;
  using Scratch = std::conditional_t<commutes, dpreduce::ItemScratch<T>, dpreduce::GroupScratch<T>>;
  using Combine =
      std::conditional_t<commutes, dpreduce::Commutative<std::multiplies<>>, std::multiplies<>>;
  const size_t groups = items + 2;
  T* results = sycl::malloc_shared<T>(groups * rounds * items, queue);
  queue
      .submit([&](sycl::handler& handler) {
        const size_t slots = Scratch::size(commutes ? items : (items + SubGroup - 1) / SubGroup);
        sycl::local_accessor<T> memory(starve_scratch ? slots / 2 : slots, handler);
        const sycl::nd_range<1> range(groups * items, items);
        handler.parallel_for(
            range, [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(SubGroup)]] {
              const uint32_t group = item.get_group_linear_id(), i = item.get_local_linear_id();
              const uint32_t valid = group > items ? dpreduce::all_items : group;
              Scratch scratch(&memory[0]);
              for (int round = 0; round < rounds; ++round) {
                const T own = T::of(seed_of(round, i));
                results[(group * rounds + round) * items + i] =
                    for_all_items(round)
                        ? dpreduce::all_reduce_over_group(item, own, Combine(), scratch, valid)
                        : dpreduce::reduce_over_group(item, own, Combine(), scratch, valid);
              }
            });
      })
      .wait_and_throw();

  for (int round = 0; round < rounds; ++round) {
    T expected = T::of(seed_of(round, 0));
    for (size_t valid = 0; valid < groups; ++valid) {
      if (valid > 1 && valid <= items) expected = expected * T::of(seed_of(round, valid - 1));
      const T* found = results + (valid * rounds + round) * items;
      const size_t holders = for_all_items(round) ? items : 1;
      record(size_t(std::count(found, found + holders, expected)) == holders,
             for_all_items(round) ? "all items" : "leader", SubGroup, items, valid);
    }
  }
  sycl::free(results, queue);
}

/// Work-group g has a one in item g, and zeros in the others.
template <int SubGroup>
void check_a_single_one(sycl::queue& queue, size_t items) {
  float* results = sycl::malloc_shared<float>(2 * items, queue);
  queue
      .submit([&](sycl::handler& handler) {
        sycl::local_accessor<float> memory(
            dpreduce::GroupScratch<float>::size(items / SubGroup + 1), handler);
        const sycl::nd_range<1> range(items * items, items);
        handler.parallel_for(
            range, [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(SubGroup)]] {
              const size_t group = item.get_group(0);
              const float own = item.get_local_id(0) == group;
              dpreduce::GroupScratch<float> scratch(&memory[0]);
              const float sum =
                  dpreduce::reduce_over_group(item, own, sycl::plus<float>(), scratch);
              const float max =
                  dpreduce::reduce_over_group(item, own, sycl::maximum<float>(), scratch);
              if (item.get_local_id(0) == 0) results[group] = sum, results[items + group] = max;
            });
      })
      .wait_and_throw();
  record(size_t(std::count(results, results + 2 * items, 1.0f)) == 2 * items, "a single one",
         SubGroup, items, items);
  sycl::free(results, queue);
}

template <int SubGroup>
void check_sub_group_size(sycl::queue& queue) {
  const auto sizes = queue.get_device().get_info<sycl::info::device::sub_group_sizes>();
  if (std::count(sizes.begin(), sizes.end(), SubGroup) == 0) return;
  const size_t most = queue.get_device().get_info<sycl::info::device::max_work_group_size>();
  for (const size_t items : {1, 2, 7, 8, 9, 16, 31, 33, 64, 65, 100, 257, 512, 1000, 1024}) {
    if (items > most) break;
    check_every_count<SubGroup, Matrix>(queue, items);
    check_every_count<SubGroup, Odd>(queue, items);
    check_a_single_one<SubGroup>(queue, items);
    if (items > 300) continue;
    check_every_count<SubGroup, Bytes>(queue, items);
    check_every_count<SubGroup, Padded>(queue, items);
  }
}

}  // namespace

int main(int count, char** arguments) {
  starve_scratch = count > 1 && std::string_view(arguments[1]) == "--starve-scratch";
  for (const sycl::device& device : sycl::device::get_devices()) {
    if (!device.is_cpu() && !device.is_gpu()) continue;
    sycl::queue queue(device);
    check_sub_group_size<8>(queue);
    check_sub_group_size<16>(queue);
    check_sub_group_size<32>(queue);
  }
  std::printf("%d right, %d wrong\n", passed, failed);
  return failed > 0 || passed == 0;
}
