// Count, mean and sum of squared deviations, accurate at any length, mean and magnitude.
#pragma once

#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/two_part.hpp>
#include <dpreduce/operator.hpp>
#include <functional>

namespace dpreduce {

/// The moments of data / 2^exponent.
///
/// The exponent keeps squares from overflowing or underflowing. Where the data are not all finite,
/// the moments are not either, and the exponent's place holds the bits of the data's sum: an
/// infinity or NaN. Those bits are far outside the range of exponents.
template <class Real>
struct MomentsState {
  TwoPart<Real> count;
  TwoPart<Real> mean;
  TwoPart<Real> m2;
  Bits<Real> exponent;

  /// A NaN loses its payload, which could look like a small negative exponent.
  static Bits<Real> in_place_of_exponent(Real sum) {
    return sycl::bit_cast<Bits<Real>>(sum) & -(Bits<Real>(1) << (fraction_bits<Real> - 1));
  }

  bool is_all_finite() const {
    return exponent >= -exponent_limit<Real> && exponent <= exponent_limit<Real>;
  }
  bool is_all_zeros() const { return mean.high == 0 && m2.high == 0; }
  int finite_exponent() const { return is_all_finite() ? exponent : 0; }
  Real sum_of_non_finite() const { return is_all_finite() ? 0 : sycl::bit_cast<Real>(exponent); }

  Real unscaled_mean() const {
    const Real finite = times_power_of_two(mean.high, finite_exponent());
    return is_all_finite() ? finite : sum_of_non_finite();
  }

  /// Moves the exponent up towards `target`, as far as one multiplication reaches.
  void approach(Bits<Real> target) {
    const int rise = std::min<Bits<Real>>(target - exponent, exponent_limit<Real>);
    const Real factor = power_of_two<Real>(-rise);
    mean = mean.scaled(factor);
    m2 = m2.scaled(factor).scaled(factor);
    exponent += rise;
  }
};

/// The moments of one item's tiles, as sums of deviations from a pivot that follows their mean.
///
/// An element costs three instructions. Every tile takes the same steps, unless it is far larger
/// than all before it, so no kind of data is much slower than another.
template <class T, class Real>
class MomentsTally {
 public:
  /// The squares of float16 and of narrow integers are always in range.
  static bool needs_scale() { return has_range_of<T, Real>() || sizeof(T) > sizeof(Real); }

  template <int N>
  void add(const auto&, bool is_first, Presence auto present, const Tile<T, N>& tile) {
    if constexpr (std::is_same_v<decltype(present), Leading>) {
      add_tile(is_first, present, tile);
    } else {
      add_tile(is_first, Weights<N>(present), tile);
    }
  }

  Attempt<MomentsState<Real>> result() const {
    const Real shift = quick_divide(excess_, count_ > 0 ? count_ : 1);
    const Real m2 = sycl::fma(-excess_, shift, squares_.high) + squares_.low;
    // Zeros fit any exponent. They get the one that ordinary data have, which spares aligning.
    const bool is_zeros = (pivot_ == 0) & (squares_.high == 0);
    const int exponent = needs_scale() && !is_zeros ? exponent_in(scale_) : 0;
    const bool all_finite = std::is_integral_v<T> || is_finite(excess_);
    return {{Parts::of(count_), Parts::of(pivot_).plus(shift), Parts::of(m2),
             all_finite ? exponent : MomentsState<Real>::in_place_of_exponent(excess_)}};
  }

 private:
  using Parts = TwoPart<Real>;

  Real scale_ = 1;  // A power of two. The members below are about the elements times this.
  Real count_ = -Real(0);
  Real pivot_ = 0;
  Real excess_ = -Real(0);  // The sum of the deviations, or of the elements that are not finite.
  Parts squares_ = {};

  /// Processors multiply slowly near underflow. Adding these and taking them off again keeps the
  /// pivot and the squares away from it, and changes nothing that matters at a tile's scale.
  static constexpr Real negligible = power_of_two<Real>(-exponent_limit<Real> * 5 / 8);
  static constexpr Real least = std::numeric_limits<Real>::min();
  static constexpr Real infinity = std::numeric_limits<Real>::infinity();

  /// Exponents come in such wide steps that they mostly agree, and `combine` need not align them.
  static constexpr int exponent_step = std::numeric_limits<Real>::max_exponent / 4;
  static constexpr Real ceiling = power_of_two<Real>(exponent_step / 2);
  static constexpr Real least_scale = power_of_two<Real>(-exponent_step * 7 / 2);
  static constexpr Real most_squares = 256 * ceiling * ceiling;
  static constexpr Real overflowed = std::numeric_limits<Real>::max() / 256;
  static constexpr auto bits_of_one = __builtin_bit_cast(Bits<Real>, Real(1));

  Real scale() const { return needs_scale() ? scale_ : 1; }

  static int exponent_in(Real scale) {
    return (bits_of_one - sycl::bit_cast<Bits<Real>>(scale)) >> fraction_bits<Real>;
  }

  /// NaN gives the limit too.
  static Real up_to(Real x, Real limit) { return x < limit ? x : limit; }

  template <int N>
  static Real size_of(const Tile<T, N>& tile) {
    return fold_tree<N>([&](int k) { return sycl::fabs(Real(tile[k])); }, std::plus());
  }

  /// A scattered Presence as ones and zeros. Across a branch, compilers keep numbers in registers,
  /// whereas they pack and unpack booleans.
  template <int N>
  struct Weights {
    Tile<Real, N> of;
    Real count;

    explicit Weights(Presence auto present) {
      unrolled<N>([&](int k) { of[k] = present(k) ? 1 : 0; });
      count = present.count;
    }
  };

  static Real if_present(Leading present, int k, Real x) { return present(k) ? x : 0; }
  template <int N>
  static Real if_present(const Weights<N>& weights, int k, Real x) {
    return x * weights.of[k];
  }

  template <int N>
  void add_tile(bool is_first, const auto& present, const Tile<T, N>& tile) {
    if (is_first) {
      if (needs_scale()) scale_ = scale_for(size_of(tile));
      pivot_ = sycl::fma(pivot_for(present, tile), scale(), negligible) - negligible;
    } else {
      move_pivot();
    }
    Sums sums = deviations(present, tile, is_first);
    if (needs_scale() && !is_first) {
      // A tile that is too large for the scale is taken again, at a smaller one.
      while ((sums.squares >= most_squares) & (scale_ > least_scale)) {
        // Unless its terms cancel, the sum of the deviations tells how far to go.
        const Real size = std::max(up_to(sycl::fabs(sums.excess), overflowed), 2 * ceiling);
        rescale(scale_for(size * power_of_two<Real>(exponent_in(scale_))));
        sums = deviations(present, tile, false);
      }
    }
    if constexpr (!std::is_same_v<decltype(present), const Leading&>) {
      // If every tile so far was empty, the pivot may lie far outside this one. It then moves to
      // the tile's mean. The excess squared is at most count * squares, so the third move is the
      // last.
      Real most = count_ == 0 && !is_first ? present.count * Real(0.75f) : infinity;
      while (sums.excess * sums.excess > sycl::fma(most, sums.squares, least)) {
        most *= Real(1.125f);
        pivot_ += quick_divide(sums.excess, present.count);
        sums = deviations(present, tile, false);
      }
    }
    count_ += present.count;
    excess_ += sums.excess;
    squares_ = is_first ? Parts::of(sums.squares) : squares_.plus(sums.squares);
  }

  struct Sums {
    Real excess;
    Real squares;
  };

  /// Only the first pivot can lie so far below the scale that squares come near underflow.
  template <int N>
  Sums deviations(const auto& present, const Tile<T, N>& tile, bool is_first) const {
    const Real start = is_first ? least : -Real(0);
    constexpr int chains = ceil_div(N, 8);  // These run side by side.
    Real sums[chains], squares[chains];
    unrolled<N>([&](int k) {
      const Real deviation = if_present(present, k, sycl::fma(Real(tile[k]), scale(), -pivot_));
      Real &sum = sums[k % chains], &square = squares[k % chains];
      sum = k < chains ? deviation : sum + deviation;
      square = sycl::fma(deviation, deviation, k < chains ? start : square);
    });
    const auto total = [](Real* parts) {
      return fold_tree<chains>([&](int i) { return parts[i]; }, std::plus());
    };
    return {total(sums), total(squares) + (is_first ? -chains * least : start)};
  }

  /// Brings `size` within 2^16 of 1, in float32. That leaves room for the m2 of 2^60 elements, and
  /// for a variance that comes of one last place among 2^38.
  static Real scale_for(Real size) {
    // The exponent stays in its place in the number's bits, which takes the fewest steps.
    constexpr auto step = Bits<Real>(exponent_step) << fraction_bits<Real>;
    constexpr auto most = step / 2 * 7;
    const auto nearest = (sycl::bit_cast<Bits<Real>>(size) - (bits_of_one - step / 2)) & -step;
    return sycl::bit_cast<Real>(bits_of_one - std::clamp(nearest, -most, most));
  }

  /// The mean of a quarter of the tile is near enough: squared deviations from it are at most four
  /// times those from the true mean, so taking their difference later costs at most two bits. Where
  /// two elements lie too far apart to subtract, zero lies between them, and costs four bits.
  template <int N>
  static Real pivot_for(Leading present, const Tile<T, N>& tile) {
    constexpr int sample = ceil_div(N, 4);
    const Real first = present.first_of(tile);
    Real mean = first;
    unrolled<sample - 1>(
        [&](int k) { mean = sycl::fma(Real(tile[k + 1]) - first, Real(1) / sample, mean); });
    const auto both = [](bool a, bool b) { return bool(a & b); };
    mean = fold_tree<sample>(present, both) ? mean : first;
    return std::is_integral_v<T> || is_finite(mean) ? mean : 0;
  }

  /// Any element is near enough too, and costs four bits. Absent ones are zeros.
  template <int N>
  static Real pivot_for(const Weights<N>& weights, const Tile<T, N>& tile) {
    Real last = 0;
    unrolled<N>([&](int k) { last = sycl::fma(last, 1 - weights.of[k], Real(tile[k])); });
    return is_finite(last) ? last : 0;
  }

  /// Changes to a smaller scale. What one multiplication cannot reach is negligible either way.
  void rescale(Real scale) {
    const int rise = exponent_in(scale) - exponent_in(scale_);
    const Real factor = power_of_two<Real>(-std::min(rise, exponent_limit<Real>));
    scale_ = scale;
    pivot_ *= factor;
    excess_ *= factor;
    squares_ = squares_.scaled(factor).scaled(factor);
  }

  /// Moves the pivot to the mean so far. What that takes off the squares waits in their low part.
  void move_pivot() {
    const Real mean = sycl::fma(excess_, rough_inverse(count_), pivot_);
    const Real pivot = is_finite(mean) ? mean : pivot_;
    const Real step = pivot - pivot_, before = excess_;
    pivot_ = pivot;
    excess_ = sycl::fma(-count_, step, before);
    squares_.low = sycl::fma(-step, before + excess_, squares_.low);
  }
};

/// Welford's statistics: a tally within each item, and Chan's merge between items.
template <class T, class Real = Working<T>>
struct Moments {
  using Input = Inputs<T>;
  using State = MomentsState<Real>;
  using Tally = MomentsTally<T, Real>;
  static constexpr bool commutative = true;

  static State identity() { return {}; }
  static State load(T x) { return fold(Leading{1}, Tile<T, 1>{x}).state; }

  template <int N>
  static Attempt<State> fold(Presence auto present, const Tile<T, N>& tile) {
    Tally tally;
    tally.add(Moments(), true, present, tile);
    return tally.result();
  }

  static State combine(State a, State b) {
    align(a, b);
    return chan_merge(a, b);
  }

  /// The moments of the same data, each plus twice `half`. In that form the addend may be the
  /// difference of any two finite numbers.
  static State shifted(State state, const TwoPart<Real>& half) {
    State addend = Moments<Real>::load(half.high);
    addend.mean.low = half.low * power_of_two<Real>(-addend.finite_exponent());
    align(state, addend);
    state.mean = state.mean + addend.mean.scaled(2);
    state.m2.high += addend.m2.high;  // Zero, unless the addend is not finite.
    return state;
  }

  /// All of a team's states at once. It takes a few plain sums, where a tree of `combine` would
  /// shuffle and merge whole states at each level.
  static State combine_lanes(const auto& team, State own) {
    const Real non_finite = team.sum(own.sum_of_non_finite());
    int exponent = 0;
    if (Tally::needs_scale()) {
      constexpr int lowest = -exponent_limit<Real>;
      own.exponent = own.is_all_zeros() ? lowest : own.finite_exponent();
      exponent = team.greatest(int(own.exponent));
      own.approach(exponent);  // What that cannot reach is negligible either way.
      if (exponent == lowest) exponent = 0;
    }

    // The mean of any lane leads to a pivot within a last place of the true mean.
    const Real weight = own.count.high, count = team.sum(weight);
    const Real divisor = count > 0 ? count : 1;
    const auto from = [&](Real pivot) { return (own.mean.high - pivot) + own.mean.low; };
    const Real any =
        team.greatest(weight > 0 ? own.mean.high : std::numeric_limits<Real>::lowest());
    const Real start = count > 0 ? any : 0;
    const Real pivot = start + quick_divide(team.sum(weight * from(start)), divisor);

    const Real deviation = from(pivot), excess = team.sum(weight * deviation);
    const Real squares = team.sum(sycl::fma(weight * deviation, deviation, own.m2.high));
    const Real shift = quick_divide(excess, divisor);
    return {Parts::of(count), Parts::of(pivot).plus(shift),
            Parts::of(sycl::fma(-excess, shift, squares)),
            non_finite == 0 ? exponent : State::in_place_of_exponent(non_finite)};
  }

 private:
  using Parts = TwoPart<Real>;

  /// Gives both the same exponent.
  static void align(State& a, State& b) {
    // A loop also for the CPU compiler, which computes both sides of an `if` but skips this.
    while (a.exponent != b.exponent) {
      const Real sum = a.sum_of_non_finite() + b.sum_of_non_finite();
      if (sum != 0) a.exponent = b.exponent = State::in_place_of_exponent(sum);
      // Zeros fit any exponent, so they get no say in it.
      if (a.is_all_zeros()) a.exponent = b.exponent;
      if (b.is_all_zeros()) b.exponent = a.exponent;
      const auto target = std::max(a.exponent, b.exponent);
      a.approach(target);
      b.approach(target);
    }
  }

  static State chan_merge(const State& a, const State& b) {
    // Starting from the heavier side keeps the shift, and so its rounding error, below the spread.
    const bool from_a = a.count.high >= b.count.high;
    const Parts heavier = select(from_a, a.count, b.count);
    const Real lighter = from_a ? b.count.high : a.count.high;
    const Parts count = heavier.plus(lighter);
    const Real delta = (b.mean.high - a.mean.high) + (b.mean.low - a.mean.low);
    const Real shift = delta * quick_divide(lighter, count.high == 0 ? 1 : count.high);
    const Parts mean = select(from_a, a.mean, b.mean).plus(from_a ? shift : -shift);
    return {count, mean, a.m2.plus(b.m2.high + shift * delta * heavier.high), a.exponent};
  }
};

}  // namespace dpreduce
