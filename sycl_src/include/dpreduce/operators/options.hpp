// What an operator's `finish` can be told about the call.
#pragma once

#include <dpreduce/core/basics.hpp>
#include <dpreduce/core/numbers.hpp>
#include <dpreduce/core/switches.hpp>

namespace dpreduce {

/// An operator's `finish` may take this after the state.
struct Options {
  Index count;       // Of the elements behind each result.
  HostReal divisor;  // Of a variance.
};

}  // namespace dpreduce
