// Operator G, A = g · softmax(Q · Kᵀ / dT) + A⁰, forward and backward.
// Each product runs along one head's (frame, component) pairs, numbered t·d + e.
#include "indexing.cuh"
#include "tile.cuh"

namespace fedgraph::gpu {
namespace {

DEVICE float warp_sum(float value) {
  for (int step = kLanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

DEVICE float warp_max(float value) {
  for (int step = kLanes / 2; step > 0; step /= 2)
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, step));
  return value;
}

DEVICE float score_scale(const Problem& p, const Attention& a) {
  return 1.0f / static_cast<float>(p.frames * a.head_width);
}

template <class T>
DEVICE const T* query_component(const Problem& p, const Attention& a, int clip, int head, int source,
                                int pair) {
  const int frame = pair / a.head_width;
  if (frame >= p.frames || source >= window_rows(p)) return nullptr;
  return query_of<T>(p, a, clip, frame, head, source) + pair % a.head_width;
}

template <class T>
DEVICE const T* key_component(const Problem& p, const Attention& a, int64_t row, int head, int pair) {
  return row < 0 ? nullptr : key_of<T>(p, a, row, head) + pair % a.head_width;
}

template <class T>
struct ScoresShared {
  Tile<T, kWide, kChannels<T>> query;
  Tile<T, kJoints, kChannels<T>> key;
  Scratch scratch;
};

// One block per tile of one head's scores.
template <class T>
__global__ void __launch_bounds__(kThreads, 2) scores_kernel(Problem p, Attention a, float* scores) {
  auto& shared = shared_memory<ScoresShared<T>>();
  BlockNumber block;
  const int first_target = block.take(p.joints, kJoints), first_source = block.take(window_rows(p), kWide);
  const int head = block.take(p.heads), clip = block.take(p.clips);
  const int top = warp() * kFragment, pairs = p.frames * a.head_width;
  const int targets = first_source + top < window_rows(p) ? p.joints - first_target : 0;

  Accumulator<T, kFragment, kJoints> sums;
  for (int first_pair = 0; first_pair < pairs; first_pair += kChannels<T>) {
    shared.query.load(a.head_width, [&](int row, int column) {
      return query_component<T>(p, a, clip, head, first_source + row, first_pair + column);
    });
    shared.key.load(a.head_width, [&](int row, int column) {
      const int pair = first_pair + column;
      return key_component<T>(p, a, node_row(p, clip, pair / a.head_width, first_target + row), head, pair);
    });
    await_tiles();
    sums.add(shared.query.from(top, 0), shared.key.transposed_from(0, 0),
             min(kChannels<T>, pairs - first_pair), targets, p.tf32);
    __syncthreads();
  }
  sums.drain(shared.scratch, targets, [&](int row, int column, float sum) {
    const int source = first_source + top + row;
    if (source < window_rows(p)) {
      scores[clip_row(p, clip, head, source) * p.joints + first_target + column] = sum * score_scale(p, a);
    }
  });
}

// One warp per softmax row. `probability` holds the scores on entry.
__global__ void __launch_bounds__(kThreads, 2)
    softmax_kernel(Problem p, Attention a, float* probability, float* graph) {
  BlockNumber block;
  const int source = block.take(window_rows(p), kWarps) + warp();
  const int head = block.take(p.heads), clip = block.take(p.clips);
  if (source >= window_rows(p)) return;
  const int64_t row = clip_row(p, clip, head, source);
  const bool* mask = mask_of(p, a, head, source);
  const float* prior = a.prior + clip_row(p, 0, head, source) * p.joints;
  float* values = probability + row * p.joints;

  float peak = -INFINITY, total = 0.0f;
  for (int v = lane(); v < p.joints; v += kLanes) peak = mask[v] ? fmaxf(peak, values[v]) : peak;
  peak = warp_max(peak);
  for (int v = lane(); v < p.joints; v += kLanes) total += mask[v] ? expf(values[v] - peak) : 0.0f;
  total = warp_sum(total);
  for (int v = lane(); v < p.joints; v += kLanes) {
    values[v] = mask[v] ? expf(values[v] - peak) / total : 0.0f;
    graph[row * p.joints + v] = a.gate[row] * values[v] + prior[v];
  }
}

// One warp per softmax row: ρ = Σ_v P · ∂A is the gate's gradient, and ∂E = g · P · (∂A − ρ).
__global__ void __launch_bounds__(kThreads, 2)
    softmax_backward_kernel(Problem p, Attention a, const float* probability, const float* grad_graph,
                            float* grad_scores, float* grad_gate) {
  BlockNumber block;
  const int source = block.take(window_rows(p), kWarps) + warp();
  const int head = block.take(p.heads), clip = block.take(p.clips);
  if (source >= window_rows(p)) return;
  const int64_t row = clip_row(p, clip, head, source), first = row * p.joints + lane();
  const int64_t end = (row + 1) * p.joints;

  float expected = 0.0f;
  for (int64_t i = first; i < end; i += kLanes) expected += probability[i] * grad_graph[i];
  expected = warp_sum(expected);
  for (int64_t i = first; i < end; i += kLanes) {
    grad_scores[i] = a.gate[row] * probability[i] * (grad_graph[i] - expected);
  }
  if (lane() == 0) grad_gate[row] = expected;
}

template <class T>
struct ScoresBackwardShared {
  Tile<T, kJoints, kJoints> grad_scores;
  Tile<T, kJoints, kWide> window;
  Scratch scratch;
};

// ∂K gathers the queries of its window along ∂E. ∂Q gathers keys against it, on padded frames too.
// One block per tile of joints and kWide pairs. The scale comes last, or float16 would underflow.
template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    scores_backward_kernel(Problem p, Attention a, ClipGraph grad_scores, bool for_query, T* grad) {
  auto& shared = shared_memory<ScoresBackwardShared<T>>();
  const int padding = for_query ? p.window / 2 : 0, frames = p.frames + 2 * padding;
  const int pairs = frames * a.head_width;
  BlockNumber block;
  const int first_joint = block.take(p.joints, kJoints), head = block.take(p.heads);
  const int first_pair = block.take(pairs, kWide), clip = block.take(p.clips);
  const int left = warp() * kFragment, columns = pairs - first_pair - left;

  Accumulator<T, kJoints, kFragment> sums;
  for (int first_source = 0; first_source < window_rows(p); first_source += kJoints) {
    shared.window.load(a.head_width, [&](int row, int column) {
      const int source = first_source + row, pair = first_pair + column;
      if (!for_query) return query_component<T>(p, a, clip, head, source, pair);
      return key_component<T>(p, a, source_row(p, clip, pair / a.head_width - padding, source), head, pair);
    });
    shared.grad_scores.fill([&](int row, int column) {
      return tile_weight<T>(p, grad_scores, clip, head, Edge{0, first_source + row, first_joint + column},
                            for_query);
    });
    await_tiles();
    sums.add(shared.grad_scores.transposed_from(0, 0), shared.window.from(0, left),
             min(kJoints, window_rows(p) - first_source), columns, p.tf32);
    __syncthreads();
  }
  sums.drain(shared.scratch, columns, [&](int row, int column, float sum) {
    const int joint = first_joint + row, pair = first_pair + left + column;
    const int64_t node = (int64_t{clip} * frames + pair / a.head_width) * p.joints + joint;
    if (joint < p.joints) {
      store(grad[(node * p.heads + head) * a.head_width + pair % a.head_width], sum * score_scale(p, a));
    }
  });
}

int64_t softmax_blocks(const Problem& p) { return ceil_div(window_rows(p), kWarps) * p.heads * p.clips; }

}  // namespace

void graph_forward(const Problem& p, const Attention& a, float* probability, float* graph) {
  const int64_t blocks = ceil_div(p.joints, kJoints) * ceil_div(window_rows(p), kWide) * p.heads * p.clips;
  with_element(p.element, [&](auto zero) {
    using T = decltype(zero);
    launch<ScoresShared<T>>("scores", scores_kernel<T>, blocks, p, a, probability);
  });
  launch<NoSharedMemory>("softmax", softmax_kernel, softmax_blocks(p), p, a, probability, graph);
}

void graph_backward(const Problem& p, const Attention& a, const float* probability, const float* grad_graph,
                    float* grad_scores, float* grad_gate, void* grad_query, void* grad_key) {
  launch<NoSharedMemory>("softmax_backward", softmax_backward_kernel, softmax_blocks(p), p, a, probability,
                         grad_graph, grad_scores, grad_gate);
  with_element(p.element, [&](auto zero) {
    using T = decltype(zero);
    for (const bool for_query : {true, false}) {
      const int64_t frames = p.frames + (for_query ? p.window - 1 : 0);
      const int64_t blocks =
          ceil_div(p.joints, kJoints) * p.heads * ceil_div(frames * a.head_width, kWide) * p.clips;
      launch<ScoresBackwardShared<T>>("scores_backward", scores_backward_kernel<T>, blocks, p, a,
                                      ClipGraph{grad_scores}, for_query,
                                      static_cast<T*>(for_query ? grad_query : grad_key));
    }
  });
}

}  // namespace fedgraph::gpu
