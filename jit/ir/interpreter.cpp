#include "jit/ir/interpreter.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "jit/ir/evaluate.hpp"
#include "jit/tuning/codegen.hpp"
#include "kernels/element.hpp"

namespace weft::jit {
namespace {

// Every instruction has a strip of values. Long bodies get short strips, so that together they fit on the stack: a loop
// that writes in place must not fail for want of memory.
constexpr int64_t kWordBudget = 8192;

// Where a port is at the first column of a strip.
struct Position {
  int64_t start = 0;
  int64_t stride = 0;

  void* address(size_t column) const {
    return reinterpret_cast<void*>(start + static_cast<int64_t>(column) * stride);  // NOLINT(performance-no-int-to-ptr)
  }
};

void read(ScalarType dtype, Position position, std::span<Word> words) {
  // Any byte but zero is true.
  kernels::visit_kernel_dtype(dtype == kBool ? kUInt8 : dtype, [&](auto element) {
    for (size_t i = 0; i < words.size(); ++i) {
      std::memcpy(static_cast<void*>(&element), position.address(i), sizeof element);
      words[i] = to_word(element);
    }
  });
  if (dtype == kBool) evaluate(ScalarOp::cast, kBool, kUInt8, {.result = words, .a = words.data()});
}

void write(ScalarType dtype, Position position, std::span<const Word> words) {
  kernels::visit_kernel_dtype(dtype, [&]<class T>(T) {
    for (size_t i = 0; i < words.size(); ++i) std::memcpy(position.address(i), &words[i], sizeof(T));
  });
}

void convert(ScalarType to, ScalarType from, std::span<Word> words) {
  evaluate(ScalarOp::cast, to, from, {.result = words, .a = words.data()});
}

void combine(ScalarOp op, ScalarType dtype, std::span<Word> totals, const Word* values) {
  evaluate(op, dtype, dtype, {.result = totals, .a = totals.data(), .b = values});
}

// Floats are combined in float64, so that the oracle's own rounding stays out of comparisons.
ScalarType total_dtype(ScalarType dtype) { return isFloatingType(dtype) ? kFloat64 : dtype; }

class Interpreter {
 public:
  Interpreter(const Loop& loop, const PortArgument* arguments, int64_t columns)
      : loop_(loop), arguments_(arguments), columns_(columns) {
    const auto strips = static_cast<int64_t>(loop.body.size()) + 1;
    strip_length_ = std::min(columns, std::clamp(kWordBudget / strips, int64_t{1}, tuning::kLongestStrip));
    if (strips > kWordBudget) words_of_huge_body_.resize(strips);
    for (size_t i = 0; i < loop.body.size(); ++i) {
      const Instruction& instruction = loop.body[i];
      if (instruction.opcode == Opcode::constant)
        std::fill_n(strip(i), strip_length_, word_from_bits(instruction.dtype, instruction.bits));
    }
  }

  void run(int64_t rows) {
    for (row_ = 0; row_ < rows; ++row_) {
      for (column_ = 0; column_ < columns_; column_ += strip_length_) {
        const auto length = static_cast<size_t>(std::min(strip_length_, columns_ - column_));
        for (size_t i = 0; i < loop_.body.size(); ++i) execute(loop_.body[i], {strip(i), length});
      }
      for (size_t i = 0; i < loop_.body.size(); ++i) {
        const Instruction& instruction = loop_.body[i];
        if (keeps_totals(instruction) && (ends_with_row(instruction) || row_ == rows - 1))
          finish(instruction, strip(i));
      }
    }
  }

 private:
  Word* strip(size_t instruction) {
    return (words_of_huge_body_.empty() ? words_.data() : words_of_huge_body_.data()) + (instruction * strip_length_);
  }
  Word* spare_strip() { return strip(loop_.body.size()); }

  const Word* operand(const Instruction& instruction, int which) {
    return instruction.operands[which] < 0 ? nullptr : strip(instruction.operands[which]);
  }

  Position position(const Instruction& instruction) const {
    const PortArgument& port = arguments_[instruction.port];
    return {.start = port.start + row_ * port.row_stride + column_ * port.column_stride, .stride = port.column_stride};
  }

  // Whether the instruction's strip holds running totals, to be folded into one element.
  bool keeps_totals(const Instruction& instruction) const {
    return instruction.opcode == Opcode::reduce ||
           (instruction.opcode == Opcode::accumulate && loop_.ports[instruction.port].column_step == Step::none);
  }

  bool ends_with_row(const Instruction& instruction) const {
    return instruction.opcode == Opcode::reduce || loop_.ports[instruction.port].moves_with_row;
  }

  void execute(const Instruction& instruction, std::span<Word> result) {
    const Word* first = operand(instruction, 0);
    switch (instruction.opcode) {
      case Opcode::constant: break;
      case Opcode::load: read(instruction.dtype, position(instruction), result); break;
      case Opcode::index: count(instruction, result); break;
      case Opcode::gather: gather(instruction, result); break;
      case Opcode::compute:
        evaluate(instruction.op, instruction.dtype, loop_.body[instruction.operands[0]].dtype,
                 {.result = result, .a = first, .b = operand(instruction, 1), .c = operand(instruction, 2)});
        break;
      case Opcode::store: write(instruction.dtype, position(instruction), {first, result.size()}); break;
      case Opcode::reduce:
      case Opcode::accumulate:
        if (keeps_totals(instruction)) {
          add_to_totals(instruction, result);
        } else {
          read(instruction.dtype, position(instruction), result);
          combine(instruction.op, instruction.dtype, result, first);
          write(instruction.dtype, position(instruction), result);
        }
        break;
    }
  }

  void count(const Instruction& instruction, std::span<Word> result) const {
    const auto [start, stride] = position(instruction);
    for (size_t i = 0; i < result.size(); ++i) result[i] = start + static_cast<int64_t>(i) * stride;
    convert(instruction.dtype, kInt64, result);
  }

  void gather(const Instruction& instruction, std::span<Word> result) {
    const auto [start, stride] = position(instruction);
    const Word* offsets = operand(instruction, 0);
    for (size_t i = 0; i < result.size(); ++i) {
      const int64_t address = start + static_cast<int64_t>(i) * stride + offsets[i] * elementSize(instruction.dtype);
      read(instruction.dtype, {.start = address}, result.subspan(i, 1));
    }
  }

  void add_to_totals(const Instruction& instruction, std::span<Word> totals) {
    const ScalarType dtype = total_dtype(instruction.dtype);
    const bool is_first_strip = column_ == 0 && (row_ == 0 || ends_with_row(instruction));
    const std::span<Word> widened = is_first_strip ? totals : std::span(spare_strip(), totals.size());
    evaluate(ScalarOp::cast, dtype, instruction.dtype, {.result = widened, .a = operand(instruction, 0)});
    if (!is_first_strip) combine(instruction.op, dtype, totals, widened.data());
  }

  void finish(const Instruction& instruction, Word* totals) {
    const ScalarType dtype = total_dtype(instruction.dtype);
    for (auto length = static_cast<size_t>(strip_length_); length > 1; length -= length / 2) {
      combine(instruction.op, dtype, {totals, length / 2}, totals + length - length / 2);
    }
    const std::span<Word> total(totals, 1);
    const ScalarType stored = loop_.ports[instruction.port].dtype;
    if (instruction.opcode == Opcode::accumulate) {
      const std::span<Word> before(spare_strip(), 1);
      read(stored, position(instruction), before);
      convert(dtype, stored, before);
      combine(instruction.op, dtype, total, before.data());
    }
    convert(instruction.dtype, dtype, total);
    convert(stored, instruction.dtype, total);
    write(stored, position(instruction), total);
  }

  const Loop& loop_;
  const PortArgument* arguments_;
  int64_t columns_;
  int64_t strip_length_ = 0;
  int64_t row_ = 0;
  int64_t column_ = 0;
  std::vector<Word> words_of_huge_body_;
  std::array<Word, kWordBudget> words_;
};

}  // namespace

void interpret(const Loop& loop, const PortArgument* arguments, int64_t rows, int64_t columns) {
  Interpreter(loop, arguments, columns).run(rows);
}

}  // namespace weft::jit
