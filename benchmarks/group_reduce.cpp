// Times work-group reductions alone, and two ways to accumulate moments. Prints lines of JSON.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <dpreduce/operators/moments.hpp>
#include <dpreduce/work_group/reduce.hpp>
#include <random>
#include <utils/sycl_utils.hpp>  // dpctl 0.21
#include <vector>

namespace {

struct Minimum {
  using State = float;
  static constexpr const char* name = "NaN-aware min";

  static State load(float x) { return x; }
  static float finish(State least) { return least; }
  State operator()(State a, State b) const { return b < a || b != b ? b : a; }
};

/// The textbook state and merge.
struct Welford {
  struct State {
    float count, mean, m2;
  };
  static constexpr const char* name = "Welford";

  static State load(float x) { return {1, x, 0}; }
  static float finish(State state) { return state.m2 / state.count; }
  State operator()(State a, State b) const {
    const float count = a.count + b.count, delta = b.mean - a.mean, step = delta * b.count / count;
    return {count, a.mean + step, a.m2 + b.m2 + step * delta * a.count};
  }
};

enum class Method { local_tree, all_items, leader_only, commutative, serial, built_in };
constexpr const char* method_names[] = {"dpctl",       "all items", "leader only",
                                        "commutative", "serial",    "built-in"};

template <Method How, class Op, class State = typename Op::State>
State reduce(const sycl::nd_item<1>& item, State own, const sycl::local_accessor<State>& memory,
             dpreduce::GroupScratch<State>& scratch, dpreduce::ItemScratch<State>& item_scratch) {
  const auto group = item.get_group();
  if constexpr (How == Method::local_tree) {
    return dpctl::tensor::sycl_utils::custom_reduce_over_group(group, memory, own, Op());
  } else if constexpr (How == Method::all_items) {
    return dpreduce::all_reduce_over_group(item, own, Op(), scratch);
  } else if constexpr (How == Method::leader_only) {
    return dpreduce::reduce_over_group(item, own, Op(), scratch);
  } else if constexpr (How == Method::commutative) {
    return dpreduce::all_reduce_over_group(item, own, dpreduce::Commutative{Op()}, item_scratch);
  } else if constexpr (How == Method::built_in) {
    return sycl::reduce_over_group(group, own, sycl::minimum<>());  // Ignores NaN; takes no struct.
  } else {
    memory[item.get_local_id(0)] = own;
    sycl::group_barrier(group);
    for (size_t i = 1; group.leader() && i < item.get_local_range(0); ++i)
      own = Op()(own, memory[i]);
    sycl::group_barrier(group);
    return own;
  }
}

template <class Work>
double best_seconds(Work work) {
  double best = INFINITY;
  for (int i = 0; i < 6; ++i) {
    const auto start = std::chrono::steady_clock::now();
    work().wait();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

constexpr size_t elements = 1 << 24;

/// Throughput: every work-group reduces once. Latency: one work-group reduces many times in a row.
template <Method How, class Op>
void time_reduce(sycl::queue& queue, const float* x, float* results, size_t items) {
  const auto launch = [&](size_t groups, size_t repeats) {
    return queue.submit([&](sycl::handler& handler) {
      sycl::local_accessor<typename Op::State> memory(2 * items, handler);
      handler.parallel_for(sycl::nd_range<1>(groups * items, items), [=](sycl::nd_item<1> item) {
        dpreduce::GroupScratch<typename Op::State> scratch(&memory[0]);
        dpreduce::ItemScratch<typename Op::State> item_scratch(&memory[0]);
        for (size_t i = 0; i < repeats; ++i) {
          const auto own = Op::load(x[i * items + item.get_global_id(0)]);
          const auto all = reduce<How, Op>(item, own, memory, scratch, item_scratch);
          if (item.get_local_id(0) == 0) results[i + item.get_group(0)] = Op::finish(all);
        }
      });
    });
  };
  constexpr size_t repeats = 2000;
  const double latency = best_seconds([&] { return launch(1, repeats); }) / repeats;
  const double seconds = best_seconds([&] { return launch(elements / items, 1); });
  std::printf(
      R"({"operator": "%s", "items": %zu, "method": "%s", "seconds": %g, "latency": %g, "result": %g})"
      "\n",
      Op::name, items, method_names[int(How)], seconds, latency, results[1]);
}

/// The variance of everything. Each of a few sub-groups takes a long run, as on the CPU device.
template <bool Tiled>
void time_moments(sycl::queue& queue, const float* x, double exact) {
  using Moments = dpreduce::Moments<float>;
  constexpr size_t lanes = dpreduce::lanes;
  const size_t groups = 4 * queue.get_device().get_info<sycl::info::device::max_compute_units>();
  const size_t per_lane = elements / (groups * lanes) / dpreduce::tile_size * dpreduce::tile_size;
  auto* states = sycl::malloc_shared<Moments::State>(groups * lanes, queue);
  const double seconds = best_seconds([&] {
    return queue.parallel_for(
        sycl::nd_range<1>(groups * lanes, lanes),
        [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(lanes)]] {
          const float* own = x + item.get_group(0) * per_lane * lanes + item.get_local_id(0);
          Moments::State state{};
          for (size_t i = 0; i < per_lane; i += Tiled ? dpreduce::tile_size : 1) {
            if constexpr (Tiled) {
              dpreduce::Tile<float> tile;
              dpreduce::unrolled<dpreduce::tile_size>(
                  [&](int k) { tile[k] = own[(i + k) * lanes]; });
              state = Moments::combine(
                  state, Moments::fold(dpreduce::Leading{dpreduce::tile_size}, tile).state);
            } else {
              const float delta = own[i * lanes] - state.mean.high;
              state.mean.high += delta / ++state.count.high;
              state.m2.high += delta * (own[i * lanes] - state.mean.high);
            }
          }
          states[item.get_global_id(0)] = state;
        });
  });
  double mean = 0, variance = 0;
  const auto mean_of = [&](size_t i) {
    return std::ldexp(double(states[i].mean.high) + states[i].mean.low, states[i].exponent);
  };
  for (size_t i = 0; i < groups * lanes; ++i) mean += mean_of(i) / (groups * lanes);
  for (size_t i = 0; i < groups * lanes; ++i) {
    const double m2 = std::ldexp(double(states[i].m2.high), 2 * states[i].exponent);
    variance += (m2 / per_lane + std::pow(mean_of(i) - mean, 2)) / (groups * lanes);
  }
  std::printf(R"({"update": "%s", "mean": %.3g, "seconds": %g, "error": %g})"
              "\n",
              Tiled ? "tiled" : "textbook", mean, seconds, std::abs(variance / exact - 1));
  sycl::free(states, queue);
}

template <class Op, Method... Methods>
void time_methods(sycl::queue& queue, const float* x, float* results) {
  const size_t most = queue.get_device().get_info<sycl::info::device::max_work_group_size>();
  for (size_t items = 64; items <= std::min<size_t>(most, 1024); items *= 2) {
    (time_reduce<Methods, Op>(queue, x, results, items), ...);
  }
}

}  // namespace

int main() {
  using enum Method;
  sycl::queue queue;
  std::vector<float> host(elements);
  float* x = sycl::malloc_device<float>(elements, queue);
  float* results = sycl::malloc_shared<float>(elements / 64, queue);
  for (const float mean : {1e6f, 1e4f, 0.0f}) {
    std::mt19937 random;
    std::normal_distribution<float> normal(mean);
    double sum = 0, squares = 0;
    for (float& value : host) value = normal(random), sum += value;
    for (const float value : host) squares += std::pow(value - sum / elements, 2);
    queue.copy(host.data(), x, elements).wait();
    time_moments<false>(queue, x, squares / elements);
    time_moments<true>(queue, x, squares / elements);
  }
  time_methods<Minimum, local_tree, all_items, leader_only, commutative, serial, built_in>(queue, x,
                                                                                           results);
  time_methods<Welford, local_tree, all_items, leader_only, commutative, serial>(queue, x, results);
  sycl::free(x, queue);
  sycl::free(results, queue);
}
