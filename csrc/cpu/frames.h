// Views of one sequence's frames.
#pragma once

#include "factors.h"
#include "kernels.h"
#include "threads.h"

namespace fedgraph::cpu {

// Frames from `first` on, with a row of `channels` for each joint. Rows are `stride` apart.
template <class E>
struct Frames {
  E* data;
  Index joints, channels, stride, first = 0;

  E* frame(Index index) const { return data + (index - first) * joints * stride; }

  Matrix<std::remove_const_t<E>> rows(Range frames) const {
    return {frame(frames.first), frames.size() * joints, channels, stride};
  }

  Frames columns(Index first_column, Index count) const {
    return {data + first_column, joints, count, stride, first};
  }

  void prefetch(Range frames) const { prefetch_all(frame(frames.first), frames.size() * joints * stride); }

  operator Frames<const E>() const { return {data, joints, channels, stride, first}; }
};

template <class E>
Frames<E> frames_of(Activations<E> activations, Index sequence) {
  return {activations.frame(sequence, 0), activations.joints, activations.channels, activations.channels};
}

// Room for `frames` in `scratch`.
template <class T>
Frames<T> frames_in(Buffer<T>& scratch, Range frames, Index joints, Index channels) {
  return {scratch.reserve(frames.size() * joints * channels), joints, channels, channels, frames.first};
}

// Calls visit(row, column, count) for each vector of a matrix, in the order of memory.
template <class T, class Visit>
FEDGRAPH_INLINE void for_each_vector(Index rows, Index columns, Visit visit) {
  for (Index row = 0; row < rows; ++row) {
    for_each_vector<T>(columns,
                       [&](Index column, auto count) FEDGRAPH_INLINED { visit(row, column, count); });
  }
}

template <class T>
void copy_rows(Matrix<T> source, T* target, Index stride) {
  for_each_vector<T>(source.rows, source.columns, [=](Index row, Index c, auto count) {
    store(target + row * stride + c, load(source.row(row) + c, count), count);
  });
}

template <class T>
void add_rows(Matrix<T> source, T* target, Index stride) {
  for_each_vector<T>(source.rows, source.columns, [=](Index row, Index c, auto count) {
    T* const sum = target + row * stride + c;
    store(sum, load(sum, count) + load(source.row(row) + c, count), count);
  });
}

template <class T>
void add_scaled(const T* source, T factor, Index size, T* sums) {
  for_each_vector<T>(size, [=](Index at, auto count) {
    store(sums + at, load(sums + at, count) + load(source + at, count) * factor, count);
  });
}

}  // namespace fedgraph::cpu
