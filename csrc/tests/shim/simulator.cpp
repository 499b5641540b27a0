#include "simulator.h"

#include <sanitizer/asan_interface.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "cuda_runtime.h"

uint3 threadIdx, blockIdx;

namespace fedgraph::gpu {
alignas(128) unsigned char dynamic_shared[shim::kSharedCapacity];
}

namespace shim {

bool descending = false;
std::string ignored_barrier;

namespace {

using fedgraph::gpu::dynamic_shared;

constexpr size_t kStackBytes = 128 * 1024;
constexpr unsigned char kNotANumber = 0xff;  // in every floating-point format

enum class State { ready, at_warp, at_block, finished };

struct Copy {
  void* destination;
  size_t group;
  unsigned char bytes[16];
};

struct Fiber {
  void* context[5];
  std::unique_ptr<char[]> stack;
  State state;
  int barrier_line;
  void (*operation)(Exchange&);
  std::vector<Copy> copies;
  size_t committed;  // groups
};

Fiber fibers[1024];
Fiber* current;
void* scheduler[5];
const std::function<void()>* body;
Exchange warp_exchange;  // one is enough: a warp never stops in the middle of a collective operation
std::vector<Site> sites;

// The compiler's own jumps save no signal mask, which makes them far cheaper than swapcontext.
[[gnu::noinline, gnu::no_sanitize_address]] void jump(void** to) { __builtin_longjmp(to, 1); }

[[gnu::noinline, gnu::no_sanitize_address]] void transfer(void** from, void** to) {
  if (!__builtin_setjmp(from)) jump(to);
}

void wait(State state) {
  current->state = state;
  transfer(current->context, scheduler);
}

void fiber_main() {
  for (;;) {
    (*body)();
    if (!current->copies.empty()) fail("a thread ended with a copy in flight");
    wait(State::finished);
  }
}

[[gnu::noinline, gnu::no_sanitize_address]] void start(Fiber& fiber) {
  static ucontext_t context;
  fiber.stack.reset(new char[kStackBytes]);
  getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack.get();
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, fiber_main, 0);
  if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

unsigned in_order(unsigned index, unsigned count) { return descending ? count - 1 - index : index; }

void run_warp(unsigned first_thread) {
  Fiber* const lanes = fibers + first_thread;
  for (;;) {
    for (unsigned i = 0; i < kLanes; ++i) {
      threadIdx.x = first_thread + in_order(i, kLanes);
      current = &fibers[threadIdx.x];
      if (current->state != State::ready) continue;
      if (current->stack) {
        transfer(scheduler, current->context);
      } else {
        start(*current);
      }
    }
    if (std::none_of(lanes, lanes + kLanes, [](Fiber& lane) { return lane.state == State::at_warp; })) return;
    for (Fiber* lane = lanes; lane < lanes + kLanes; ++lane) {
      if (lane->state != State::at_warp || lane->operation != lanes->operation) fail("a warp diverged");
      lane->state = State::ready;
    }
    lanes->operation(warp_exchange);
  }
}

void run_block(unsigned threads) {
  for (unsigned i = 0; i < threads; ++i) fibers[i].state = State::ready;
  for (;;) {
    for (unsigned i = 0; i < threads / kLanes; ++i) run_warp(in_order(i, threads / kLanes) * kLanes);
    if (std::all_of(fibers, fibers + threads, [](Fiber& f) { return f.state == State::finished; })) return;
    for (Fiber* fiber = fibers; fiber < fibers + threads; ++fiber) {
      if (fiber->state != State::at_block || fiber->barrier_line != fibers->barrier_line) {
        fail("a barrier was not reached by the whole block");
      }
      fiber->state = State::ready;
    }
  }
}

std::string name_of(Site site) {
  const std::string file = site.file;
  return file.substr(file.rfind('/') + 1) + ":" + std::to_string(site.line);
}

bool is_ignored(Site site) {
  const auto same = [&](Site other) { return other.line == site.line && other.file == site.file; };
  if (threadIdx.x == 0 && std::none_of(sites.begin(), sites.end(), same)) sites.push_back(site);
  if (ignored_barrier.empty()) return false;
  const int line = std::atoi(std::strrchr(ignored_barrier.c_str(), ':') + 1);
  return line == site.line && name_of(site) == ignored_barrier;
}

}  // namespace

void fail(const char* message) {
  std::fprintf(stderr, "shim: %s (block %u, thread %u)\n", message, blockIdx.x, threadIdx.x);
  std::_Exit(EXIT_FAILURE);
}

std::vector<std::string> barriers_met() {
  std::vector<std::string> names;
  for (Site site : sites) {
    if (std::find(names.begin(), names.end(), name_of(site)) == names.end()) names.push_back(name_of(site));
  }
  return names;
}

void run_grid(unsigned blocks, unsigned threads, size_t shared_bytes, const std::function<void()>& kernel) {
  if (threads % kLanes != 0) fail("only whole warps are simulated");
  body = &kernel;
  ASAN_POISON_MEMORY_REGION(dynamic_shared, kSharedCapacity);
  ASAN_UNPOISON_MEMORY_REGION(dynamic_shared, shared_bytes);
  for (unsigned i = 0; i < blocks; ++i) {
    blockIdx.x = in_order(i, blocks);
    std::memset(dynamic_shared, kNotANumber, shared_bytes);
    run_block(threads);
  }
}

void block_barrier(Site site) {
  if (is_ignored(site)) return;
  current->barrier_line = site.line;
  wait(State::at_block);
}

void warp_barrier(Site site) {
  if (!is_ignored(site)) collective([](Exchange&) {});
}

Exchange& exchange() { return warp_exchange; }

void collective(void (*operation)(Exchange&)) {
  current->operation = operation;
  wait(State::at_warp);
}

void require_shared(const void* pointer) {
  if (pointer < dynamic_shared || pointer >= dynamic_shared + kSharedCapacity) fail("not in shared memory");
}

void start_copy(void* destination, const void* source) {
  Copy copy{destination, current->committed, {}};
  if ((reinterpret_cast<uintptr_t>(destination) | reinterpret_cast<uintptr_t>(source)) % sizeof copy.bytes) {
    fail("a misaligned copy");
  }
  require_shared(destination);
  if (source) std::memcpy(copy.bytes, source, sizeof copy.bytes);
  std::memset(destination, kNotANumber, sizeof copy.bytes);
  current->copies.push_back(copy);
}

void commit_copies() { ++current->committed; }

void finish_copies(size_t groups_left) {
  auto& copies = current->copies;
  auto copy = copies.begin();
  for (; copy != copies.end() && copy->group + groups_left < current->committed; ++copy) {
    std::memcpy(copy->destination, copy->bytes, sizeof copy->bytes);
  }
  copies.erase(copies.begin(), copy);
}

}  // namespace shim
