// A warp's matrix product on tensor cores, and the pipeline that feeds it through shared memory.
#pragma once

#include <ptx.cuh>

namespace fedgraph::gpu {

// One instruction sums over kStep elements. A stage of the pipeline holds two such steps.
template <class T>
constexpr int kStep = 2 * kChunk<T>;
template <class T>
constexpr int kDepth = 2 * kStep<T>;

// A row of a stage, along the summed axis. The extra 16 bytes put eight rows in different banks.
template <class T>
using DepthRow = T[kDepth<T> + kChunk<T>];
constexpr int kChunksInDepth = 4;

constexpr int kStages = 3;
constexpr int kWarpRows = 32;

// Calls `load(stage)` and `use(stage)` `count` times each, with the loads two stages ahead.
template <class Load, class Use>
DEVICE void run_pipeline(int count, Load load, Use use) {
  int loading = 0, ready = 1;
#pragma unroll 1
  for (int step = 1 - kStages; step < count; ++step) {
    if (step >= 0) {
      wait_for_copies<kStages - 2>();
      // Every thread's copies have now arrived, and none still reads the stage that is loaded next.
      __syncthreads();
    }
    if (step + kStages - 1 < count) load(loading);
    commit_copies();
    if (step >= 0) use(ready);
    loading = ready;
    ready = ready + 1 == kStages ? 0 : ready + 1;
  }
}

// To the nearest TF32. A NaN whose payload would carry into the sign is left as it is.
DEVICE uint32_t rounded_to_tf32(uint32_t bits) {
  return fabsf(__uint_as_float(bits)) < INFINITY ? (bits + 0x1000u) & 0xffffe000u : bits;
}

// One operand of 16 rows or columns, in the registers of a warp.
template <class T>
struct Fragment {
  uint32_t bits[4];

  DEVICE void prepare() {
    if constexpr (std::is_same_v<T, Tf32>) {
#pragma unroll
      for (uint32_t& word : bits) word = rounded_to_tf32(word);
    }
  }

  // Adds the product with the first or second 8 columns of `right`.
  DEVICE void multiply(float (&sums)[4], const Fragment& right, int half) const {
    mma(T{}, sums, bits, right.bits[2 * half], right.bits[2 * half + 1]);
  }
};

// A float32 is the sum of two TF32 numbers, and three of their four products keep its accuracy (Ootomo and
// Yokota, arXiv:2203.03341). Tensor cores truncate their sums, so the long sum is taken outside them.
template <>
struct Fragment<float> {
  uint32_t bits[4], rest[4];

  DEVICE void prepare() {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float whole = __uint_as_float(bits[i]);
      bits[i] &= 0xffffe000u;
      rest[i] = __float_as_uint(whole - __uint_as_float(bits[i]));
    }
  }

  DEVICE void multiply(float (&sums)[4], const Fragment& right, int half) const {
    float product[4] = {};
    mma(Tf32{}, product, rest, right.bits[2 * half], right.bits[2 * half + 1]);
    mma(Tf32{}, product, bits, right.rest[2 * half], right.rest[2 * half + 1]);
    mma(Tf32{}, product, bits, right.bits[2 * half], right.bits[2 * half + 1]);
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] += product[i];
  }
};

// 16 columns of the right factor, which is stored with a row for each column.
template <class T>
DEVICE void load_columns(Fragment<T>& to, const DepthRow<T>* columns, int depth) {
  load_matrices(to.bits, &columns[lane() % 8 + lane() / 16 * 8][depth + lane() / 8 % 2 * kChunk<T>]);
}

// The same, when it is stored with a row for each index of the sum.
template <class T, int kPitch>
DEVICE void load_columns_across(Fragment<T>& to, const T (*rows)[kPitch], int column) {
  if constexpr (sizeof(T) == 2) {
    load_transposed_matrices(to.bits, &rows[lane() % 16][column + lane() / 16 * 8]);
  } else {  // `ldmatrix` transposes only 16-bit elements
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      to.bits[i] = __float_as_uint(widen(rows[lane() % 4 + i % 2 * 4][column + lane() / 4 + i / 2 * 8]));
    }
  }
}

// A warp's kWarpRows × kColumns sums. A lane holds two adjacent columns of every 8 × 8 block.
template <class T, int kColumns>
class WarpSums {
 public:
  static DEVICE int row_in_block() { return lane() / 4; }
  static DEVICE int column_in_block() { return lane() % 4 * 2; }

  DEVICE float at(int block_row, int block_column, int pair_index) const {
    return sums_[block_row / 2][block_column][block_row % 2 * 2 + pair_index];
  }

  // One step. `load_right(fragment, column)` loads 16 columns of the right factor.
  template <class LoadRight>
  DEVICE void add_product(const DepthRow<T>* left_rows, int depth, LoadRight load_right) {
    Fragment<T> left[2], right;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      load_matrices(left[i].bits, &left_rows[16 * i + lane() % 16][depth + lane() / 16 * kChunk<T>]);
      left[i].prepare();
    }
#pragma unroll
    for (int j = 0; j < kColumns / 16; ++j) {
      load_right(right, 16 * j);
      right.prepare();
#pragma unroll
      for (int i = 0; i < 4; ++i) left[i / 2].multiply(sums_[i / 2][2 * j + i % 2], right, i % 2);
    }
  }

 private:
  float sums_[2][kColumns / 8][4] = {};
};

// Both products take frames and channels as one axis, so that narrow heads fill their tiles too.
struct Column {
  int frame, channel;

  DEVICE Column(const Windows& p, int index) : frame(index / p.width), channel(index % p.width) {}

  // Where this channel lies in the first row of a frame, within its clip.
  DEVICE int offset(const Rows& rows, int frames_back = 0) const {
    return (frame - frames_back) * rows.per_frame * rows.stride + channel;
  }
};

// The rows of a column's window that lie inside the clip.
struct WindowRows {
  int begin = 0, end = 0;

  WindowRows() = default;
  DEVICE WindowRows(const Windows& p, const Rows& rows, int frame) {
    if (frame >= p.frames) return;
    begin = max(0, p.window / 2 - frame) * rows.per_frame;
    end = min(p.window, p.frames + p.window / 2 - frame) * rows.per_frame;
  }

  DEVICE bool has(int row) const { return row >= begin && row < end; }
};

// Where a group's channels start in a clip.
DEVICE int64_t group_offset(const Windows& p, const Rows& rows, int clip, int group) {
  return int64_t{clip} * p.frames * rows.per_frame * rows.stride + group * p.width;
}

inline void require_indexable(const Windows& p, const Rows& rows, const char* kernel) {
  require_indexable((int64_t{p.frames + p.window + 32} * rows.per_frame + 256) * rows.stride, kernel);
}

}  // namespace fedgraph::gpu
