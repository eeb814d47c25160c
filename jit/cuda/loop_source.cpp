#include "jit/cuda/loop_source.hpp"

#include "jit/cuda/device_code.hpp"
#include "jit/cuda/expressions.hpp"
#include "jit/cuda/loop_grid.hpp"
#include "jit/ir/reduction.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit::cuda {
namespace {

using Dims = SmallVector<int, 4>;

class LoopEmitter {
 public:
  LoopEmitter(const FusionGroupJob& group, const LoopJob& loop)
      : group_(group),
        loop_(loop),
        kernel_(*loop.kernel),
        form_(loop.form),
        last_dim_(trace::rank(kernel_.extents) - 1) {}

  std::string run() && {
    name_words();
    if (form_.reductions == 0) {
      emit_map();
    } else {
      emit_reduction();
    }
    return std::move(text_);
  }

 private:
  template <class... Parts>
  void line(const Parts&... parts) {
    text_.append(2 * depth_, ' ').append(str(parts...)).push_back('\n');
  }

  template <class... Parts>
  void open(const Parts&... parts) {
    line(parts..., " {");
    ++depth_;
  }

  void close() {
    --depth_;
    line('}');
  }

  // A reference is loaded at each use, instead of occupying two registers throughout.
  std::string next_word(std::string name, bool is_held) {
    line(is_held ? "const i64 " : "const i64& ", name, " = words[", words_++, "];");
    return name;
  }

  std::string next_size(std::string name) {
    const Size& size = form_.sizes[sizes_++];
    if (!form_.is_specialized) return next_word(std::move(name), false);
    line("constexpr Index ", name, " = ", size.constant(), ';');
    return name;
  }

  void name_words() {
    line("using Index = ", form_.is_specialized ? "i32;" : "i64;");
    if (form_.lanes > 1) line("constexpr int kLanes = ", form_.lanes, ';');
    line("const i64* const words = share.job.words;");
    line("const Index first_row = ",
         form_.is_specialized && !form_.is_in_chain ? "0;" : "share.first_unit * words[0];");
    line("const Index extent0 = share.units * words[0];");
    for (int dim = 1; dim <= last_dim_; ++dim) next_size(str("extent", dim));
    for (size_t walk = 0; walk < form_.walks.size(); ++walk) {
      std::vector<std::string>& names = strides_.emplace_back();
      for (const Step step : form_.walks[walk]) {
        const char* const fixed = step == Step::unit ? "1" : "0";
        names.push_back(step == Step::strided ? next_size(str("stride", walk, '_', names.size())) : fixed);
      }
    }
    const bool holds_ports = form_.is_specialized && kernel_.operands.size() <= tuning::kMostPortsInRegisters;
    for (size_t port = 0; port < kernel_.operands.size(); ++port)
      ports_.push_back(next_word(str("port", port), holds_ports));
    if (form_.lanes > 1) line("const Index vectors = ceil_div(extent", last_dim_, ", kLanes);");
  }

  // ---- Indices ----

  Dims dims_where_reduced_is(bool is_reduced) const {
    Dims dims;
    for (int dim = 0; dim <= last_dim_; ++dim) {
      if (form_.is_reduced(dim) == is_reduced) dims.push_back(dim);
    }
    return dims;
  }

  bool is_vector_dim(int dim) const { return form_.lanes > 1 && dim == last_dim_; }
  std::string threads_along(int dim) const { return is_vector_dim(dim) ? "vectors" : str("extent", dim); }

  // In a transposing loop, a warp is this many threads long. It then uses whole sectors of memory along both dims.
  int patch_length(int dim) const {
    if (form_.transposed_dim == kNone || (dim != last_dim_ && dim != form_.transposed_dim)) return 1;
    return dim == last_dim_ ? kWarp / tuning::kPatchRows : tuning::kPatchRows;
  }

  std::string steps_along(int dim) const {
    return patch_length(dim) == 1 ? threads_along(dim)
                                  : str("ceil_div(", threads_along(dim), ", ", patch_length(dim), ')');
  }

  std::string count_of(const Dims& dims) const {
    std::string product;
    for (const int dim : dims) product.append(product.empty() ? "" : " * ").append(steps_along(dim));
    return product.empty() ? "1" : product;
  }

  // Unflattens `counter` into an index along each of `dims`.
  void emit_indices(const Dims& dims, const std::string& counter) {
    const std::string rest = dims.size() > 1 ? counter + "_rest" : counter;
    if (dims.size() > 1) line("Index ", rest, " = ", counter, form_.transposed_dim != kNone ? " / kWarp;" : ";");
    for (size_t i = dims.size(); i-- > 0;) {
      const int dim = dims[i];
      std::string step = i == 0 ? rest : str("take(", rest, ", ", steps_along(dim), ')');
      if (patch_length(dim) > 1) {
        const std::string within = dim == last_dim_ ? "" : str(" / ", patch_length(last_dim_));
        line("const Index thread", dim, " = ", step, " * ", patch_length(dim), " + threadIdx.x", within, " % ",
             patch_length(dim), ';');
        step = str("thread", dim);
        line("if (", step, " >= ", threads_along(dim), ") continue;");
      }
      line("const Index i", dim, " = ", dim == 0 ? "first_row + " : "", step, is_vector_dim(dim) ? " * kLanes;" : ";");
    }
  }

  std::string offset_of(int32_t walk) const {
    std::string sum;
    for (int dim = 0; dim <= last_dim_; ++dim) {
      const Step step = form_.walks[walk][dim];
      if (step == Step::none) continue;
      sum.append(sum.empty() ? "" : " + ").append(str('i', dim));
      if (step == Step::strided) sum.append(" * ").append(strides_[walk][dim]);
    }
    return sum.empty() ? "0" : sum;
  }

  void emit_offsets() {
    std::vector<bool> is_declared(form_.walks.size());
    for (size_t port = 0; port < kernel_.operands.size(); ++port) {
      const int32_t walk = form_.ports[port].walk;
      if (walk == kNone || is_declared[walk] || kernel_.operands[port].role == Role::reduce) continue;
      is_declared[walk] = true;
      line("const Index at", walk, " = ", offset_of(walk), ';');
    }
  }

  const std::string& lane_stride(int32_t port) const { return strides_[form_.ports[port].walk].back(); }
  std::string port_and_offset(int32_t port) const { return str(ports_[port], ", at", form_.ports[port].walk); }

  std::string plus_lane(int32_t port) const {
    return form_.lanes == 1 || lane_stride(port) == "0" ? "" : str(" + lane * ", lane_stride(port));
  }

  // ---- Loops ----

  void emit_map() {
    const Dims dims = dims_where_reduced_is(false);
    line("const Index points = ", count_of(dims), form_.transposed_dim != kNone ? " * kWarp;" : ";");
    line("#pragma unroll 1");
    open("for (Index point = share.job.thread(); point < points; point += share.job.threads())");
    emit_indices(dims, "point");
    emit_point();
    close();
  }

  int results_per_thread() const { return loop_.reduces_rows() ? 1 : form_.lanes; }

  void emit_team() {
    std::string shape = str("words[", words_, "], words[", words_ + 1, "], share.job");
    if (form_.is_specialized) {
      const KnownSizes no_symbols(0);
      shape = str(LoopGrid(group_, no_symbols).threads_per_result(loop_),
                  form_.is_in_chain ? ", 1, Job{words, 0, 1}" : str(", words[", words_ + 1, "], share.job"));
    }
    line("const Team<Index> team(words + ", words_ + 2, ", ", shape, loop_.reduces_rows() ? ", true" : ", false",
         ", results);");
  }

  // A thread needs several loads under way to keep memory busy, so a short body is unrolled.
  int unrolled_steps() const {
    if (!form_.is_specialized && form_.lanes == 1 && !kernel_.has_symbols) return 1;
    const int64_t instructions = std::ranges::count(form_.varies_by_lane, true) * form_.lanes;
    for (int steps = tuning::kMostUnrolledSteps; steps > 1; steps /= 2) {
      if (steps * instructions <= tuning::kMostUnrolledInstructions) return steps;
    }
    return 1;
  }

  void emit_reduction() {
    const Dims kept = dims_where_reduced_is(false);
    const Dims reduced = dims_where_reduced_is(true);
    line("const Index results = ", count_of(kept), ';');
    line("const Index terms = ", count_of(reduced), ';');
    emit_team();
    line("#pragma unroll 1");
    open("for (Index tile = team.first_tile; tile < team.tiles; tile += team.tile_step)");
    line("const Index result = team.result(tile);");
    emit_indices(kept, "result");
    std::string totals;
    for_each(Opcode::reduce, [&](const Instruction& reduction) {
      line("Total<", functor_name(reduction.op), ", ", type_name(reduction.dtype), ", ", results_per_thread(),
           "> total", reduction.port, '(', literal(reduction.dtype, identity_bits(reduction.op, reduction.dtype)),
           ");");
      totals += str(", total", reduction.port);
    });

    line("#pragma unroll 1");
    open(
        "for (Index first = team.first_term(); result < results && first < terms; first += kStepsInRun * "
        "team.term_step())");
    line("const int steps = team.steps_in_run(first, terms);");
    line("#pragma unroll ", unrolled_steps());
    open("for (int step = 0; step < steps; ++step)");
    line("const Index term = first + step * team.term_step();");
    emit_indices(reduced, "term");
    emit_point();
    close();
    for_each(Opcode::reduce, [&](const Instruction& reduction) { line("total", reduction.port, ".end_run();"); });
    close();

    line("if (!team.finish(tile", totals, ") || result >= results) continue;");
    line("#pragma unroll");
    open("for (int lane = 0; lane < ", results_per_thread(), "; ++lane)");
    for_each(Opcode::reduce, [&](const Instruction& reduction) {
      const int32_t port = reduction.port;
      const std::string_view type = type_name(kernel_.operands[port].dtype);
      line("at<", type, ">(", ports_[port], ", ", offset_of(form_.ports[port].walk), plus_lane(port), ") = cast<", type,
           ">(total", port, ".value[lane]);");
    });
    close();
    close();
  }

  template <class Visit>
  void for_each(Opcode opcode, const Visit& visit) const {
    for (const Instruction& instruction : kernel_.body) {
      if (instruction.opcode == opcode) visit(instruction);
    }
  }

  // ---- The body ----

  bool is_loaded_ahead(const Instruction& each) const {
    return form_.lanes > 1 &&
           (each.opcode == Opcode::load || (each.opcode == Opcode::gather && form_.ports[each.port].is_vector));
  }

  bool is_written_after(const Instruction& each) const {
    return form_.lanes > 1 && trace::is_any_of(each.opcode, Opcode::store, Opcode::accumulate);
  }

  // With lanes, the loads and whatever all lanes share come before the lanes' own work, and the stores after it.
  void emit_point() {
    emit_offsets();
    const size_t count = kernel_.body.size();
    if (form_.lanes == 1) {
      for (size_t position = 0; position < count; ++position) emit_instruction(position);
      return;
    }
    const std::string left = str(last_dim_ == 0 ? "first_row + " : "", "extent", last_dim_, " - i", last_dim_);
    line(form_.has_tail ? str("const int lanes = smaller<Index>(kLanes, ", left, ");")
                        : "constexpr int lanes = kLanes;");
    for (size_t position = 0; position < count; ++position) {
      if (form_.varies_by_lane[position]) {
        emit_vector(kernel_.body[position]);
      } else {
        emit_instruction(position);
      }
    }
    line("#pragma unroll");
    open("for (int lane = 0; lane < kLanes; ++lane)");
    // A lane past the end may compute on anything, so long as it neither gathers nor adds to a total.
    if (form_.has_tail) line("const bool exists = lane < lanes;");
    for (size_t position = 0; position < count; ++position) {
      if (form_.varies_by_lane[position]) emit_instruction(position);
    }
    close();
    for (const Instruction& each : kernel_.body) {
      if (is_written_after(each)) emit_vector_write(each);
    }
  }

  const char* mutability(int32_t port) const { return form_.ports[port].is_read_only ? "kReadOnly" : "kWritten"; }

  void emit_vector(const Instruction& each) {
    const std::string_view type = type_name(each.dtype);
    const int32_t port = each.port;
    if (is_written_after(each)) line("Vector<", type, ", kLanes> vector", port, ';');
    if (!is_loaded_ahead(each)) return;
    const std::string start =
        str("const auto vector", port, " = load_", form_.ports[port].is_vector ? "vector<" : "lanes<", type,
            ", kLanes, ", mutability(port));
    if (!form_.ports[port].is_vector)
      return line(start, ", Index>(", port_and_offset(port), ", ", lane_stride(port), ", lanes);");
    line(start, ">(", port_and_offset(port), each.opcode == Opcode::gather ? str(" + v", each.operands[0]) : "",
         ", lanes);");
  }

  void emit_vector_write(const Instruction& each) {
    const int32_t port = each.port;
    if (each.opcode == Opcode::accumulate) {
      line("scatter_vector(", port_and_offset(port), " + v", each.operands[1], ", vector", port, ");");
    } else if (form_.ports[port].is_vector) {
      line("store_vector(", port_and_offset(port), ", lanes, vector", port, ");");
    } else {
      line("store_lanes(", port_and_offset(port), ", Index{", lane_stride(port), "}, lanes, vector", port, ");");
    }
  }

  void emit_instruction(size_t position) {
    const Instruction& each = kernel_.body[position];
    const std::string_view type = type_name(each.dtype);
    const std::string value = str('v', each.operands[0]);
    if (each.opcode == Opcode::reduce) {
      line(form_.has_tail ? "if (exists) " : "", "total", each.port, ".add(", results_per_thread() > 1 ? "lane" : "0",
           ", ", value, ");");
    } else if (is_written_after(each)) {
      line("vector", each.port, "[lane] = ", value, ';');
    } else if (each.opcode == Opcode::store) {
      line("at<", type, ">(", port_and_offset(each.port), ") = ", value, ';');
    } else if (each.opcode == Opcode::accumulate) {
      line("scatter(", functor_name(each.op), "(), ", port_and_offset(each.port), " + v", each.operands[1], ", ", value,
           ");");
    } else {
      line("const ", type, " v", position, " = ", value_of(each, form_.varies_by_lane[position]), ';');
    }
  }

  std::string value_of(const Instruction& each, bool varies_by_lane) const {
    const std::string_view type = type_name(each.dtype);
    const int32_t port = each.port;
    std::vector<std::string> operands;
    for (const int32_t operand : each.operands) {
      if (operand != kNone) operands.push_back(str('v', operand));
    }
    if (each.opcode == Opcode::constant) return literal(each.dtype, each.bits);
    if (each.opcode == Opcode::compute) return expression(each.op, each.dtype, operands);
    if (varies_by_lane && is_loaded_ahead(each)) return str("vector", port, "[lane]");
    if (form_.ports[port].walk == kNone) return str("from_word<", type, ">(", ports_[port], ')');
    if (each.opcode == Opcode::index)
      return str("static_cast<", type, ">(", ports_[port], " + at", form_.ports[port].walk, plus_lane(port), ')');
    const std::string loaded = str("load<", type, ", ", mutability(port), ">(", port_and_offset(port), plus_lane(port),
                                   each.opcode == Opcode::gather ? " + " + operands[0] : "", ')');
    return varies_by_lane && form_.has_tail ? str("exists ? ", loaded, " : ", type, "()") : loaded;
  }

  const FusionGroupJob& group_;
  const LoopJob& loop_;
  const Kernel& kernel_;
  const LoopForm& form_;
  int last_dim_;
  std::string text_;
  size_t depth_ = 1;
  int words_ = 1;  // How many have been declared, and likewise for the form's sizes.
  size_t sizes_ = 1;
  std::vector<std::vector<std::string>> strides_;  // By walk and dim.
  std::vector<std::string> ports_;
};

}  // namespace

std::string loop_source(const FusionGroupJob& group, const LoopJob& loop) { return LoopEmitter(group, loop).run(); }

}  // namespace weft::jit::cuda
