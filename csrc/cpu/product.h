// The matrix product that every kernel is made of: a register tile of a few rows by a few vectors.
//
// Factors come in words of type Real<E>. A word holds one float or double, or two bfloat16 that follow each
// other along the summed axis, as the processor's instruction takes them. Depths count words.
#pragma once

#include "simd.h"

namespace fedgraph::cpu {

template <class E>
constexpr Index kPerWord = sizeof(Real<E>) / sizeof(E);

template <class E>
constexpr Index words(Index elements) {
  return divide_up(elements, kPerWord<E>);
}

// The widest tile, in vectors.
constexpr Index kTileVectors = kRegisters == 16 ? 3 : 4;

// Word k of segment j in row m is at data[m·row_stride + j·segment_stride + k·depth_stride].
template <class E>
struct Left {
  const Real<E>* data;
  Index row_stride, depth_stride, segment_stride = 0;

  Left skip(Index rows, Index depth = 0) const {
    return {data + rows * row_stride + depth * depth_stride, row_stride, depth_stride, segment_stride};
  }

  Left segments_every(Index rows, Index depth = 0) const {
    return {data, row_stride, depth_stride, rows * row_stride + depth * depth_stride};
  }
};

// Panels of `width` columns, each [depth, width] and padded with zeros. Segments lie `segment_depth` apart.
template <class E>
struct Right {
  const Real<E>* data;
  Index columns, width, panel_stride, segment_depth = 0;

  Right skip(Index depth) const {
    return {data + depth * width, columns, width, panel_stride, segment_depth};
  }
  Right segments_every(Index depth) const { return {data, columns, width, panel_stride, depth}; }

  // With the zeros that fill the last vector as columns.
  Right padded() const { return {data, round_up(columns, kLanes<E>), width, panel_stride, segment_depth}; }

  Right panel_at(Index column) const {
    return {data + column / width * panel_stride, std::min(width, columns - column), width, 0, segment_depth};
  }
};

// The summed axis: `segments` stretches of `depth` words.
struct Depth {
  Index depth, segments = 1;
};

// What a product is added to. It may be the output itself, or a bias with a stride of zero.
template <class E>
struct Start {
  const Real<E>* data = nullptr;
  Index stride = 0;
};

// out = start + left · right, for `rows` rows. Out is E or Real<E>.
template <class E, class Out>
void multiply(Index rows, Depth depth, Left<E> left, Right<E> right, Out* out, Index stride,
              Start<E> start = {});

template <class E>
void multiply_add(Index rows, Depth depth, Left<E> left, Right<E> right, Real<E>* out, Index stride) {
  multiply(rows, depth, left, right, out, stride, Start<E>{out, stride});
}

}  // namespace fedgraph::cpu
