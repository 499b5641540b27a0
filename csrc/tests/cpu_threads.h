// Defines the thread functions that the CPU kernels need. Include it in one file of a program.
#pragma once

#include <thread>
#include <vector>

#include "threads.h"

namespace fedgraph::cpu {

// An odd number, so that shares end in the middle of a sequence.
int thread_count() { return 3; }

void run_tasks(int count, const std::function<void(int)>& task) {
  std::vector<std::thread> threads;
  for (int index = 0; index < count; ++index) threads.emplace_back(task, index);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace fedgraph::cpu
