// Keeps each port's position as a loop runs, and moves elements between ports and lanes. Private to this folder.
#pragma once

#include <span>
#include <vector>

#include "jit/ir/loop.hpp"
#include "jit/x86/loop_context.hpp"

namespace weft::jit::x86 {

class PortAccess {
 public:
  // Positions that get no register are kept in the frame, from `frame_offset` on.
  PortAccess(const LoopContext& context, const Loop& loop, int frame_offset);

  int frame_end() const { return frame_end_; }

  // Those of the registers in use that the caller expects to find unchanged.
  std::span<const Gp> callee_saved_registers() const;

  void start_first_row();
  void advance_row();

  // Whether the instructions that follow count their columns from kColumn, or from the start of the row.
  void set_counts_from_column_register(bool value) { counts_from_column_register_ = value; }

  void active_lanes(const Vec& result, ScalarType type);
  void position(const VectorInstruction& instruction, const Vec& result);
  void column_stride(const VectorInstruction& instruction, const Vec& result);
  // For both load and gather. `offset` is none if the instruction has no operand.
  void load(const VectorInstruction& instruction, const Vec& result, const Operand& offset);
  void store(const VectorInstruction& instruction, const Vec& value);
  void load_parts(const VectorInstruction& instruction, const Vec& result);
  void store_parts(const VectorInstruction& instruction, const Vec& value);

 private:
  // Some bytes of a packed vector that move by one scalar or xmm instruction.
  struct Piece {
    int start = 0;
    int size = 0;
  };

  // How the pieces of one vector are found in memory.
  struct AccessPattern {
    Mem first;
    int element_size = 0;
    int bytes = 0;  // Of all the pieces.
    bool is_scattered = false;
    bool stops_at_tail = false;  // After a count of elements that is known only at run time.
    Step step = Step::unit;
  };

  const Port& port_of(const VectorInstruction& instruction) const { return loop_.ports[instruction.port]; }
  Operand start_of_row(const VectorInstruction& instruction);
  Mem first_position(const VectorInstruction& instruction, int unit, const Operand& offset);
  Mem first_part(const VectorInstruction& instruction);
  int64_t part_distance(const VectorInstruction& instruction) const;
  void broadcast_address_register(const Vec& result, ScalarType type);
  void prefetch_ahead(const VectorInstruction& instruction, const Mem& address);
  void load_one(const Mem& address, ScalarType dtype, const Vec& result);

  AccessPattern pattern_of(const VectorInstruction& instruction, const Mem& first) const;
  static Piece piece_at(const AccessPattern& pattern, int start);
  Mem piece_address(const AccessPattern& pattern, Piece piece);
  void leave_if_past_tail(const AccessPattern& pattern, Piece piece, const asmjit::Label& target);
  void load_pieces(const AccessPattern& pattern, const Vec& packed);
  void store_as_halves(const AccessPattern& pattern, bool is_partial, const Vec& value);
  void store_pieces(const AccessPattern& pattern, const Vec& packed);

  LoopContext context_;
  Assembler& assembler_;
  const Loop& loop_;
  std::vector<Operand> positions_;      // A register or a word of memory for each port, at the start of the row.
  std::vector<int32_t> ports_to_keep_;  // Those whose position is not simply read from the arguments.
  int registers_used_ = 0;
  int frame_end_;
  bool counts_from_column_register_ = false;
};

}  // namespace weft::jit::x86
