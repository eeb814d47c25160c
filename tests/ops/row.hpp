// One row of the op table: what to call, on what, and what must come of it. checks.hpp says how a row is judged.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "tests/support/values.hpp"
#include "weft/core.hpp"

#ifndef BUILT_ON_LIBTORCH
#include "tests/ops/forms.hpp"
#endif

// A call on up to four tensors, named a, b, c and d, kept with its text.
#define CALL(...)                                                                                        \
  ::weft::op_table::Call {                                                                               \
    #__VA_ARGS__, []([[maybe_unused]] Tensor& a, [[maybe_unused]] Tensor& b, [[maybe_unused]] Tensor& c, \
                     [[maybe_unused]] Tensor& d) { return ::weft::op_table::as_list(__VA_ARGS__); }      \
  }

// The same, for a call that libtorch has no way to spell. tests/oracle passes over it.
#ifdef BUILT_ON_LIBTORCH
#define WEFT_ONLY_CALL(...) \
  ::weft::op_table::Call { #__VA_ARGS__, nullptr, true }
#else
#define WEFT_ONLY_CALL(...) \
  ::weft::op_table::Call { #__VA_ARGS__, CALL(__VA_ARGS__).function, true }
#endif

// The call `name(arguments...)`. The op's method, in-place and `_out` forms are checked on the same arguments.
#ifdef BUILT_ON_LIBTORCH
#define ALL_FORMS(name, ...) \
  ::weft::op_table::Call { #name "(" #__VA_ARGS__ ")", CALL(weft::name(__VA_ARGS__)).function }
#else
#define ALL_FORMS(name, ...)                                                                                     \
  ::weft::op_table::Call {                                                                                       \
    #name "(" #__VA_ARGS__ ")", CALL(name(__VA_ARGS__)).function, false,                                         \
        [](FormCheck& check, [[maybe_unused]] Tensor& a, [[maybe_unused]] Tensor& b, [[maybe_unused]] Tensor& c, \
           [[maybe_unused]] Tensor& d) { forms_of::name(check, __VA_ARGS__); }                                   \
  }
#endif

// One element of a pointwise op's result, from the same element of up to three inputs.
#define FORMULA(...) \
  []([[maybe_unused]] double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double { return __VA_ARGS__; }

namespace weft::op_table {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using support::Sizes;
using Tensors = std::vector<Tensor>;
using Dtypes = std::vector<ScalarType>;

Tensors as_list(const Tensor& result);
Tensors as_list(const std::tuple<Tensor, Tensor>& results);
Tensors as_list(const std::tuple<Tensor, Tensor, Tensor>& results);
Tensors as_list(const std::pair<Tensor, Tensor>& results);
Tensors as_list(Tensors results);

class FormCheck;

struct Call {
  const char* text;
  Tensors (*function)(Tensor&, Tensor&, Tensor&, Tensor&);  // libtorch's in-place functions take no const tensor.
  bool is_weft_only = false;
  void (*check_forms)(FormCheck&, Tensor&, Tensor&, Tensor&, Tensor&) = nullptr;

  // It sets the seed, so that random ops can be compared like any other.
  Tensors operator()(Tensors inputs, uint64_t seed = 1) const;
};

// Random elements between `low` and `high`. Where the row's dtype is an integer, the range is three times as wide.
struct Input {
  Sizes sizes;
  double low = 0;
  double high = 0;
  std::optional<ScalarType> dtype;  // If set, it overrides the row's, and the input takes no gradient.
};

Input reals(IntArrayRef sizes, double low = -2, double high = 2);
Input positives(IntArrayRef sizes);
Input masks(IntArrayRef sizes);
Input places(IntArrayRef sizes, int64_t bound);
Input typed(ScalarType dtype, IntArrayRef sizes);

struct Sample {
  Call call;
  std::vector<Input> inputs;
  std::vector<Call> spellings;
  std::vector<Call> in_place_forms;
  bool keeps_channels_last = false;
};

struct Pin {
  Call call;
  std::vector<TensorData> inputs;
  std::vector<TensorData> results;
};

struct Rejection {
  Call call;
  std::vector<Input> inputs;
};

// The most work that the first sample and its gradient may take, with pointwise ops before and after.
struct Fusion {
  int64_t launches = 0;
  int64_t kernels = 0;
  int64_t gpu_launches = 0;
};

enum class Gradient : uint8_t {
  smooth,   // Matches finite differences.
  rounded,  // Passes through a narrow dtype, which drowns finite differences.
  none,     // No result requires grad.
};

using Formula = double (*)(double a, double b, double c);

Dtypes floats();
Dtypes wide_floats();
Dtypes integers();  // With bool.
Dtypes numbers();   // Integers and floats, without bool.
Dtypes ordered();   // All but the complex ones.
Dtypes every_dtype();
Dtypes with_complex(Dtypes dtypes);

struct Row {
  std::string name;
  Dtypes dtypes;
  std::vector<Sample> samples;
  std::vector<Pin> pins;
  std::vector<Rejection> rejections;
  Formula formula = nullptr;
  Gradient gradient = Gradient::smooth;
  std::optional<Fusion> fusion;
  bool runs_alone = false;
  bool is_view = false;

  Row& sample(const Call& call, std::initializer_list<Input> inputs = {});

  // These five speak of the last sample's call.
  Row& also_on(std::initializer_list<Input> inputs);
  Row& spelled(const Call& call);
  Row& in_place(const Call& call);
  Row& keeps_channels_last();
  // Literals of floats are float32, of integers int64, and of bools bool.
  Row& gives(std::initializer_list<TensorData> inputs, std::initializer_list<TensorData> results);

  Row& pin(const Call& call, std::initializer_list<TensorData> inputs, std::initializer_list<TensorData> results);
  // Holds for the first sample, whose inputs must have one shape.
  Row& computes(Formula element);
  Row& rejects(const Call& call, std::initializer_list<Input> inputs = {});
  Row& with_gradient(Gradient kind);
  // The results share the first input's elements.
  Row& aliases();

  // Every row says one or the other.
  Row& fuses(int64_t launches = 1, int64_t kernels = 1);
  // After fuses(), if a GPU takes more launches than the CPU.
  Row& on_a_gpu(int64_t launches);
  Row& does_not_fuse();
};

class Table {
 public:
  Row& add(const char* name, Dtypes dtypes);
  const std::deque<Row>& rows() const { return rows_; }

 private:
  std::deque<Row> rows_;
};

inline TensorData matrix() { return {{1, 2, 3}, {4, 5, 6}}; }

// Far from singular, and its rows still need swapping.
inline Tensor regular(const Tensor& a) { return (a + (9 * eye(a.size(-2), a.size(-1), a.options()))).flip(-2); }
inline Tensor positive_definite(const Tensor& a) { return a.matmul(a.mT()) + eye(a.size(-2), a.options()); }

// The families, a file each.
Table unary_rows();
Table binary_rows();
Table reduction_rows();
Table view_rows();
Table join_rows();
Table matmul_rows();
Table indexing_rows();
Table selection_rows();
Table creation_rows();
Table network_rows();
Table layer_rows();
Table special_rows();
Table statistics_rows();
Table shape_rows();
Table margin_rows();
Table vision_rows();
Table module_rows();
Table linalg_rows();
Table fourier_rows();
Table rare_rows();
Table overload_rows();

struct Family {
  const char* name;
  Table (*rows)();

  friend std::ostream& operator<<(std::ostream& out, const Family& family) { return out << family.name; }
};

inline constexpr std::array kFamilies{
    Family{"unary", unary_rows},
    Family{"binary", binary_rows},
    Family{"reductions", reduction_rows},
    Family{"views", view_rows},
    Family{"joins", join_rows},
    Family{"matmuls", matmul_rows},
    Family{"indexing", indexing_rows},
    Family{"creation", creation_rows},
    Family{"networks", network_rows},
    Family{"selections", selection_rows},
    Family{"layers", layer_rows},
    Family{"special", special_rows},
    Family{"statistics", statistics_rows},
    Family{"shapes", shape_rows},
    Family{"margins", margin_rows},
    Family{"vision", vision_rows},
    Family{"modules", module_rows},
    Family{"linalg", linalg_rows},
    Family{"fourier", fourier_rows},
    Family{"rare", rare_rows},
    Family{"overloads", overload_rows},
};

}  // namespace weft::op_table
