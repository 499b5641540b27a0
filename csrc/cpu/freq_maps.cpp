// Softmax maps of rank-one scores. One row of one map exists at a time, with targets along the lanes.
#include "freq.h"
#include "simd.h"
#include "threads.h"

namespace fedgraph::cpu {
namespace {

// The rows of one group's maps, padded with zeros to whole vectors.
template <class T>
class MapRows {
 public:
  explicit MapRows(const RankOneMaps<T>& maps)
      : maps_(maps),
        stride_(round_up(maps.joints, L)),
        gaps_(2 * maps.maps * stride_),
        shares_(maps.maps * stride_) {
    std::fill_n(present_.zeros(stride_), maps.joints, T{1});
  }

  Index stride() const { return stride_; }

  // A row's largest score is at the largest column, or at the smallest if the row's factor is negative.
  void start_group(Index group) {
    const Index N = maps_.joints;
    group_ = group;
    T* gaps = gaps_.zeros(2 * maps_.maps * stride_);
    for (Index map = 0; map < maps_.maps; ++map) {
      const T* const columns = maps_.columns + (group * maps_.maps + map) * N;
      const auto [least, most] = std::minmax_element(columns, columns + N);
      for (const T extreme : {*most, *least}) {
        std::transform(columns, columns + N, gaps, [=](T column) { return column - extreme; });
        gaps += stride_;
      }
    }
  }

  T factor(Index map, Index source) const {
    return maps_.rows[(group_ * maps_.maps + map) * maps_.joints + source];
  }

  // The columns, less the one with the largest score.
  const T* gaps(Index map, Index source) const {
    return gaps_.data() + (2 * map + (factor(map, source) < 0)) * stride_;
  }

  // Row `source` of every map, [J, stride].
  const T* softmax(Index source) {
    for (Index map = 0; map < maps_.maps; ++map) {
      const T row = factor(map, source), *const columns = gaps(map, source);
      T* const shares = shares_.data() + map * stride_;
      Vector<T> total{};
      for (Index v = 0; v < stride_; v += L) {
        const Vector<T> share = exp_nonpositive(row * load(columns + v)) * load(present_.data() + v);
        store(shares + v, share);
        total += share;
      }
      const T inverse = 1 / sum_lanes(total);
      for (Index v = 0; v < stride_; v += L) store(shares + v, load(shares + v) * inverse);
    }
    return shares_.data();
  }

 private:
  static constexpr Index L = kLanes<T>;

  const RankOneMaps<T> maps_;
  const Index stride_;
  Index group_ = 0;
  Buffer<T> gaps_, shares_, present_;
};

}  // namespace

template <class T>
void rank_one_forward(const RankOneMaps<T>& maps, T* out) {
  const Index N = maps.joints, J = maps.maps, I = maps.mixtures;
  share_out(1, maps.groups, [&](Share share) {
    MapRows<T> rows(maps);
    for (Index group = share.flat.first; group < share.flat.last; ++group) {
      rows.start_group(group);
      for (Index u = 0; u < N; ++u) {
        const T* const shares = rows.softmax(u);
        for (Index i = 0; i < I; ++i) {
          for_each_vector<T>(N, [&](Index v, auto count) {
            Vector<T> sum{};
            for (Index j = 0; j < J; ++j) {
              sum += load(maps.weight + (i * J + j) * N + v, count) * load(shares + j * rows.stride() + v);
            }
            store(out + ((group * I + i) * N + u) * N + v, sum, count);
          });
        }
      }
    }
  });
}

template <class T>
void rank_one_backward(const RankOneMaps<T>& maps, const T* grad_out, T* grad_rows, T* grad_columns) {
  const Index N = maps.joints, J = maps.maps, I = maps.mixtures;
  share_out(1, maps.groups, [&](Share share) {
    MapRows<T> rows(maps);
    const Index stride = rows.stride();
    Buffer<T> row_scratch(stride), column_scratch;
    T* const grad_shares = row_scratch.data();
    for (Index group = share.flat.first; group < share.flat.last; ++group) {
      rows.start_group(group);
      T* const column_sums = column_scratch.zeros(J * stride);
      for (Index u = 0; u < N; ++u) {
        const T* shares = rows.softmax(u);
        for (Index j = 0; j < J; ++j, shares += stride) {
          Vector<T> weighted{};
          for_each_vector<T>(N, [&](Index v, auto count) {
            Vector<T> grad{};
            for (Index i = 0; i < I; ++i) {
              grad += load(maps.weight + (i * J + j) * N + v, count) *
                      load(grad_out + ((group * I + i) * N + u) * N + v, count);
            }
            store(grad_shares + v, grad);
            weighted += grad * load(shares + v);
          });
          // A row's score gradients sum to zero, so the gaps serve as well as the columns, and round less.
          const T expected = sum_lanes(weighted), factor = rows.factor(j, u), *const gaps = rows.gaps(j, u);
          Vector<T> grad_factor{};
          for (Index v = 0; v < stride; v += kLanes<T>) {
            const Vector<T> grad_score = load(shares + v) * (load(grad_shares + v) - expected);
            grad_factor += grad_score * load(gaps + v);
            store(column_sums + j * stride + v, load(column_sums + j * stride + v) + grad_score * factor);
          }
          grad_rows[(group * J + j) * N + u] = sum_lanes(grad_factor);
        }
      }
      for (Index j = 0; j < J; ++j)
        std::copy_n(column_sums + j * stride, N, grad_columns + (group * J + j) * N);
    }
  });
}

template void rank_one_forward(const RankOneMaps<float>&, float*);
template void rank_one_forward(const RankOneMaps<double>&, double*);
template void rank_one_backward(const RankOneMaps<float>&, const float*, float*, float*);
template void rank_one_backward(const RankOneMaps<double>&, const double*, double*, double*);

}  // namespace fedgraph::cpu
