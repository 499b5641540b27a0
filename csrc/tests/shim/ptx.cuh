// The instructions of csrc/cuda/ptx.cuh, on the simulator. Each lane holds the share of a matrix that the
// PTX manual gives it, and a TF32 factor loses its last 13 bits.
#pragma once

#include <cstring>

#include "launch.cuh"

namespace fedgraph::gpu {

inline void copy_async(void* to, const void* from, bool inside) { shim::start_copy(to, inside ? from : nullptr); }
inline void commit_copies() { shim::commit_copies(); }

template <int kPending>
void wait_for_copies() {
  shim::finish_copies(kPending);
}

namespace detail {

template <bool kTransposed>
void share_out_matrices(shim::Exchange& all) {
  for (int matrix = 0; matrix < 4; ++matrix) {
    uint16_t loaded[8][8], arranged[8][8];
    for (int row = 0; row < 8; ++row) std::memcpy(loaded[row], all.rows[8 * matrix + row], 16);
    for (int i = 0; i < 64; ++i) arranged[i / 8][i % 8] = kTransposed ? loaded[i % 8][i / 8] : loaded[i / 8][i % 8];
    for (int l = 0; l < kLanes; ++l) std::memcpy(&all.result[l][matrix], &arranged[l / 4][l % 4 * 2], 4);
  }
}

template <bool kTransposed>
void load(uint32_t (&to)[4], const void* row) {
  shim::require_shared(row);
  if (reinterpret_cast<uintptr_t>(row) % 16 != 0) shim::fail("a misaligned fragment");
  shim::exchange().rows[lane()] = row;
  shim::collective(share_out_matrices<kTransposed>);
  std::memcpy(to, shim::exchange().result[lane()], sizeof to);
}

template <class T>
void unpack(uint32_t word, float* to) {
  if constexpr (sizeof(T) == 4) {
    *to = __uint_as_float(word & 0xffffe000u);
  } else {
    for (int i = 0; i < 2; ++i) to[i] = widen(__builtin_bit_cast(T, static_cast<uint16_t>(word >> 16 * i)));
  }
}

// The sanitizers have nothing to find in fragments, and would take most of the time here.
template <class T>
[[gnu::no_sanitize("address", "undefined")]] void multiply(shim::Exchange& all) {
  constexpr int kInWord = 4 / sizeof(T);
  float a[16][8 * kInWord], b[8][8 * kInWord];
  for (int l = 0; l < kLanes; ++l) {
    for (int i = 0; i < 4; ++i) unpack<T>(all.a[l][i], &a[l / 4 + i % 2 * 8][(l % 4 + i / 2 * 4) * kInWord]);
    for (int i = 0; i < 2; ++i) unpack<T>(all.b[l][i], &b[l / 4][(l % 4 + i * 4) * kInWord]);
  }
  for (int l = 0; l < kLanes; ++l) {
    for (int i = 0; i < 4; ++i) {
      float sum = all.c[l][i];
      for (int k = 0; k < 8 * kInWord; ++k) sum += a[l / 4 + i / 2 * 8][k] * b[l % 4 * 2 + i % 2][k];
      all.result[l][i] = __builtin_bit_cast(uint32_t, sum);
    }
  }
}

}  // namespace detail

inline void load_matrices(uint32_t (&to)[4], const void* row) { detail::load<false>(to, row); }
inline void load_transposed_matrices(uint32_t (&to)[4], const void* row) { detail::load<true>(to, row); }

template <class T>
[[gnu::noinline]] void mma(T, float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  shim::Exchange& all = shim::exchange();
  std::memcpy(all.a[lane()], a, sizeof a);
  std::memcpy(all.c[lane()], sums, sizeof sums);
  all.b[lane()][0] = b0, all.b[lane()][1] = b1;
  shim::collective(detail::multiply<T>);
  std::memcpy(sums, all.result[lane()], sizeof sums);
}

}  // namespace fedgraph::gpu
