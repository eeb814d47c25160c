// The cases that both libraries run, in one order.
#pragma once

#include <string>
#include <vector>

#include "tests/ops/variations.hpp"
#include "tests/oracle/record.hpp"

namespace weft::oracle {

// One sample of the op table, in one of its variations.
struct SampleCase {
  const op_table::Sample* sample = nullptr;
  std::string name;
  ScalarType dtype = kFloat32;
  op_table::Layout layout = op_table::Layout::row_major;
  bool is_raised_to_images = false;  // Inputs of the first one's rank get leading dims, up to 4 in all.
  const op_table::Extreme* extreme = nullptr;
  bool is_random = false;  // The libraries draw other numbers, so only the form of the results can agree.
  bool is_pointwise = false;
  bool is_sum_of_products = false;
  bool has_gradient = true;
  bool differentiates_twice = false;
};

// The command line of both programs: SEED PROGRAMS [TEXT].
struct Selection {
  Selection(int argc, char** argv);

  std::vector<SampleCase> samples;  // Those with TEXT in their names.
  std::vector<uint64_t> program_seeds;
};

// `precision` is the dtype to compute in. With a `jitter_seed`, the inputs first move by one rounding of the case's.
SampleRecord run_case(const SampleCase& sample_case, ScalarType precision, uint64_t jitter_seed = 0);

}  // namespace weft::oracle
