// Multiplies each frame's rows with its window's, and sums over the frames: scores, and a graph's gradient.
#include "product.cuh"

namespace fedgraph::gpu {
namespace {

// Three frames of 25 joints fit in one tile.
constexpr int kSources = 80;

template <class T, int kWarps>
struct Tiles {
  static constexpr int kThreads = kLanes * kWarps;
  static constexpr int kTargets = kWarpRows * kWarps;

  DepthRow<T> targets[kStages][kTargets];
  DepthRow<T> sources[kStages][kSources];
};

template <class T, int kWarps>
__global__ void __launch_bounds__(kLanes* kWarps)
    correlate_kernel(const Windows p, const Rows sources, const Rows targets, int parts, float* out) {
  using Shared = Tiles<T, kWarps>;
  Shared& shared = shared_memory<Shared>();
  const int source_count = p.window * sources.per_frame, target_count = targets.per_frame;
  BlockNumber number;
  const int group = number.take(p.groups);
  const int first_source = number.take(ceil_div(source_count, kSources)) * kSources;
  const int first_target = number.take(ceil_div(target_count, Shared::kTargets)) * Shared::kTargets;
  const int part = number.take(parts), clip = number.take(p.clips);
  const int slices = ceil_div(p.frames * p.width, kDepth<T>), share = ceil_div(slices, parts);

  const T* source_data = static_cast<const T*>(sources.data) + group_offset(p, sources, clip, group);
  const T* target_data = static_cast<const T*>(targets.data) + group_offset(p, targets, clip, group);
  int slice = part * share;
  const auto load = [&](int stage) {
    constexpr int kRowsAtOnce = Shared::kThreads / kChunksInDepth;
    const int place = thread() % kChunksInDepth * kChunk<T>;
    const Column column(p, slice++ * kDepth<T> + place);
    const WindowRows inside(p, sources, column.frame);
#pragma unroll
    for (int pass = 0; pass < Shared::kTargets; pass += kRowsAtOnce) {
      const int row = pass + thread() / kChunksInDepth, target = first_target + row;
      copy_async(&shared.targets[stage][row][place],
                 target_data + (column.offset(targets) + target * targets.stride),
                 target < target_count && column.frame < p.frames);
    }
#pragma unroll
    for (int pass = 0; pass < kSources; pass += kRowsAtOnce) {
      const int row = pass + thread() / kChunksInDepth, source = first_source + row;
      if (kSources % kRowsAtOnce != 0 && row >= kSources) break;
      copy_async(&shared.sources[stage][row][place],
                 source_data + (column.offset(sources, p.window / 2) + source * sources.stride),
                 inside.has(source));
    }
  };

  const int warp_row = warp() * kWarpRows;
  WarpSums<T, kSources> sums;
  const auto use = [&](int stage) {
    if (first_target + warp_row >= target_count) return;
#pragma unroll
    for (int depth = 0; depth < kDepth<T>; depth += kStep<T>) {
      sums.add_product(shared.targets[stage] + warp_row, depth,
                       [&](auto& to, int column) { load_columns(to, shared.sources[stage] + column, depth); });
    }
  };

  run_pipeline(min(share, slices - part * share), load, use);

  out += ((int64_t{part} * p.clips + clip) * p.groups + group) * target_count * source_count;
#pragma unroll
  for (int i = 0; i < kWarpRows / 8; ++i) {
    const int target = first_target + warp_row + 8 * i + sums.row_in_block();
#pragma unroll
    for (int j = 0; j < kSources / 4; ++j) {
      const int source = first_source + j / 2 * 8 + sums.column_in_block() + j % 2;
      if (target < target_count && source < source_count) {
        out[target * source_count + source] = sums.at(i, j / 2, j % 2);
      }
    }
  }
}

template <class T, int kWarps>
void launch_tiles(Queue queue, Windows p, Rows sources, Rows targets, int parts, float* sums) {
  using Shared = Tiles<T, kWarps>;
  const int64_t blocks = int64_t{p.clips} * p.groups * parts * ceil_div(targets.per_frame, Shared::kTargets) *
                         ceil_div(p.window * sources.per_frame, kSources);
  launch<Shared>("correlate", correlate_kernel<T, kWarps>, blocks, Shared::kThreads, queue, p, sources,
                 targets, parts, sums);
}

}  // namespace

void correlate(Queue queue, Windows p, Rows sources, Rows targets, int parts, float* sums) {
  require_indexable(p, sources, "correlate");
  require_indexable(p, targets, "correlate");
  require_indexable(int64_t{targets.per_frame} * p.window * sources.per_frame, "correlate");
  with_factor(queue.element, [&](auto zero) {
    using T = decltype(zero);
    const auto tiles = targets.per_frame > 3 * kWarpRows ? launch_tiles<T, 8> : launch_tiles<T, 1>;
    tiles(queue, p, sources, targets, parts, sums);
  });
}

}  // namespace fedgraph::gpu
