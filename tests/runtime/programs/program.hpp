// A straight-line tensor program that can be run many times, printed, and cut down.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/runtime/programs/varying.hpp"
#include "tests/support/values.hpp"
#include "weft/execution.hpp"

namespace weft::programs {

// Names one tensor variable of a program.
struct Slot {
  int index = 0;

  bool operator==(const Slot&) const = default;
  friend std::ostream& operator<<(std::ostream& out, Slot slot) { return out << 't' << slot.index; }
};

struct Observation {
  std::string label;
  support::Values values;
  std::optional<ScalarType> table_dtype{};  // If set, it comes straight from a sample of the op table, in this dtype.
};

// The state of one round.
struct Frame {
  int round = 0;
  double jitter = 0;  // Each floating-point input is disturbed by up to this many epsilons.
  std::vector<Tensor> tensors;
  std::vector<Observation> observations;

  Tensor& operator[](Slot slot) { return tensors[slot.index]; }
  template <class T>
  T operator[](const Varying<T>& varying) const {
    return varying.by_round[round];
  }
  support::Sizes operator[](const Extents& shape) const;
  void observe_count(int64_t count);
};

struct Step {
  std::string text;  // A C++ statement, in the words of tests/replay/replay.hpp, with square brackets for braces.
  std::vector<Slot> operands;  // The step is skipped if one is undefined, so any step may be removed.
  std::function<void(Frame&)> run;
};

struct Program {
  uint64_t seed = 0;
  ScalarType dtype = kFloat32;
  int rounds = kRounds;
  int slots = 0;
  std::vector<Step> steps;
};

// As in kFloat32.
std::string_view constant_name(ScalarType dtype);

// A C++ source file, for tests/replay/.
std::ostream& operator<<(std::ostream& out, const Program& program);

// Runs every round, and returns all that they read.
std::vector<Observation> run(const Program& program, Mode mode, double jitter = 0);

}  // namespace weft::programs
