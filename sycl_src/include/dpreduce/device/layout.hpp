// Where a reduction's elements and results are: the device's half of the planner's axes.
#pragma once

#include <dpreduce/core/switches.hpp>
#include <dpreduce/item/cursor.hpp>

namespace dpreduce {

/// A distance in each input and in the outputs, in elements.
template <int Count>
struct Offsets {
  Step<Count> inputs;
  Index output;

  void add(const Offsets& step, Index times) {
    unrolled<Count>([&](int i) { inputs.strides[i] += step.inputs.strides[i] * times; });
    output += step.output * times;
  }
};

/// The axes of any number of nested loops, counted through in C order.
template <int Count>
struct Axes {
  struct Inner {
    Divisor size;
    Offsets<Count> step;
  };

  Offsets<Count> outermost;
  /// Entries of the plan's table, innermost first. They are in global memory, because an argument
  /// that is indexed at run time would be copied to every item's private memory.
  Range inner;

  Offsets<Count> locate(const void* table, Index number) const {
    Offsets<Count> offsets{};
#pragma nounroll
    for (Index i = inner.begin; i < inner.end; ++i) {
      const Inner& axis = static_cast<const Inner*>(table)[i];
      const auto [outer, index] = axis.size.divide(number);
      offsets.add(axis.step, index);
      number = outer;
    }
    offsets.add(outermost, number);
    return offsets;
  }
};

/// The elements behind one result, in order: runs along the innermost reduced axis.
template <int Count>
struct Runs {
  Axes<Count> starts;
  Divisor size;
  Step<Count> step;

  /// `step`, with what the switches tell the compiler about it.
  template <Operator Op>
  Step<Count> known_step() const {
    Step<Count> known = step;
    if (CursorOf<Op>::is_indexed && consecutive_positions()) known.strides[0] = 1;
    return known;
  }

  /// Calls `work(cursor, size)` on the runs, or parts of runs, that make up `elements`.
  template <class Cursor, class Work>
  void for_each(const void* table, const Cursor& first, Range elements, Work work) const {
    auto [run, skipped] =
        single_run() ? Divisor::Result{0, elements.begin} : size.divide(elements.begin);
    if (run_size()) skipped = 0;  // The plan then cuts between runs only.
#pragma nounroll
    for (Index left = elements.size(); left > 0; ++run) {
      const Index taken = run_size() ? run_size() : std::min(size.value - skipped, left);
      const Cursor start = single_run() ? first : first.advanced(starts.locate(table, run).inputs);
      work(start.advanced(step, skipped), taken);
      if (single_run()) break;
      left -= taken;
      skipped = 0;
    }
  }
};

}  // namespace dpreduce
