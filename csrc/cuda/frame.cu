// The softmax of the per-frame form, forward and backward. Neither a frame's graph nor its gradient
// leaves shared memory: one number per softmax row is enough to recompute any entry.
#include "graph_gradient.cuh"

namespace fedgraph::gpu {
namespace {

// One thread per softmax row.
template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    frame_normalisers_kernel(Problem p, Attention a, float* log_normaliser) {
  BlockNumber block;
  const int row = block.take(p.heads * window_rows(p), kThreads) + thread();
  const int frame = block.take(p.frames), clip = block.take(p.clips);
  const int head = row / window_rows(p), source = row % window_rows(p);
  if (head >= p.heads) return;

  const bool* mask = mask_of(p, a, head, source);
  float peak = -INFINITY, total = 0.0f;
  for (int target = 0; target < p.joints; ++target) {
    if (!mask[target]) continue;
    const float score = frame_score<T>(p, a, clip, head, Edge{frame, source, target});
    const float higher = fmaxf(peak, score);
    total = total * expf(peak - higher) + expf(score - higher);
    peak = higher;
  }
  log_normaliser[frame_row(p, clip, frame, head, source)] = peak + logf(total);
}

struct Gradients {
  float *gate, *query, *key;
};

// A tile of one frame's graph.
struct Patch {
  int clip, head, frame, first_source, sources, first_target, targets;
};

template <class T>
struct FrameBackward {
  GraphGradient<T> gradient;
  float terms[kWide][kJoints + 1];

  // Sets `terms` to `term(source, P, ∂A)`.
  template <class Term>
  DEVICE void set_terms(const Problem& p, const FrameGraph& graph, const Patch& at, const GraphSums<T>& sums,
                        Term term) {
    const int top = warp() * kFragment;
    sums.drain(gradient.scratch, at.targets, [&](int warp_row, int column, float grad) {
      const int row = top + warp_row;
      if (row >= at.sources) return;
      const Edge edge{at.frame, at.first_source + row, at.first_target + column};
      terms[row][column] = term(edge.source, frame_probability<T>(p, graph, at.clip, at.head, edge), grad);
    });
  }

  // ρ = Σ_v P · ∂A, which is also the gradient of the gate.
  DEVICE void add_to_gate(const Problem& p, const FrameGraph& graph, const Patch& at,
                          const GraphSums<T>& sums, const Gradients& out) {
    set_terms(p, graph, at, sums, [](int, float probability, float grad) { return probability * grad; });
    __syncthreads();
    if (thread() < at.sources) {
      float sum = 0.0f;
      for (int column = 0; column < at.targets; ++column) sum += terms[thread()][column];
      out.gate[frame_row(p, at.clip, at.frame, at.head, at.first_source + thread())] += sum;
    }
    __syncthreads();
  }

  // ∂E = g · P · (∂A − ρ), then ∂Q = ∂E · K / d and ∂K = ∂Eᵀ · Q / d.
  DEVICE void add_to_query_and_key(const Problem& p, const FrameGraph& graph, const Patch& at,
                                   const GraphSums<T>& sums, const Gradients& out) {
    const Attention& a = graph.attention;
    const int width = a.head_width;
    set_terms(p, graph, at, sums, [&](int source, float probability, float grad) {
      const float expected = out.gate[frame_row(p, at.clip, at.frame, at.head, source)];
      const float gate = a.gate[clip_row(p, at.clip, at.head, source)];
      return gate * probability * (grad - expected) / static_cast<float>(width);
    });
    __syncthreads();
    const int64_t first_key = node_row(p, at.clip, at.frame, at.first_target);
    const int64_t first_query =
        (int64_t{at.clip} * (p.frames + p.window - 1) + at.frame) * p.joints + at.first_source;
    for (int i = thread(); i < at.sources * width; i += kThreads) {
      const int row = i / width, e = i % width;
      float sum = 0.0f;
#pragma unroll 1
      for (int column = 0; column < at.targets; ++column) {
        sum += terms[row][column] * widen(key_of<T>(p, a, first_key + column, at.head)[e]);
      }
      out.query[((first_query + row) * p.heads + at.head) * width + e] += sum;
    }
    for (int i = thread(); i < at.targets * width; i += kThreads) {
      const int column = i / width, e = i % width;
      float sum = 0.0f;
#pragma unroll 1
      for (int row = 0; row < at.sources; ++row) {
        sum += terms[row][column] *
               widen(query_of<T>(p, a, at.clip, at.frame, at.head, at.first_source + row)[e]);
      }
      out.key[((first_key + column) * p.heads + at.head) * width + e] += sum;
    }
    __syncthreads();
  }
};

// One block per head and kFrames of the frames t ≡ phase (mod τ). Their windows do not overlap, so
// each row of the query's gradient has one writer per launch.
template <class T>
__global__ void __launch_bounds__(kThreads, 1)
    frame_backward_kernel(Problem p, FrameGraph graph, Projection projection, const void* grad_y, int phase,
                          Gradients out) {
  auto& shared = shared_memory<FrameBackward<T>>();
  BlockNumber block;
  const int head = block.take(p.heads),
            first_frame = phase + block.take(p.frames - phase, kFrames * p.window);
  const int clip = block.take(p.clips);

  GraphSums<T> sums[kFrames];
  for (int first_source = 0; first_source < window_rows(p); first_source += kWide) {
    // ρ needs whole rows of ∂A, so the targets are swept twice. A single tile of them is kept.
    for (int sweep = 0; sweep < 2; ++sweep) {
      for (int first_target = 0; first_target < p.joints; first_target += kJoints) {
        const Nodes nodes{clip, first_frame, p.window, first_target};
        if (sweep == 0 || p.joints > kJoints) {
#pragma unroll
          for (int slot = 0; slot < kFrames; ++slot) sums[slot].clear();
          shared.gradient.add(p, projection, grad_y, nodes, head, first_source, sums);
        }
        const int sources = min(kWide, window_rows(p) - first_source);
        const int targets = min(kJoints, p.joints - first_target);
#pragma unroll
        for (int slot = 0; slot < kFrames; ++slot) {
          const Patch patch{clip, head, nodes.frame(slot), first_source, sources, first_target, targets};
          if (patch.frame >= p.frames) continue;
          if (sweep == 0) {
            shared.add_to_gate(p, graph, patch, sums[slot], out);
          } else {
            shared.add_to_query_and_key(p, graph, patch, sums[slot], out);
          }
        }
      }
    }
  }
}

}  // namespace

void frame_normalisers(const Problem& p, const Attention& attention, float* log_normaliser) {
  const int64_t blocks = ceil_div(p.heads * window_rows(p), kThreads) * p.frames * p.clips;
  with_element(p.element, [&](auto zero) {
    launch<NoSharedMemory>("frame_normalisers", frame_normalisers_kernel<decltype(zero)>, blocks, p,
                           attention, log_normaliser);
  });
}

void frame_backward(const Problem& p, const FrameGraph& graph, const Projection& projection,
                    const void* grad_y, float* grad_gate, float* grad_query, float* grad_key) {
  with_element(p.element, [&](auto zero) {
    using T = decltype(zero);
    for (int phase = 0; phase < p.window && phase < p.frames; ++phase) {
      const int64_t blocks = ceil_div(p.frames - phase, kFrames * p.window) * p.heads * p.clips;
      launch<FrameBackward<T>>("frame_backward", frame_backward_kernel<T>, blocks, p, graph, projection,
                               grad_y, phase, Gradients{grad_gate, grad_query, grad_key});
    }
  });
}

}  // namespace fedgraph::gpu
