// What forced an evaluation, for dumps and profiles.
#pragma once

namespace weft::runtime {

// Names the cause of this thread's evaluations until the end of the scope, unless an outer scope has: the call that
// the user made says more than those that it is built on. The words must outlive the process's profiles.
class Cause {
 public:
  explicit Cause(const char* words) : is_outermost_(words_ == nullptr) {
    if (is_outermost_) words_ = words;
  }
  Cause(const Cause&) = delete;
  Cause& operator=(const Cause&) = delete;
  ~Cause() {
    if (is_outermost_) words_ = nullptr;
  }

  static const char* current() { return words_ != nullptr ? words_ : "a call that reads a tensor's elements"; }

 private:
  static inline thread_local constinit const char* words_ = nullptr;

  bool is_outermost_;
};

}  // namespace weft::runtime
