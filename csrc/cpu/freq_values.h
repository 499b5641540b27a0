// FreqMixFormer's values as planes, in an order that puts channels with the same graph next to each other.
#pragma once

#include <vector>

#include "freq.h"
#include "planes.h"

namespace fedgraph::cpu {

// Orders the channels by part and then by group, and the values by part, group, subset and channel.
struct ChannelOrder {
  // Channels of one part that share a graph. `first` counts from the part's start.
  struct Run {
    Index group, first, size;
  };

  ChannelOrder(Index channels, Index subsets, Index parts, Index groups)
      : part_size(channels / parts), part_rows(subsets * part_size), runs(parts), plane(channels) {
    for (Index part = 0; part < parts; ++part) {
      for (Index group = 0, first = 0; group < groups; ++group) {
        std::vector<Index> members;
        for (Index c = part * part_size; c < (part + 1) * part_size; ++c) {
          if (c % groups == group) members.push_back(c);
        }
        if (members.empty()) continue;
        runs[part].push_back({group, first, Index(members.size())});
        for (const Index c : members) plane[c] = part * part_size + first++;
        for (Index k = 0; k < subsets; ++k) {
          for (const Index c : members) weight_row.push_back(k * channels + c);
        }
      }
    }
  }

  const Index part_size, part_rows;
  std::vector<std::vector<Run>> runs;
  std::vector<Index> plane;       // of each channel
  std::vector<Index> weight_row;  // of each plane of values
};

template <class E>
Matrix<E> nodes_of(Activations<const E> activations, Index sequence) {
  const Index channels = activations.channels;
  return {activations.frame(sequence, 0), activations.frames * activations.joints, channels, channels};
}

// What all threads share: the order, and the weight in that order with the bias as its last column.
template <class E>
struct Plan : ChannelOrder {
  Plan(const ChannelMix<E>& mix, Pass pass)
      : ChannelOrder(mix.channels, mix.subsets, mix.parts, mix.groups),
        depth(mix.x.channels + 1),
        weight(weight_row.size() * depth) {
    Real<E>* target = weight.data();
    for (const Index row : weight_row) {
      target = std::copy_n(mix.weight + row * mix.x.channels, mix.x.channels, target);
      *target++ = mix.bias[row];
    }
    if (pass == Pass::forward) return;
    const Index inputs = mix.x.channels;
    target = transposed.reserve(weight_row.size() * inputs);
    for (Index part = 0; part < mix.parts; ++part, target += inputs * part_rows) {
      to_planes(Matrix<Real<E>>{weight.data() + part * part_rows * depth, part_rows, inputs, depth},
                [&](Index input, Index row) { return target + input * part_rows + row; });
    }
  }

  const Index depth;
  Buffer<Real<E>> weight;
  Buffer<Real<E>> transposed;  // [I, x.channels, a part's rows], for the backward pass
};

// Computes a sequence's values, one part at a time.
template <class E>
class Projection {
  using T = Real<E>;
  static constexpr Index kWidth = kTileVectors * kLanes<E>;

 public:
  Projection(const ChannelMix<E>& mix, const Plan<E>& plan) : mix_(mix), plan_(plan) {}

  void start(Index sequence) {
    if (!inputs_.data()) {
      // The last plane stays at one, for the bias.
      const Index size = round_up(mix_.nodes(), kWidth) * plan_.depth;
      std::fill_n(inputs_.reserve(size), size, 1);
    }
    to_planes(nodes_of(mix_.x, sequence),
              [inputs = inputs_.data(), depth = plan_.depth](Index c, Index node) {
                return inputs + (node / kWidth * depth + c) * kWidth + node % kWidth;
              });
  }

  void project(Index part, T* values) const {
    const Index depth = plan_.depth;
    multiply(plan_.part_rows, {depth},
             Left<T>{plan_.weight.data() + part * plan_.part_rows * depth, depth, 1},
             Right<T>{inputs_.data(), mix_.nodes(), kWidth, depth * kWidth}, values, mix_.nodes());
  }

 private:
  const ChannelMix<E>& mix_;
  const Plan<E>& plan_;
  Buffer<T> inputs_;
};

}  // namespace fedgraph::cpu
