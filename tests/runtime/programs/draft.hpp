// A random program while it is being written: its live tensors, and ways to find or make an operand.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/runtime/programs/program.hpp"
#include "tests/support/random.hpp"

namespace weft::programs {

using support::Sizes;

// Each step is run as it is added, so weft itself supplies the shapes. If sizes change it is run for every round, and
// otherwise it is only recorded, once.
class Draft {
 public:
  using OneResult = std::function<Tensor(Frame&)>;
  using ManyResults = std::function<std::vector<Tensor>(Frame&)>;

  Draft(uint64_t seed, bool sizes_change, bool is_portable);

  support::Random& random() { return random_; }
  ScalarType dtype() const { return program_.dtype; }
  // Whether the dtype is one that has gradients, matmuls and functions here.
  bool is_real() const { return dtype() == kFloat32 || dtype() == kFloat64; }
  // Sums in these do not round alike in every mode.
  bool is_narrow() const { return dtype() == kFloat16 || dtype() == kBFloat16; }
  bool sizes_change() const { return frames_.size() > 1; }
  bool is_portable() const { return is_portable_; }
  bool fits(const Extents& shape) const { return most(count_of(shape)) <= most_elements_; }
  const std::vector<Slot>& live() const { return live_; }
  const std::vector<Slot>& parameters() const { return parameters_; }
  const Tensor& tensor(Slot slot) { return frames_[0][slot]; }
  Extents sizes(Slot slot);
  bool holds_in_some_round(Slot slot, const std::function<bool(const Tensor&)>& holds);
  bool is_used(Slot slot) const { return is_used_[slot.index]; }
  bool may_alias_parameter(Slot slot) const { return may_alias_parameter_[slot.index]; }
  Program finish() && { return std::move(program_); }

  // ---- Steps ----

  Slot define(const std::string& text, const std::vector<Slot>& operands, const OneResult& compute);
  Slot define_view(const std::string& text, Slot base, const OneResult& compute);
  std::vector<Slot> define_many(const std::string& text, const std::vector<Slot>& operands, size_t count,
                                const ManyResults& compute);
  // The pieces are views of the first operand.
  std::vector<Slot> define_pieces(const std::string& text, const std::vector<Slot>& operands,
                                  const ManyResults& compute);
  // A step that changes tensors or their gradients.
  void perform(const std::string& text, const std::vector<Slot>& operands, const std::function<void(Frame&)>& run);
  // A step that only evaluates, and so is left out while drafting.
  void evaluate(const std::string& text, const std::vector<Slot>& operands, const std::function<void(Frame&)>& run);
  void observe(Slot slot);
  void drop(Slot slot);
  // Of a leaf that requires grad. Backward passes will then show its gradient.
  void note_parameter(Slot slot);
  // Keeps the slot from being live, so that only the step that asked for it sees it.
  Slot hidden(Slot slot);

  // ---- Choices ----

  // One of the few sizes that this program is built on, so that shapes often match.
  Extent size();
  Extents shape();
  // A length from 0 to `limit`, which changes only if sizes do.
  Extent length(const Extent& limit);
  Extent offset(const Extent& limit);
  Varying<Scalar> scalar();
  // A live tensor, most often a recent one.
  Slot any();
  // The same, reshaped if its rank is out of range.
  Slot any_of_rank(int64_t lowest, int64_t highest);
  // A tensor of this shape: a live one, a view of one, or a new one.
  Slot with_shape(const Extents& shape);
  // A tensor that broadcasts to this shape.
  Slot broadcastable_to(Extents shape);
  Slot input(const Extents& shape);
  // These three are hidden.
  Slot indices(const Extents& shape, const Extent& bound);
  Slot numbers(const Extents& list);
  Slot mask(const Extents& shape);

  Slot reshape(Slot slot, const Extents& shape);
  Slot narrow(Slot slot, int64_t dim, const Extent& length);
  Slot transpose(Slot slot, int64_t first, int64_t second);
  Slot select_rows(Slot slot, Slot mask);

 private:
  struct Selection {
    Slot mask;
    Extent rows;
  };

  void choose_palette();
  Extent changing(int64_t usual, const Extent& other);
  // A mask that selects this shape's first dim, and the shape that it selects from.
  std::optional<std::pair<Slot, Extents>> find_selection(const Extents& shape);
  Slot constant(const Extents& shape);
  std::optional<Slot> adapt(Slot slot, const Extents& shape);

  support::Random random_;
  bool is_portable_;
  Program program_;
  std::vector<Frame> frames_;
  Extents palette_;
  std::vector<Selection> selections_;
  int64_t most_elements_ = 0;
  double parameter_share_ = 0;
  std::vector<Slot> live_;
  std::vector<Slot> parameters_;  // The live leaves that require grad.
  std::vector<bool> is_used_;     // These two are by slot.
  std::vector<bool> may_alias_parameter_;
};

}  // namespace weft::programs
