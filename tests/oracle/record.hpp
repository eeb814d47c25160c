// What one library made of one case, in a form that passes through a pipe to the other library's program.
#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "tests/runtime/programs/program.hpp"

namespace weft::oracle {

// A result, or a gradient.
struct TensorRecord {
  support::Values values;
  support::Sizes strides;  // Empty for a gradient, whose strides are no part of the contract.
  bool requires_grad = false;
  // libtorch alone fills these two, for each element.
  std::vector<double> exact;        // Computed in float64.
  std::vector<double> sensitivity;  // How far `exact` moves when the inputs move by one rounding.
};

struct SampleRecord {
  std::string name;
  std::optional<std::string> error;
  std::vector<std::optional<TensorRecord>> tensors;  // The results, and then gradients, which may be undefined.
  bool has_all_derivatives = true;                   // None that was asked for threw.
  bool allows_second_pass = false;                   // A second backward pass needs no retain_graph.
};

struct ProgramRecord {
  int64_t moves = 0;
  std::vector<std::string> steps;
  std::vector<programs::Observation> observations;
};

void write_record(std::ostream& out, const SampleRecord& record);
void write_record(std::ostream& out, const ProgramRecord& record);
SampleRecord read_sample_record(std::istream& in);
ProgramRecord read_program_record(std::istream& in);

}  // namespace weft::oracle
