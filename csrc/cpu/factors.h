// Packs row-major matrices as the factors of a product. A left factor of floats is used in place.
#pragma once

#include "buffer.h"
#include "product.h"

namespace fedgraph::cpu {

template <class T>
struct Matrix {
  const T* data;
  Index rows, columns, stride;

  const T* row(Index index) const { return data + index * stride; }
  Matrix row_range(Index first, Index count) const { return {row(first), count, columns, stride}; }
  Matrix column_range(Index first, Index count) const { return {data + first, rows, count, stride}; }
};

// A row stride for scratch matrices. One that is a power of two would map a column onto few cache sets.
template <class T>
constexpr Index padded_stride(Index columns) {
  constexpr Index kPerLine = 64 / sizeof(T);
  return (divide_up(columns, kPerLine) | 1) * kPerLine;
}

namespace detail {

// A vector of words, from `count` columns of the row at `source` and, if words are pairs, of the next.
template <class E, class T>
FEDGRAPH_INLINE Vector<E> words_down(const T* source, [[maybe_unused]] const T* next, Index count) {
#ifdef FEDGRAPH_BFLOAT16
  if constexpr (kPerWord<E> == 2) {
    const auto bits = [&](const T* row) {
      if constexpr (std::is_same_v<T, float>) {
        return _mm512_cvtepu16_epi32((__m256i)_mm512_cvtneps_pbh((__m512)load(row, count)));
      } else {
        return _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16((1u << count) - 1, row));
      }
    };
    return (Vector<E>)(next ? bits(source) | _mm512_slli_epi32(bits(next), 16) : bits(source));
  }
#endif
  return load(source, count);
}

// A vector of words, from the next `count` elements of a row, or as many as it holds.
template <class E, class T>
FEDGRAPH_INLINE Vector<E> words_across(const T* source, Index count) {
  constexpr Index L = kLanes<E>;
#ifdef FEDGRAPH_BFLOAT16
  if constexpr (std::is_same_v<T, BFloat16>) {
    return (Vector<E>)_mm512_maskz_loadu_epi16((uint64_t{1} << std::min(count, 2 * L)) - 1, source);
  } else if constexpr (kPerWord<E> == 2) {
    const Vector<E> high = count > L ? load(source + L, std::min(count - L, L)) : Vector<E>{};
    return (Vector<E>)_mm512_cvtne2ps_pbh((__m512)high, (__m512)load(source, std::min(count, L)));
  }
#endif
  return load(source, std::min(count, L));
}

template <class E, class T>
FEDGRAPH_INLINE void pack_down(Matrix<T> source, Real<E>* target, Index stride) {
  for (Index row = 0; row < source.rows; row += kPerWord<E>, target += stride) {
    const T* first = source.row(row);
    const bool paired = row + 1 < source.rows;
    for_each_vector<E>(source.columns, [&](Index column, auto count) {
      const T* next = paired ? first + source.stride + column : nullptr;
      store(target + column, words_down<E>(first + column, next, count));
    });
  }
}

}  // namespace detail

// `source` as a left factor: the product sums along its rows.
template <class E, class T>
Left<E> as_left(Matrix<T> source, Buffer<Real<E>>& scratch) {
  constexpr Index K = kPerWord<E>;
  if (std::is_same_v<T, E> && source.columns % K == 0 && source.stride % K == 0) {
    return {reinterpret_cast<const Real<E>*>(source.data), source.stride / K, 1};
  }
  const Index stride = round_up(words<E>(source.columns), kLanes<E>);
  Real<E>* target = scratch.reserve(source.rows * stride);
  for (Index row = 0; row < source.rows; ++row) {
    for (Index word = 0; word < stride; word += kLanes<E>) {
      const Index column = word * K;
      store(target + row * stride + word,
            detail::words_across<E>(source.row(row) + column, source.columns - column));
    }
  }
  return {target, stride, 1};
}

// The transpose of `source` as a left factor. Each `block` of its rows takes words<E>(block) of depth.
template <class E, class T>
Left<E> transposed_as_left(Matrix<T> source, Index block, Buffer<Real<E>>& scratch) {
  if constexpr (kPerWord<E> == 1) {
    return {source.data, 1, source.stride};
  } else {
    const Index stride = padded_stride<Real<E>>(source.columns), blocks = source.rows / block;
    Real<E>* target = scratch.reserve(blocks * words<E>(block) * stride);
    for (Index index = 0; index < blocks; ++index) {
      detail::pack_down<E>(source.row_range(index * block, block), target + index * words<E>(block) * stride,
                           stride);
    }
    return {target, 1, stride};
  }
}

// The width of nearly equal panels for this many columns.
template <class E>
constexpr Index panel_width(Index columns) {
  const Index vectors = divide_up(columns, kLanes<E>);
  return divide_up(vectors, divide_up(vectors, kTileVectors)) * kLanes<E>;
}

// A right factor that owns its memory.
template <class E>
class Panels {
 public:
  Panels() = default;
  Panels(Index depth, Index columns) { resize(depth, columns); }

  void resize(Index depth, Index columns) {
    columns_ = columns;
    width_ = panel_width<E>(columns);
    panel_stride_ = depth * width_;
    memory_.reserve(divide_up(columns, width_) * panel_stride_);
  }

  Right<E> right() const { return {memory_.data(), columns_, width_, panel_stride_}; }

  // Puts the rows of `source` from depth `at` on.
  template <class T>
  void put(Index at, Matrix<T> source) {
    for (Index column = 0; column < columns_; column += width_) {
      detail::pack_down<E>(source.column_range(column, std::min(width_, columns_ - column)), word(at, column),
                           width_);
    }
  }

  void put_zeros(Index at, Index depth) {
    for (Index column = 0; column < columns_; column += width_)
      std::fill_n(word(at, column), depth * width_, 0);
  }

  // Puts the columns of `source` from depth `at` on. Its rows count from `first_row`, and those that it
  // does not have are zeros.
  template <class T>
  void put_transposed(Index at, Matrix<T> source, Index first_row = 0) {
    constexpr Index L = kLanes<E>;
    const Index depth = words<E>(source.columns), last_row = std::min(source.rows, first_row + columns_);
    for (Index column = 0; column < columns_; column += L) {
      Real<E>* target = word(at, column);
      for_each_vector<E>(depth, [&](Index first_word, auto count) {
        const Index skipped = first_word * kPerWord<E>;
        Vector<E> square[L];
        FEDGRAPH_UNROLL
        for (Index i = 0; i < L; ++i) {
          const Index row = first_row + column + i;
          const bool present = row >= 0 && row < last_row;
          square[i] = present ? detail::words_across<E>(source.row(row) + skipped, source.columns - skipped)
                              : Vector<E>{};
        }
        transpose(square);
        FEDGRAPH_UNROLL
        for (Index i = 0; i < L; ++i) {
          if (i < count) store(target + (first_word + i) * width_, square[i]);
        }
      });
    }
  }

 private:
  Real<E>* word(Index depth, Index column) {
    return memory_.data() + column / width_ * panel_stride_ + depth * width_ + column % width_;
  }

  Buffer<Real<E>> memory_;
  Index columns_ = 0, width_ = 0, panel_stride_ = 0;
};

template <class E>
void add_column_sums(Matrix<E> source, Real<E>* sums) {
  for_each_vector<E>(source.columns, [&](Index column, auto count) {
    Vector<E> parts[4] = {};  // several hide the latency of an addition
    Index row = 0;
    while (row + 4 <= source.rows) {
      FEDGRAPH_UNROLL
      for (Vector<E>& part : parts) part += load(source.row(row++) + column, count);
    }
    for (; row < source.rows; ++row) parts[0] += load(source.row(row) + column, count);
    store(sums + column, (parts[0] + parts[1]) + (parts[2] + parts[3]) + load(sums + column, count), count);
  });
}

}  // namespace fedgraph::cpu
