#include "product.h"

#include <array>

namespace fedgraph::cpu {
namespace {

// The sums, one row of the right factor and one broadcast word fill the registers. More than nine rows
// would run out of registers for their addresses.
constexpr Index most_rows(Index vectors) { return std::min<Index>(9, (kRegisters - vectors - 1) / vectors); }

template <class E>
FEDGRAPH_INLINE Vector<E> add_product(Vector<E> sum, const Real<E>* left, Vector<E> right) {
#ifdef FEDGRAPH_BFLOAT16
  if constexpr (kPerWord<E> == 2) {
    int32_t pair;
    std::memcpy(&pair, left, sizeof pair);
    return (Vector<E>)_mm512_dpbf16_ps((__m512)sum, (__m512bh)_mm512_set1_epi32(pair), (__m512bh)right);
  }
#endif
  return sum + *left * right;
}

template <class E, class Out>
struct Tile {
  Depth depth;
  Left<E> left;
  Right<E> right;
  Out* out;
  Index stride;
  Start<E> start;
};

// Calls visit(m, the address of row m). The empty statement keeps the compiler from working out every
// address before the first tile, which would take more registers than there are.
template <int kRows, class T, class Visit>
FEDGRAPH_INLINE void for_each_row(T* row, Index stride, Visit visit) {
  FEDGRAPH_UNROLL
  for (int m = 0; m < kRows; ++m, row += stride) {
    asm volatile("" : "+r"(row));
    visit(m, row);
  }
}

template <class E, class Out, int kRows, int kVectors>
void multiply_tiles(const Tile<E, Out>& tile, Index first_row, Index count) {
  constexpr Index L = kLanes<E>, kLast = kVectors - 1;
  const Index row_stride = tile.left.row_stride, depth_stride = tile.left.depth_stride,
              width = tile.right.width;
  const Index stride = tile.stride, last_lanes = tile.right.columns - kLast * L;

  for (Index row = first_row; row < first_row + count * kRows; row += kRows) {
    Vector<E> sums[kRows][kVectors] = {};
    Out* const out = tile.out + row * stride;
    for_each_row<kRows>(out, stride, [](int, Out* at) {
      FEDGRAPH_UNROLL
      for (Index byte = 0; byte < kVectors * kVectorBytes; byte += 64)
        __builtin_prefetch(at + byte / sizeof(Out), 1);
    });

    for (Index segment = 0; segment < tile.depth.segments; ++segment) {
      const Real<E>* left = tile.left.data + row * row_stride + segment * tile.left.segment_stride;
      const Real<E>* right = tile.right.data + segment * tile.right.segment_depth * width;
      const Real<E>* const end = right + tile.depth.depth * width;
      do {
        Vector<E> factors[kVectors];
        FEDGRAPH_UNROLL
        for (int n = 0; n < kVectors; ++n) factors[n] = load(right + n * L);
        FEDGRAPH_UNROLL
        for (int m = 0; m < kRows; ++m) {
          FEDGRAPH_UNROLL
          for (int n = 0; n < kVectors; ++n) {
            sums[m][n] = add_product<E>(sums[m][n], left + m * row_stride, factors[n]);
          }
        }
        left += depth_stride;
        right += width;
      } while (right != end);
    }

    const auto finish = [&](auto lanes) FEDGRAPH_INLINED {
      if (const Start<E> start = tile.start; start.data) {
        for_each_row<kRows>(start.data + row * start.stride, start.stride,
                            [&](int m, const Real<E>* at) FEDGRAPH_INLINED {
                              FEDGRAPH_UNROLL
                              for (int n = 0; n < kVectors; ++n)
                                sums[m][n] += load(at + n * L, n < kLast ? L : lanes);
                            });
      }
      for_each_row<kRows>(out, stride, [&](int m, Out* at) FEDGRAPH_INLINED {
        FEDGRAPH_UNROLL
        for (int n = 0; n < kVectors; ++n) store(at + n * L, sums[m][n], n < kLast ? L : lanes);
      });
    };
    last_lanes == L ? finish(L) : finish(last_lanes);
  }
}

template <class E, class Out, int kVectors, int... kIndex>
void multiply_panel(const Tile<E, Out>& tile, Index rows, std::integer_sequence<int, kIndex...>) {
  static constexpr std::array by_rows{multiply_tiles<E, Out, kIndex + 1, kVectors>...};
  // Tiles of nearly equal height: 25 rows as 5 × 5, not as 4 × 6 and a slow one of 1.
  const Index tiles = divide_up(rows, sizeof...(kIndex)), height = rows / tiles, taller = rows % tiles;
  if (taller) by_rows[height](tile, 0, taller);
  by_rows[height - 1](tile, taller * (height + 1), tiles - taller);
}

template <class E, class Out, int kVectors = kTileVectors>
void multiply_panel(const Tile<E, Out>& tile, Index rows) {
  if constexpr (kVectors > 1) {
    if (tile.right.columns <= (kVectors - 1) * kLanes<E>)
      return multiply_panel<E, Out, kVectors - 1>(tile, rows);
  }
  // Double precision serves gradient checks, and is not worth the time to compile every height.
  constexpr int kHeights = std::is_same_v<E, double> ? 2 : most_rows(kVectors);
  multiply_panel<E, Out, kVectors>(tile, rows, std::make_integer_sequence<int, kHeights>{});
}

}  // namespace

template <class E, class Out>
void multiply(Index rows, Depth depth, Left<E> left, Right<E> right, Out* out, Index stride, Start<E> start) {
  if (left.segment_stride == depth.depth * left.depth_stride && right.segment_depth == depth.depth &&
      depth.segments) {
    depth = {depth.depth * depth.segments};
  }
  Tile<E, Out> tile{depth, left, right, out, stride, start};
  for (Index column = 0; column < right.columns; column += right.width) {
    tile.right.columns = std::min(right.width, right.columns - column);
    tile.out = out + column;
    if (start.data) tile.start.data = start.data + column;
    multiply_panel(tile, rows);
    tile.right.data += right.panel_stride;
  }
}

#define INSTANTIATE(E) template void multiply(Index, Depth, Left<E>, Right<E>, E*, Index, Start<E>);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)
#ifdef FEDGRAPH_BFLOAT16
template void multiply(Index, Depth, Left<BFloat16>, Right<BFloat16>, float*, Index, Start<BFloat16>);
#endif

}  // namespace fedgraph::cpu
