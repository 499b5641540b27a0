// Operator M, Y = Σ_s (A_sᵀ · window(X)) · W_sᵀ, and the gradient of W.
// Z = Aᵀ · window(X) exists only as one tile of shared memory, between the two products.
#include "indexing.cuh"
#include "tile.cuh"

namespace fedgraph::gpu {
namespace {

template <class T, class Graph>
struct Aggregation {
  static constexpr int kGraphs = std::is_same_v<Graph, FrameGraph> ? kFrames : 1;

  Tile<T, kNodes, kChannels<T>> features;  // a piece of each frame's window, and in the end Z
  Tile<T, kGraphs * kJoints, kJoints> weights;
  Scratch scratch;

  // Leaves a tile of one head's Z in `features`. The caller must synchronise before reading it.
  DEVICE void run(const Problem& p, const Graph& graph, const Projection& projection, const Nodes& nodes,
                  int head, int first_channel, bool reversed) {
    constexpr int share = kChannels<T> / 2;
    const int top = warp() / 2 * kJoints, left = warp() % 2 * share;
    Accumulator<T, kJoints, share> z;
#pragma unroll 1
    for (int first_source = 0; first_source < window_rows(p); first_source += kJoints) {
      features.load(projection.inputs, [&](int row, int column) {
        const int frame = nodes.frame(row / kJoints), source = first_source + row % kJoints;
        const int64_t node = frame < p.frames ? source_row(p, nodes.clip, frame, source) : -1;
        return element<T>(projection.x, projection.inputs, node, first_channel + column);
      });
      weights.fill([&](int row, int column) {
        const Edge edge{nodes.frame(row / kJoints), first_source + row % kJoints, nodes.first_joint + column};
        return tile_weight<T>(p, graph, nodes.clip, head, edge, reversed);
      });
      await_tiles();
      z.add(weights.transposed_from(kGraphs > 1 ? top : 0, 0), features.from(top, left),
            min(kJoints, window_rows(p) - first_source), projection.inputs - first_channel - left, p.tf32);
      __syncthreads();
    }
    z.drain(scratch, share,
            [&](int row, int column, float sum) { store(features.values[top + row][left + column], sum); });
  }
};

template <class T, class Graph>
struct MixShared {
  Aggregation<T, Graph> aggregation;
  Tile<T, kWide, kChannels<T>> weight;
};

// Two blocks share a multiprocessor where the registers allow. Computing graph entries takes more of
// them, and so do float16's larger fragments.
template <class T, class Graph>
constexpr int kResidentBlocks = std::is_same_v<Graph, FrameGraph> || std::is_same_v<T, __half> ? 1 : 2;

// One block per tile of nodes and kWide outputs.
template <class T, class Graph>
__global__ void __launch_bounds__(kThreads, (kResidentBlocks<T, Graph>))
    mix_kernel(Problem p, Graph graph, Projection projection, const float* bias, bool reversed, T* y) {
  auto& shared = shared_memory<MixShared<T, Graph>>();
  BlockNumber block;
  const int first_output = block.take(projection.outputs, kWide);
  const int first_joint = block.take(p.joints, kJoints), first_frame = block.take(p.frames, kFrames);
  const Nodes nodes{block.take(p.clips), first_frame, 1, first_joint};

  // The two warps of a frame split the outputs evenly, however few there are.
  const int outputs = min(kWide, projection.outputs - first_output);
  const int share = static_cast<int>(ceil_div(outputs, 2 * kFragment)) * kFragment;
  const int top = warp() / 2 * kJoints, left = warp() % 2 * share, columns = min(share, outputs - left);

  Accumulator<T, kJoints, kWide / 2> sums;
#pragma unroll 1
  for (int first_channel = 0; first_channel < projection.inputs; first_channel += kChannels<T>) {
#pragma unroll 1
    for (int head = 0; head < p.heads; ++head) {
      shared.aggregation.run(p, graph, projection, nodes, head, first_channel, reversed);
      shared.weight.load(projection.inputs, [&](int row, int column) {
        const int64_t weight_row = row < outputs ? int64_t{first_output + row} * p.heads + head : -1;
        return element<T>(projection.weight, projection.inputs, weight_row, first_channel + column);
      });
      await_tiles();
      sums.add(shared.aggregation.features.from(top, 0), shared.weight.transposed_from(left, 0),
               min(kChannels<T>, projection.inputs - first_channel), columns, p.tf32);
      __syncthreads();
    }
  }
  sums.drain(shared.aggregation.scratch, columns, [&](int row, int column, float sum) {
    const int64_t node = nodes.row(p, top + row);
    const int output = first_output + left + column;
    if (node >= 0) store(y[node * projection.outputs + output], bias ? sum + bias[output] : sum);
  });
}

template <class T, class Graph>
struct WeightGradientShared {
  Aggregation<T, Graph> aggregation;
  Tile<T, kJoints, kWide> grad_y;
};

// One block per part and tile of one head's weight. A part sums every `parts`-th tile of nodes.
template <class T, class Graph>
__global__ void __launch_bounds__(kThreads, 2)
    weight_gradient_kernel(Problem p, Graph graph, Projection projection, const void* grad_y, int node_tiles,
                           int parts, float* partial_sums) {
  auto& shared = shared_memory<WeightGradientShared<T, Graph>>();
  BlockNumber block;
  const int first_output = block.take(projection.outputs, kWide), head = block.take(p.heads);
  const int first_channel = block.take(projection.inputs, kChannels<T>), part = block.take(parts);
  const int top = warp() * kFragment;
  const int columns = first_output + top < projection.outputs ? projection.inputs - first_channel : 0;

  Accumulator<T, kFragment, kChannels<T>> sums;
  for (int tile = part; tile < node_tiles; tile += parts) {
    BlockNumber place(tile);
    const int first_joint = place.take(p.joints, kJoints), first_frame = place.take(p.frames, kFrames);
    const Nodes nodes{place.take(p.clips), first_frame, 1, first_joint};
    shared.aggregation.run(p, graph, projection, nodes, head, first_channel, false);
    for (int slot = 0; slot < kFrames && nodes.frame(slot) < p.frames; ++slot) {
      shared.grad_y.load(projection.outputs, [&](int row, int column) {
        return element<T>(grad_y, projection.outputs, nodes.row(p, slot * kJoints + row),
                          first_output + column);
      });
      await_tiles();
      sums.add(shared.grad_y.transposed_from(0, top), shared.aggregation.features.from(slot * kJoints, 0),
               min(kJoints, p.joints - first_joint), columns, p.tf32);
      __syncthreads();
    }
  }
  sums.drain(shared.aggregation.scratch, columns, [&](int row, int column, float sum) {
    const int output = first_output + top + row;
    const int64_t weight_row = (int64_t{part} * projection.outputs + output) * p.heads + head;
    if (output < projection.outputs)
      partial_sums[weight_row * projection.inputs + first_channel + column] = sum;
  });
}

int64_t node_tiles(const Problem& p) {
  return p.clips * ceil_div(p.frames, kFrames) * ceil_div(p.joints, kJoints);
}

}  // namespace

template <class Graph>
void mix(const Problem& p, const Graph& graph, const Projection& projection, const float* bias, bool reversed,
         void* y) {
  with_element(p.element, [&](auto zero) {
    using T = decltype(zero);
    const int64_t blocks = node_tiles(p) * ceil_div(projection.outputs, kWide);
    launch<MixShared<T, Graph>>("mix", mix_kernel<T, Graph>, blocks, p, graph, projection, bias, reversed,
                                static_cast<T*>(y));
  });
}

template <class Graph>
void weight_gradient(const Problem& p, const Graph& graph, const Projection& projection, const void* grad_y,
                     int parts, float* partial_sums) {
  with_element(p.element, [&](auto zero) {
    using T = decltype(zero);
    const int64_t blocks =
        ceil_div(projection.outputs, kWide) * p.heads * ceil_div(projection.inputs, kChannels<T>) * parts;
    launch<WeightGradientShared<T, Graph>>("weight_gradient", weight_gradient_kernel<T, Graph>, blocks, p,
                                           graph, projection, grad_y, static_cast<int>(node_tiles(p)), parts,
                                           partial_sums);
  });
}

template void mix(const Problem&, const ClipGraph&, const Projection&, const float*, bool, void*);
template void mix(const Problem&, const FrameGraph&, const Projection&, const float*, bool, void*);
template void weight_gradient(const Problem&, const ClipGraph&, const Projection&, const void*, int, float*);
template void weight_gradient(const Problem&, const FrameGraph&, const Projection&, const void*, int, float*);

}  // namespace fedgraph::gpu
