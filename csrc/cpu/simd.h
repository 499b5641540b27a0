// Vectors of the widest kind that the build targets: AVX-512, AVX2, or 16 bytes (NEON, SSE2).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __AVX512F__
#include <immintrin.h>
#endif

#include "elements.h"

#define FEDGRAPH_INLINE inline __attribute__((always_inline))
#define FEDGRAPH_UNROLL _Pragma("GCC unroll 32")

namespace fedgraph::cpu {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kRegisters = 32;
#else
constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(kVectorBytes)));
};

// The vector type that elements of type E are loaded into.
template <class E>
using Vector = typename VectorOf<Real<E>>::type;

template <class E>
constexpr Index kLanes = kVectorBytes / sizeof(Real<E>);

constexpr Index divide_up(Index value, Index step) { return (value + step - 1) / step; }
constexpr Index round_up(Index value, Index step) { return divide_up(value, step) * step; }

template <class T>
FEDGRAPH_INLINE Vector<T> broadcast(T value) {
  return value - Vector<T>{};  // unlike adding zero, this changes no value, so it compiles to nothing
}

// The first `count` lanes, and zeros in the rest.
template <class T>
FEDGRAPH_INLINE Vector<T> load(const T* source, Index count = kLanes<T>) {
  Vector<T> value;
  if (count == kLanes<T>) {
    std::memcpy(&value, source, sizeof value);
    return value;
  }
#ifdef __AVX512F__
  return (Vector<T>)_mm512_maskz_loadu_epi32((1u << count * (sizeof(T) / 4)) - 1, source);
#else
  value = Vector<T>{};
  std::memcpy(&value, source, count * sizeof(T));
  return value;
#endif
}

template <class T>
FEDGRAPH_INLINE void store(T* target, Vector<T> value, Index count = kLanes<T>) {
  if (count == kLanes<T>) return void(std::memcpy(target, &value, sizeof value));
#ifdef __AVX512F__
  _mm512_mask_storeu_epi32(target, (1u << count * (sizeof(T) / 4)) - 1, (__m512i)value);
#else
  std::memcpy(target, &value, count * sizeof(T));
#endif
}

#ifdef FEDGRAPH_BFLOAT16
FEDGRAPH_INLINE Vector<float> load(const BFloat16* source, Index count = kLanes<float>) {
  const __m256i narrow = _mm256_maskz_loadu_epi16((1u << count) - 1, source);
  return (Vector<float>)_mm512_slli_epi32(_mm512_cvtepu16_epi32(narrow), 16);
}

FEDGRAPH_INLINE void store(BFloat16* target, Vector<float> value, Index count = kLanes<float>) {
  _mm256_mask_storeu_epi16(target, (1u << count) - 1, (__m256i)_mm512_cvtneps_pbh((__m512)value));
}
#endif

// Asks for the element `ahead` of `at`, which need not exist, to be brought into the level 2 cache.
template <class T>
FEDGRAPH_INLINE void prefetch(const T* at, Index ahead = 0) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + ahead * sizeof(T)), 0,
                     2);
}

// Memory delivers an array several times faster in order than in the strides of a tile.
template <class T>
void prefetch_all(const T* first, Index size) {
  for (Index at = 0; at < size; at += 64 / sizeof(T)) prefetch(first, at);
}

// Calls visit(offset, count) for each vector of a row. All counts but the last are known to the compiler.
template <class E, class Visit>
FEDGRAPH_INLINE void for_each_vector(Index size, Visit visit) {
  Index offset = 0;
  for (; offset + kLanes<E> <= size; offset += kLanes<E>)
    visit(offset, std::integral_constant<Index, kLanes<E>>{});
  if (offset < size) visit(offset, size - offset);
}

namespace detail {

template <class V>
constexpr size_t kLanesOf = sizeof(V) / sizeof(std::declval<V>()[0]);

// a[first], b[first], a[first + 1], b[first + 1], ...
template <size_t first, class V, size_t... lane>
FEDGRAPH_INLINE V zip(V a, V b, std::index_sequence<lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (first + lane / 2 + lane % 2 * sizeof...(lane))...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){(first + lane / 2 + lane % 2 * sizeof...(lane))...});
#endif
}

}  // namespace detail

// Transposes a square of as many vectors as they have lanes.
template <class V, size_t kSide>
FEDGRAPH_INLINE void transpose(V (&square)[kSide]) {
  static_assert(kSide == detail::kLanesOf<V>);
  FEDGRAPH_UNROLL
  for (size_t stage = 1; stage < kSide; stage *= 2) {
    V zipped[kSide];
    FEDGRAPH_UNROLL
    for (size_t i = 0; i < kSide / 2; ++i) {
      const V a = square[i], b = square[i + kSide / 2];
      zipped[2 * i] = detail::zip<0>(a, b, std::make_index_sequence<kSide>{});
      zipped[2 * i + 1] = detail::zip<kSide / 2>(a, b, std::make_index_sequence<kSide>{});
    }
    FEDGRAPH_UNROLL
    for (size_t i = 0; i < kSide; ++i) square[i] = zipped[i];
  }
}

template <class V>
FEDGRAPH_INLINE auto sum_lanes(V value) {
  constexpr size_t kCount = detail::kLanesOf<V>;
  constexpr auto lanes = std::make_index_sequence<kCount>{};
  FEDGRAPH_UNROLL
  for (size_t stage = 1; stage < kCount; stage *= 2) {
    value = detail::zip<0>(value, value, lanes) + detail::zip<kCount / 2>(value, value, lanes);
  }
  return value[0];
}

// e^x for x <= 0, as a softmax needs it. A NaN stays one.
inline Vector<float> exp_nonpositive(Vector<float> x) {
  using Integers = VectorOf<int32_t>::type;
  constexpr float kLowest = -87.0f, kLog2E = 1.44269504f, kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;
  constexpr float kRounder = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits
  const Integers underflows = x < kLowest;
  const Vector<float> shifted = x * kLog2E + kRounder, exponent = shifted - kRounder;
  const Vector<float> rest = x - exponent * kLn2High - exponent * kLn2Low;
  Vector<float> taylor = broadcast(1.0f / 5040);
  for (float coefficient : {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) {
    taylor = taylor * rest + coefficient;
  }
  const auto power_of_two = (Vector<float>)(((VectorOf<uint32_t>::type)shifted + 127) << 23);
  return underflows ? Vector<float>{} : taylor * power_of_two;
}

inline Vector<double> exp_nonpositive(Vector<double> x) {
  for (Index lane = 0; lane < kLanes<double>; ++lane) x[lane] = std::exp(x[lane]);
  return x;
}

}  // namespace fedgraph::cpu
