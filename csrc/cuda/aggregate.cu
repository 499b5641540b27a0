// Multiplies a clip's graph with each frame's window, which it reads in place.
#include <algorithm>

#include "product.cuh"

namespace fedgraph::gpu {
namespace {

constexpr int kWarpColumns = 64;
// Several waves on a large GPU, while each block still has many frames to use its graph on.
constexpr int kWantedBlocks = 1024;

template <class T, int kRowWarps, int kColumnWarps>
struct Tiles {
  static constexpr int kThreads = kLanes * kRowWarps * kColumnWarps;
  static constexpr int kRows = kWarpRows * kRowWarps;
  static constexpr int kColumns = kWarpColumns * kColumnWarps;

  DepthRow<T> graph[kStages][kRows];
  T windows[kStages][kDepth<T>][kColumns + 8];
  T results[kRowWarps * kColumnWarps][8][kWarpColumns + 8];
};

struct Arguments {
  Windows p;
  const void* graph;
  Rows in;
  float scale;
  const void *first, *second;
  Rows out;
  int tiles_per_block;
};

template <class T>
DEVICE void add_from(Vector<T, kChunk<T>>& sums, const void* addend, int64_t offset) {
  if (!addend) return;
  const auto terms = load_vector<kChunk<T>>(static_cast<const T*>(addend) + offset);
#pragma unroll
  for (int i = 0; i < kChunk<T>; ++i) store(sums.at[i], widen(sums.at[i]) + widen(terms.at[i]));
}

// Passes a warp's sums through shared memory, 8 rows at a time, so that each lane stores 16 bytes.
template <class T>
DEVICE void write_results(const Arguments& a, const WarpSums<T, kWarpColumns>& sums,
                          T (&staged)[8][kWarpColumns + 8], int64_t start, int first_row, int first_column) {
  constexpr int kChunks = kWarpColumns / kChunk<T>, kRowsAtOnce = kLanes / kChunks;
  const int place = lane() % kChunks * kChunk<T>;
  const Column column(a.p, first_column + place);
  start += column.offset(a.out);
#pragma unroll
  for (int i = 0; i < kWarpRows / 8; ++i) {
    __syncwarp();
#pragma unroll
    for (int j = 0; j < kWarpColumns / 8; ++j) {
      Vector<T, 2> pair;
      store(pair.at[0], a.scale * sums.at(i, j, 0));
      store(pair.at[1], a.scale * sums.at(i, j, 1));
      store_vector(&staged[sums.row_in_block()][8 * j + sums.column_in_block()], pair);
    }
    __syncwarp();
#pragma unroll
    for (int pass = 0; pass < 8 / kRowsAtOnce; ++pass) {
      const int staged_row = pass * kRowsAtOnce + lane() / kChunks, row = first_row + 8 * i + staged_row;
      if (row >= a.out.per_frame || column.frame >= a.p.frames) continue;
      const int64_t offset = start + row * a.out.stride;
      auto values = load_vector<kChunk<T>>(&staged[staged_row][place]);
      add_from(values, a.first, offset);
      add_from(values, a.second, offset);
      store_vector(static_cast<T*>(a.out.data) + offset, values);
    }
  }
}

template <class T, int kRowWarps, int kColumnWarps>
__global__ void __launch_bounds__(kLanes* kRowWarps* kColumnWarps, sizeof(T) == 2 ? 2 : 1)
    aggregate_kernel(const Arguments a) {
  using Shared = Tiles<T, kRowWarps, kColumnWarps>;
  Shared& shared = shared_memory<Shared>();
  const Windows& p = a.p;
  const int targets = a.out.per_frame, sources = p.window * a.in.per_frame;
  const int all_tiles = ceil_div(p.frames * p.width, Shared::kColumns);
  BlockNumber number;
  const int group = number.take(p.groups);
  const int first_row = number.take(ceil_div(targets, Shared::kRows)) * Shared::kRows;
  const int first_tile = number.take(ceil_div(all_tiles, a.tiles_per_block)) * a.tiles_per_block;
  const int clip = number.take(p.clips);

  // A graph that fits in the stages is loaded with the first tile, and stays for all the others.
  const int slices = ceil_div(sources, kDepth<T>), pitch = round_up(sources, kGraphAlignment);
  const bool resident = slices <= kStages;
  const T* graph = static_cast<const T*>(a.graph) + (int64_t{clip} * p.groups + group) * targets * pitch;
  const auto load_graph = [&](int stage, int slice) {
    const int place = thread() % kChunksInDepth * kChunk<T>, source = slice * kDepth<T> + place;
#pragma unroll
    for (int pass = 0; pass < Shared::kRows; pass += Shared::kThreads / kChunksInDepth) {
      const int row = pass + thread() / kChunksInDepth, target = first_row + row;
      copy_async(&shared.graph[stage][row][place], graph + (target * pitch + source),
                 target < targets && source < pitch);
    }
  };

  constexpr int kChunks = Shared::kColumns / kChunk<T>;
  const T* in = static_cast<const T*>(a.in.data) + group_offset(p, a.in, clip, group);
  int loaded_tile = first_tile, loaded_slice = 0, window_offset = 0;
  WindowRows inside;
  const auto load = [&](int stage) {
    const int place = thread() % kChunks * kChunk<T>;
    if (loaded_slice == 0) {
      const Column column(p, loaded_tile * Shared::kColumns + place);
      window_offset = column.offset(a.in, p.window / 2);
      inside = WindowRows(p, a.in, column.frame);
    }
    if (!resident || loaded_tile == first_tile) load_graph(stage, loaded_slice);
#pragma unroll
    for (int pass = 0; pass < kDepth<T>; pass += Shared::kThreads / kChunks) {
      const int row = pass + thread() / kChunks, source = loaded_slice * kDepth<T> + row;
      copy_async(&shared.windows[stage][row][place], in + (window_offset + source * a.in.stride),
                 inside.has(source));
    }
    if (++loaded_slice == slices) loaded_slice = 0, ++loaded_tile;
  };

  const int warp_row = warp() / kColumnWarps * kWarpRows, warp_column = warp() % kColumnWarps * kWarpColumns;
  int tile = first_tile, slice = 0;
  WarpSums<T, kWarpColumns> sums;
  const auto use = [&](int stage) {
    if (first_row + warp_row >= targets) return;
#pragma unroll
    for (int depth = 0; depth < kDepth<T>; depth += kStep<T>) {
      if (depth > 0 && slice * kDepth<T> + depth >= sources) break;
      sums.add_product(shared.graph[resident ? slice : stage] + warp_row, depth, [&](auto& to, int column) {
        load_columns_across(to, shared.windows[stage] + depth, warp_column + column);
      });
    }
    if (++slice < slices) return;
    write_results(a, sums, shared.results[warp()], group_offset(p, a.out, clip, group), first_row + warp_row,
                  tile * Shared::kColumns + warp_column);
    sums = {}, slice = 0, ++tile;
  };

  run_pipeline(min(a.tiles_per_block, all_tiles - first_tile) * slices, load, use);
}

template <class T, int kRowWarps, int kColumnWarps>
void launch_tiles(Queue queue, Arguments a) {
  using Shared = Tiles<T, kRowWarps, kColumnWarps>;
  const int tiles = ceil_div(a.p.frames * a.p.width, Shared::kColumns);
  const int64_t graphs = int64_t{a.p.clips} * a.p.groups * ceil_div(a.out.per_frame, Shared::kRows);
  a.tiles_per_block = static_cast<int>(std::clamp<int64_t>(graphs * tiles / kWantedBlocks, 2, tiles + 1));
  launch<Shared>("aggregate", aggregate_kernel<T, kRowWarps, kColumnWarps>,
                 graphs * ceil_div(tiles, a.tiles_per_block), Shared::kThreads, queue, a);
}

}  // namespace

void aggregate(Queue queue, Windows p, const void* graph, Rows in, float scale, const void* first,
               const void* second, Rows out) {
  require_indexable(p, in, "aggregate");
  require_indexable(p, out, "aggregate");
  require_indexable(int64_t{out.per_frame + 256} * p.window * in.per_frame, "aggregate");
  const Arguments arguments{p, graph, in, scale, first, second, out, 0};
  with_factor(queue.element, [&](auto zero) {
    // All heads' targets together make a tall graph. One head's make a low one, so its warps go side by side.
    using T = decltype(zero);
    out.per_frame > 3 * kWarpRows ? launch_tiles<T, 8, 1>(queue, arguments)
                                  : launch_tiles<T, 1, 4>(queue, arguments);
  });
}

}  // namespace fedgraph::gpu
