// A random program while it is being written: its live tensors, and ways to find or make an operand.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/runtime/programs/program.hpp"
#include "tests/support/random.hpp"

namespace weft::programs {

using support::Sizes;

// Each step is recorded as it is added, and never evaluated, so weft itself supplies the shapes.
class Draft {
 public:
  using OneResult = std::function<Tensor(Frame&)>;
  using ManyResults = std::function<std::vector<Tensor>(Frame&)>;

  explicit Draft(uint64_t seed);

  support::Random& random() { return random_; }
  ScalarType dtype() const { return program_.dtype; }
  // Whether the dtype is one that has gradients, products and functions here.
  bool is_real() const { return dtype() == kFloat32 || dtype() == kFloat64; }
  int64_t most_elements() const { return most_elements_; }
  const std::vector<Slot>& live() const { return live_; }
  const std::vector<Slot>& parameters() const { return parameters_; }
  const Tensor& tensor(Slot slot) { return frame_[slot]; }
  Sizes sizes(Slot slot) { return frame_[slot].sizes().vec(); }
  bool is_used(Slot slot) const { return is_used_[slot.index]; }
  bool may_alias_parameter(Slot slot) const { return may_alias_parameter_[slot.index]; }
  Program finish() && { return std::move(program_); }

  // ---- Steps ----

  Slot define(const std::string& text, const std::vector<Slot>& operands, const OneResult& compute);
  Slot define_view(const std::string& text, Slot base, const OneResult& compute);
  std::vector<Slot> define_many(const std::string& text, const std::vector<Slot>& operands, size_t count,
                                const ManyResults& compute);
  std::vector<Slot> define_pieces(const std::string& text, Slot base, const ManyResults& compute);
  // A step that changes tensors or their gradients.
  void perform(const std::string& text, const std::vector<Slot>& operands, const std::function<void(Frame&)>& run);
  // A step that only evaluates, and so is left out while drafting.
  void evaluate(const std::string& text, const std::vector<Slot>& operands, const std::function<void(Frame&)>& run);
  void observe(Slot slot);
  void drop(Slot slot);

  // ---- Choices ----

  // One of the few sizes that this program is built on, so that shapes often match.
  int64_t size();
  Sizes shape();
  Varying<int64_t> offset(int64_t most);
  Varying<Scalar> scalar();
  // A live tensor, most often a recent one.
  Slot any();
  // The same, reshaped if its rank is out of range.
  Slot any_of_rank(int64_t lowest, int64_t highest);
  // A tensor of this shape: a live one, a view of one, or a new one.
  Slot with_shape(const Sizes& shape);
  // A tensor that broadcasts to this shape.
  Slot broadcastable_to(Sizes shape);
  Slot input(const Sizes& shape);
  // Indices below `bound`. They are not live, so only the step that asked for them sees them.
  Slot indices(const Sizes& shape, int64_t bound);

  Slot reshape(Slot slot, const Sizes& shape);
  Slot narrow(Slot slot, int64_t dim, int64_t length);
  Slot transpose(Slot slot, int64_t first, int64_t second);

 private:
  Slot constant(const Sizes& shape);
  std::optional<Slot> adapt(Slot slot, const Sizes& shape);

  support::Random random_;
  Program program_;
  Frame frame_;
  Sizes palette_;
  int64_t most_elements_ = 0;
  double parameter_share_ = 0;
  std::vector<Slot> live_;
  std::vector<Slot> parameters_;  // The live leaves that require grad.
  std::vector<bool> is_used_;     // These two are by slot.
  std::vector<bool> may_alias_parameter_;
};

}  // namespace weft::programs
