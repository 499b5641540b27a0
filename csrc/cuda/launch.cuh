// The launch geometry, checked launches and the choice of element type.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <climits>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "kernels.h"

#define DEVICE __device__ __forceinline__

namespace fedgraph::gpu {

constexpr int kLanes = 32;
constexpr unsigned kAllLanes = 0xffffffffu;
constexpr int kWarps = 8;
constexpr int kThreads = kLanes * kWarps;

// The shared memory that a block may have on every GPU from compute capability 8.0 on.
constexpr size_t kSharedLimit = 99 * 1024;

extern __shared__ __align__(128) unsigned char dynamic_shared[];

struct NoSharedMemory {};

template <class Shared>
DEVICE Shared& shared_memory() {
  return *reinterpret_cast<Shared*>(dynamic_shared);
}

DEVICE int thread() { return static_cast<int>(threadIdx.x); }
DEVICE int lane() { return static_cast<int>(threadIdx.x % kLanes); }

// The whole warp must call this. The shuffle shows the compiler that all lanes agree, so what follows
// from the result can live in the warp's uniform registers.
DEVICE int warp() { return __shfl_sync(kAllLanes, static_cast<int>(threadIdx.x / kLanes), 0); }

__host__ DEVICE int64_t ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }

// Grids are one-dimensional, as the other two dimensions stop at 65,535. This unpacks a block's number.
class BlockNumber {
 public:
  DEVICE BlockNumber() : rest_(static_cast<int>(blockIdx.x)) {}
  DEVICE explicit BlockNumber(int number) : rest_(number) {}

  // The next coordinate, fastest first, along an axis of `extent` items in tiles of `tile`.
  DEVICE int take(int extent, int tile = 1) {
    const int tiles = (extent + tile - 1) / tile;
    const int index = rest_ % tiles;
    rest_ /= tiles;
    return index * tile;
  }

 private:
  int rest_;
};

inline void check(cudaError_t status, const char* kernel) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or torch would report it at its own next launch
  throw std::runtime_error(std::string("CUDA kernel ") + kernel + ": " + cudaGetErrorString(status));
}

template <class Shared, class... Parameters, class... Arguments>
void launch(const char* name, void (*kernel)(Problem, Parameters...), int64_t blocks, const Problem& p,
            Arguments... arguments) {
  static_assert(sizeof(Shared) <= kSharedLimit, "too much shared memory");
  if (blocks == 0) return;
  if (blocks > INT_MAX || (int64_t{p.frames} + 8 * p.window) * p.joints > INT_MAX) {
    throw std::length_error(std::string("CUDA kernel ") + name + ": too many clips, frames or joints");
  }
  constexpr int bytes = std::is_empty_v<Shared> ? 0 : static_cast<int>(sizeof(Shared));
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), name);
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = bytes;
  config.stream = static_cast<cudaStream_t>(p.stream);
  check(cudaLaunchKernelEx(&config, kernel, p, arguments...), name);
}

// Calls `body` with a value of the element type.
template <class Body>
void with_element(Element element, Body body) {
  switch (element) {
    case Element::float32:
      return body(float{});
    case Element::bfloat16:
      return body(__nv_bfloat16{});
    case Element::float16:
      return body(__half{});
  }
}

// torch's build switches the implicit conversions off.
DEVICE float widen(float value) { return value; }
DEVICE float widen(__nv_bfloat16 value) { return __bfloat162float(value); }
DEVICE float widen(__half value) { return __half2float(value); }
DEVICE void store(float& place, float value) { place = value; }
DEVICE void store(__nv_bfloat16& place, float value) { place = __float2bfloat16(value); }
DEVICE void store(__half& place, float value) { place = __float2half(value); }

}  // namespace fedgraph::gpu
