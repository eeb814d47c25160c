// `compare`: measures a training step of your own in fused and in eager mode.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "weft/nn/module.hpp"
#include "weft/ops/creation.hpp"
#include "weft/optim/optimizer.hpp"

namespace weft {

/// Something that a step changes, and that `compare` puts back. It must outlive that call.
class StepState {
 public:
  /// Its parameters and buffers, their gradients, and whether it is training.
  StepState(nn::Module& module);
  template <class Contained>
  StepState(const nn::ModuleHolder<Contained>& holder) : StepState(*holder.ptr()) {}
  template <class Contained>
  StepState(const std::shared_ptr<Contained>& pointer) : StepState(pointee(pointer.get())) {}
  template <class Contained>
  StepState(const std::unique_ptr<Contained>& pointer) : StepState(pointee(pointer.get())) {}

  /// Its state and options, and its parameters and their gradients.
  StepState(optim::Optimizer& optimizer);

  /// Their elements and gradients. A variable that the step assigns to gets its old tensor back.
  StepState(Tensor& tensor);
  StepState(std::vector<Tensor>& tensors);
  StepState(const Tensor& tensor);
  StepState(const std::vector<Tensor>& tensors);

  /// A plain variable, such as a count of steps or a `std::mt19937`.
  template <class Plain>
    requires(std::is_trivially_copyable_v<Plain> && !std::is_pointer_v<Plain> && !std::is_const_v<Plain>)
  StepState(Plain& variable) : part_(std::span<std::byte>(std::as_writable_bytes(std::span(&variable, 1)))) {}

  using Part = std::variant<nn::Module*, optim::Optimizer*, Tensor*, std::vector<Tensor>*, std::vector<Tensor>,
                            std::span<std::byte>>;
  const Part& part() const { return part_; }

 private:
  template <class Contained>
  static Contained& pointee(Contained* pointer) {
    WEFT_CHECK(pointer != nullptr, "compare: a pointer in the list of state is null");
    return *pointer;
  }

  Part part_;
};

struct CompareOptions {
  double seconds = 1;      ///< For the timed turns. Each mode gets at least 3 of them, and at most 1,000.
  int steps_per_turn = 4;  ///< A turn starts from the state as it was found, with one more step that is not timed.
  bool print = true;       ///< To `std::cout`.
};

/// The cost of one step in one mode. Counts are means over a turn, as `Profile` defines them.
struct StepCost {
  double seconds = 0;  ///< The median.
  double lower_quartile = 0;
  double upper_quartile = 0;
  double evaluations = 0;
  double kernels = 0;  ///< Launches: parallel regions, each of one or more kernels.
  double bytes_moved = 0;
  int64_t peak_bytes = 0;
  double compile_seconds = 0;  ///< What the plans that a turn uses took to build, even if that was before the call.
};

/// The element in which the modes differ most. Two NaNs agree, and so do two like infinities.
struct Difference {
  /// Infinite if only one is NaN or infinite, or if two tensors differ in shape or dtype.
  double absolute = 0;
  /// Such as "result 0 at [2, 5]: 1.5 fused, nan eager". Empty if nothing differs.
  std::string where;
};

struct Comparison {
  StepCost fused;
  StepCost eager;
  int64_t timed_steps = 0;  ///< In each mode.

  /// Both are after one step from the same state. Each is absent if there is nothing of its kind to compare.
  std::optional<Difference> in_results;
  std::optional<Difference> in_state;  ///< The listed tensors, parameters and buffers, and their gradients.
  /// Whether two fused steps from the same state agreed exactly. If not, the step reads something that was not listed.
  bool is_repeatable = true;

  double speedup() const { return eager.seconds / fused.seconds; }
  /// The steps after which fused mode has saved all of its compile time. Absent unless it is the faster.
  std::optional<int64_t> steps_to_repay() const;
};

std::ostream& operator<<(std::ostream& out, const Comparison& comparison);

namespace detail {
Comparison compare(const std::function<std::vector<Tensor>()>& step, const std::vector<StepState>& state,
                   const CompareOptions& options);
}  // namespace detail

/// Runs `step` in fused and in eager mode by turns, after a warm-up, and prints what each costs and how their results
/// differ. A step's time includes all the work that it leaves pending. It may return a tensor, a vector of them, a
/// number or nothing.
///
/// Everything in `state`, and the random stream, is left exactly as it was found, even if the step throws. Other
/// threads should be idle: their work would be counted, and the mode is set only for the caller.
template <class Step>
Comparison compare(Step&& step, const std::vector<StepState>& state = {}, const CompareOptions& options = {})
  requires std::is_invocable_v<Step&>
{
  using Result = std::remove_cvref_t<std::invoke_result_t<Step&>>;
  const auto results = [&step]() -> std::vector<Tensor> {
    if constexpr (std::is_void_v<Result>) {
      step();
      return {};
    } else if constexpr (std::is_arithmetic_v<Result>) {
      const auto number = static_cast<double>(step());
      return {from_bytes(std::as_bytes(std::span(&number, 1)), {}, kFloat64)};
    } else if constexpr (std::is_same_v<Result, Tensor>) {
      return {step()};
    } else {
      return step();
    }
  };
  return detail::compare(results, state, options);
}

}  // namespace weft
