// Lets an op read externally aliased memory without copying it. The op must see the bytes as they are at its call, so
// the memory is only borrowed until the op returns. An op with a small result, such as a gather, a sum or a
// matrix-vector product, is computed by then. If anything else still reads the memory, it gets a copy.
#pragma once

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// It spans one op. An op that another calls borrows for the outer one.
class Borrowing {
 public:
  Borrowing() {
    if (current_ == nullptr) current_ = this;
  }
  Borrowing(const Borrowing&) = delete;
  Borrowing& operator=(const Borrowing&) = delete;
  ~Borrowing() {
    if (current_ == this) current_ = nullptr;
  }

  void finish(const Tensor& result) {
    if (!borrowed_.empty()) [[unlikely]]
      give_back(result);
  }

  // The elements of a tensor whose storage is externally aliased. They are borrowed if an op is running and they are
  // many, and otherwise copied.
  static Value read(const TensorImpl& tensor);

 private:
  Value borrow(ScalarType dtype, const trace::Data& memory, const KnownLayout& layout);
  void give_back(const Tensor& result);

  static inline thread_local constinit Borrowing* current_ = nullptr;
  std::vector<Value> borrowed_;
  std::vector<Value> views_;  // Of borrowed values.
};

}  // namespace weft::runtime
