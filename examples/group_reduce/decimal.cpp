// Reads a number from its digits, one for each item: a struct, an order that matters, idle items.
#include <dpreduce/work_group/reduce.hpp>
#include <iostream>
#include <string>

struct Digits {
  long value;
  long scale;
};

int main() {
  const std::string text = "314159265358979323";
  const std::uint32_t length = text.size();
  constexpr std::size_t items = 64, most_sub_groups = items / 4;

  sycl::queue queue;
  char* digits = sycl::malloc_shared<char>(length, queue);
  long* number = sycl::malloc_shared<long>(1, queue);
  text.copy(digits, length);

  queue
      .submit([&](sycl::handler& handler) {
        using Scratch = dpreduce::GroupScratch<Digits>;
        sycl::local_accessor<Digits> memory(Scratch::size(most_sub_groups), handler);
        handler.parallel_for(sycl::nd_range<1>(items, items), [=](sycl::nd_item<1> item) {
          const std::size_t i = item.get_local_id(0);
          const Digits own{i < length ? digits[i] - '0' : 0, 10};
          const auto append = [](Digits left, Digits right) {
            return Digits{left.value * right.scale + right.value, left.scale * right.scale};
          };
          Scratch scratch(&memory[0]);
          const Digits all = dpreduce::reduce_over_group(item, own, append, scratch, length);
          if (i == 0) *number = all.value;
        });
      })
      .wait();

  std::cout << *number << '\n';
  sycl::free(digits, queue);
  sycl::free(number, queue);
}
