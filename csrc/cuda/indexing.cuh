// Where windows, heads and graph entries lie in memory, and the sizes of the tiles that cover them.
#pragma once

#include "launch.cuh"

namespace fedgraph::gpu {

// Operator M's tile is kFrames × kJoints nodes. Two warps share each frame.
constexpr int kFrames = kWarps / 2;
constexpr int kJoints = 32;
constexpr int kNodes = kFrames * kJoints;

// The side of a tile that is split into one fragment per warp.
constexpr int kWide = kWarps * 16;

// The channels of one cache line.
template <class T>
constexpr int kChannels = 128 / static_cast<int>(sizeof(T));

__host__ DEVICE int window_rows(const Problem& p) { return p.window * p.joints; }

// A node's row in [B·T·N, ·], or -1 past the last frame or joint.
DEVICE int64_t node_row(const Problem& p, int clip, int frame, int joint) {
  if (frame >= p.frames || joint >= p.joints) return -1;
  return (int64_t{clip} * p.frames + frame) * p.joints + joint;
}

// The row in [B·T·N, ·] of a window's `source`, or -1 outside the window or the clip.
DEVICE int64_t source_row(const Problem& p, int clip, int frame, int source) {
  const int row = (frame - p.window / 2) * p.joints + source, rows = p.frames * p.joints;
  if (source >= window_rows(p) || row < 0 || row >= rows) return -1;
  return int64_t{clip} * rows + row;
}

// An element of a matrix with `width` columns, or null outside it.
template <class T>
DEVICE const T* element(const void* matrix, int width, int64_t row, int column) {
  return row >= 0 && column < width ? static_cast<const T*>(matrix) + row * width + column : nullptr;
}

// A softmax row's place in [B,S,R].
DEVICE int64_t clip_row(const Problem& p, int clip, int head, int source) {
  return (int64_t{clip} * p.heads + head) * window_rows(p) + source;
}

// A softmax row's place in [B,T,S,R].
DEVICE int64_t frame_row(const Problem& p, int clip, int frame, int head, int source) {
  return ((int64_t{clip} * p.frames + frame) * p.heads + head) * window_rows(p) + source;
}

// One head's query at a window's source. Outside the clip, that is the padding's query.
template <class T>
DEVICE const T* query_of(const Problem& p, const Attention& a, int clip, int frame, int head, int source) {
  const int64_t row = source_row(p, clip, frame, source);
  if (row < 0) return static_cast<const T*>(a.query_pad) + head * a.head_width;
  return static_cast<const T*>(a.query) + (row * p.heads + head) * a.head_width;
}

// One head's key at a row of [B·T·N, ·].
template <class T>
DEVICE const T* key_of(const Problem& p, const Attention& a, int64_t row, int head) {
  return static_cast<const T*>(a.key) + (row * p.heads + head) * a.head_width;
}

// The targets that a source attends to, N flags.
DEVICE const bool* mask_of(const Problem& p, const Attention& a, int head, int source) {
  return a.mask + (int64_t{head} * p.joints + source % p.joints) * p.joints;
}

// An entry of the graph of one frame.
struct Edge {
  int frame, source, target;

  // The edge whose message arrives here when messages flow backwards. Slot w of frame t's window is
  // frame t + w - τ/2, whose own window has t in slot τ - 1 - w.
  DEVICE Edge reversed(const Problem& p) const {
    const int slot = source / p.joints;
    return {frame + slot - p.window / 2, (p.window - 1 - slot) * p.joints + target, source % p.joints};
  }
};

template <class T>
DEVICE float frame_score(const Problem& p, const Attention& a, int clip, int head, Edge edge) {
  const T* query = query_of<T>(p, a, clip, edge.frame, head, edge.source);
  const T* key = key_of<T>(p, a, node_row(p, clip, edge.frame, edge.target), head);
  float sum = 0.0f;
#pragma unroll 1
  for (int e = 0; e < a.head_width; ++e) sum = fmaf(widen(query[e]), widen(key[e]), sum);
  return sum / static_cast<float>(a.head_width);
}

template <class T>
DEVICE float frame_probability(const Problem& p, const FrameGraph& graph, int clip, int head, Edge edge) {
  if (!mask_of(p, graph.attention, head, edge.source)[edge.target]) return 0.0f;
  const float score = frame_score<T>(p, graph.attention, clip, head, edge);
  return expf(score - graph.log_normaliser[frame_row(p, clip, edge.frame, head, edge.source)]);
}

template <class T>
DEVICE float edge_weight(const Problem& p, const ClipGraph& graph, int clip, int head, Edge edge) {
  return graph.weights[clip_row(p, clip, head, edge.source) * p.joints + edge.target];
}

template <class T>
DEVICE float edge_weight(const Problem& p, const FrameGraph& graph, int clip, int head, Edge edge) {
  if (edge.frame < 0 || edge.frame >= p.frames) return 0.0f;
  const Attention& a = graph.attention;
  return a.gate[clip_row(p, clip, head, edge.source)] * frame_probability<T>(p, graph, clip, head, edge) +
         a.prior[clip_row(p, 0, head, edge.source) * p.joints + edge.target];
}

// The weight from `edge.source` to `edge.target`, or zero past the graph's border.
template <class T, class Graph>
DEVICE float tile_weight(const Problem& p, const Graph& graph, int clip, int head, Edge edge, bool reversed) {
  if (edge.source >= window_rows(p) || edge.target >= p.joints) return 0.0f;
  return edge_weight<T>(p, graph, clip, head, reversed ? edge.reversed(p) : edge);
}

// The nodes that one block works on: kJoints joints in each of kFrames frames, `step` apart.
struct Nodes {
  int clip, first_frame, step, first_joint;

  DEVICE int frame(int slot) const { return first_frame + slot * step; }
  DEVICE int64_t row(const Problem& p, int node) const {
    return node_row(p, clip, frame(node / kJoints), first_joint + node % kJoints);
  }
};

}  // namespace fedgraph::gpu
