// Scratch memory.
#pragma once

#include <algorithm>
#include <memory>
#include <new>

#include "elements.h"

namespace fedgraph::cpu {

// Starts on a cache line, and is not initialised.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) { reserve(size); }

  // Makes room for `size` elements. Growing loses the contents.
  T* reserve(Index size) {
    if (size > capacity_) {
      data_.reset(static_cast<T*>(::operator new(size * sizeof(T), kCacheLine)));
      capacity_ = size;
    }
    return data();
  }

  T* zeros(Index size) {
    std::fill_n(reserve(size), size, T{});
    return data();
  }

  T* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kCacheLine{64};

  struct Release {
    void operator()(T* data) const { ::operator delete(data, kCacheLine); }
  };

  std::unique_ptr<T, Release> data_;
  Index capacity_ = 0;
};

}  // namespace fedgraph::cpu
