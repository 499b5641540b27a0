// The aggregation with a graph per channel. No two lanes share a graph, so this is a matrix product whose
// elements are vectors of channels. Their graphs are put together in cache, one vector's at a time.
#include "freq.h"
#include "simd.h"
#include "threads.h"

namespace fedgraph::cpu {
namespace {

// The frames that are copied out and multiplied in one go.
constexpr Index kFrames = 64;
// A tile's sums, one row of its right factor and one vector of its left fit in the registers.
constexpr int kTileRows = 4, kTileColumns = kRegisters == 32 ? 5 : 2;

// A matrix of vectors. Strides count vectors.
template <class T>
struct Factor {
  const T* data;
  Index rows, row_stride, depth_stride;
};

// Σ_d left[i, d] · right[j, d], lane by lane, for the tile at (first_i, first_j). Rows past the end repeat
// the last.
template <class T>
void multiply_tile(const Factor<T>& left, const Factor<T>& right, Index depth, Index first_i, Index first_j,
                   Vector<T> (&out)[kTileRows][kTileColumns]) {
  constexpr Index L = kLanes<T>;
  const T *lefts[kTileRows], *rights[kTileColumns];
  for (int i = 0; i < kTileRows; ++i)
    lefts[i] = left.data + std::min(first_i + i, left.rows - 1) * left.row_stride * L;
  for (int j = 0; j < kTileColumns; ++j) {
    rights[j] = right.data + std::min(first_j + j, right.rows - 1) * right.row_stride * L;
  }
  Vector<T> sums[kTileRows][kTileColumns] = {};
  const Index left_step = left.depth_stride * L, right_step = right.depth_stride * L;
  Index left_at = 0, right_at = 0;
  do {
    Vector<T> factors[kTileColumns];
    FEDGRAPH_UNROLL
    for (int j = 0; j < kTileColumns; ++j) factors[j] = load(rights[j] + right_at);
    FEDGRAPH_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      const Vector<T> value = load(lefts[i] + left_at);
      FEDGRAPH_UNROLL
      for (int j = 0; j < kTileColumns; ++j) sums[i][j] += value * factors[j];
    }
    left_at += left_step, right_at += right_step;
  } while (--depth);
  FEDGRAPH_UNROLL
  for (int i = 0; i < kTileRows; ++i) {
    FEDGRAPH_UNROLL
    for (int j = 0; j < kTileColumns; ++j) out[i][j] = sums[i][j];
  }
}

// Where a product goes: `lanes` elements at data + i·row_stride + j·column_stride.
template <class Out>
struct Target {
  Out* data;
  Index row_stride, column_stride, lanes;
};

template <class T, class Out>
void multiply_lanes(Factor<T> left, Factor<T> right, Index depth, Target<Out> out) {
  for (Index first_j = 0; first_j < right.rows; first_j += kTileColumns) {
    const Index columns = std::min<Index>(kTileColumns, right.rows - first_j);
    for (Index first_i = 0; first_i < left.rows; first_i += kTileRows) {
      const Index rows = std::min<Index>(kTileRows, left.rows - first_i);
      Out* const corner = out.data + first_i * out.row_stride + first_j * out.column_stride;
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < columns; ++j)
          __builtin_prefetch(corner + i * out.row_stride + j * out.column_stride, 1);
      }
      Vector<T> sums[kTileRows][kTileColumns];
      multiply_tile(left, right, depth, first_i, first_j, sums);
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < columns; ++j)
          store(corner + i * out.row_stride + j * out.column_stride, sums[i][j], out.lanes);
      }
    }
  }
}

// Copies `count` vectors that lie `stride` apart, side by side.
template <class E>
const Real<E>* gather(const E* source, Index count, Index stride, Index lanes, Buffer<Real<E>>& scratch) {
  constexpr Index L = kLanes<E>, kAhead = 96;
  Real<E>* const target = scratch.reserve(count * L);
  for (Index index = 0; index < count; ++index) {
    prefetch(source, (index + kAhead) * stride + lanes - 1);
    store(target + index * L, load(source + index * stride, lanes));
  }
  return target;
}

// The graphs of one vector of channels, for one sequence and subset.
template <class E>
class LaneGraphs {
  using T = Real<E>;
  static constexpr Index L = kLanes<E>;

 public:
  LaneGraphs(const ChannelMix<E>& mix, Index sequence, Index subset, Index first_channel)
      : mix_(mix), lanes_(std::min(L, mix.channels() - first_channel)) {
    const Index C = mix.channels();
    first_scale_ = (sequence * mix.subsets + subset) * C + first_channel;
    for (Index lane = 0; lane < L; ++lane) {
      const Index channel = std::min(first_channel + lane, C - 1);
      dynamic_[lane] =
          ((sequence * mix.subsets + subset) * mix.parts + channel * mix.parts / C) * mix.pairs();
      prior_[lane] = (subset * mix.groups + channel % mix.groups) * mix.pairs();
      scales_[lane] = mix.scale[sequence * C + channel];
    }
  }

  // Writes a vector for each target, in rows of `stride` vectors for each source.
  void write(T* out, Index stride) const {
    const Index N = mix_.values.joints;
    Index target = 0;
    for_each_vector<T>(mix_.pairs(), [&](Index pair, auto count) {
      Vector<T> square[L];
      FEDGRAPH_UNROLL
      for (Index lane = 0; lane < L; ++lane) {
        const Vector<T> dynamic = load(mix_.dynamic + dynamic_[lane] + pair, count);
        square[lane] = (dynamic + load(mix_.prior + prior_[lane] + pair, count)) * scales_[lane];
      }
      transpose(square);
      for (Index i = 0; i < count; ++i) {
        store(out + target * L, square[i]);
        if (++target == N) target = 0, out += stride * L;
      }
    });
  }

  // Takes the graphs' gradient back to their three terms. It is transposed in place, in squares of L vectors,
  // so it needs room for a whole last square.
  void add_gradient(T* grad, T* grad_dynamic, T* grad_prior, T* grad_scale) const {
    const Index pairs = mix_.pairs();
    for (T* corner = grad; corner < grad + pairs * L; corner += L * L) {
      Vector<T> square[L];
      FEDGRAPH_UNROLL
      for (Index i = 0; i < L; ++i) square[i] = load(corner + i * L);
      transpose(square);
      FEDGRAPH_UNROLL
      for (Index i = 0; i < L; ++i) store(corner + i * L, square[i]);
    }
    for (Index lane = 0; lane < lanes_; ++lane) {
      const T scale = scales_[lane], *const dynamic = mix_.dynamic + dynamic_[lane],
              *const prior = mix_.prior + prior_[lane];
      T *const dynamic_sum = grad_dynamic + dynamic_[lane], *const prior_sum = grad_prior + prior_[lane];
      Vector<T> scale_sum{};
      for_each_vector<T>(pairs, [&](Index pair, auto count) {
        const Vector<T> value = load(grad + (pair + lane) * L, count);
        scale_sum += value * (load(dynamic + pair, count) + load(prior + pair, count));
        store(dynamic_sum + pair, load(dynamic_sum + pair, count) + value * scale, count);
        store(prior_sum + pair, load(prior_sum + pair, count) + value * scale, count);
      });
      grad_scale[first_scale_ + lane] += sum_lanes(scale_sum);
    }
  }

 private:
  const ChannelMix<E> mix_;
  const Index lanes_;
  Index first_scale_, dynamic_[L], prior_[L];
  T scales_[L];
};

}  // namespace

template <class E>
void channel_mix_forward(const ChannelMix<E>& mix, Activations<E> y) {
  using T = Real<E>;
  constexpr Index L = kLanes<E>;
  const Index N = y.joints, C = y.channels, K = mix.subsets;
  share_out(y.sequences, divide_up(C, L), [&](Share share) {
    Buffer<T> graph_scratch(K * mix.pairs() * L), value_scratch;
    T* const graphs = graph_scratch.data();
    share.for_each_run([&](Index sequence, Range vectors) {
      for (Index channel = vectors.first * L; channel < vectors.last * L; channel += L) {
        const Index lanes = std::min(L, C - channel);
        for (Index k = 0; k < K; ++k)
          LaneGraphs<E>(mix, sequence, k, channel).write(graphs + k * N * L, K * N);
        Range{0, y.frames}.for_each_part(kFrames, [&](Range frames) {
          const E* const first_value = mix.values.frame(sequence, frames.first) + channel;
          const T* values = gather(first_value, frames.size() * N * K, C, lanes, value_scratch);
          E* const out = y.frame(sequence, frames.first) + channel;
          multiply_lanes<T, E>({values, frames.size(), N * K, 1}, {graphs, N, 1, N}, N * K,
                               {out, N * C, C, lanes});
        });
      }
    });
  });
}

template <class E>
void channel_mix_backward(const ChannelMix<E>& mix, Activations<const E> grad_y,
                          const ChannelMixGradients<E>& grads) {
  using T = Real<E>;
  constexpr Index L = kLanes<E>;
  const Index N = grad_y.joints, C = grad_y.channels, K = mix.subsets,
              graph_size = round_up(mix.pairs(), L) * L;
  PartialSums<T> prior_sums(K * mix.groups * mix.pairs());
  share_out(grad_y.sequences, K, [&](Share share) {
    std::fill_n(grads.dynamic + share.flat.first * mix.parts * mix.pairs(),
                share.flat.size() * mix.parts * mix.pairs(), 0);
    std::fill_n(grads.scale + share.flat.first * C, share.flat.size() * C, 0);
    Buffer<T> graph_scratch, gradient_scratch, value_scratch, output_scratch;
    T *const graph = graph_scratch.reserve(graph_size), *const grad_graph =
                                                            gradient_scratch.zeros(graph_size);
    T* const grad_prior = prior_sums.start(share);
    share.for_each_run([&](Index sequence, Range subsets) {
      Range{0, grad_y.frames}.for_each_part(kFrames, [&](Range frames) {
        const Index nodes = frames.size() * N;
        for (Index channel = 0; channel < C; channel += L) {
          const Index lanes = std::min(L, C - channel);
          const T* outputs =
              gather(grad_y.frame(sequence, frames.first) + channel, nodes, C, lanes, output_scratch);
          for (Index k = subsets.first; k < subsets.last; ++k) {
            const LaneGraphs<E> graphs(mix, sequence, k, channel);
            graphs.write(graph, N);
            E* const grad_values = grads.values.frame(sequence, frames.first) + k * C + channel;
            multiply_lanes<T, E>({outputs, frames.size(), N, 1}, {graph, N, N, 1}, N,
                                 {grad_values, N * K * C, K * C, lanes});

            const E* const first_value = mix.values.frame(sequence, frames.first) + k * C + channel;
            const T* values = gather(first_value, nodes, K * C, lanes, value_scratch);
            multiply_lanes<T, T>({values, N, 1, N}, {outputs, N, 1, N}, frames.size(),
                                 {grad_graph, N * L, L, L});
            graphs.add_gradient(grad_graph, grads.dynamic, grad_prior, grads.scale);
          }
        }
      });
    });
  });
  prior_sums.total(grads.prior);
}

#define INSTANTIATE(E)                                                           \
  template void channel_mix_forward(const ChannelMix<E>&, Activations<E>);       \
  template void channel_mix_backward(const ChannelMix<E>&, Activations<const E>, \
                                     const ChannelMixGradients<E>&);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
