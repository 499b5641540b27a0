// The CUDA kernels' host interface. It names no torch type and no CUDA type.
//
// B clips, T frames, N joints, S heads of width d, an odd window of τ frames. The window of frame t is
// the R = τN consecutive rows that start at frame t - τ/2. Arrays are contiguous device memory, `void*`
// ones of the problem's element type and aligned to 16 bytes. No kernel uses atomics, so every result
// is reproducible.
#pragma once

namespace fedgraph::gpu {

enum class Element { float32, bfloat16, float16 };

struct Problem {
  Element element;
  int clips, frames, joints, heads, window;
  bool tf32;  // round float32 factors to TF32: one tensor-core product in place of three
  void* stream;
};

struct Attention {
  const void* query;      // [B,T,N,S·d]
  const void* key;        // [B,T,N,S·d]
  const void* query_pad;  // [S·d], the query outside the clip
  const float* gate;      // [B,S,R]
  const float* prior;     // [S,R,N]
  const bool* mask;       // [S,N,N]
  int head_width;
};

// One graph per clip, read from memory.
struct ClipGraph {
  const float* weights;  // [B,S,R,N]
};

// One graph per frame, never stored: each tile is computed where it is used.
struct FrameGraph {
  Attention attention;
  const float* log_normaliser;  // [B,T,S,R], from `frame_normalisers`
};

struct Projection {
  const void* x;       // [B,T,N,inputs]
  const void* weight;  // [outputs,S·inputs]
  int inputs, outputs;
};

// Operator G. `probability` and `graph` are [B,S,R,N].
void graph_forward(const Problem&, const Attention&, float* probability, float* graph);

// `grad_scores` [B,S,R,N] is scratch. `grad_query` is [B,T+τ-1,N,S·d]: it includes the padded frames.
void graph_backward(const Problem&, const Attention&, const float* probability, const float* grad_graph,
                    float* grad_scores, float* grad_gate, void* grad_query, void* grad_key);

// Operator M, into y [B,T,N,outputs]; `bias` may be null. With `reversed`, messages flow from target to
// source, which turns the gradient of y and the transposed weight into the gradient of x.
template <class Graph>
void mix(const Problem&, const Graph&, const Projection&, const float* bias, bool reversed, void* y);

// `partial_sums` is [parts,outputs,S·inputs]. Its sum over parts is the gradient of the weight.
template <class Graph>
void weight_gradient(const Problem&, const Graph&, const Projection&, const void* grad_y, int parts,
                     float* partial_sums);

// The gradient of a clip's graph, [B,S,R,N]. For per-frame graphs, that is the sum over frames.
void graph_gradient(const Problem&, const Projection&, const void* grad_y, float* grad_graph);

// The logarithm of each softmax row's denominator in the per-frame form, [B,T,S,R].
void frame_normalisers(const Problem&, const Attention&, float* log_normaliser);

// Adds to `grad_gate` [B,T,S,R], `grad_query` [B,T+τ-1,N,S·d] and `grad_key`, which start at zero.
void frame_backward(const Problem&, const FrameGraph&, const Projection&, const void* grad_y,
                    float* grad_gate, float* grad_query, float* grad_key);

}  // namespace fedgraph::gpu
