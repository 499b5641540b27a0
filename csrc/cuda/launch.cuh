// The launch geometry, checked launches and the element types.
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
DEVICE int warp() { return static_cast<int>(threadIdx.x / kLanes); }

__host__ DEVICE constexpr int ceil_div(int count, int size) { return (count + size - 1) / size; }
__host__ DEVICE constexpr int round_up(int count, int size) { return ceil_div(count, size) * size; }

// Grids are one-dimensional, as the other two dimensions stop at 65,535. This unpacks a block's number.
class BlockNumber {
 public:
  DEVICE BlockNumber() : rest_(static_cast<int>(blockIdx.x)) {}

  // The next coordinate, fastest first.
  DEVICE int take(int extent) {
    const int index = rest_ % extent;
    rest_ /= extent;
    return index;
  }

 private:
  int rest_;
};

inline void check(cudaError_t status, const char* kernel) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or torch would report it at its own next launch
  throw std::runtime_error(std::string("CUDA kernel ") + kernel + ": " + cudaGetErrorString(status));
}

// The kernels index within a clip, and count rows, in 32 bits. Half the range leaves room for tiles' edges.
inline void require_indexable(int64_t count, const char* kernel) {
  if (count > INT_MAX / 2) {
    throw std::length_error(std::string("CUDA kernel ") + kernel + ": too many clips, frames or joints");
  }
}

template <class Shared, class... Parameters, class... Arguments>
void launch(const char* name, void (*kernel)(Parameters...), int64_t blocks, int threads, Queue queue,
            Arguments... arguments) {
  static_assert(sizeof(Shared) <= kSharedLimit, "too much shared memory");
  require_indexable(blocks, name);
  constexpr int bytes = std::is_empty_v<Shared> ? 0 : static_cast<int>(sizeof(Shared));
  if constexpr (bytes > 48 * 1024) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes), name);
  }
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(static_cast<unsigned>(threads));
  config.dynamicSmemBytes = bytes;
  config.stream = static_cast<cudaStream_t>(queue.stream);
  check(cudaLaunchKernelEx(&config, kernel, arguments...), name);
}

// A float32 that is rounded to TF32 when it is multiplied.
struct Tf32 {
  float value;
};

// Calls `body` with a value of the type in memory.
template <class Body>
void with_element(Element element, Body body) {
  if (element == Element::bfloat16) return body(__nv_bfloat16{});
  if (element == Element::float16) return body(__half{});
  body(float{});
}

// The same for a matrix product, which tells TF32 apart.
template <class Body>
void with_factor(Element element, Body body) {
  element == Element::tf32 ? body(Tf32{}) : with_element(element, body);
}

// torch's build switches the implicit conversions off.
DEVICE float widen(float value) { return value; }
DEVICE float widen(Tf32 value) { return value.value; }
DEVICE float widen(__nv_bfloat16 value) { return __bfloat162float(value); }
DEVICE float widen(__half value) { return __half2float(value); }
DEVICE void store(float& place, float value) { place = value; }
DEVICE void store(Tf32& place, float value) { place.value = value; }
DEVICE void store(__nv_bfloat16& place, float value) { place = __float2bfloat16(value); }
DEVICE void store(__half& place, float value) { place = __float2half(value); }

// Elements that are loaded or stored with one instruction.
template <class T, int kSize>
struct alignas(sizeof(T) * kSize) Vector {
  T at[kSize];
};

// The elements in 16 bytes, which is the widest access.
template <class T>
constexpr int kChunk = 16 / static_cast<int>(sizeof(T));

template <int kSize, class T>
DEVICE Vector<T, kSize> load_vector(const T* from) {
  return *reinterpret_cast<const Vector<T, kSize>*>(from);
}

template <int kSize, class T>
DEVICE void store_vector(T* to, Vector<T, kSize> vector) {
  *reinterpret_cast<Vector<T, kSize>*>(to) = vector;
}

}  // namespace fedgraph::gpu
