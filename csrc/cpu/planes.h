// Planes: activations with a row for each channel, which holds all the nodes of one sequence.
#pragma once

#include "factors.h"

namespace fedgraph::cpu {

// Copies column c of `source` to the row that plane(c, first node) points into. A vector's worth of nodes
// must lie side by side there.
template <class E, class Plane>
void to_planes(Matrix<E> source, Plane plane) {
  constexpr Index L = kLanes<E>;
  for (Index node = 0; node < source.rows; node += L) {
    const Index nodes = std::min(L, source.rows - node);
    prefetch_all(source.row(node) + 2 * L * source.stride, L * source.stride);
    for (Index first = 0; first < source.columns; first += L) {
      const Index channels = std::min(L, source.columns - first);
      transpose_block<E>(
          nodes, channels, [&](Index i) { return load(source.row(node + i) + first, channels); },
          [&](Index j, Vector<E> row) { store(plane(first + j, node), row, nodes); });
    }
  }
}

// The reverse, into `[nodes, channels]`. read(c, first node, count) gives a vector of channel c's nodes.
template <class E, class Read>
void from_planes(E* target, Index all_nodes, Index all_channels, Read read) {
  constexpr Index L = kLanes<E>;
  for (Index node = 0; node < all_nodes; node += L, target += L * all_channels) {
    const Index nodes = std::min(L, all_nodes - node);
    prefetch_all(target + 2 * L * all_channels, L * all_channels);
    for (Index first = 0; first < all_channels; first += L) {
      const Index channels = std::min(L, all_channels - first);
      transpose_block<E>(
          channels, nodes, [&](Index j) { return read(first + j, node, nodes); },
          [&](Index i, Vector<E> row) { store(target + i * all_channels + first, row, channels); });
    }
  }
}

// Room for an array that is read or written in whole vectors, of which the last may reach past its end.
template <class T>
Buffer<T> padded_buffer(Index size) {
  Buffer<T> room(size + kLanes<T>);
  std::fill_n(room.data() + size, kLanes<T>, 0);
  return room;
}

template <class From, class To>
void convert(const From* source, Index size, To* target) {
  for_each_vector<From>(size,
                        [=](Index at, auto count) { store(target + at, load(source + at, count), count); });
}

template <class E>
Real<E> sum_of(const E* values, Index size) {
  constexpr Index L = kLanes<E>;
  Vector<E> sums[4] = {};  // several hide the latency of an addition
  for (; size >= 4 * L; size -= 4 * L) {
    FEDGRAPH_UNROLL
    for (Vector<E>& sum : sums) sum += load(values), values += L;
  }
  for_each_vector<E>(size, [&](Index at, auto count) { sums[0] += load(values + at, count); });
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

}  // namespace fedgraph::cpu
