// The CPU kernels. Every array is contiguous, and every size is at least one. docs/kernels.md has the
// mathematics.
//
// B sequences, T frames, N joints, S heads of width d, a window of τ frames, C inputs and C′ outputs.
// Row w·N + u of a graph is source joint u in frame t + w − τ/2, and column v is the target joint.
#pragma once

#include "elements.h"

namespace fedgraph::cpu {

// [B, T, N, channels]
template <class E>
struct Activations {
  E* data;
  Index sequences, frames, joints, channels;

  E* frame(Index sequence, Index index) const {
    return data + (sequence * frames + index) * joints * channels;
  }

  operator Activations<const E>() const { return {data, sequences, frames, joints, channels}; }
};

enum class Pass { forward, backward };

struct Window {
  Index heads, slots, joints;

  Index reach() const { return slots / 2; }
  Index sources() const { return slots * joints; }
  Index graph_size() const { return sources() * joints; }
};

template <class E>
struct Attention {
  Window window;
  Activations<const E> query, key;  // S·d channels
  const Real<E>* query_pad;         // [S·d], the query outside the clip
  const Real<E>* gate;              // [B, S, τN]
  const Real<E>* prior;             // [S, τN, N]
  const bool* mask;                 // [S, N, N]
};

// The gradients of an Attention. The prior's gradient is the graph's, summed over sequences.
template <class E>
struct AttentionGradients {
  Activations<E> query, key;
  Real<E>* query_pad;  // [B, S·d], still to be summed over sequences
  Real<E>* gate;
};

// Operator G. The probabilities are the masked softmax. They and the graph are [B, S, τN, N].
template <class E>
void graph_forward(const Attention<E>& attention, Real<E>* probabilities, Real<E>* graph);
template <class E>
void graph_backward(const Attention<E>& attention, const Real<E>* probabilities, const Real<E>* grad_graph,
                    const AttentionGradients<E>& grads);

// Operator M, without its graph.
template <class E>
struct Mix {
  Window window;
  Activations<const E> x;
  const Real<E>* weight;  // [C′, S·C]
};

template <class E>
struct MixGradients {
  Activations<E> x;
  Real<E>* graph;   // [B, S, τN, N], summed over frames
  Real<E>* weight;  // [S, C′, C]
  Real<E>* bias;
};

template <class E>
void mix_forward(const Mix<E>& mix, const Real<E>* graph, const Real<E>* bias, Activations<E> y);
template <class E>
void mix_backward(const Mix<E>& mix, const Real<E>* graph, Activations<const E> grad_y,
                  const MixGradients<E>& grads);

// Both operators in one, with a graph for each frame.
template <class E>
void frame_forward(const Mix<E>& mix, const Attention<E>& attention, const Real<E>* bias, Activations<E> y);
template <class E>
void frame_backward(const Mix<E>& mix, const Attention<E>& attention, Activations<const E> grad_y,
                    const MixGradients<E>& mix_grads, const AttentionGradients<E>& attention_grads);

// A convolution along frames, padded with zeros to ⌈T / stride⌉ frames.
template <class E>
struct Convolution {
  Activations<const E> x;
  const Real<E>* weight;  // [taps, C′, C]
  Index taps, stride, dilation;
};

template <class E>
void convolution_forward(const Convolution<E>& convolution, const Real<E>* bias, Activations<E> y);
template <class E>
void convolution_input_gradient(const Convolution<E>& convolution, Activations<const E> grad_y,
                                Activations<E> grad_x);
// The weight's gradient is [taps, C, C′].
template <class E>
void convolution_weight_gradient(const Convolution<E>& convolution, Activations<const E> grad_y,
                                 Real<E>* grad_weight, Real<E>* grad_bias);

// leaky_relu(batch_norm(x) + residual), on [B, rows, C].
template <class E>
struct Norm {
  const E* x;
  Index sequences, rows, channels;
  const Real<E>* counts;  // [B], how often each sequence enters the statistics; or null for once
  const Real<E>* weight;
  Real<E>* statistics;  // [2, C]: the mean and the biased variance
  bool from_batch;      // whether forward computes the statistics, or is given them
  double eps, slope;
};

// The residual may be null.
template <class E>
void norm_forward(const Norm<E>& norm, const Real<E>* bias, const E* residual, E* y);
// `grad_sum` is the gradient before the activation, which is the residual's too. With a slope of one that is
// `grad_y`, and `y` and `grad_sum` are not used. Otherwise `grad_sum` may be `grad_x`.
template <class E>
void norm_backward(const Norm<E>& norm, const E* y, const E* grad_y, E* grad_sum, E* grad_x,
                   Real<E>* grad_weight, Real<E>* grad_bias);

// Has each thread do `repeats` rounds of float multiply-adds from registers. Returns the number of
// operations.
double spin_multiply_adds(Index repeats);

}  // namespace fedgraph::cpu
