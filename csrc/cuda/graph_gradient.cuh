// A tile of the graph's gradient, ∂A_s = window(X) · H_sᵀ, where H_s = ∂Y · W_s stays in shared memory.
#pragma once

#include "indexing.cuh"
#include "tile.cuh"

namespace fedgraph::gpu {

// A warp's share of a tile of kWide sources × kJoints targets.
template <class T>
using GraphSums = Accumulator<T, kFragment, kJoints>;

template <class T>
struct GraphGradient {
  Tile<T, kNodes, kChannels<T>> features;  // a piece of ∂Y, and in the end H
  Tile<T, kChannels<T>, kChannels<T>> weight;
  Tile<T, kWide, kChannels<T>> window;
  Scratch scratch;

  // Adds the gradient of each frame of `nodes` to `sums[slot]`, or all of them to a single sum.
  template <int Sums>
  DEVICE void add(const Problem& p, const Projection& projection, const void* grad_y, const Nodes& nodes,
                  int head, int first_source, GraphSums<T> (&sums)[Sums]) {
    const int top = warp() * kFragment;
    const int targets = first_source + top < window_rows(p) ? p.joints - nodes.first_joint : 0;
    for (int first_channel = 0; first_channel < projection.inputs; first_channel += kChannels<T>) {
      project(p, projection, grad_y, nodes, head, first_channel);
#pragma unroll
      for (int slot = 0; slot < kFrames; ++slot) {
        if (nodes.frame(slot) >= p.frames) continue;
        window.load(projection.inputs, [&](int row, int column) {
          const int64_t node = source_row(p, nodes.clip, nodes.frame(slot), first_source + row);
          return element<T>(projection.x, projection.inputs, node, first_channel + column);
        });
        await_tiles();
        sums[slot % Sums].add(window.from(top, 0), features.transposed_from(slot * kJoints, 0),
                              min(kChannels<T>, projection.inputs - first_channel), targets, p.tf32);
        __syncthreads();
      }
    }
  }

 private:
  DEVICE void project(const Problem& p, const Projection& projection, const void* grad_y, const Nodes& nodes,
                      int head, int first_channel) {
    constexpr int share = kChannels<T> / 2;
    const int top = warp() / 2 * kJoints, left = warp() % 2 * share;
    Accumulator<T, kJoints, share> h;
    for (int first_output = 0; first_output < projection.outputs; first_output += kChannels<T>) {
      const int outputs = min(kChannels<T>, projection.outputs - first_output);
      features.load(projection.outputs, [&](int row, int column) {
        return element<T>(grad_y, projection.outputs, nodes.row(p, row), first_output + column);
      });
      weight.load(projection.inputs, [&](int row, int column) {
        const int64_t weight_row = row < outputs ? int64_t{first_output + row} * p.heads + head : -1;
        return element<T>(projection.weight, projection.inputs, weight_row, first_channel + column);
      });
      await_tiles();
      h.add(features.from(top, 0), weight.from(0, left), outputs, projection.inputs - first_channel - left,
            p.tf32);
      __syncthreads();
    }
    h.drain(scratch, share,
            [&](int row, int column, float sum) { store(features.values[top + row][left + column], sum); });
  }
};

}  // namespace fedgraph::gpu
