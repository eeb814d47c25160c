#include "jit/x86/loop_compiler.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "jit/ir/legalize.hpp"
#include "jit/ir/packed_elements.hpp"
#include "jit/ir/register_allocation.hpp"
#include "jit/ir/unroll.hpp"
#include "jit/x86/assembly.hpp"
#include "jit/x86/loop_context.hpp"
#include "jit/x86/port_access.hpp"
#include "jit/x86/vector_ops.hpp"
#include "weft/error.hpp"

namespace weft::jit::x86 {
namespace {

namespace ax = asmjit::x86;
using asmjit::Label;
using asmjit::x86::ptr;
using asmjit::x86::rsp;
namespace Inst = asmjit::x86::Inst;

// A large frame is probed at this interval, so that it cannot skip the guard page, even after alignment.
constexpr int kProbeInterval = 4096 - 2 * kZmmBytes;

// Emits the function around a program's blocks: its frame, its loops, its trampoline to C++, and its constants.
class LoopEmitter {
 public:
  LoopEmitter(const LoopContext& context, const Loop& loop, const RegisterAllocation& allocation)
      : context_(context),
        assembler_(context.assembler),
        program_(context.program),
        allocation_(allocation),
        ports_(context, loop, frame::kSlots + allocation.frame_slots * program_.vector_bytes),
        pool_(assembler_.newLabel()) {}

  void emit() {
    enter();
    const Label next_row = assembler_.newLabel();
    for (size_t i = 0; i < program_.blocks.size(); ++i) {
      const BlockKind kind = program_.blocks[i].kind;
      ports_.set_counts_from_column_register(kind == BlockKind::columns || kind == BlockKind::tail);
      switch (kind) {
        case BlockKind::entry:
          emit_steps(i);
          assembler_.bind(next_row);
          choose_rows();
          break;
        case BlockKind::row: emit_steps(i); break;
        case BlockKind::columns: emit_column_loop(i); break;
        case BlockKind::tail: emit_tail(i); break;
        case BlockKind::exit:
          ports_.advance_row();
          assembler_.sub(kRowsLeft, program_.rows_at_once);
          assembler_.jg(next_row);
          emit_steps(i);
          break;
      }
    }
    leave();
    if (trampoline_.isValid()) emit_trampoline();
    emit_pool();
  }

 private:
  void enter() {
    for (const Gp& reg : ports_.callee_saved_registers()) assembler_.push(reg);
    assembler_.mov(kAddress, rsp);
    int frame_bytes = ports_.frame_end();
    for (; frame_bytes > kProbeInterval; frame_bytes -= kProbeInterval) {
      assembler_.sub(rsp, kProbeInterval);
      assembler_.mov(word_in_frame(0), kAddress);
    }
    assembler_.sub(rsp, frame_bytes);
    assembler_.and_(rsp, -kZmmBytes);
    assembler_.mov(word_in_frame(frame::kCallerStack), kAddress);
    assembler_.lea(kPool, ptr(pool_));
    measure_tail();
    ports_.start_first_row();
  }

  void measure_tail() {
    const Gp mask = kAddress.r32();
    if (context_.has_fixed_columns()) {
      if (!context_.is_avx512 || context_.fixed_tail() == 0) return;
      assembler_.mov(mask, (1 << context_.fixed_tail()) - 1);
      assembler_.kmovw(kTailMask, mask);
      return;
    }
    const Gp columns = ax::rdx;  // The function's third argument.
    assembler_.mov(word_in_frame(frame::kColumns), columns);
    assembler_.and_(columns, program_.lanes - 1);
    if (context_.is_avx512) {
      assembler_.mov(mask, -1);
      assembler_.bzhi(mask, mask, columns.r32());
      assembler_.kmovw(kTailMask, mask);
    }
    assembler_.neg(columns);
    assembler_.mov(word_in_frame(frame::kNegatedTail), columns);
  }

  void choose_rows() {
    if (program_.rows_at_once == 1) return;
    const Gp last_row = kOffset;
    assembler_.lea(last_row, ptr(kRowsLeft, -1));
    for (int row = 1; row < program_.rows_at_once; ++row) {
      assembler_.mov(kAddress, row);
      assembler_.cmp(kAddress, last_row);
      assembler_.cmovg(kAddress, last_row);
      assembler_.mov(rows_ahead(row), kAddress);
    }
  }

  void leave() {
    assembler_.mov(rsp, word_in_frame(frame::kCallerStack));
    const std::span<const Gp> saved = ports_.callee_saved_registers();
    for (size_t i = saved.size(); i-- > 0;) assembler_.pop(saved[i]);
    assembler_.vzeroupper();
    assembler_.ret();
  }

  void emit_column_loop(size_t block) {
    const int step = program_.blocks[block].step;
    const Label again = assembler_.newLabel();
    const Label done = assembler_.newLabel();
    const auto compare_with_end = [&] {
      if (context_.has_fixed_columns()) {
        assembler_.cmp(kColumn, program_.fixed_columns - step);
      } else {
        assembler_.lea(kAddress, ptr(kColumn, step));
        assembler_.cmp(kAddress, word_in_frame(frame::kColumns));
      }
    };

    if (program_.blocks[block - 1].kind != BlockKind::columns) assembler_.xor_(kColumn.r32(), kColumn.r32());
    if (!context_.has_fixed_columns()) {
      compare_with_end();
      assembler_.jg(done);
    }
    assembler_.bind(again);
    emit_steps(block);
    assembler_.add(kColumn, step);
    compare_with_end();
    assembler_.jle(again);
    assembler_.bind(done);
  }

  void emit_tail(size_t block) {
    const Label done = assembler_.newLabel();
    assembler_.cmp(kColumn, word_in_frame(frame::kColumns));
    assembler_.je(done);
    emit_steps(block);
    assembler_.bind(done);
  }

  Operand operand_at(VectorLocation location, int bytes) const {
    switch (location.storage) {
      case Storage::none: break;
      case Storage::vector_register: return vector_register(location.index, bytes);
      case Storage::frame: return in_frame(frame::kSlots + location.index * program_.vector_bytes);
      case Storage::pool: return ptr(kPool, pool::kSlots + location.index * program_.vector_bytes);
    }
    return {};
  }

  void emit_steps(size_t block) {
    for (size_t i = block == 0 ? 0 : allocation_.block_ends[block - 1]; i < allocation_.block_ends[block]; ++i) {
      const AllocatedInstruction& step = allocation_.steps[i];
      if (step.instruction == kNoValue) {
        assembler_.emit(Inst::kIdVmovaps, operand_at(step.result, program_.vector_bytes),
                        operand_at(step.operands[0], program_.vector_bytes));
      } else {
        emit_instruction(program_.code[step.instruction], step);
      }
    }
  }

  static ScalarType operand_type(const VectorInstruction& instruction) {
    if (instruction.op == VectorOp::load || instruction.op == VectorOp::gather) return kInt64;
    return instruction.op == VectorOp::convert ? instruction.source : instruction.type;
  }

  void emit_instruction(const VectorInstruction& instruction, const AllocatedInstruction& step) {
    const Vec result = vector_register(step.result.index, context_.bytes_of(instruction.type));
    const int bytes = context_.bytes_of(operand_type(instruction));
    const Operands operands{operand_at(step.operands[0], bytes), operand_at(step.operands[1], bytes),
                            operand_at(step.operands[2], bytes)};
    switch (instruction.op) {
      case VectorOp::active_lanes: return ports_.active_lanes(result, instruction.type);
      case VectorOp::position: return ports_.position(instruction, result);
      case VectorOp::column_stride: return ports_.column_stride(instruction, result);
      case VectorOp::load:
      case VectorOp::gather: return ports_.load(instruction, result, operands[0]);
      case VectorOp::store: return ports_.store(instruction, operands[0].as<Vec>());
      case VectorOp::load_parts: return ports_.load_parts(instruction, result);
      case VectorOp::store_parts: return ports_.store_parts(instruction, operands[0].as<Vec>());
      case VectorOp::call: return emit_call(instruction, result, operands);
      default: return emit_vector_op(context_, instruction, result, operands);
    }
  }

  void emit_call(const VectorInstruction& instruction, const Vec& result, const Operands& operands) {
    const Label done = assembler_.newLabel();
    const Vec& mask = operands[2].as<Vec>();
    if (context_.is_avx512) {
      assembler_.vptestmd(kScratchMask, mask, mask);
      assembler_.kortestw(kScratchMask, kScratchMask);
    } else {
      assembler_.vtestps(mask, mask);
    }
    assembler_.jz(done);

    if (!trampoline_.isValid()) trampoline_ = assembler_.newLabel();
    const bool is_uniform = !varies_with_column(instruction.phase);
    assembler_.vmovaps(in_frame(frame::kFirstBuffer), operands[0].as<Vec>());
    assembler_.vmovaps(in_frame(frame::kSecondBuffer), operands[1].as<Vec>());
    assembler_.mov(kAddress, instruction.bits);
    assembler_.mov(ax::edx, is_uniform ? 1 : program_.lanes);
    assembler_.call(trampoline_);
    if (is_uniform) {
      emit_broadcast(context_, result, in_frame(frame::kFirstBuffer), static_cast<int>(elementSize(instruction.type)));
    } else {
      assembler_.vmovaps(result, in_frame(frame::kFirstBuffer));
    }
    assembler_.bind(done);
  }

  // A subroutine that calls the LaneFunction in kAddress on the frame's buffers, and preserves every live register.
  void emit_trampoline() {
    const int vectors = vector_register_count(context_.is_avx512) - kScratchVectors;
    const int bytes = program_.vector_bytes;
    // With the return address, these fill a zmm's width, so the stack stays aligned. rcx carries the tail's mask.
    const std::array<Gp, 7> saved{ax::rcx, ax::rdi, ax::rsi, ax::r8, ax::r9, ax::r10, ax::r11};
    const int to_frame = kZmmBytes + vectors * bytes;

    assembler_.bind(trampoline_);
    if (context_.is_avx512) assembler_.kmovw(ax::ecx, kTailMask);
    for (const Gp& reg : saved) assembler_.push(reg);
    assembler_.sub(rsp, vectors * bytes);
    for (int i = 0; i < vectors; ++i) assembler_.vmovaps(in_frame(i * bytes), vector_register(i, bytes));
    assembler_.vzeroupper();
    assembler_.lea(ax::rdi, in_frame(to_frame + frame::kFirstBuffer));
    assembler_.lea(ax::rsi, in_frame(to_frame + frame::kSecondBuffer));
    assembler_.call(kAddress);
    for (int i = 0; i < vectors; ++i) assembler_.vmovaps(vector_register(i, bytes), in_frame(i * bytes));
    assembler_.add(rsp, vectors * bytes);
    for (size_t i = saved.size(); i-- > 0;) assembler_.pop(saved[i]);
    if (context_.is_avx512) assembler_.kmovw(kTailMask, ax::ecx);
    assembler_.ret();
  }

  void emit_pool() {
    std::vector<uint8_t> data(pool::kSlots + allocation_.pool.size() * program_.vector_bytes);
    std::fill_n(data.begin(), pool::kMaskEdge, 0xff);
    uint8_t* next = data.data() + pool::kSlots;
    for (const int32_t id : allocation_.pool) {
      const VectorInstruction& instruction = program_.code[id];
      const int64_t size = elementSize(instruction.type);
      for (int64_t lane = 0; lane < program_.vector_bytes / size; ++lane, next += size) {
        const uint64_t bits = instruction.op == VectorOp::lane_numbers ? lane : instruction.bits;
        std::memcpy(next, &bits, size);
      }
    }
    assembler_.align(asmjit::AlignMode::kData, kZmmBytes);
    assembler_.bind(pool_);
    assembler_.embedDataArray(asmjit::TypeId::kUInt32, data.data(), data.size() / sizeof(uint32_t));
  }

  LoopContext context_;
  Assembler& assembler_;
  const VectorProgram& program_;
  const RegisterAllocation& allocation_;
  PortAccess ports_;
  Label pool_;
  Label trampoline_;
};

void emit_loop(Assembler& assembler, const Loop& scalar, kernels::Isa isa, Elements elements) {
  WEFT_CHECK(isa != kernels::Isa::portable, "x86 emitter: the portable ISA has no generated code");
  const bool is_avx512 = isa == kernels::Isa::avx512;
  const VectorTarget target = vector_target(is_avx512);
  const bool is_packed = elements == Elements::packed;
  const Loop packed = is_packed ? with_packed_ports(scalar) : Loop();
  const Loop& loop = is_packed ? packed : scalar;
  const VectorProgram program = unroll(loop, (is_packed ? legalize_packed : legalize)(scalar, target), target);
  const RegisterAllocation allocation = allocate_registers(program, target);
  LoopEmitter({.assembler = assembler, .program = program, .is_avx512 = is_avx512}, loop, allocation).emit();
}

}  // namespace

CompiledLoop compile_loop(const Loop& loop, kernels::Isa isa, Elements elements) {
  const std::shared_ptr<const void> code =
      assemble([&](Assembler& assembler) { emit_loop(assembler, loop, isa, elements); });
  return {.function = entry_point<LoopFunction>(code), .code = code};
}

std::string loop_assembly(const Loop& loop, kernels::Isa isa, Elements elements) {
  return list_assembly([&](Assembler& assembler) { emit_loop(assembler, loop, isa, elements); });
}

}  // namespace weft::jit::x86
