// Loads SPIR-V kernels and submits them, and tells Python what it cannot see of USM memory.
//
// Only dpctl's C API is used, and no SYCL header, so one binary serves every SYCL runtime.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <syclinterface/dpctl_sycl_context_interface.h>
#include <syclinterface/dpctl_sycl_device_interface.h>
#include <syclinterface/dpctl_sycl_event_interface.h>
#include <syclinterface/dpctl_sycl_extension_interface.h>
#include <syclinterface/dpctl_sycl_kernel_bundle_interface.h>
#include <syclinterface/dpctl_sycl_kernel_interface.h>
#include <syclinterface/dpctl_sycl_queue_interface.h>
#include <sys/mman.h>
#include <unistd.h>

// Cython wrote these, and they rely on the declarations above.
#include <dpctl/_sycl_event_api.h>
#include <dpctl/_sycl_queue_api.h>
#include <dpctl/memory/_memory_api.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace py = pybind11;

namespace {

template <class Opaque>
using Owned = std::unique_ptr<Opaque, void (*)(Opaque*)>;

/// dpctl reports every failure as a null handle.
template <class Opaque>
Owned<Opaque> own(Opaque* handle, void (*release)(Opaque*), const char* action,
                  const std::string& kernel) {
  if (!handle) {
    throw std::runtime_error("dpctl could not " + std::string(action) + " the kernel " + kernel +
                             "; run with DPCTL_VERBOSITY=warning to see why");
  }
  return {handle, release};
}

DPCTLSyclQueueRef queue_handle(py::handle queue) {
  if (!PyObject_TypeCheck(queue.ptr(), &PySyclQueueType)) throw py::type_error("not a SyclQueue");
  return SyclQueue_GetQueueRef(reinterpret_cast<PySyclQueueObject*>(queue.ptr()));
}

DPCTLSyclEventRef event_handle(py::handle event) {
  if (!PyObject_TypeCheck(event.ptr(), &PySyclEventType)) throw py::type_error("not a SyclEvent");
  return SyclEvent_GetEventRef(reinterpret_cast<PySyclEventObject*>(event.ptr()));
}

/// A kernel, compiled for the context and device of a queue.
struct Kernel {
  std::string name;
  Owned<DPCTLOpaqueSyclKernel> handle;

  static Kernel load(py::handle queue, const std::string& module, const std::string& name,
                     const std::string& options) {
    const DPCTLSyclQueueRef target = queue_handle(queue);
    py::gil_scoped_release compiling;
    const auto context = own(DPCTLQueue_GetContext(target), DPCTLContext_Delete, "place", name);
    const auto device = own(DPCTLQueue_GetDevice(target), DPCTLDevice_Delete, "place", name);
    const auto bundle =
        own(DPCTLKernelBundle_CreateFromSpirv(context.get(), device.get(), module.data(),
                                              module.size(), options.c_str()),
            DPCTLKernelBundle_Delete, "build", name);
    return {name, own(DPCTLKernelBundle_GetKernel(bundle.get(), name.c_str()), DPCTLKernel_Delete,
                      "find", name)};
  }
};

/// A kernel with everything but its pointers bound.
class Launch {
 public:
  Launch(const Kernel& kernel, std::size_t work_groups, std::size_t work_group_size,
         std::string arguments, std::size_t local_bytes)
      : kernel_(kernel),
        global_size_{work_groups * work_group_size},
        local_size_{work_group_size},
        argument_bytes_(std::move(arguments)),
        arguments_(raw_argument(argument_bytes_)),
        local_memory_(own(DPCTLWorkGroupMemory_Create(local_bytes), DPCTLWorkGroupMemory_Delete,
                          "reserve local memory for", kernel.name)) {}

  /// `ending` takes the place of the last bytes of the arguments, in this call alone.
  py::object submit(py::handle queue, const py::tuple& pointers, const py::list& after,
                    const std::string& ending) const {
    RawArgument own_arguments(nullptr, nullptr);
    if (!ending.empty()) {
      const std::size_t kept = argument_bytes_.size() - ending.size();
      own_arguments = raw_argument(argument_bytes_.substr(0, kept) + ending);
    }
    std::vector<void*> values;
    values.reserve(pointers.size() + 2);
    for (py::handle pointer : pointers) {
      values.push_back(reinterpret_cast<void*>(pointer.cast<std::uintptr_t>()));
    }
    values.insert(values.end(),
                  {(own_arguments ? own_arguments : arguments_).get(), local_memory_.get()});
    std::vector<DPCTLKernelArgType> types(values.size(), DPCTL_VOID_PTR);
    types.end()[-2] = DPCTL_RAW_KERNEL_ARG;
    types.end()[-1] = DPCTL_WORK_GROUP_MEMORY;
    std::vector<DPCTLSyclEventRef> events;
    for (py::handle event : after) events.push_back(event_handle(event));

    const auto done =
        own(DPCTLQueue_SubmitNDRange(kernel_.handle.get(), queue_handle(queue), values.data(),
                                     types.data(), values.size(), global_size_, local_size_, 1,
                                     events.data(), events.size()),
            DPCTLEvent_Delete, "submit", kernel_.name);
    auto* event = reinterpret_cast<PyObject*>(SyclEvent_Make(done.get()));
    if (!event) throw py::error_already_set();
    return py::reinterpret_steal<py::object>(event);
  }

 private:
  using RawArgument = Owned<DPCTLOpaqueSyclRawKernelArg>;

  RawArgument raw_argument(std::string bytes) const {
    return own(DPCTLRawKernelArg_Create(bytes.data(), bytes.size()), DPCTLRawKernelArg_Delete,
               "pass arguments to", kernel_.name);
  }

  const Kernel& kernel_;
  std::size_t global_size_[3];
  std::size_t local_size_[3];
  std::string argument_bytes_;
  RawArgument arguments_;
  Owned<DPCTLOpaqueSyclWorkGroupMemory> local_memory_;
};

/// Those of the list's USM allocations that nothing but the list keeps alive. Arrays hold the
/// Python object; dpctl's kernels in flight, and other objects for the same memory, share its smart
/// pointer.
py::list unshared(const py::list& allocations) {
  py::list found;
  for (py::handle memory : allocations) {
    if (!PyObject_TypeCheck(memory.ptr(), &Py_MemoryType)) throw py::type_error("not USM memory");
    const auto* owner = static_cast<const std::shared_ptr<void>*>(
        Memory_GetOpaquePointer(reinterpret_cast<Py_MemoryObject*>(memory.ptr())));
    if (memory.ref_count() == 1 && owner && owner->use_count() == 1) found.append(memory);
  }
  return found;
}

/// Only advice: where the system declines it, the memory works as before.
void advise_huge_pages(std::uintptr_t address, std::size_t bytes) {
  const std::uintptr_t slack = address % sysconf(_SC_PAGESIZE);
  madvise(reinterpret_cast<void*>(address - slack), bytes + slack, MADV_HUGEPAGE);
}

}  // namespace

PYBIND11_MODULE(launcher, module) {
  if (import_dpctl___sycl_queue() != 0 || import_dpctl___sycl_event() != 0 ||
      import_dpctl__memory___memory() != 0) {
    throw py::error_already_set();
  }
  py::class_<Kernel>(module, "Kernel")
      .def(py::init(&Kernel::load))
      .def_property_readonly(
          "max_work_group_size",
          [](const Kernel& kernel) { return DPCTLKernel_GetWorkGroupSize(kernel.handle.get()); })
      .def_property_readonly(
          "argument_count",
          [](const Kernel& kernel) { return DPCTLKernel_GetNumArgs(kernel.handle.get()); })
      .def_property_readonly("sub_group_size", [](const Kernel& kernel) {
        return DPCTLKernel_GetCompileSubGroupSize(kernel.handle.get());
      });
  py::class_<Launch>(module, "Launch")
      .def(py::init<const Kernel&, std::size_t, std::size_t, std::string, std::size_t>(),
           py::keep_alive<1, 2>())
      .def("submit", &Launch::submit, py::arg(), py::arg(), py::arg(), py::arg() = py::bytes());
  module.def("unshared", unshared);
  module.def("advise_huge_pages", advise_huge_pages);
}
