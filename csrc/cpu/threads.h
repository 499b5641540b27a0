// Divides work between threads. The shares depend on the shapes and the number of threads alone, so sums
// are taken in the same order in every run.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "buffer.h"

namespace fedgraph::cpu {

// The program that links the kernels defines these two. The Python binding uses torch's own threads.
int thread_count();
// Calls task(0) ... task(count - 1) in parallel, and rethrows an exception.
void run_tasks(int count, const std::function<void(int)>& task);

struct Range {
  Index first, last;

  Index size() const { return last - first; }

  Range part(Index index, Index parts) const {
    return {first + size() * index / parts, first + size() * (index + 1) / parts};
  }

  // Calls visit(range) for nearly equal parts of at most `most`.
  template <class Visit>
  void for_each_part(Index most, Visit visit) const {
    const Index parts = (size() + most - 1) / most;
    for (Index index = 0; index < parts; ++index) visit(part(index, parts));
  }
};

// One thread's share of sequences × units. A unit is a frame, a head or a row.
struct Share {
  int thread;
  Range flat;
  Index units;

  // Calls visit(sequence, its units in this share).
  template <class Visit>
  void for_each_run(Visit visit) const {
    for (Index at = flat.first; at < flat.last;) {
      const Index sequence = at / units, start = sequence * units, end = std::min(flat.last, start + units);
      visit(sequence, Range{at - start, end - start});
      at = end;
    }
  }
};

template <class Work>
void share_out(Index sequences, Index units, Work work) {
  const Range all{0, sequences * units};
  const int threads = std::min<Index>(thread_count(), all.size());
  if (threads > 0)
    run_tasks(threads, [&](int thread) { work(Share{thread, all.part(thread, threads), units}); });
}

// An array that each thread adds to in a copy of its own.
template <class T>
class PartialSums {
 public:
  explicit PartialSums(Index size) : size_(size), copies_(thread_count()) {}

  // The thread's copy, which starts at zero.
  T* start(const Share& share) {
    Buffer<T>& copy = copies_[share.thread];
    return copy.data() ? copy.data() : copy.zeros(size_);
  }

  void total(T* out) const {
    std::fill_n(out, size_, T{});
    for (const Buffer<T>& copy : copies_) {
      if (const T* part = copy.data()) std::transform(part, part + size_, out, out, std::plus<T>());
    }
  }

 private:
  Index size_;
  std::vector<Buffer<T>> copies_;
};

}  // namespace fedgraph::cpu
