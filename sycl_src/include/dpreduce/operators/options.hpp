// What an operator's `finish` can be told about the call.
#pragma once

#include <dpreduce/basics.hpp>
#include <dpreduce/numbers.hpp>
#include <dpreduce/switches.hpp>

namespace dpreduce {

/// An operator's `finish` may take this after the state.
struct Options {
  Index count;       // Of the elements behind each result.
  HostReal divisor;  // Of a variance.
};

}  // namespace dpreduce
