// What forced an evaluation, for dumps and profiles.
#pragma once

namespace weft::runtime {

// Names the cause of this thread's evaluations within the scope. The outermost scope wins, since that is the user's
// call. Profiles keep the pointer, so pass a string literal.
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
