#include "mixing.h"

#include "planes.h"

namespace fedgraph::cpu {
namespace {

// Z has about this many rows and columns, which leaves room in a level 2 cache for the other operands.
constexpr Index kTileRows = 128, kTileColumns = 256;

Index frames_per_tile(Window window) {
  return std::max<Index>((kTileRows + window.joints / 2) / window.joints, 1);
}

template <class E>
Matrix<E> rows_of(Activations<const E> activations, Index sequence, Range frames) {
  const Index channels = activations.channels;
  return {activations.frame(sequence, frames.first), frames.size() * activations.joints, channels, channels};
}

template <class E>
Matrix<Real<E>> weight_of(const Mix<E>& mix, Range heads, Index outputs) {
  const Index C = mix.x.channels;
  return {mix.weight + heads.first * C, outputs, heads.size() * C, mix.window.heads * C};
}

// Heads whose aggregated features are projected in one product.
template <class E>
struct Group {
  Range heads;
  Panels<E> weight;  // [heads · input channels, output channels]
};

template <class E, class Pack>
std::vector<Group<E>> group_heads(Window window, Index inputs, Index outputs, Pack pack) {
  // Heads of odd width cannot be stacked when words are pairs.
  const Index most = inputs % kPerWord<E> ? 1 : std::max<Index>(kTileColumns / inputs, 1);
  std::vector<Group<E>> groups;
  Range{0, window.heads}.for_each_part(most, [&](Range heads) {
    groups.push_back({heads, Panels<E>(heads.size() * words<E>(inputs), outputs)});
    pack(groups.back());
  });
  return groups;
}

// Computes `out` from `in` on one thread, a tile of frames at a time.
template <class E>
class Mixer {
 public:
  Mixer(Window window, Direction direction, std::unique_ptr<Graphs<E>> graphs, Activations<const E> in,
        Activations<E> out)
      : window_(window),
        direction_(direction),
        graphs_(std::move(graphs)),
        in_(in),
        out_(out),
        frame_depth_(words<E>(window.joints)),
        frames_((frames_per_tile(window) + window.slots - 1) * frame_depth_, in.channels) {}

  // Calls on_tile(sequence, frames) before each tile, and on_group(heads, Z) for each of its groups.
  template <class OnTile, class OnGroup>
  void run(Share share, const std::vector<Group<E>>& groups, const Real<E>* bias, OnTile on_tile,
           OnGroup on_group) {
    share.for_each_run([&](Index sequence, Range run) {
      graphs_->prepare(sequence, run);
      if (!graphs_->differ_between_frames()) graph_ = as_factor(run.first, {0, window_.heads});
      run.for_each_part(frames_per_tile(window_), [&](Range tile) {
        read(sequence, tile);
        on_tile(sequence, tile);
        Start<E> start{bias};
        for (const Group<E>& group : groups) {
          const Matrix<E> z = aggregate(tile, group.heads);
          const Left<E> z_rows = as_left<E>(z, z_words_);
          const Depth depth{words<E>(z.columns)};
          if (&group == &groups.back()) {
            multiply(z.rows, depth, z_rows, group.weight.right(), out_.frame(sequence, tile.first),
                     out_.channels, start);
          } else {
            Real<E>* const sums = sums_.reserve(frames_per_tile(window_) * window_.joints * out_.channels);
            multiply(z.rows, depth, z_rows, group.weight.right(), sums, out_.channels, start);
            start = {sums, out_.channels};
          }
          on_group(group.heads, z);
        }
      });
    });
  }

 private:
  void read(Index sequence, Range tile) {
    for (Index i = 0; i < tile.size() + window_.slots - 1; ++i) {
      const Index frame = tile.first - window_.reach() + i;
      if (frame >= 0 && frame < in_.frames) {
        frames_.put(i * frame_depth_, rows_of(in_, sequence, {frame, frame + 1}));
      } else {
        frames_.put_zeros(i * frame_depth_, frame_depth_);
      }
    }
  }

  Left<E> as_factor(Index frame, Range heads) {
    const Index N = window_.joints;
    const Matrix<Real<E>> graphs{graphs_->at(frame, heads), heads.size() * window_.sources(), N, N};
    if (direction_ == Direction::forward) return transposed_as_left<E>(graphs, N, graph_words_);
    return as_left<E>(graphs, graph_words_);
  }

  // [N, τN] for the head at `index` in `graph_`, with a segment for each slot.
  Left<E> head_factor(Index index) const {
    const Index N = window_.joints, first_slot = index * window_.slots;
    if (direction_ == Direction::forward)
      return graph_.skip(0, first_slot * frame_depth_).segments_every(0, frame_depth_);
    // The earliest frame that a source reaches has that source in its last slot.
    return graph_.skip((first_slot + window_.slots - 1) * N).segments_every(-N);
  }

  Matrix<E> aggregate(Range tile, Range heads) {
    const Index N = window_.joints, C = in_.channels, stride = padded_stride<E>(heads.size() * C);
    const bool per_frame = graphs_->differ_between_frames();
    E* const z = z_.reserve(tile.size() * N * stride);
    for (Index i = 0; i < tile.size(); ++i) {
      if (per_frame) graph_ = as_factor(tile.first + i, heads);
      const Right<E> window = frames_.right().skip(i * frame_depth_).segments_every(frame_depth_);
      for (Index index = 0; index < heads.size(); ++index) {
        const Left<E> graph = head_factor(per_frame ? index : heads.first + index);
        multiply(N, {frame_depth_, window_.slots}, graph, window, z + i * N * stride + index * C, stride);
      }
    }
    return {z, tile.size() * N, heads.size() * C, stride};
  }

  const Window window_;
  const Direction direction_;
  const std::unique_ptr<Graphs<E>> graphs_;
  const Activations<const E> in_;
  const Activations<E> out_;
  const Index frame_depth_;
  Panels<E> frames_;  // the tile and its margins
  Left<E> graph_{};
  Buffer<E> z_;
  Buffer<Real<E>> sums_, z_words_, graph_words_;
};

}  // namespace

template <class E>
void mix(const Mix<E>& mix, const GraphsFactory<E>& graphs, const Real<E>* bias, Activations<E> y) {
  const auto groups = group_heads<E>(mix.window, mix.x.channels, y.channels, [&](Group<E>& group) {
    group.weight.put_transposed(0, weight_of(mix, group.heads, y.channels));
  });
  share_out(y.sequences, y.frames, [&](Share share) {
    Mixer<E> mixer(mix.window, Direction::forward, graphs(Direction::forward), mix.x, y);
    mixer.run(share, groups, bias, [](Index, Range) {}, [](Range, Matrix<E>) {});
  });
}

template <class E>
void mix_reversed(const Mix<E>& mix, const GraphsFactory<E>& graphs, Activations<const E> grad_y,
                  const MixGradients<E>& grads) {
  const Window window = mix.window;
  const Index inputs = mix.x.channels, outputs = grad_y.channels;
  const auto groups = group_heads<E>(window, outputs, inputs, [&](Group<E>& group) {
    for (Index head = group.heads.first; head < group.heads.last; ++head) {
      group.weight.put((head - group.heads.first) * words<E>(outputs),
                       weight_of(mix, {head, head + 1}, outputs));
    }
  });
  PartialSums<Real<E>> weight_sums(window.heads * outputs * inputs), bias_sums(outputs);

  share_out(grad_y.sequences, grad_y.frames, [&](Share share) {
    Real<E>* const weight_sum = weight_sums.start(share);
    Real<E>* const bias_sum = bias_sums.start(share);
    Panels<E> x(words<E>(frames_per_tile(window) * window.joints), inputs);
    Buffer<Real<E>> r_words;
    const auto on_tile = [&](Index sequence, Range tile) {
      x.put(0, rows_of(mix.x, sequence, tile));
      add_column_sums(rows_of(grad_y, sequence, tile), bias_sum);
    };
    const auto on_group = [&](Range heads, Matrix<E> r) {
      multiply_add(r.columns, {words<E>(r.rows)}, transposed_as_left<E>(r, r.rows, r_words), x.right(),
                   weight_sum + heads.first * outputs * inputs, inputs);
    };
    Mixer<E> mixer(window, Direction::reversed, graphs(Direction::reversed), grad_y, grads.x);
    mixer.run(share, groups, nullptr, on_tile, on_group);
  });
  weight_sums.total(grads.weight);
  bias_sums.total(grads.bias);
}

template <class E>
GraphGradient<E>::GraphGradient(const Mix<E>& mix, Activations<const E> grad_y) : mix_(mix), grad_y_(grad_y) {
  for (Index head = 0; head < mix.window.heads; ++head) {
    weights_.emplace_back(words<E>(grad_y.channels), mix.x.channels)
        .put(0, weight_of(mix, {head, head + 1}, grad_y.channels));
  }
}

template <class E>
void GraphGradient<E>::sum_over_frames(Index sequence, Range heads, Scratch& scratch, Real<E>* grad_graph,
                                       const Add& add) const {
  const Window window = mix_.window;
  const Index N = window.joints, C = mix_.x.channels, depth = words<E>(C), stride = padded_stride<E>(C);
  const Range clip{0, mix_.x.frames};
  Real<E>* const sums = scratch.sums.zeros(heads.size() * window.graph_size());
  scratch.windows.resize(frames_per_tile(window) * depth, window.sources());
  clip.for_each_part(frames_per_tile(window), [&](Range tile) {
    prefetch_all(mix_.x.frame(sequence, tile.first), tile.size() * N * C);
    prefetch_all(grad_y_.frame(sequence, tile.first), tile.size() * N * grad_y_.channels);
    for (Index i = 0; i < tile.size(); ++i) {
      scratch.windows.put_transposed(i * depth, rows_of(mix_.x, sequence, clip),
                                     (tile.first + i - window.reach()) * N);
    }
    const Index rows = tile.size() * N;
    const Left<E> grads = as_left<E>(rows_of(grad_y_, sequence, tile), scratch.grad_words);
    E* const h = scratch.h.reserve(rows * stride);
    for (Index head = heads.first; head < heads.last; ++head) {
      multiply(rows, {words<E>(grad_y_.channels)}, grads, weights_[head].right(), h, stride);
      const Left<E> h_rows = as_left<E>(Matrix<E>{h, rows, C, stride}, scratch.h_words);
      add({head, tile, depth, h_rows.segments_every(N), scratch.windows.right().segments_every(depth)},
          sums + (head - heads.first) * window.graph_size());
    }
  });

  const Index size = window.graph_size();
  for (Index head = heads.first; head < heads.last; ++head) {
    Real<E>* const target = grad_graph + (sequence * window.heads + head) * size;
    to_planes(Matrix<Real<E>>{sums + (head - heads.first) * size, N, window.sources(), window.sources()},
              [=](Index source, Index v) { return target + source * N + v; });
  }
}

#define INSTANTIATE(E)                                                                       \
  template void mix(const Mix<E>&, const GraphsFactory<E>&, const Real<E>*, Activations<E>); \
  template void mix_reversed(const Mix<E>&, const GraphsFactory<E>&, Activations<const E>,   \
                             const MixGradients<E>&);                                        \
  template class GraphGradient<E>;
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
