"""An operator's fold takes any choice of a tile's elements, and not only the leading ones."""

import numpy as np
import pytest

import dpreduce as dr
from dpreduce._diagnose.reference.reductions import assert_matches, random_data

from ..arrays import get, put

MASKED = """
#include <dpreduce/operators/extremes.hpp>
#include <dpreduce/operators/logsumexp.hpp>
#include <dpreduce/operators/moments.hpp>
#include <dpreduce/operators/product.hpp>
using namespace dpreduce;

template <int N>
struct Chosen {
  Tile<bool, N> mask;
  int count = 0;

  explicit Chosen(Tile<bool, N> mask) : mask(mask) {
    unrolled<N>([&](int k) { count += mask[k]; });
  }
  bool operator()(int k) const { return mask[k]; }
  template <class T, int Size>
  T first_of(const Tile<T, Size>& tile) const {
    T first{};
    unrolled<N>([&](int k) { first = mask[N - 1 - k] ? tile[N - 1 - k] : first; });
    return first;
  }
};

struct All {
  using Place = PlaceOfExtreme<float, End::least>;
  using Input = Inputs<Position, float, bool>;
  struct State {
    Place::State place;
    Product<float>::State product;
    LogSumExpState<float> exponentials;
    MomentsState<float> moments;
  };
  static constexpr bool commutative = true;

  static State identity() {
    return {Place::identity(), Product<float>::identity(), LogSumExp<float>::identity(), {}};
  }
  static State load(Index, float, bool) { return identity(); }  // Only `fold` can give the answer.
  template <int N>
  static Attempt<State> fold(Leading, Tile<Index, N> places, Tile<float, N> x, Tile<bool, N> mask) {
    const Chosen<N> chosen(mask);
    unrolled<N>([&](int k) { x[k] = mask[k] ? x[k] : 0; });
    return {{Place::fold(chosen, places, x).state, Product<float>::fold(chosen, x).state,
             LogSumExp<float>::fold(chosen, x).state, Moments<float>::fold(chosen, x).state}};
  }
  static State combine(State a, State b) {
    return {Place::combine(a.place, b.place), Product<float>::combine(a.product, b.product),
            LogSumExp<float>::combine(a.exponentials, b.exponentials),
            Moments<float>::combine(a.moments, b.moments)};
  }
  static auto finish(State all) {
    return std::tuple(all.place.position, Product<float>::finish(all.product),
                      LogSumExp<float>::finish(all.exponentials),
                      all.moments.m2.high / all.moments.count.high);
  }
};"""

COUNTING = """
struct Shortcut {
  using Input = dpreduce::Inputs<float>;
  using State = int;
  static constexpr bool commutative = true;

  static int identity() { return 0; }
  static int load(float) { return 0; }
  template <int N>
  static dpreduce::Attempt<int> fold(int count, const dpreduce::Tile<float, N>&) { return {count}; }
  static int combine(int a, int b) { return a + b; }
  static int finish(int count) { return count; }
};"""


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_built_in_operators_fold_scattered_elements(queue, share):
    host = random_data("prod", (4, 1001), "float32")
    mask = np.random.default_rng(0).random(host.shape) < share
    # The least of this row equals the zeros that stand in for absent elements.
    host[0, np.flatnonzero(mask[0])[-1]] = 0
    x = put(np.where(mask, host, np.nan), queue)
    place, *others = map(get, dr.Reduction.from_cpp(MASKED, "All")(x, put(mask, queue), axis=1))
    np.testing.assert_array_equal(place, np.where(mask, host, np.inf).argmin(1))
    for name, found in zip(("prod", "logsumexp", "var"), others, strict=True):
        for row, chosen, result in zip(host, mask, found, strict=True):
            assert_matches(np.asarray(result), name, row[chosen])


def test_a_fold_may_take_a_plain_count(queue):
    assert int(dr.Reduction.from_cpp(COUNTING, "Shortcut")(put(np.ones(1001), queue, "f4"))) == 1001
