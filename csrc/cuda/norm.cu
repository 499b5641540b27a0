// Batch norm with counts, a residual and a leaky ReLU. Each direction takes two passes: one sums, and the
// other first adds up those partial sums in every block, which saves a launch in between.
#include "launch.cuh"

namespace fedgraph::gpu {
namespace {

constexpr int kThreads = 256;

// Two sums for each channel of a tile, from each of the threads that share the channel.
struct Shared {
  float sums[kThreads / 4][2][kNormTile];
};

// The kSize channels and the rows that a thread works on.
template <int kSize>
struct Share {
  static constexpr int kAcross = kNormTile / kSize, kDown = kThreads / kAcross;

  const Norm& n;
  int tile, part, place, channel;

  DEVICE explicit Share(const Norm& norm) : n(norm), place(thread() % kAcross * kSize) {
    BlockNumber number;
    tile = number.take(ceil_div(n.channels, kNormTile));
    part = number.take(n.parts);
    channel = tile * kNormTile + place;
  }

  DEVICE bool has_channels() const { return channel < n.channels; }
  // One thread for each channel writes what does not depend on the row.
  DEVICE bool leads() const { return part == 0 && thread() < kAcross; }
  DEVICE int64_t offset(int row) const { return int64_t{row} * n.channels + channel; }
  DEVICE uint8_t& signs(int row) const {
    return n.positive[(int64_t{tile} * n.rows + row) * kAcross + thread() % kAcross];
  }

  template <class T>
  DEVICE Vector<T, kSize> load(const void* array, int row) const {
    return array ? load_vector<kSize>(static_cast<const T*>(array) + offset(row)) : Vector<T, kSize>{};
  }

  // Calls `use(row, load(row))` for each of the thread's rows.
  template <class Load, class Use>
  DEVICE void for_each_row(Load load, Use use) const {
    // Several rows are loaded before the first is used. Four rows of three tensors would spill registers.
    constexpr int kRowsInFlight = sizeof(load(0)) > 32 ? 2 : 4;
    const int size = ceil_div(n.rows, n.parts), end = min(n.rows, (part + 1) * size);
    for (int first = part * size + thread() / kAcross; first < end; first += kRowsInFlight * kDown) {
      decltype(load(0)) loaded[kRowsInFlight];
#pragma unroll
      for (int i = 0; i < kRowsInFlight; ++i) loaded[i] = load(min(first + i * kDown, end - 1));
#pragma unroll
      for (int i = 0; i < kRowsInFlight; ++i) {
        if (first + i * kDown < end) use(first + i * kDown, loaded[i]);
      }
    }
  }

  // Ends a first pass. The whole block must call this.
  DEVICE void write_partial_sums(const float (&sums)[2][kSize]) const {
    Shared& shared = shared_memory<Shared>();
#pragma unroll
    for (int i = 0; i < 2 * kSize; ++i) {
      shared.sums[thread() / kAcross][i / kSize][place + i % kSize] = sums[i / kSize][i % kSize];
    }
    __syncthreads();
    const int kind = thread() / kNormTile, column = thread() % kNormTile;
    if (kind >= 2 || tile * kNormTile + column >= n.channels) return;
    float sum = 0.0f;
    for (int i = 0; i < kDown; ++i) sum += shared.sums[i][kind][column];
    n.partial_sums[(part * 2 + kind) * n.channels + tile * kNormTile + column] = sum;
  }

  // Begins a second pass. The whole block must call this.
  DEVICE void read_partial_sums(float (&sums)[2][kSize]) const {
    constexpr int kTeams = kThreads / (2 * kNormTile);
    Shared& shared = shared_memory<Shared>();
    const int team = thread() / (2 * kNormTile), kind = thread() / kNormTile % 2, column = thread() % kNormTile;
    float sum = 0.0f;
    if (tile * kNormTile + column < n.channels) {
#pragma unroll 8
      for (int i = team; i < n.parts; i += kTeams) {
        sum += n.partial_sums[(i * 2 + kind) * n.channels + tile * kNormTile + column];
      }
    }
    shared.sums[team][kind][column] = sum;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kTeams * 2 * kSize; ++i) {
      sums[i / kSize % 2][i % kSize] += shared.sums[i / (2 * kSize)][i / kSize % 2][place + i % kSize];
    }
  }
};

DEVICE float count_of(const Norm& n, int row) {
  return n.counts ? n.counts[row / (n.rows / n.sequences)] : 1.0f;
}

DEVICE float total_count(const Norm& n) {
  if (!n.counts) return static_cast<float>(n.rows);
  float sum = 0.0f;
  for (int i = 0; i < n.sequences; ++i) sum += n.counts[i];
  return sum * static_cast<float>(n.rows / n.sequences);
}

// The moments are taken about the first row, since about zero a large mean would cancel the variance.
template <class T, int kSize>
__global__ void __launch_bounds__(kThreads, 2) moments_kernel(const Norm n, int64_t* batches) {
  const Share<kSize> share(n);
  if (batches && blockIdx.x == 0 && thread() == 0) ++*batches;
  float sums[2][kSize] = {};
  if (share.has_channels()) {
    const auto origin = share.template load<T>(n.x, 0);
    share.for_each_row([&](int row) { return share.template load<T>(n.x, row); },
                       [&](int row, const Vector<T, kSize>& x) {
                         const float count = count_of(n, row);
#pragma unroll
                         for (int i = 0; i < kSize; ++i) {
                           const float difference = widen(x.at[i]) - widen(origin.at[i]);
                           sums[0][i] += count * difference;
                           sums[1][i] += count * difference * difference;
                         }
                       });
  }
  share.write_partial_sums(sums);
}

template <class T, int kSize>
__global__ void __launch_bounds__(kThreads, 2) apply_kernel(const Norm n, const Running running,
                                                            const float* shift, const float* bias,
                                                            const void* residual, T* y) {
  const Share<kSize> share(n);
  float sums[2][kSize] = {};
  if (n.training) share.read_partial_sums(sums);
  if (!share.has_channels()) return;

  const auto origin = share.template load<T>(n.x, 0);
  const float total = total_count(n);
  float means[kSize], scales[kSize], biases[kSize];
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    const int c = share.channel + i;
    const float added = shift ? shift[c] : 0.0f, distance = sums[0][i] / total;
    const float spread = sums[1][i] / total - distance * distance;
    const float variance = n.training ? (spread < 0.0f ? 0.0f : spread) : running.variance[c];
    const float precision = 1.0f / sqrtf(variance + running.eps);
    means[i] = n.training ? widen(origin.at[i]) + distance : running.mean[c] - added;
    scales[i] = n.weight[c] * precision;
    biases[i] = bias[c];
    if (!share.leads()) continue;
    n.statistics[c] = means[i];
    n.statistics[n.channels + c] = precision;
    if (!n.training) continue;
    running.mean[c] += running.momentum * (means[i] + added - running.mean[c]);
    running.variance[c] += running.momentum * (variance * total / (total - 1.0f) - running.variance[c]);
  }

  struct Row {
    Vector<T, kSize> x, residual;
  };
  const auto load = [&](int row) {
    return Row{share.template load<T>(n.x, row), share.template load<T>(residual, row)};
  };
  share.for_each_row(load, [&](int row, const Row& in) {
    Vector<T, kSize> out;
    unsigned signs = 0;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const float value = (widen(in.x.at[i]) - means[i]) * scales[i] + biases[i] + widen(in.residual.at[i]);
      signs |= unsigned{value > 0.0f} << i;
      store(out.at[i], value > 0.0f ? value : value * n.slope);
    }
    store_vector(y + share.offset(row), out);
    if (n.positive) share.signs(row) = static_cast<uint8_t>(signs);
  });
}

template <class T, int kSize>
__global__ void __launch_bounds__(kThreads, 2)
    gradient_sums_kernel(const Norm n, const void* grad, const void* more, T* inner) {
  const Share<kSize> share(n);
  float sums[2][kSize] = {};
  if (share.has_channels()) {
    float means[kSize];
#pragma unroll
    for (int i = 0; i < kSize; ++i) means[i] = n.statistics[share.channel + i];
    struct Row {
      Vector<T, kSize> x, grad, more;
      unsigned signs;
    };
    const auto load = [&](int row) {
      return Row{share.template load<T>(n.x, row), share.template load<T>(grad, row),
                 share.template load<T>(more, row), n.positive ? share.signs(row) : ~0u};
    };
    share.for_each_row(load, [&](int row, const Row& in) {
      Vector<T, kSize> out;
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        store(out.at[i], (widen(in.grad.at[i]) + widen(in.more.at[i])) * (in.signs >> i & 1 ? 1.0f : n.slope));
        sums[0][i] += widen(out.at[i]);
        sums[1][i] += widen(out.at[i]) * (widen(in.x.at[i]) - means[i]);
      }
      if (inner) store_vector(inner + share.offset(row), out);
    });
  }
  share.write_partial_sums(sums);
}

// A sequence that counts several times has the gradients of all its copies in `inner` already. It takes as
// many shares of what flows back through the statistics.
template <class T, int kSize>
__global__ void __launch_bounds__(kThreads, 2)
    input_gradient_kernel(const Norm n, const void* inner, float* grad_parameters, T* grad_x) {
  const Share<kSize> share(n);
  float sums[2][kSize] = {};
  share.read_partial_sums(sums);
  if (!share.has_channels()) return;

  const float total = total_count(n);
  float means[kSize], scales[kSize];
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    const int c = share.channel + i;
    const float precision = n.statistics[n.channels + c];
    means[i] = n.statistics[c];
    scales[i] = n.weight[c] * precision;
    if (share.leads()) {
      grad_parameters[c] = n.training ? 0.0f : scales[i] * sums[0][i];  // a batch's mean removes the shift
      grad_parameters[n.channels + c] = precision * sums[1][i];
      grad_parameters[2 * n.channels + c] = sums[0][i];
    }
    sums[0][i] /= total;
    sums[1][i] *= precision * precision / total;
  }

  struct Row {
    Vector<T, kSize> x, grad;
  };
  const auto load = [&](int row) {
    return Row{share.template load<T>(n.x, row), share.template load<T>(inner, row)};
  };
  share.for_each_row(load, [&](int row, const Row& in) {
    const float count = count_of(n, row);
    Vector<T, kSize> out;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const float through_statistics = count * (sums[0][i] + sums[1][i] * (widen(in.x.at[i]) - means[i]));
      store(out.at[i], scales[i] * (widen(in.grad.at[i]) - (n.training ? through_statistics : 0.0f)));
    }
    store_vector(grad_x + share.offset(row), out);
  });
}

// Calls `body` with a value of the element type, the vector's size as a constant, and the number of blocks.
template <class Body>
void with_vector(Queue queue, const Norm& n, Body body) {
  require_indexable(n.rows, "norm");
  const int64_t blocks = int64_t{n.parts} * ceil_div(n.channels, kNormTile);
  with_element(queue.element, [&](auto zero) {
    if (norm_vector(n.channels, sizeof zero) == 1) return body(zero, std::integral_constant<int, 1>{}, blocks);
    body(zero, std::integral_constant<int, kChunk<decltype(zero)>>{}, blocks);
  });
}

}  // namespace

void norm_moments(Queue queue, Norm n, int64_t* batches) {
  with_vector(queue, n, [&](auto zero, auto size, int64_t blocks) {
    launch<Shared>("norm_moments", moments_kernel<decltype(zero), decltype(size)::value>, blocks, kThreads,
                   queue, n, batches);
  });
}

void norm_apply(Queue queue, Norm n, Running running, const float* shift, const float* bias,
                const void* residual, void* y) {
  with_vector(queue, n, [&](auto zero, auto size, int64_t blocks) {
    using T = decltype(zero);
    launch<Shared>("norm_apply", apply_kernel<T, decltype(size)::value>, blocks, kThreads, queue, n, running,
                   shift, bias, residual, static_cast<T*>(y));
  });
}

void norm_gradient_sums(Queue queue, Norm n, const void* grad, const void* more, void* inner) {
  with_vector(queue, n, [&](auto zero, auto size, int64_t blocks) {
    using T = decltype(zero);
    launch<Shared>("norm_gradient_sums", gradient_sums_kernel<T, decltype(size)::value>, blocks, kThreads,
                   queue, n, grad, more, static_cast<T*>(inner));
  });
}

void norm_input_gradient(Queue queue, Norm n, const void* inner, float* grad_parameters, void* grad_x) {
  with_vector(queue, n, [&](auto zero, auto size, int64_t blocks) {
    using T = decltype(zero);
    launch<Shared>("norm_input_gradient", input_gradient_kernel<T, decltype(size)::value>, blocks, kThreads,
                   queue, n, inner, grad_parameters, static_cast<T*>(grad_x));
  });
}

}  // namespace fedgraph::gpu
