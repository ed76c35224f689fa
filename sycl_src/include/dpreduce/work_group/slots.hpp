// An array of structs in local memory, stored word by word.
#pragma once

#include <dpreduce/core/words.hpp>

namespace dpreduce {

/// Each word of T has a plane of its own, so lanes on neighbouring slots touch neighbouring words:
/// no bank conflicts on a GPU, and no gathers on the CPU.
template <class T>
class Slots {
 public:
  /// `memory` holds `count * sizeof(T)` bytes.
  Slots(void* memory, int count) : planes_(static_cast<Word<T>*>(memory)), count_(count) {}

  T get(std::ptrdiff_t slot) const {
    Words<T> words;
    unrolled<word_count<T>>([&](int i) { words[i] = plane(i)[slot]; });
    return from_words<T>(words);
  }

  void set(std::ptrdiff_t slot, const T& value) const {
    const Words<T> words = to_words(value);
    unrolled<word_count<T>>([&](int i) { plane(i)[slot] = words[i]; });
  }

  /// The same slots for a type that is no larger. Setting one overwrites only that slot of these.
  template <class Other>
  Slots<Other> reused() const {
    static_assert(sizeof(Other) <= sizeof(T) && std::is_same_v<Word<Other>, Word<T>>);
    return {planes_, count_};
  }

  /// As many slots for another type, in the memory that follows these.
  template <class Other>
  Slots<Other> following() const {
    static_assert(sizeof(Other) <= sizeof(T) && std::is_same_v<Word<Other>, Word<T>>);
    return {plane(word_count<T>), count_};
  }

 private:
  Word<T>* plane(std::ptrdiff_t word) const { return planes_ + word * count_; }

  Word<T>* planes_;
  int count_;
};

}  // namespace dpreduce
