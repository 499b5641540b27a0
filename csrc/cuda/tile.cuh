// Tiles in shared memory, and their products on tensor cores.
#pragma once

#include <cuda_pipeline.h>
#include <mma.h>

#include "launch.cuh"

namespace fedgraph::gpu {

namespace wmma = nvcuda::wmma;

constexpr int kFragment = 16;

// The elements of one 128-bit load.
template <class T>
constexpr int kVector = 16 / static_cast<int>(sizeof(T));

// A factor of a product: a corner of a tile, read as stored or transposed.
template <class T, class Layout>
struct Factor {
  const T* corner;
  int stride;

  DEVICE const T* at(int row, int column) const {
    constexpr bool by_row = std::is_same_v<Layout, wmma::row_major>;
    return corner + (by_row ? row * stride + column : column * stride + row);
  }
};

template <class T, int Rows, int Columns>
struct Tile {
  // The extra vector spreads a column over the memory banks.
  static constexpr int kStride = Columns + kVector<T>;
  alignas(32) T values[Rows][kStride];

  DEVICE Factor<T, wmma::row_major> from(int row, int column) const {
    return {&values[row][column], kStride};
  }
  DEVICE Factor<T, wmma::col_major> transposed_from(int row, int column) const {
    return {&values[row][column], kStride};
  }

  // The block starts to copy in the elements at `address(row, column)`, or zeros where that is null.
  // From a multiple of `run` columns, `run` elements must be adjacent and as aligned as their array.
  template <class Address>
  DEVICE void load(int run, Address address) {
    if (run % kVector<T> == 0) {
      constexpr int vectors = Columns / kVector<T>;
#pragma unroll 1
      for (unsigned i = threadIdx.x; i < Rows * vectors; i += kThreads) {
        const int row = i / vectors, column = i % vectors * kVector<T>;
        if (const T* source = address(row, column)) {
          __pipeline_memcpy_async(&values[row][column], source, sizeof(uint4));
        } else {
          *reinterpret_cast<uint4*>(&values[row][column]) = uint4{};
        }
      }
    } else {
      fill([&](int row, int column) {
        const T* source = address(row, column);
        return source ? widen(*source) : 0.0f;
      });
    }
  }

  // The block sets every element to `value(row, column)`.
  template <class Value>
  DEVICE void fill(Value value) {
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < Rows * Columns; i += kThreads) {
      store(values[i / Columns][i % Columns], value(i / Columns, i % Columns));
    }
  }
};

// Waits until everything that the block has loaded or stored is in its tiles.
DEVICE void await_tiles() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

// Only the hardware knows which lane holds which element of a fragment, so results are stored through this.
struct Scratch {
  alignas(32) float values[kWarps][kFragment * kFragment];
};

// One warp's float32 sum of products, Rows × Columns in size, held in registers.
template <class T, int Rows, int Columns>
class Accumulator {
  static constexpr bool kFloat = std::is_same_v<T, float>;
  static constexpr int kDepth = kFloat ? 8 : 16;
  static constexpr int kDown = Rows / kFragment, kAcross = Columns / kFragment;

  template <class Use, class Layout>
  using Input = wmma::fragment<Use, kFragment, kFragment, kDepth,
                               std::conditional_t<kFloat, wmma::precision::tf32, T>, Layout>;
  using Sum = wmma::fragment<wmma::accumulator, kFragment, kFragment, kDepth, float>;

 public:
  DEVICE Accumulator() { clear(); }

  DEVICE void clear() {
#pragma unroll
    for (int i = 0; i < kDown * kAcross; ++i) wmma::fill_fragment(sums_[i / kAcross][i % kAcross], 0.0f);
  }

  // Adds left · right to the first `columns` columns. The factors hold zeros past `depth`.
  template <class LeftLayout, class RightLayout>
  DEVICE void add(Factor<T, LeftLayout> left, Factor<T, RightLayout> right, int depth, int columns,
                  bool tf32) {
#pragma unroll 1
    for (int k = 0; k < depth; k += kDepth) {
      Input<wmma::matrix_a, LeftLayout> a[kDown];
#pragma unroll
      for (int i = 0; i < kDown; ++i) wmma::load_matrix_sync(a[i], left.at(i * kFragment, k), left.stride);
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        if (j * kFragment >= columns) continue;
        Input<wmma::matrix_b, RightLayout> b;
        wmma::load_matrix_sync(b, right.at(k, j * kFragment), right.stride);
#pragma unroll
        for (int i = 0; i < kDown; ++i) multiply_add(sums_[i][j], a[i], b, tf32);
      }
    }
  }

  // Calls `take(row, column, sum)` once for each element of the first `columns` columns.
  template <class Take>
  DEVICE void drain(Scratch& scratch, int columns, Take take) const {
    float* mine = scratch.values[warp()];
#pragma unroll
    for (int f = 0; f < kDown * kAcross; ++f) {
      const int top = f / kAcross * kFragment, left = f % kAcross * kFragment;
      if (left >= columns) continue;
      wmma::store_matrix_sync(mine, sums_[f / kAcross][f % kAcross], kFragment, wmma::mem_row_major);
      __syncwarp();
#pragma unroll 1
      for (int i = lane(); i < kFragment * kFragment; i += kLanes) {
        if (left + i % kFragment < columns) take(top + i / kFragment, left + i % kFragment, mine[i]);
      }
      __syncwarp();
    }
  }

 private:
  // Leaves the nearest TF32 numbers in `fragment`, and returns the remainders.
  template <class Fragment>
  static DEVICE Fragment split(Fragment& fragment) {
    Fragment rest;
#pragma unroll
    for (int i = 0; i < Fragment::num_elements; ++i) {
      const float rounded = wmma::__float_to_tf32(fragment.x[i]);
      rest.x[i] = wmma::__float_to_tf32(fragment.x[i] - rounded);
      fragment.x[i] = rounded;
    }
    return rest;
  }

  template <class Left, class Right>
  static DEVICE void multiply_add(Sum& sum, Left a, Right b, [[maybe_unused]] bool tf32) {
    if constexpr (kFloat) {
      const Left a_rest = split(a);
      const Right b_rest = split(b);
      if (!tf32) {
        // Three TF32 products reach float32's accuracy. Tensor cores truncate as they add, which would
        // bias a long sum, so the running sum is kept outside them.
        Sum product;
        wmma::fill_fragment(product, 0.0f);
        wmma::mma_sync(product, a_rest, b, product);
        wmma::mma_sync(product, a, b_rest, product);
        wmma::mma_sync(product, a, b, product);
#pragma unroll
        for (int i = 0; i < Sum::num_elements; ++i) sum.x[i] += product.x[i];
        return;
      }
    }
    wmma::mma_sync(sum, a, b, sum);
  }

  Sum sums_[kDown][kAcross];
};

}  // namespace fedgraph::gpu
