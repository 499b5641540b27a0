// Asynchronous copies into shared memory, on the simulator.
#pragma once

#include "simulator.h"

inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes) {
  shim::start_copy(to, from, bytes);
}

inline void __pipeline_commit() { shim::commit_copies(); }

inline void __pipeline_wait_prior(size_t batches_left) {
  if (batches_left != 0) shim::fail("only waiting for every copy is simulated");
  shim::finish_copies();
}
