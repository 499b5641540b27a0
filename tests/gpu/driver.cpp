// Stands in for what torch's C++ asks of CUDA outside its operators: devices, streams and events.
// Autograd refuses a CUDA tensor without them.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/FakeGuardImpl.h>

#include <cstring>

namespace {

struct Hooks : at::CUDAHooksInterface {
  bool isBuilt() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return false; }
  void init() const override {}
};

c10::impl::FakeGuardImpl<c10::kCUDA> guard;
const c10::impl::DeviceGuardImplInterface* spare_guard = &guard;
Hooks spare_hooks;

}  // namespace

// The first call puts the stand-ins in place, and the second puts torch's own back.
extern "C" void exchange_driver() {
  spare_guard = c10::impl::device_guard_impl_registry[static_cast<int>(c10::kCUDA)].exchange(spare_guard);
  // torch makes its hooks once and has no setter. They hold nothing but the address of their methods.
  void* hooks = const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks());
  void* methods;
  std::memcpy(&methods, hooks, sizeof methods);
  std::memcpy(hooks, static_cast<void*>(&spare_hooks), sizeof methods);
  std::memcpy(static_cast<void*>(&spare_hooks), &methods, sizeof methods);
}
