// Softmax maps of rank-one scores. One map exists at a time, with its rows padded to whole vectors.
#include <vector>

#include "frames.h"
#include "freq.h"

namespace fedgraph::cpu {
namespace {

template <class T>
class Map {
 public:
  explicit Map(const RankOneMaps<T>& maps) : maps_(maps), weights_(maps.mixtures * maps.maps * pitch) {
    std::fill_n(present_.zeros(pitch), N, T{1});
    for (Index row = 0; row < maps.mixtures * maps.maps; ++row)
      std::copy_n(maps.weight + row * N, N, weights_.data() + row * pitch);
  }

  // A row's largest score is at the largest column, or at the smallest if the row's factor is negative.
  void compute(Index group, Index map) {
    factors_ = maps_.rows + (group * maps_.maps + map) * N;
    const T* const columns = maps_.columns + (group * maps_.maps + map) * N;
    const auto [least, most] = std::minmax_element(columns, columns + N);
    T* target = gaps_.zeros(2 * pitch);
    for (const T extreme : {*most, *least}) {
      std::transform(columns, columns + N, target, [=](T column) { return column - extreme; });
      target += pitch;
    }
    for (Index first = 0; first < N; first += kRowsAtOnce) compute_rows(first);
  }

  T factor(Index source) const { return factors_[source]; }
  // The columns, less the one with the largest score.
  const T* gaps(Index source) const { return gaps_.data() + (factor(source) < 0) * pitch; }
  // The softmax is the product of these two.
  const T* powers(Index source) const { return powers_.data() + source * pitch; }
  T inverse(Index source) const { return inverses_.data()[source]; }

  // Calls visit(mixture, its weights for this map), unless those are all zero, as most of a model's are.
  template <class Visit>
  void for_each_mixture(Index map, Visit visit) const {
    for (Index i = 0; i < maps_.mixtures; ++i) {
      const T* const weights = weights_.data() + (i * maps_.maps + map) * pitch;
      if (std::any_of(weights, weights + N, [](T weight) { return weight != 0; })) visit(i, weights);
    }
  }

 private:
  static constexpr Index kRowsAtOnce = 4;

  // The last row is repeated if there are too few.
  void compute_rows(Index first) {
    T factors[kRowsAtOnce];
    const T* row_gaps[kRowsAtOnce];
    for (Index i = 0; i < kRowsAtOnce; ++i) {
      const Index source = std::min(first + i, N - 1);
      factors[i] = factor(source), row_gaps[i] = gaps(source);
    }
    Vector<T> totals[kRowsAtOnce] = {}, values[kRowsAtOnce];
    for (Index v = 0; v < pitch; v += kLanes<T>) {
      FEDGRAPH_UNROLL
      for (Index i = 0; i < kRowsAtOnce; ++i) values[i] = factors[i] * load(row_gaps[i] + v);
      exp_in_place(values);
      FEDGRAPH_UNROLL
      for (Index i = 0; i < kRowsAtOnce; ++i) {
        const Vector<T> power = values[i] * load(present_.data() + v);
        store(powers_.data() + (first + i) * pitch + v, power);
        totals[i] += power;
      }
    }
    for (Index i = 0; i < kRowsAtOnce; ++i) inverses_.data()[first + i] = 1 / sum_lanes(totals[i]);
  }

  const RankOneMaps<T>& maps_;
  const Index N = maps_.joints, pitch = round_up(N, kLanes<T>);
  std::vector<T> weights_;
  const T* factors_ = nullptr;
  Buffer<T> gaps_, present_, powers_{round_up(N, kRowsAtOnce) * pitch}, inverses_{round_up(N, kRowsAtOnce)};
};

// sums += scale · weights ⊙ values, for one padded row.
template <class T>
FEDGRAPH_INLINE void add_weighted(T scale, const T* weights, const T* values, Index pitch, T* sums) {
  for (Index v = 0; v < pitch; v += kLanes<T>)
    store(sums + v, load(sums + v) + scale * load(weights + v) * load(values + v));
}

}  // namespace

template <class T>
void rank_one_forward(const RankOneMaps<T>& maps, T* out) {
  const Index N = maps.joints, pitch = round_up(N, kLanes<T>), rows = maps.mixtures * N;
  Panels<T> basis(N, N);
  if (maps.basis) basis.put(0, Matrix<T>{maps.basis, N, N, N});
  share_out(1, maps.groups, [&](Share share) {
    Map<T> map(maps);
    Buffer<T> mixtures, transformed(rows * pitch);
    for (Index group = share.flat.first; group < share.flat.last; ++group) {
      T* const sums = mixtures.zeros(rows * pitch);
      for (Index j = 0; j < maps.maps; ++j) {
        map.compute(group, j);
        map.for_each_mixture(j, [&](Index i, const T* weights) {
          for (Index u = 0; u < N; ++u)
            add_weighted(map.inverse(u), weights, map.powers(u), pitch, sums + (i * N + u) * pitch);
        });
      }
      if (maps.basis)
        multiply(rows, {N}, Left<T>{sums, pitch, 1}, basis.right().padded(), transformed.data(), pitch);
      copy_rows<T>({maps.basis ? transformed.data() : sums, rows, N, pitch}, out + group * rows * N, N);
    }
  });
}

template <class T>
void rank_one_backward(const RankOneMaps<T>& maps, const T* grad_out, T* grad_rows, T* grad_columns) {
  const Index N = maps.joints, pitch = round_up(N, kLanes<T>), rows = maps.mixtures * N;
  Panels<T> basis(N, N);
  if (maps.basis) basis.put_transposed(0, Matrix<T>{maps.basis, N, N, N});
  share_out(1, maps.groups, [&](Share share) {
    Map<T> map(maps);
    Buffer<T> mixtures, shares, columns, expectations(N);
    T* const grad_mixtures = mixtures.zeros(rows * pitch);
    for (Index group = share.flat.first; group < share.flat.last; ++group) {
      const T* const grad = grad_out + group * rows * N;
      prefetch_all(grad, rows * N);
      if (maps.basis) {
        multiply(rows, {N}, Left<T>{grad, N, 1}, basis.right().padded(), grad_mixtures, pitch);
      } else {
        copy_rows<T>({grad, rows, N, N}, grad_mixtures, pitch);
      }
      for (Index j = 0; j < maps.maps; ++j) {
        map.compute(group, j);
        // `grad_shares` has the softmax's denominator in it, so that the powers need none.
        T *const grad_shares = shares.zeros(N * pitch), *const column_sums = columns.zeros(pitch);
        map.for_each_mixture(j, [&](Index i, const T* weights) {
          for (Index u = 0; u < N; ++u)
            add_weighted(map.inverse(u), weights, grad_mixtures + (i * N + u) * pitch, pitch,
                         grad_shares + u * pitch);
        });
        T* const expected = expectations.data();
        for (Index u = 0; u < N; ++u) {
          const T *const powers = map.powers(u), *const row = grad_shares + u * pitch;
          Vector<T> weighted{};
          for (Index v = 0; v < pitch; v += kLanes<T>) weighted += load(row + v) * load(powers + v);
          expected[u] = sum_lanes(weighted) * map.inverse(u);
        }
        for (Index u = 0; u < N; ++u) {
          // A row's score gradients sum to zero, so the gaps serve as well as the columns, and round less.
          const T factor = map.factor(u),
                  mean = expected[u], *const gaps = map.gaps(u), *const powers = map.powers(u);
          Vector<T> grad_factor{};
          for (Index v = 0; v < pitch; v += kLanes<T>) {
            const Vector<T> grad_score = load(powers + v) * (load(grad_shares + u * pitch + v) - mean);
            grad_factor += grad_score * load(gaps + v);
            store(column_sums + v, load(column_sums + v) + grad_score * factor);
          }
          grad_rows[(group * maps.maps + j) * N + u] = sum_lanes(grad_factor);
        }
        std::copy_n(column_sums, N, grad_columns + (group * maps.maps + j) * N);
      }
    }
  });
}

template void rank_one_forward(const RankOneMaps<float>&, float*);
template void rank_one_forward(const RankOneMaps<double>&, double*);
template void rank_one_backward(const RankOneMaps<float>&, const float*, float*, float*);
template void rank_one_backward(const RankOneMaps<double>&, const double*, double*, double*);

}  // namespace fedgraph::cpu
