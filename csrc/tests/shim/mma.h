// WMMA fragments, on the simulator. As on a GPU, each lane holds a share of a fragment, the documented
// alignment is required, and a float factor loses the bits that TF32 lacks.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda_bf16.h"
#include "cuda_fp16.h"
#include "cuda_runtime.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major };
namespace precision {
struct tf32;
}

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  static_assert(M == 16 && N == 16, "only 16 × 16 products are simulated");
  static constexpr int kRows = std::is_same_v<Use, matrix_b> ? K : M;
  static constexpr int kColumns = std::is_same_v<Use, matrix_a> ? K : N;
  static constexpr int num_elements = kRows * kColumns / shim::kLanes;
  std::conditional_t<std::is_same_v<T, precision::tf32>, float, T> x[num_elements];
};

namespace detail {

constexpr uint32_t kTf32Bits = 0xffffe000u;

// Where a lane's i-th element lies in its matrix. It is scrambled, as no kernel may rely on it.
inline int place(int i) { return i * shim::kLanes + static_cast<int>(threadIdx.x * 5 % shim::kLanes); }

inline float factor(float x) {
  return __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, x) & kTf32Bits);
}
inline float factor(__half x) { return __half2float(x); }
inline float factor(__nv_bfloat16 x) { return __bfloat162float(x); }

template <class T>
void require_aligned(const T* corner, unsigned stride) {
  if (reinterpret_cast<uintptr_t>(corner) % 32 != 0 || stride * sizeof(T) % 16 != 0) {
    shim::fail("a misaligned fragment");
  }
}

template <int K>
[[gnu::no_sanitize("address", "undefined")]] void multiply(shim::Exchange& all) {
  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < 16; ++j) all.result[i * 16 + j] = all.c[i * 16 + j];
    for (int k = 0; k < K; ++k) {
      for (int j = 0; j < 16; ++j) all.result[i * 16 + j] += all.a[i * K + k] * all.b[k * 16 + j];
    }
  }
}

}  // namespace detail

inline float __float_to_tf32(float x) {
  if (x != x) return x;
  return __builtin_bit_cast(float, (__builtin_bit_cast(uint32_t, x) + 0x1000u) & detail::kTf32Bits);
}

template <class Fragment>
void fill_fragment(Fragment& fragment, float value) {
  for (float& element : fragment.x) element = value;
}

template <class Use, int K, class T, class Layout, class Element>
void load_matrix_sync(fragment<Use, 16, 16, K, T, Layout>& to, const Element* corner, unsigned stride) {
  detail::require_aligned(corner, stride);
  for (int i = 0; i < to.num_elements; ++i) {
    const int row = detail::place(i) / to.kColumns, column = detail::place(i) % to.kColumns;
    to.x[i] = corner[std::is_same_v<Layout, row_major> ? row * stride + column : column * stride + row];
  }
}

template <int K>
void store_matrix_sync(float* corner, const fragment<accumulator, 16, 16, K, float>& from, unsigned stride,
                       layout_t) {
  detail::require_aligned(corner, stride);
  for (int i = 0; i < from.num_elements; ++i)
    corner[detail::place(i) / 16 * stride + detail::place(i) % 16] = from.x[i];
}

// The sanitizers have nothing to find in fragments, and would take most of the time here.
template <class Sum, int K, class T, class LayoutA, class LayoutB>
[[gnu::no_sanitize("address", "undefined")]] void mma_sync(Sum& result,
                                                           const fragment<matrix_a, 16, 16, K, T, LayoutA>& a,
                                                           const fragment<matrix_b, 16, 16, K, T, LayoutB>& b,
                                                           const Sum& c) {
  shim::Exchange& all = shim::exchange();
  const int first = detail::place(0);
  for (int i = 0; i < a.num_elements; ++i) all.a[first + i * shim::kLanes] = detail::factor(a.x[i]);
  for (int i = 0; i < b.num_elements; ++i) all.b[first + i * shim::kLanes] = detail::factor(b.x[i]);
  for (int i = 0; i < c.num_elements; ++i) all.c[first + i * shim::kLanes] = c.x[i];
  shim::collective(detail::multiply<K>);
  for (int i = 0; i < c.num_elements; ++i) result.x[i] = all.result[first + i * shim::kLanes];
}

}  // namespace nvcuda::wmma
