// Vectors of the widest kind that the build targets: AVX-512, AVX2, or 16 bytes (NEON, SSE2).
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "elements.h"

#define FEDGRAPH_INLINED __attribute__((always_inline))
#define FEDGRAPH_INLINE inline FEDGRAPH_INLINED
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
  typedef T unaligned __attribute__((vector_size(kVectorBytes), aligned(sizeof(T))));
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

#if defined(__AVX2__) && !defined(__AVX512F__)
FEDGRAPH_INLINE __m256i first_words(Index count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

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
#elif defined(__AVX2__)
  return (Vector<T>)_mm256_maskload_ps((const float*)source, first_words(count * (sizeof(T) / 4)));
#else
  value = Vector<T>{};
  std::memcpy(&value, source, count * sizeof(T));
  return value;
#endif
}

template <class T>
FEDGRAPH_INLINE void store(T* target, Vector<T> value, Index count = kLanes<T>) {
  // Unlike memcpy, this tells the compiler that no pointer or size changes.
  if (count == kLanes<T>) return void(*reinterpret_cast<typename VectorOf<T>::unaligned*>(target) = value);
#ifdef __AVX512F__
  _mm512_mask_storeu_epi32(target, (1u << count * (sizeof(T) / 4)) - 1, (__m512i)value);
#else
  // Halves, quarters and so on. AVX2's masked store is slow on AMD, and a call would spill every register.
  FEDGRAPH_UNROLL
  for (Index piece = kLanes<T> / 2; piece > 0; piece /= 2) {
    const Index at = count & -2 * piece;
    if (count & piece) std::memcpy(target + at, reinterpret_cast<const T*>(&value) + at, piece * sizeof(T));
  }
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

// How many elements ahead a pass over memory prefetches. The processor's own prefetching stops at each page.
constexpr Index kAhead = 1024;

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

// Transposes a block of at most a square's size. read(i) gives row i, and write(j, vector) takes column j.
template <class T, class Read, class Write>
FEDGRAPH_INLINE void transpose_block(Index rows, Index columns, Read read, Write write) {
  Vector<T> square[kLanes<T>];
  FEDGRAPH_UNROLL
  for (Index i = 0; i < kLanes<T>; ++i) square[i] = i < rows ? read(i) : Vector<T>{};
  transpose(square);
  FEDGRAPH_UNROLL
  for (Index j = 0; j < kLanes<T>; ++j) {
    if (j < columns) write(j, square[j]);
  }
}

template <class V>
FEDGRAPH_INLINE auto sum_lanes(V value) {
  if constexpr (detail::kLanesOf<V> == 2) {
    return value[0] + value[1];
  } else {
    typedef std::decay_t<decltype(value[0])> Lane;
    typedef Lane Half __attribute__((vector_size(sizeof(V) / 2)));
    Half low, high;
    std::memcpy(&low, &value, sizeof low);
    std::memcpy(&high, reinterpret_cast<const char*>(&value) + sizeof low, sizeof high);
    return sum_lanes(low + high);
  }
}

template <class T>
T sigmoid(T x) {
  return 1 / (1 + std::exp(-x));
}

// e^x for x <= 0, as a softmax needs it. A NaN stays one. Each step waits for the one before it, so several
// vectors take the steps together.
template <size_t kCount>
FEDGRAPH_INLINE void exp_in_place(Vector<float> (&x)[kCount]) {
  constexpr float kLowest = -87.0f, kLog2E = 1.44269504f, kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;
  constexpr float kRounder = 0x1.8p23f;  // adding it leaves the nearest integer in the low bits
  Vector<float> powers_of_two[kCount], rests[kCount];
  FEDGRAPH_UNROLL
  for (size_t i = 0; i < kCount; ++i) {
    const Vector<float> bounded = x[i] < kLowest ? broadcast(-88.0f) : x[i];  // whose power of two is zero
    const Vector<float> shifted = bounded * kLog2E + kRounder, exponent = shifted - kRounder;
    rests[i] = bounded - exponent * kLn2High - exponent * kLn2Low;
    powers_of_two[i] = (Vector<float>)(((VectorOf<uint32_t>::type)shifted + 127) << 23);
    x[i] = broadcast(1.0f / 5040);
  }
  FEDGRAPH_UNROLL
  for (float coefficient : {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) {
    FEDGRAPH_UNROLL
    for (size_t i = 0; i < kCount; ++i) x[i] = x[i] * rests[i] + coefficient;
  }
  FEDGRAPH_UNROLL
  for (size_t i = 0; i < kCount; ++i) x[i] *= powers_of_two[i];
}

template <size_t kCount>
void exp_in_place(Vector<double> (&x)[kCount]) {
  for (Vector<double>& each : x) {
    for (Index lane = 0; lane < kLanes<double>; ++lane) each[lane] = std::exp(each[lane]);
  }
}

template <class V>
FEDGRAPH_INLINE V exp_nonpositive(V x) {
  V one[] = {x};
  exp_in_place(one);
  return one[0];
}

}  // namespace fedgraph::cpu
