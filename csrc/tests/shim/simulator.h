// Runs a CUDA grid on one CPU thread. The headers beside this one stand in for CUDA's, so kernels
// compile unchanged.
//
// Each CUDA thread is a fiber. The schedule is the most uneven one that is legal: a lane runs until it must
// wait for its warp, and a warp runs until it must wait for its block, before the next one moves at all.
// A missing barrier therefore gives a wrong answer in every run, in one direction or the other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace shim {

constexpr int kLanes = 32;

// Threads and blocks run in descending order when this is set.
extern bool descending;

// A barrier to ignore, as "file:line", and every barrier met so far.
extern std::string ignored_barrier;
std::vector<std::string> barriers_met();

void run_grid(unsigned blocks, unsigned threads, size_t shared_bytes, const std::function<void()>& kernel);

[[noreturn]] void fail(const char* message);

struct Site {
  const char* file;
  int line;
};
void block_barrier(Site);
void warp_barrier(Site);

// What the lanes of a warp hand to a collective operation, and get back.
struct Exchange {
  const void* rows[kLanes];
  uint32_t a[kLanes][4], b[kLanes][2];
  float c[kLanes][4];
  uint32_t result[kLanes][4];
};
Exchange& exchange();

// Waits for all 32 lanes to ask for the same operation, which then runs once.
void collective(void (*operation)(Exchange&));

// A copy of 16 bytes, or of zeros if `source` is null. The destination holds NaNs until the thread has
// committed the copy and waited for it.
void start_copy(void* destination, const void* source);
void commit_copies();
void finish_copies(size_t groups_left);

void require_shared(const void* pointer);

}  // namespace shim
