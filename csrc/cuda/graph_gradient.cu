// The gradient of operator M with respect to a clip's graph.
#include "graph_gradient.cuh"

namespace fedgraph::gpu {
namespace {

// One block per tile of one head's graph. It walks the whole clip, so nothing is summed across blocks.
template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    graph_gradient_kernel(Problem p, Projection projection, const void* grad_y, float* grad_graph) {
  auto& shared = shared_memory<GraphGradient<T>>();
  BlockNumber block;
  const int first_target = block.take(p.joints, kJoints), first_source = block.take(window_rows(p), kWide);
  const int head = block.take(p.heads), clip = block.take(p.clips);

  GraphSums<T> sums[1];
  for (int first_frame = 0; first_frame < p.frames; first_frame += kFrames) {
    shared.add(p, projection, grad_y, Nodes{clip, first_frame, 1, first_target}, head, first_source, sums);
  }
  const int top = first_source + warp() * kFragment;
  sums[0].drain(shared.scratch, p.joints - first_target, [&](int row, int column, float sum) {
    const int source = top + row;
    if (source < window_rows(p)) {
      grad_graph[clip_row(p, clip, head, source) * p.joints + first_target + column] = sum;
    }
  });
}

}  // namespace

void graph_gradient(const Problem& p, const Projection& projection, const void* grad_y, float* grad_graph) {
  const int64_t blocks = ceil_div(p.joints, kJoints) * ceil_div(window_rows(p), kWide) * p.heads * p.clips;
  with_element(p.element, [&](auto zero) {
    using T = decltype(zero);
    launch<GraphGradient<T>>("graph_gradient", graph_gradient_kernel<T>, blocks, p, projection, grad_y,
                             grad_graph);
  });
}

}  // namespace fedgraph::gpu
