// The part of the CUDA language and runtime that the kernels use, on the simulator.
#pragma once

#include <math.h>

#include <map>

#include "simulator.h"

#define __global__
#define __host__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __syncthreads() shim::block_barrier({__FILE__, __LINE__})
#define __syncwarp() shim::warp_barrier({__FILE__, __LINE__})

struct uint3 {
  unsigned x, y, z;
};
struct dim3 {
  unsigned x;
  explicit dim3(unsigned size = 1) : x(size) {}
};
extern uint3 threadIdx, blockIdx;

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline float __uint_as_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
inline uint32_t __float_as_uint(float value) { return __builtin_bit_cast(uint32_t, value); }

enum cudaError_t { cudaSuccess, cudaErrorInvalidValue };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
using cudaStream_t = struct Stream*;

struct cudaLaunchConfig_t {
  dim3 gridDim{0}, blockDim{0};
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

namespace shim {

constexpr size_t kSharedCapacity = 99 * 1024;

// A kernel gets more than 48 KiB only by asking.
template <class Kernel>
size_t& shared_allowance(Kernel* kernel) {
  static std::map<Kernel*, size_t> allowances;
  return allowances.try_emplace(kernel, 48 * 1024).first->second;
}

}  // namespace shim

inline const char* cudaGetErrorString(cudaError_t) { return "invalid argument"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute, int bytes) {
  if (static_cast<size_t>(bytes) > shim::kSharedCapacity) return cudaErrorInvalidValue;
  shim::shared_allowance(kernel) = static_cast<size_t>(bytes);
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const unsigned blocks = config->gridDim.x, threads = config->blockDim.x;
  const bool fits = threads <= 1024 && config->dynamicSmemBytes <= shim::shared_allowance(kernel);
  if (blocks == 0 || threads == 0 || !fits) return cudaErrorInvalidValue;
  shim::run_grid(blocks, threads, config->dynamicSmemBytes, [&] { kernel(arguments...); });
  return cudaSuccess;
}
