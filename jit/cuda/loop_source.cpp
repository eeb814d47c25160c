#include "jit/cuda/loop_source.hpp"

#include "jit/cuda/expressions.hpp"
#include "jit/ir/reduction.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit::cuda {
namespace {

using Dims = SmallVector<int, 4>;

class LoopEmitter {
 public:
  LoopEmitter(const Kernel& kernel, const LoopForm& form)
      : kernel_(kernel), form_(form), last_dim_(trace::rank(kernel.extents) - 1) {}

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

  // Declares a reference, so that the word is loaded at each use instead of occupying two registers throughout.
  std::string next_word(std::string name) {
    line("const i64& ", name, " = words[", words_++, "];");
    return name;
  }

  void name_words() {
    line("const i64* const words = share.job.words;");
    line("const i64 first_row = share.first_unit * words[0];");
    line("const i64 extent0 = share.units * words[0];");
    for (int dim = 1; dim <= last_dim_; ++dim) next_word(str("extent", dim));
    for (size_t walk = 0; walk < form_.walks.size(); ++walk) {
      std::vector<std::string>& names = strides_.emplace_back();
      for (const Step step : form_.walks[walk])
        names.push_back(step == Step::strided ? next_word(str("stride", walk, '_', names.size())) : "");
    }
    for (size_t port = 0; port < kernel_.operands.size(); ++port) ports_.push_back(next_word(str("port", port)));
    if (form_.has_vectors) line("const i64 vectors = ceil_div(extent", last_dim_, ", kLanes);");
  }

  Dims dims_where_reduced_is(bool is_reduced) const {
    Dims dims;
    for (int dim = 0; dim <= last_dim_; ++dim) {
      if (form_.is_reduced(dim) == is_reduced) dims.push_back(dim);
    }
    return dims;
  }

  bool is_vector_dim(int dim) const { return form_.has_vectors && dim == last_dim_; }
  std::string steps_along(int dim) const { return is_vector_dim(dim) ? "vectors" : str("extent", dim); }

  std::string count_of(const Dims& dims) const {
    std::string product;
    for (const int dim : dims) product.append(product.empty() ? "" : " * ").append(steps_along(dim));
    return product.empty() ? "1" : product;
  }

  // Unflattens `counter` into an index along each of `dims`.
  void emit_indices(const Dims& dims, const std::string& counter) {
    const std::string rest = dims.size() > 1 ? counter + "_rest" : counter;
    if (dims.size() > 1) line("i64 ", rest, " = ", counter, ';');
    for (size_t i = dims.size(); i-- > 0;) {
      const int dim = dims[i];
      const std::string step = i == 0 ? rest : str("take(", rest, ", ", steps_along(dim), ')');
      line("const i64 i", dim, " = ", dim == 0 ? "first_row + " : "", step, is_vector_dim(dim) ? " * kLanes;" : ";");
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

  void emit_map() {
    const Dims dims = dims_where_reduced_is(false);
    line("const i64 points = ", count_of(dims), ';');
    line("#pragma unroll 1");
    open("for (i64 point = share.job.thread(); point < points; point += share.job.threads())");
    emit_indices(dims, "point");
    emit_point();
    close();
  }

  void emit_reduction() {
    const Dims kept = dims_where_reduced_is(false);
    const Dims reduced = dims_where_reduced_is(true);
    line("const i64 results = ", count_of(kept), ';');
    line("const i64 terms = ", count_of(reduced), ';');
    line("const Team team(words + ", words_, ", share.job, ", form_.is_reduced(last_dim_) ? "true" : "false",
         ", results);");
    line("#pragma unroll 1");
    open("for (i64 tile = team.first_tile; tile < team.tiles; tile += team.tile_step)");
    line("const i64 result = team.result(tile);");
    emit_indices(kept, "result");
    std::string totals;
    for_each(Opcode::reduce, [&](const Instruction& reduction) {
      line("Total<", functor_name(reduction.op), ", ", type_name(reduction.dtype), "> total", reduction.port, '{',
           literal(reduction.dtype, identity_bits(reduction.op, reduction.dtype)), "};");
      totals += str(", total", reduction.port);
    });

    line("#pragma unroll ", !form_.has_vectors && kernel_.body.size() <= tuning::kLongestUnrolledReduction ? 4 : 1);
    open("for (i64 term = team.first_term(); result < results && term < terms; term += team.term_step())");
    emit_indices(reduced, "term");
    emit_point();
    close();

    open("if (team.finish(tile", totals, ") && result < results)");
    for_each(Opcode::reduce, [&](const Instruction& reduction) {
      const int32_t port = reduction.port;
      const std::string_view type = type_name(kernel_.operands[port].dtype);
      line("at<", type, ">(", ports_[port], ", ", offset_of(form_.walk_of[port]), ") = cast<", type, ">(total", port,
           ".value);");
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

  bool moves_with_lane(int32_t port) const {
    const int32_t walk = form_.walk_of[port];
    return form_.has_vectors && walk != kNone && form_.walks[walk][last_dim_] == Step::unit;
  }

  void emit_offsets() {
    std::vector<bool> is_declared(form_.walks.size());
    for (size_t port = 0; port < kernel_.operands.size(); ++port) {
      const int32_t walk = form_.walk_of[port];
      if (walk == kNone || is_declared[walk] || kernel_.operands[port].role == Role::reduce) continue;
      is_declared[walk] = true;
      line("const i64 at", walk, " = ", offset_of(walk), ';');
    }
  }

  // With vectors, every load comes before the lanes' work and every store after it.
  void emit_point() {
    emit_offsets();
    if (!form_.has_vectors) return emit_body();

    line("const int lanes = smaller<i64>(kLanes, ", last_dim_ == 0 ? "first_row + " : "", "extent", last_dim_, " - i",
         last_dim_, ");");
    for_each(Opcode::load, [&](const Instruction& load) {
      const std::string_view type = type_name(load.dtype);
      if (moves_with_lane(load.port)) {
        line("const Vector<", type, "> in", load.port, " = load_vector<", type, ">(", port_and_offset(load.port),
             ", lanes);");
      } else {
        line("const ", type, " in", load.port, " = ", loaded(load), ';');
      }
    });
    for_each(Opcode::store,
             [&](const Instruction& store) { line("Vector<", type_name(store.dtype), "> out", store.port, "{};"); });
    line("#pragma unroll");
    open("for (int lane = 0; lane < kLanes; ++lane)");
    line("if (lane >= lanes) continue;");
    emit_body();
    close();
    for_each(Opcode::store, [&](const Instruction& store) {
      line("store_vector(", port_and_offset(store.port), ", lanes, out", store.port, ");");
    });
  }

  std::string port_and_offset(int32_t port) const { return str(ports_[port], ", at", form_.walk_of[port]); }

  std::string loaded(const Instruction& load) const {
    const std::string_view type = type_name(load.dtype);
    if (form_.walk_of[load.port] == kNone) return str("from_word<", type, ">(", ports_[load.port], ')');
    return str("at<", type, ">(", port_and_offset(load.port), ')');
  }

  void emit_body() {
    for (size_t position = 0; position < kernel_.body.size(); ++position) {
      const Instruction& instruction = kernel_.body[position];
      const std::string_view type = type_name(instruction.dtype);
      const int32_t port = instruction.port;
      if (instruction.opcode == Opcode::reduce) {
        line("total", port, ".add(v", instruction.operands[0], ");");
      } else if (instruction.opcode != Opcode::store) {
        line("const ", type, " v", position, " = ", value_of(instruction), ';');
      } else if (form_.has_vectors) {
        line("out", port, "[lane] = v", instruction.operands[0], ';');
      } else {
        line("at<", type, ">(", port_and_offset(port), ") = v", instruction.operands[0], ';');
      }
    }
  }

  std::string value_of(const Instruction& instruction) const {
    const std::string_view type = type_name(instruction.dtype);
    const int32_t port = instruction.port;
    std::vector<std::string> operands;
    for (const int32_t operand : instruction.operands) {
      if (operand != kNone) operands.push_back(str('v', operand));
    }
    const std::string_view plus_lane = port != kNone && moves_with_lane(port) ? " + lane" : "";
    switch (instruction.opcode) {
      case Opcode::constant: return literal(instruction.dtype, instruction.bits);
      case Opcode::compute: return expression(instruction.op, instruction.dtype, operands);
      case Opcode::load:
        return form_.has_vectors ? str("in", port, moves_with_lane(port) ? "[lane]" : "") : loaded(instruction);
      case Opcode::index:
        return str("static_cast<", type, ">(", ports_[port], " + at", form_.walk_of[port], plus_lane, ')');
      case Opcode::gather: return str("at<", type, ">(", port_and_offset(port), plus_lane, " + ", operands[0], ')');
      case Opcode::store:
      case Opcode::reduce:
      case Opcode::accumulate: break;
    }
    fail("CUDA: an instruction that writes has no value");
  }

  const Kernel& kernel_;
  const LoopForm& form_;
  int last_dim_;
  std::string text_;
  size_t depth_ = 1;
  int words_ = 1;                                  // How many have been declared.
  std::vector<std::vector<std::string>> strides_;  // By walk and dim.
  std::vector<std::string> ports_;
};

}  // namespace

std::string loop_source(const Kernel& kernel, const LoopForm& form) { return LoopEmitter(kernel, form).run(); }

}  // namespace weft::jit::cuda
