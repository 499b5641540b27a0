// FreqMixFormer's values, aggregation and gate, for one sequence at a time.
//
// The work is done on planes. A plane is a [T, N] matrix, so its aggregation is an ordinary product with the
// channel's graph. Planes are ordered so that channels with the same graph make one taller matrix.
#include <vector>

#include "frames.h"
#include "freq_graphs.h"
#include "freq_values.h"

namespace fedgraph::cpu {
namespace {

// The nodes that are summed in one go for the weight's gradient.
constexpr Index kGradientNodes = 128;

// gate[c] = 1 + σ(a₀ μ[c − 1] + a₁ μ[c] + a₂ μ[c + 1]), for the channels' means μ.
template <class T>
class Gate {
 public:
  Gate(const T* taps, Index channels) : taps_(taps), means_(channels + 2), sigmoids_(channels) {}

  void set_mean(Index channel, T mean) { means_[channel + 1] = mean; }

  void compute() {
    for (size_t c = 0; c < sigmoids_.size(); ++c) {
      const T score = taps_[0] * means_[c] + taps_[1] * means_[c + 1] + taps_[2] * means_[c + 2];
      sigmoids_[c] = sigmoid(score);
    }
  }

  T operator[](Index channel) const { return 1 + sigmoids_[channel]; }

  // Returns the means' gradient, and adds to the taps'.
  std::vector<T> backward(const std::vector<T>& grad, T* grad_taps) const {
    std::vector<T> grad_means(means_.size());
    for (size_t c = 0; c < sigmoids_.size(); ++c) {
      const T grad_score = grad[c] * sigmoids_[c] * (1 - sigmoids_[c]);
      for (int tap = 0; tap < 3; ++tap) {
        grad_taps[tap] += grad_score * means_[c + tap];
        grad_means[c + tap] += grad_score * taps_[tap];
      }
    }
    return {grad_means.begin() + 1, grad_means.end() - 1};
  }

 private:
  const T* taps_;
  std::vector<T> means_, sigmoids_;  // the means have a zero at either end
};

// One thread's backward pass.
template <class E>
class Backward {
  using T = Real<E>;

 public:
  // The thread's own sums. The weight's rows are in the plan's order, and the prior's are padded to whole
  // vectors.
  struct Sums {
    T *weight, *bias, *prior, *gate_taps;
  };

  Backward(const ChannelMix<E>& mix, const Plan<E>& plan, const std::vector<SubsetGraphs<T>>& priors,
           Sums sums)
      : mix_(mix), plan_(plan), priors_(priors), sums_(sums) {}

  void run(Index sequence, ChannelMixPlanes<const E, const Real<E>> kept, Activations<const E> grad_y,
           const ChannelMixGradients<E>& grads) {
    const Index part_values = plan_.part_rows * nodes_;
    undo_gate(nodes_of(grad_y, sequence), kept.mixed + sequence * mix_.channels * nodes_);
    if (!kept.values) projection_.start(sequence);
    inputs_.put(0, nodes_of(mix_.x, sequence));
    for (Index part = 0; part < mix_.parts; ++part) {
      if (kept.values) {
        convert(kept.values + (sequence * mix_.parts + part) * part_values, part_values, values_.data());
      } else {
        projection_.project(part, values_.data());
      }
      const Index offset = dynamic_offset(mix_, sequence, part);
      undo_aggregation(part, mix_.dynamic + offset, grads.dynamic + offset);
      undo_projection(part);
    }
    from_planes(grads.x.frame(sequence, 0), nodes_, mix_.x.channels,
                [planes = grad_inputs_.data(), nodes = nodes_](Index c, Index node, Index count) {
                  return load(planes + c * nodes + node, count);
                });
  }

 private:
  // Leaves the gradient of the aggregation's result in `grad_mixed_`.
  void undo_gate(Matrix<E> grad_y, const T* mixed) {
    const Index C = mix_.channels, nodes = nodes_, *const plane = plan_.plane.data();
    T* const grad = grad_mixed_.data();
    to_planes(grad_y, [=](Index c, Index node) { return grad + plane[c] * nodes + node; });
    Gate<T> gate(mix_.gate_taps, C);
    std::vector<T> grad_gate(C);
    for (Index c = 0; c < C; ++c) {
      Vector<T> sum{}, products{};
      for_each_vector<T>(nodes, [&, first = plane[c] * nodes](Index at, auto count) {
        const Vector<T> value = load(mixed + first + at, count);
        sum += value;
        products += value * load(grad + first + at, count);
      });
      gate.set_mean(c, sum_lanes(sum) / nodes);
      grad_gate[c] = sum_lanes(products);
    }
    gate.compute();
    const std::vector<T> grad_means = gate.backward(grad_gate, sums_.gate_taps);
    for (Index c = 0; c < C; ++c) {
      T* const row = grad + plane[c] * nodes;
      for_each_vector<T>(nodes, [row, scale = gate[c], shift = grad_means[c] / nodes](Index at, auto count) {
        store(row + at, load(row + at, count) * scale + shift, count);
      });
    }
  }

  // Leaves the gradient of the part's values in `grad_values_`.
  void undo_aggregation(Index part, const T* dynamic, T* grad_dynamic) {
    const Index N = mix_.x.joints, K = mix_.subsets, size = N * pitch_, stride = mix_.parts * mix_.pairs();
    T *const grad_graph = grad_graph_.data(), *const dynamic_sums = grad_dynamic_.zeros(K * size);
    dynamic_.put(dynamic, stride, Pass::backward);
    for (const ChannelOrder::Run& run : plan_.runs[part]) {
      const Index rows = run.size * mix_.x.frames;
      const T* const grad = grad_mixed_.data() + (part * plan_.part_size + run.first) * nodes_;
      grad_rows_.resize(rows, N);
      grad_rows_.put(0, Matrix<T>{grad, rows, N, N});
      for (Index k = 0, first = K * run.first; k < K; ++k, first += run.size) {
        T* const grad_values = grad_values_.data() + first * nodes_;
        dynamic_.aggregate(rows, {grad, N, 1}, priors_[run.group], {k, k + 1}, grad_values);
        for (Index i = 0; i < run.size; ++i)
          sums_.bias[part * plan_.part_rows + first + i] += sum_of(grad_values + i * nodes_, nodes_);
        multiply(N, {rows}, Left<T>{values_.data() + first * nodes_, 1, N}, grad_rows_.right().padded(),
                 grad_graph, pitch_);
        T *const dynamic_sum = dynamic_sums + k * size, *const prior_sum =
                                                            sums_.prior +
                                                            (k * mix_.groups + run.group) * size;
        for (Index at = 0; at < size; at += kLanes<T>) {
          const Vector<T> term = load(grad_graph + at);
          store(dynamic_sum + at, load(dynamic_sum + at) + term);
          store(prior_sum + at, load(prior_sum + at) + term);
        }
      }
    }
    for (Index k = 0; k < K; ++k)
      copy_rows<T>({dynamic_sums + k * size, N, N, pitch_}, grad_dynamic + k * stride, N);
  }

  void undo_projection(Index part) {
    const Index rows = plan_.part_rows, inputs = mix_.x.channels;
    const T* const grad = grad_values_.data();
    constexpr Index kWidth = kTileVectors * kLanes<T>;
    for (Index node = 0; node < nodes_; node += kWidth) {
      const Matrix<T> some{grad + node, rows, std::min(kWidth, nodes_ - node), nodes_};
      grad_rows_.resize(rows, some.columns);
      grad_rows_.put(0, some);
      T* const sums = grad_inputs_.data() + node;
      multiply(inputs, {rows}, Left<T>{plan_.transposed.data() + part * inputs * rows, rows, 1},
               grad_rows_.right(), sums, nodes_, Start<T>{part > 0 ? sums : nullptr, nodes_});
    }
    Range{0, nodes_}.for_each_part(kGradientNodes, [&](Range nodes) {
      multiply_add<T>(rows, {nodes.size()}, {grad + nodes.first, nodes_, 1},
                      inputs_.right().skip(nodes.first), sums_.weight + part * rows * inputs, inputs);
    });
  }

  const ChannelMix<E>& mix_;
  const Plan<E>& plan_;
  const std::vector<SubsetGraphs<T>>& priors_;
  const Sums sums_;
  const Index nodes_ = mix_.nodes(), pitch_ = round_up(mix_.x.joints, kLanes<T>);
  Projection<E> projection_{mix_, plan_};
  SubsetGraphs<T> dynamic_{mix_.subsets, mix_.x.joints};
  Panels<T> inputs_{nodes_, mix_.x.channels}, grad_rows_;
  Buffer<T> values_{plan_.part_rows * nodes_}, grad_inputs_{mix_.x.channels * nodes_};
  Buffer<T> grad_mixed_{mix_.channels * nodes_}, grad_graph_{mix_.x.joints * pitch_}, grad_dynamic_;
  Buffer<T> grad_values_ = padded_buffer<T>(plan_.part_rows * nodes_);
};

}  // namespace

template <class E>
void channel_mix_forward(const ChannelMix<E>& mix, Activations<E> y, ChannelMixPlanes<E, Real<E>> kept) {
  using T = Real<E>;
  const Index N = y.joints, C = y.channels, K = mix.subsets, nodes = mix.nodes();
  const Plan<E> plan(mix, Pass::forward);
  const std::vector<SubsetGraphs<T>> priors = priors_by_group(mix, Pass::forward);
  const Index part_values = plan.part_rows * nodes;
  share_out(1, y.sequences, [&](Share share) {
    Projection<E> projection(mix, plan);
    Gate<T> gate(mix.gate_taps, C);
    const Buffer<T> values(part_values), mixed = padded_buffer<T>(C * nodes);
    SubsetGraphs<T> dynamic(K, N);
    for (Index sequence = share.flat.first; sequence < share.flat.last; ++sequence) {
      projection.start(sequence);
      for (Index part = 0; part < mix.parts; ++part) {
        projection.project(part, values.data());
        if (kept.values)
          convert(values.data(), part_values, kept.values + (sequence * mix.parts + part) * part_values);
        dynamic.put(mix.dynamic + dynamic_offset(mix, sequence, part), mix.parts * mix.pairs(),
                    Pass::forward);
        for (const ChannelOrder::Run& run : plan.runs[part]) {
          const Left<T> sources{values.data() + K * run.first * nodes, N, 1, run.size * nodes};
          dynamic.aggregate(run.size * y.frames, sources, priors[run.group], {0, K},
                            mixed.data() + (part * plan.part_size + run.first) * nodes);
        }
      }
      if (kept.mixed) std::copy_n(mixed.data(), C * nodes, kept.mixed + sequence * C * nodes);
      for (Index c = 0; c < C; ++c)
        gate.set_mean(c, sum_of(mixed.data() + plan.plane[c] * nodes, nodes) / nodes);
      gate.compute();
      from_planes(y.frame(sequence, 0), nodes, C, [&](Index c, Index node, Index count) {
        return load(mixed.data() + plan.plane[c] * nodes + node, count) * gate[c];
      });
    }
  });
}

template <class E>
void channel_mix_backward(const ChannelMix<E>& mix, ChannelMixPlanes<const E, const Real<E>> kept,
                          Activations<const E> grad_y, const ChannelMixGradients<E>& grads) {
  using T = Real<E>;
  const Index N = mix.x.joints, inputs = mix.x.channels, rows = mix.subsets * mix.channels;
  const Index prior_rows = mix.subsets * mix.groups * N, pitch = round_up(N, kLanes<T>);
  const Plan<E> plan(mix, Pass::backward);
  const std::vector<SubsetGraphs<T>> priors = priors_by_group(mix, Pass::backward);
  PartialSums<T> weight_sums(rows * inputs), bias_sums(rows), prior_sums(prior_rows * pitch), tap_sums(3);
  share_out(1, grad_y.sequences, [&](Share share) {
    Backward<E> backward(
        mix, plan, priors,
        {weight_sums.start(share), bias_sums.start(share), prior_sums.start(share), tap_sums.start(share)});
    for (Index sequence = share.flat.first; sequence < share.flat.last; ++sequence)
      backward.run(sequence, kept, grad_y, grads);
  });
  tap_sums.total(grads.gate_taps);
  const Buffer<T> ordered(std::max(rows * inputs, prior_rows * pitch));
  prior_sums.total(ordered.data());
  copy_rows<T>({ordered.data(), prior_rows, N, pitch}, grads.prior, N);
  weight_sums.total(ordered.data());
  for (Index row = 0; row < rows; ++row)
    std::copy_n(ordered.data() + row * inputs, inputs, grads.weight + plan.weight_row[row] * inputs);
  bias_sums.total(ordered.data());
  for (Index row = 0; row < rows; ++row) grads.bias[plan.weight_row[row]] = ordered.data()[row];
}

#define INSTANTIATE(E)                                                                                   \
  template void channel_mix_forward(const ChannelMix<E>&, Activations<E>, ChannelMixPlanes<E, Real<E>>); \
  template void channel_mix_backward(const ChannelMix<E>&, ChannelMixPlanes<const E, const Real<E>>,     \
                                     Activations<const E>, const ChannelMixGradients<E>&);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
