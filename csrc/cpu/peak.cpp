#include "kernels.h"
#include "simd.h"
#include "threads.h"

namespace fedgraph::cpu {

double spin_multiply_adds(Index repeats) {
  constexpr int kChains = kRegisters * 3 / 4;  // more than latency × units, so none waits for its last result
  const int threads = thread_count();
  run_tasks(threads, [repeats](int) {
    volatile float opaque = 0.999f;
    const Vector<float> factor = broadcast(opaque + 0), term = broadcast(opaque / 3);
    Vector<float> chains[kChains];
    FEDGRAPH_UNROLL
    for (int i = 0; i < kChains; ++i) chains[i] = broadcast(opaque + i);
    for (Index round = 0; round < repeats; ++round) {
      FEDGRAPH_UNROLL
      for (int i = 0; i < kChains; ++i) chains[i] = chains[i] * factor + term;
    }
    FEDGRAPH_UNROLL
    for (int i = 0; i < kChains; ++i) opaque = sum_lanes(chains[i]);
  });
  return 2.0 * threads * repeats * kChains * kLanes<float>;
}

}  // namespace fedgraph::cpu
