// The CUDA kernels' host interface. It names no torch type and no CUDA type. Each function is one launch.
//
// B clips, T frames, N joints, S heads, an odd window of τ frames. The window of frame t is the rows of the
// frames t - τ/2 to t + τ/2, which are consecutive in memory and count as zeros outside the clip. It has
// R = τN sources. `void*` arrays have the element type and are aligned to 16 bytes. No kernel uses atomics,
// and the order of every sum follows from the shapes, so results repeat to the last bit.
#pragma once

#include <cstdint>

namespace fedgraph::gpu {

// `tf32` is float32 whose products take one tensor-core instruction in place of three.
enum class Element { float32, tf32, bfloat16, float16 };

struct Queue {
  Element element;
  void* stream;
};

// Products over windows. Each of `groups` runs of `width` channels has a graph of its own.
struct Windows {
  int clips, frames, window, groups, width;
};

// [B,T,per_frame,groups·width], with rows `stride` apart. The width and the stride are multiples of 8.
struct Rows {
  void* data;
  int per_frame, stride;
};

// A packed graph is [B,groups,targets,sources], with each row filled up with zeros to a multiple of this.
constexpr int kGraphAlignment = 8;

// out[t,m] = scale · Σ_r graph[m,r] · window(in,t)[r] + first[t,m] + second[t,m], for a packed graph.
// `first` and `second` are laid out like `out`, or null.
void aggregate(Queue, Windows, const void* graph, Rows in, float scale, const void* first, const void* second,
               Rows out);

// Σ_t ⟨targets[t,m], window(sources,t)[r]⟩, as the partial sums [parts,B,groups,m,r].
void correlate(Queue, Windows, Rows sources, Rows targets, int parts, float* sums);

// The last channels of the projection hold three numbers for each node and head, S of each kind in a row.
enum Scalar { kContext, kOffset, kMean, kScalars };

struct Attention {
  int clips, frames, joints, heads, window;
  float score_scale;
  Rows scalars;
  int scalar_channels;        // 3S, filled up to a multiple of 8
  const bool* mask;           // [S,N,N], from source to target
  const float* joint_shares;  // [N]
  const int64_t* gate_slots;  // [R]
  float* gates;               // [B,S,R]
  float* probabilities;       // [B,S,N,R]
};

// A graph packed both ways: `along` gathers at the targets, and `against` at the sources.
struct PackedGraphs {
  void* along;
  void* against;
};

// The gates, the softmax and gate · softmax + prior. `scores` is [parts,B,S,N,R], and `totals` holds the
// scalars' sums over frames. The heads share one group: `along` is [B,1,N·S,R], and `against` [B,1,N,R·S].
void graph_forward(Queue, Attention, int parts, const float* scores, const float* totals,
                   const float* gate_bias, const float* prior, PackedGraphs);

struct GraphGradients {
  float* parameters;  // [B,S,R·N+1]: each clip's share for the prior, then for the gate's bias
  float* logits;      // [B,S,R], before the gates' sigmoid
  float* sums;        // [B,S,N+τ]: for each target's offset, then for each slot's logit
};

// From the graph's gradient [parts,B,N,S,R]. The scores' gradient leaves out `score_scale`, which float16
// could not hold, and is packed with a group for each head: [B,S,N,R] both ways.
void graph_backward(Queue, Attention, int parts, const float* grad_graph, GraphGradients,
                    PackedGraphs grad_scores);

// Writes the scalars' gradient to `scalars`, from the `sums` of `graph_backward`.
void scalar_gradients(Queue, Attention, const float* sums);

// Batch norm of x [rows,C]. A block of threads takes kNormTile channels of one of `parts` runs of rows.
constexpr int kNormTile = 32;

struct Norm {
  const void* x;
  int rows, channels, parts;
  const float* counts;  // [sequences]: how often each enters the statistics. Null means once.
  int sequences;
  bool training;
  float slope;
  const float* weight;  // [C]
  float* statistics;    // [2,C]: the mean, and the reciprocal of the standard deviation
  float* partial_sums;  // [parts,2,C], from the first pass to the second
  uint8_t* positive;    // [⌈C/kNormTile⌉,rows,kNormTile/norm_vector]: the outputs' signs. Null if slope is 1.
};

// The channels that one thread takes, whose signs share a byte.
constexpr int norm_vector(int channels, int element_bytes) {
  return channels * element_bytes % 16 == 0 ? 16 / element_bytes : 1;
}

struct Running {
  float *mean, *variance;
  float momentum, eps;
};

// The first pass forward, in training only. It adds one to `batches`, unless that is null.
void norm_moments(Queue, Norm, int64_t* batches);

// y = leaky_relu(norm(x + shift) + residual). `shift` [C] and `residual` may be null.
void norm_apply(Queue, Norm, Running, const float* shift, const float* bias, const void* residual, void* y);

// The first pass backward. The gradient of y is `grad` plus `more`, which may be null. Unless `inner` is
// null, it gets the gradient before the activation, which is also the residual's.
void norm_gradient_sums(Queue, Norm, const void* grad, const void* more, void* inner);

// `grad_parameters` is [3,C]: for the shift, the weight and the bias.
void norm_input_gradient(Queue, Norm, const void* inner, float* grad_parameters, void* grad_x);

}  // namespace fedgraph::gpu
