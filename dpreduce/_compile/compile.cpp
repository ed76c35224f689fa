// The program that compiles SYCL source with the compiler inside the SYCL runtime.
//
// It reads the source from its standard input, takes its arguments as the compiler's options, and
// writes the SPIR-V modules to 0.spv, 1.spv and so on. dpreduce builds it with g++ on first use, so
// that it fits the installed runtime. It is a process of its own, so that it cannot crash Python.
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sycl/context.hpp>
#include <sycl/device.hpp>
#include <sycl/kernel_bundle.hpp>

namespace ext = sycl::ext::oneapi::experimental;

int main(int count, char** arguments) try {
  const std::string text(std::istreambuf_iterator<char>(std::cin), {});
  const ext::build_options options(std::vector<std::string>(arguments + 1, arguments + count));
  auto source =
      ext::create_kernel_bundle_from_source(sycl::context(), ext::source_language::sycl, text);

  // `build` would go on to compile for the context's device, which takes time and may lack float64.
  // The images of `compile` hold the same SPIR-V, but their accessor asks for the state by name.
  int number = 0;
  for (const auto& image : ext::compile(source, ext::properties{options})) {
    const auto module = image.ext_oneapi_get_backend_content<sycl::bundle_state::executable>();
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(std::to_string(number++) + ".spv", std::ios::binary);
    file.write(reinterpret_cast<const char*>(module.data()), module.size());
    file.close();
  }
  std::_Exit(0);  // Shutting the drivers down would only take time.
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
