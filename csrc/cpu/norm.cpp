// Batch norm with its residual and activation: two passes over memory forward, and two backward.
#include <vector>

#include "kernels.h"
#include "simd.h"
#include "threads.h"

namespace fedgraph::cpu {
namespace {

// Sums over a block of about this many elements stay in registers. Blocks are added up in double precision.
constexpr Index kBlockElements = 2048;

template <class E>
double count_of(const Norm<E>& norm, Index sequence) {
  return norm.counts ? norm.counts[sequence] : 1;
}

template <class E>
double weighted_rows(const Norm<E>& norm) {
  double sequences = 0;
  for (Index sequence = 0; sequence < norm.sequences; ++sequence) sequences += count_of(norm, sequence);
  return sequences * norm.rows;
}

template <class E>
double inverse_deviation(const Norm<E>& norm, Index channel) {
  return 1 / std::sqrt(norm.statistics[norm.channels + channel] + norm.eps);
}

// Calls visit(sequence, the offset of a block, its rows) for the blocks of a share.
template <class E, class Visit>
void for_each_block(const Norm<E>& norm, const Share& share, Visit visit) {
  const Index block_rows = std::clamp<Index>(kBlockElements / norm.channels, 16, 128);
  share.for_each_run([&](Index sequence, Range run) {
    run.for_each_part(block_rows, [&](Range block) {
      visit(sequence, (sequence * norm.rows + block.first) * norm.channels, block.size());
    });
  });
}

template <class E>
void measure(const Norm<E>& norm) {
  const Index C = norm.channels;
  PartialSums<double> partial(2 * C);
  share_out(norm.sequences, norm.rows, [&](Share share) {
    double* const moments = partial.start(share);
    for_each_block(norm, share, [&](Index sequence, Index offset, Index rows) {
      const double weight = count_of(norm, sequence);
      for_each_vector<E>(C, [&](Index channel, auto count) {
        // Measured from the block's first row, so that a large mean does not swamp a small variance.
        const E* const column = norm.x + offset + channel;
        const Vector<E> origin = load(column, count);
        Vector<E> sum{}, squares{};
        for (Index row = 0; row < rows; ++row) {
          prefetch(column + row * C, rows * C);
          const Vector<E> value = load(column + row * C, count) - origin;
          sum += value;
          squares += value * value;
        }
        for (Index lane = 0; lane < count; ++lane) {
          const double shift = origin[lane];
          moments[channel + lane] += weight * (sum[lane] + rows * shift);
          moments[C + channel + lane] += weight * (squares[lane] + shift * (2.0 * sum[lane] + rows * shift));
        }
      });
    });
  });
  std::vector<double> moments(2 * C);
  partial.total(moments.data());
  const double rows = weighted_rows(norm);
  for (Index channel = 0; channel < C; ++channel) {
    const double mean = moments[channel] / rows;
    norm.statistics[channel] = mean;
    norm.statistics[C + channel] = std::max(moments[C + channel] / rows - mean * mean, 0.0);
  }
}

// Undoes the activation, and returns Σ g and Σ g · (x − mean) for each channel.
template <class E>
std::vector<double> sum_gradients(const Norm<E>& norm, const E* y, const E* grad_y, E* grad_sum) {
  const Index C = norm.channels;
  PartialSums<double> partial(2 * C);
  share_out(norm.sequences, norm.rows, [&](Share share) {
    double* const sums = partial.start(share);
    for_each_block(norm, share, [&](Index, Index offset, Index rows) {
      for_each_vector<E>(C, [=, x = norm.x, slope = Real<E>(norm.slope), &norm](Index channel, auto count) {
        const Vector<E> mean = load(norm.statistics + channel, count);
        Vector<E> plain{}, weighted{};
        for (Index at = offset + channel, end = at + rows * C; at < end; at += C) {
          prefetch(grad_y + at, rows * C), prefetch(x + at, rows * C);
          Vector<E> grad = load(grad_y + at, count);
          if (slope != 1) {
            prefetch(y + at, rows * C), prefetch(grad_sum + at, rows * C);
            grad = load(y + at, count) > 0 ? grad : grad * slope;
            store(grad_sum + at, grad, count);
          }
          plain += grad;
          weighted += grad * (load(x + at, count) - mean);
        }
        for (Index lane = 0; lane < count; ++lane) {
          sums[channel + lane] += plain[lane];
          sums[C + channel + lane] += weighted[lane];
        }
      });
    });
  });
  std::vector<double> sums(2 * C);
  partial.total(sums.data());
  return sums;
}

}  // namespace

template <class E>
void norm_forward(const Norm<E>& norm, const Real<E>* bias, const E* residual, E* y) {
  if (norm.from_batch) measure(norm);
  const Index C = norm.channels;
  std::vector<Real<E>> scales(C);
  for (Index channel = 0; channel < C; ++channel)
    scales[channel] = norm.weight[channel] * inverse_deviation(norm, channel);

  share_out(1, norm.sequences * norm.rows, [&](Share share) {
    const auto apply = [=, x = norm.x, mean = norm.statistics, scale = scales.data(),
                        slope = Real<E>(norm.slope)](Index at) {
      for_each_vector<E>(C, [=](Index c, auto count) {
        Vector<E> sum = (load(x + at + c, count) - load(mean + c, count)) * load(scale + c, count) +
                        load(bias + c, count);
        if (residual) sum += load(residual + at + c, count), prefetch(residual + at + c, kAhead);
        prefetch(x + at + c, kAhead), prefetch(y + at + c, kAhead);
        store(y + at + c, sum > 0 ? sum : sum * slope, count);
      });
    };
    for (Index row = share.flat.first; row < share.flat.last; ++row) apply(row * C);
  });
}

template <class E>
void norm_backward(const Norm<E>& norm, const E* y, const E* grad_y, E* grad_sum, E* grad_x,
                   Real<E>* grad_weight, Real<E>* grad_bias) {
  const Index C = norm.channels;
  const std::vector<double> sums = sum_gradients(norm, y, grad_y, grad_sum);
  const E* const grad = Real<E>(norm.slope) == 1 ? grad_y : grad_sum;

  // ∂x = scale · g − count · (offset + tilt · (x − mean)). The last two come through the batch's statistics.
  std::vector<Real<E>> scales(C), offsets(C), tilts(C);
  const double rows = weighted_rows(norm);
  for (Index channel = 0; channel < C; ++channel) {
    const double inverse = inverse_deviation(norm, channel), scale = norm.weight[channel] * inverse;
    grad_bias[channel] = sums[channel];
    grad_weight[channel] = sums[C + channel] * inverse;
    scales[channel] = scale;
    if (!norm.from_batch) continue;
    offsets[channel] = scale * sums[channel] / rows;
    tilts[channel] = scale * sums[C + channel] * inverse * inverse / rows;
  }

  share_out(norm.sequences, norm.rows, [&](Share share) {
    share.for_each_run([&](Index sequence, Range run) {
      const Real<E> weight = count_of(norm, sequence);
      const auto apply = [=, x = norm.x, mean = norm.statistics, scale = scales.data(),
                          offset = offsets.data(), tilt = tilts.data()](Index at) {
        for_each_vector<E>(C, [=](Index c, auto count) {
          prefetch(x + at + c, kAhead), prefetch(grad + at + c, kAhead), prefetch(grad_x + at + c, kAhead);
          const Vector<E> centred = load(x + at + c, count) - load(mean + c, count);
          const Vector<E> shared = load(offset + c, count) + load(tilt + c, count) * centred;
          store(grad_x + at + c, load(scale + c, count) * load(grad + at + c, count) - weight * shared,
                count);
        });
      };
      for (Index row = run.first; row < run.last; ++row) apply((sequence * norm.rows + row) * C);
    });
  });
}

#define INSTANTIATE(E)                                                      \
  template void norm_forward(const Norm<E>&, const Real<E>*, const E*, E*); \
  template void norm_backward(const Norm<E>&, const E*, const E*, E*, E*, Real<E>*, Real<E>*);
FEDGRAPH_FOR_EACH_ELEMENT(INSTANTIATE)

}  // namespace fedgraph::cpu
