#include "jit/x86/port_access.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <numeric>

#include "jit/tuning/codegen.hpp"
#include "jit/x86/vector_ops.hpp"

namespace weft::jit::x86 {
namespace {

using asmjit::InstId;
using asmjit::x86::ptr;
namespace Inst = asmjit::x86::Inst;

// In the order that they are handed out.
constexpr std::array<Gp, 8> kPortRegisters{asmjit::x86::r10, asmjit::x86::r11, asmjit::x86::rbx, asmjit::x86::rbp,
                                           asmjit::x86::r12, asmjit::x86::r13, asmjit::x86::r14, asmjit::x86::r15};
constexpr int kCallerSavedPortRegisters = 2;

// By the base-2 logarithm of the size.
constexpr std::array<InstId, 4> kInsert{Inst::kIdVpinsrb, Inst::kIdVpinsrw, Inst::kIdVpinsrd, Inst::kIdVpinsrq};
constexpr std::array<InstId, 4> kExtract{Inst::kIdVpextrb, Inst::kIdVpextrw, Inst::kIdVpextrd, Inst::kIdVpextrq};
constexpr std::array<InstId, 5> kMoveLowEnd{Inst::kIdNone, Inst::kIdNone, Inst::kIdVmovd, Inst::kIdVmovq,
                                            Inst::kIdVmovups};

// AVX-512's masks go by element, so each size has its own moves. The stores pack as they go.
constexpr std::array<InstId, 4> kMaskedLoad{Inst::kIdVmovdqu8, Inst::kIdVmovdqu16, Inst::kIdVmovups, Inst::kIdVmovupd};
constexpr std::array<InstId, 4> kMaskedStore{Inst::kIdVpmovdb, Inst::kIdVpmovdw, Inst::kIdVmovups, Inst::kIdVmovupd};

int size_of(ScalarType dtype) { return static_cast<int>(elementSize(dtype)); }
uint32_t log2_of(int size) { return std::countr_zero(static_cast<unsigned>(size)); }
bool is_unsigned(ScalarType dtype) { return dtype == kBool || dtype == kUInt8; }

Mem argument(int32_t port, size_t field) {
  return asmjit::x86::qword_ptr(kArguments, static_cast<int32_t>(port * sizeof(PortArgument) + field));
}

// The instruction that widens packed elements, in a register or memory, to lanes.
InstId unpacking(ScalarType dtype, ScalarType lane_type) {
  if (dtype == kFloat16 && lane_type == kFloat32) return Inst::kIdVcvtph2ps;
  if (size_of(dtype) >= 4) return Inst::kIdVmovups;
  if (size_of(dtype) == 2) return Inst::kIdVpmovsxwd;
  return is_unsigned(dtype) ? Inst::kIdVpmovzxbd : Inst::kIdVpmovsxbd;
}

InstId insert_part(const LoopContext& context) {
  return context.is_avx512 ? Inst::kIdVinsertf32x4 : Inst::kIdVinsertf128;
}

InstId extract_part(const LoopContext& context) {
  return context.is_avx512 ? Inst::kIdVextractf32x4 : Inst::kIdVextractf128;
}

// The first piece clears the rest of the register.
void insert_piece(Assembler& assembler, const Vec& xmm, const Mem& address, int size, int index) {
  if (index == 0 && size >= 4) {
    assembler.emit(kMoveLowEnd[log2_of(size)], xmm, address);
    return;
  }
  if (index == 0) assembler.vxorps(xmm, xmm, xmm);
  assembler.emit(kInsert[log2_of(size)], xmm, xmm, address, index);
}

void extract_piece(Assembler& assembler, const Vec& xmm, const Mem& address, int size, int index) {
  if (index == 0 && size >= 4) {
    assembler.emit(kMoveLowEnd[log2_of(size)], address, xmm);
  } else {
    assembler.emit(kExtract[log2_of(size)], address, xmm, index);
  }
}

// `first` is the address of the first lane, which is the highest.
void load_reversed(Assembler& assembler, const Mem& first, int element_size, const Vec& result) {
  constexpr int kFourReversed = 0x1b;
  constexpr int kHalvesSwapped = 0x4e;
  const int bytes = size_in_bytes(result);
  assembler.emit(Inst::kIdVpermilps, result, first.cloneAdjusted(element_size - bytes),
                 element_size == 4 ? kFourReversed : kHalvesSwapped);
  if (bytes == kZmmBytes) assembler.emit(Inst::kIdVshuff32x4, result, result, result, kFourReversed);
  if (bytes == 2 * kXmmBytes) assembler.emit(Inst::kIdVpermpd, result, result, kHalvesSwapped);
}

// How often each port is used, roughly; or -1 if no row uses it.
std::vector<int> port_weights(const VectorProgram& program, size_t port_count) {
  std::vector<int> weights(port_count, -1);
  for (const Block& block : program.blocks) {
    if (block.kind == BlockKind::entry || block.kind == BlockKind::exit) continue;
    for (const int32_t id : block.instructions) {
      const int32_t port = program.code[id].port;
      if (port >= 0) weights[port] += block.kind == BlockKind::columns ? 8 : 1;
    }
  }
  return weights;
}

}  // namespace

PortAccess::PortAccess(const LoopContext& context, const Loop& loop, int frame_offset)
    : context_(context), assembler_(context.assembler), loop_(loop), frame_end_(frame_offset) {
  const std::vector<int> weights = port_weights(context.program, loop.ports.size());
  std::vector<int32_t> ports(loop.ports.size());
  std::iota(ports.begin(), ports.end(), 0);
  std::ranges::sort(ports,
                    [&](int32_t a, int32_t b) { return weights[a] != weights[b] ? weights[a] > weights[b] : a < b; });

  positions_.resize(ports.size());
  for (const int32_t port : ports) {
    const bool is_used = weights[port] >= 0;
    if (is_used && registers_used_ < std::ssize(kPortRegisters)) {
      positions_[port] = kPortRegisters[registers_used_++];
    } else if (is_used && loop.ports[port].moves_with_row) {
      positions_[port] = word_in_frame(frame_end_);
      frame_end_ += sizeof(int64_t);
    } else {
      positions_[port] = argument(port, offsetof(PortArgument, start));
      continue;
    }
    ports_to_keep_.push_back(port);
  }
}

std::span<const Gp> PortAccess::callee_saved_registers() const {
  return std::span(kPortRegisters)
      .subspan(kCallerSavedPortRegisters, std::max(registers_used_ - kCallerSavedPortRegisters, 0));
}

void PortAccess::start_first_row() {
  for (const int32_t port : ports_to_keep_) {
    const Operand& position = positions_[port];
    assembler_.mov(position.isReg() ? position.as<Gp>() : kAddress, argument(port, offsetof(PortArgument, start)));
    if (position.isMem()) assembler_.mov(position.as<Mem>(), kAddress);
  }
}

void PortAccess::advance_row() {
  const int rows = context_.program.rows_at_once;
  for (const int32_t port : ports_to_keep_) {
    if (!loop_.ports[port].moves_with_row) continue;
    const Mem stride = argument(port, offsetof(PortArgument, row_stride));
    if (positions_[port].isReg() && rows == 1) {
      assembler_.add(positions_[port].as<Gp>(), stride);
    } else {
      assembler_.imul(kStride, stride, rows);
      assembler_.emit(Inst::kIdAdd, positions_[port], kStride);
    }
  }
}

// For any but the first of the interleaved rows, the result is computed into kOffset.
Operand PortAccess::start_of_row(const VectorInstruction& instruction) {
  if (instruction.row == 0) return positions_[instruction.port];
  assembler_.mov(kOffset, rows_ahead(instruction.row));
  assembler_.imul(kOffset, argument(instruction.port, offsetof(PortArgument, row_stride)));
  assembler_.emit(Inst::kIdAdd, kOffset, positions_[instruction.port]);
  return kOffset;
}

// The first lane's address, for elements of `unit` bytes. A strided port's is in kAddress, with its stride in kStride.
Mem PortAccess::first_position(const VectorInstruction& instruction, int unit, const Operand& offset) {
  const Step step = port_of(instruction).column_step;
  const Operand row_start = start_of_row(instruction);
  Gp base = kAddress;
  if (step == Step::strided) {
    assembler_.mov(kStride, argument(instruction.port, offsetof(PortArgument, column_stride)));
    if (counts_from_column_register_) {
      assembler_.lea(kAddress, ptr(kColumn, instruction.column));
      assembler_.imul(kAddress, kStride);
    } else {
      assembler_.imul(kAddress, kStride, instruction.column);
    }
    assembler_.emit(Inst::kIdAdd, kAddress, row_start);
  } else if (row_start.isMem() || instruction.row > 0) {
    assembler_.emit(Inst::kIdMov, kAddress, row_start);
  } else {
    base = row_start.as<Gp>();
  }

  if (!offset.isNone()) {
    if (offset.isMem()) {
      assembler_.mov(kOffset, offset.as<Mem>());
    } else {
      assembler_.vmovq(kOffset, offset.as<Vec>().xmm());
    }
    assembler_.lea(kAddress, ptr(base, kOffset, log2_of(unit)));
    base = kAddress;
  }

  if (step != Step::unit) return ptr(base);
  const int displacement = instruction.column * unit;
  return counts_from_column_register_ ? ptr(base, kColumn, log2_of(unit), displacement) : ptr(base, displacement);
}

void PortAccess::active_lanes(const Vec& result, ScalarType type) {
  if (context_.has_fixed_columns()) {
    assembler_.vmovups(result, ptr(kPool, pool::kMaskEdge - context_.fixed_tail() * size_of(type)));
  } else {
    assembler_.mov(kOffset, word_in_frame(frame::kNegatedTail));
    assembler_.vmovups(result, ptr(kPool, kOffset, log2_of(size_of(type)), pool::kMaskEdge));
  }
}

void PortAccess::broadcast_address_register(const Vec& result, ScalarType type) {
  assembler_.vmovq(result.xmm(), kAddress);
  emit_broadcast(context_, result, result, size_of(type));
}

void PortAccess::position(const VectorInstruction& instruction, const Vec& result) {
  assembler_.lea(kAddress, first_position(instruction, 1, {}));
  broadcast_address_register(result, instruction.type);
}

void PortAccess::column_stride(const VectorInstruction& instruction, const Vec& result) {
  Mem stride = argument(instruction.port, offsetof(PortArgument, column_stride));
  stride.setSize(size_of(instruction.type));
  emit_broadcast(context_, result, stride, size_of(instruction.type));
}

void PortAccess::load_one(const Mem& address, ScalarType dtype, const Vec& result) {
  if (size_of(dtype) >= 4) return emit_broadcast(context_, result, address, size_of(dtype));
  Mem element = address;
  element.setSize(size_of(dtype));
  assembler_.emit(is_unsigned(dtype) ? Inst::kIdMovzx : Inst::kIdMovsx, kAddress.r32(), element);
  broadcast_address_register(result, kInt32);
}

void PortAccess::prefetch_ahead(const VectorInstruction& instruction, const Mem& address) {
  if (!port_of(instruction).is_streamed) return;
  assembler_.prefetcht1(address.cloneAdjusted(tuning::kPrefetchDistance));
}

void PortAccess::load(const VectorInstruction& instruction, const Vec& result, const Operand& offset) {
  const ScalarType dtype = port_of(instruction).dtype;
  const bool is_scattered = instruction.op == VectorOp::gather;
  if (is_scattered) assembler_.vmovaps(in_frame(frame::kFirstBuffer), offset.as<Vec>());
  const AccessPattern pattern =
      pattern_of(instruction, first_position(instruction, size_of(dtype), is_scattered ? Operand() : offset));
  if (pattern.step == Step::none && !is_scattered) return load_one(pattern.first, dtype, result);

  if (port_of(instruction).is_reversed && !is_scattered && !instruction.is_partial && pattern.element_size >= 4)
    return load_reversed(assembler_, pattern.first, pattern.element_size, result);
  const bool is_contiguous = pattern.step == Step::unit && !is_scattered;
  if (is_contiguous && !instruction.is_partial) {
    if (offset.isNone()) prefetch_ahead(instruction, pattern.first);
    assembler_.emit(unpacking(dtype, instruction.type), result, pattern.first);
    return;
  }
  const Vec packed = resized(result, context_.program.lanes * pattern.element_size);
  if (is_contiguous && context_.is_avx512) {
    assembler_.k(kTailMask).z().emit(kMaskedLoad[log2_of(pattern.element_size)], packed, pattern.first);
  } else if (is_contiguous && pattern.stops_at_tail && pattern.element_size >= 4) {
    active_lanes(packed, dtype);
    assembler_.vmaskmovps(packed, packed, pattern.first);
  } else {
    load_pieces(pattern, packed);
  }
  if (pattern.element_size < 4) assembler_.emit(unpacking(dtype, instruction.type), result, packed);
}

void PortAccess::store(const VectorInstruction& instruction, const Vec& value) {
  const ScalarType dtype = port_of(instruction).dtype;
  AccessPattern pattern = pattern_of(instruction, first_position(instruction, size_of(dtype), {}));
  const bool is_contiguous = pattern.step == Step::unit;
  if (dtype == kFloat16 && instruction.type == kFloat32) {
    store_as_halves(pattern, instruction.is_partial, value);
  } else if (pattern.step == Step::none) {
    pattern.bytes = pattern.element_size;
    store_pieces(pattern, value);  // The first lane's low end is the element, even unpacked.
  } else if (is_contiguous && !instruction.is_partial && pattern.element_size >= 4) {
    assembler_.vmovups(pattern.first, value);
  } else if (is_contiguous && context_.is_avx512) {
    if (instruction.is_partial) assembler_.k(kTailMask);
    assembler_.emit(kMaskedStore[log2_of(pattern.element_size)], pattern.first, value);
  } else {
    // AVX2 has a masked store too, but on AMD's processors it is slower than a store for each lane.
    store_pieces(pattern, pattern.element_size < 4 ? emit_pack(context_, value, dtype) : value);
  }
}

void PortAccess::store_as_halves(const AccessPattern& pattern, bool is_partial, const Vec& value) {
  constexpr int kNearest = static_cast<int>(Rounding::nearest);
  if (!is_partial) {
    assembler_.vcvtps2ph(pattern.first, value, kNearest);
    return;
  }
  const Vec packed = context_.scratch(0, size_in_bytes(value) / 2);
  assembler_.vcvtps2ph(packed, value, kNearest);
  if (context_.is_avx512) {
    assembler_.k(kTailMask).vmovdqu16(pattern.first, packed);
  } else {
    store_pieces(pattern, packed);
  }
}

// A field's column stride is known, so it is not read from the arguments.
Mem PortAccess::first_part(const VectorInstruction& instruction) {
  const Port& port = port_of(instruction);
  const int stride = port.field.record_size * size_of(port.dtype);
  const int displacement = (instruction.column * stride) + static_cast<int>(instruction.bits);
  const Operand& row_start = positions_[instruction.port];
  if (row_start.isMem()) assembler_.mov(kAddress, row_start.as<Mem>());
  const Gp base = row_start.isMem() ? Gp(kAddress) : row_start.as<Gp>();
  if (!counts_from_column_register_) return ptr(base, displacement);
  assembler_.imul(kOffset, kColumn, stride);
  return ptr(base, kOffset, 0, displacement);
}

int64_t PortAccess::part_distance(const VectorInstruction& instruction) const {
  return port_of(instruction).field.record_size * int64_t{kXmmBytes};
}

void PortAccess::load_parts(const VectorInstruction& instruction, const Vec& result) {
  const Mem first = first_part(instruction);
  // Each load takes 16 bytes of every part, so between them they fetch the records of all the parts.
  const int parts = size_in_bytes(result) / kXmmBytes;
  prefetch_ahead(instruction, first.cloneAdjusted(static_cast<int64_t>(instruction.bits) * (parts - 1)));
  assembler_.vmovups(result.xmm(), first);
  for (int part = 1; part < parts; ++part) {
    assembler_.emit(insert_part(context_), result, result, first.cloneAdjusted(part * part_distance(instruction)),
                    part);
  }
}

void PortAccess::store_parts(const VectorInstruction& instruction, const Vec& value) {
  const Mem first = first_part(instruction);
  assembler_.vmovups(first, value.xmm());
  for (int part = 1; part < size_in_bytes(value) / kXmmBytes; ++part) {
    assembler_.emit(extract_part(context_), first.cloneAdjusted(part * part_distance(instruction)), value, part);
  }
}

PortAccess::AccessPattern PortAccess::pattern_of(const VectorInstruction& instruction, const Mem& first) const {
  const Port& port = port_of(instruction);
  int elements = context_.program.lanes;
  if (instruction.is_partial) elements = context_.has_fixed_columns() ? context_.fixed_tail() : elements - 1;
  return {.first = first,
          .element_size = size_of(port.dtype),
          .bytes = elements * size_of(port.dtype),
          .is_scattered = instruction.op == VectorOp::gather,
          .stops_at_tail = instruction.is_partial && !context_.has_fixed_columns(),
          .step = port.column_step};
}

// Neighbouring elements move together if their count is known. Sizes only fall, so each piece is aligned in its xmm.
PortAccess::Piece PortAccess::piece_at(const AccessPattern& pattern, int start) {
  if (pattern.step != Step::unit || pattern.is_scattered || pattern.stops_at_tail) {
    return {.start = start, .size = pattern.element_size};
  }
  const auto left = static_cast<unsigned>(std::min(pattern.bytes - start, kXmmBytes));
  return {.start = start, .size = static_cast<int>(std::bit_floor(left))};
}

// Must be called for each piece in order, since it advances kAddress.
Mem PortAccess::piece_address(const AccessPattern& pattern, Piece piece) {
  const int lane = piece.start / pattern.element_size;
  const int displacement = pattern.step == Step::unit ? piece.start : 0;
  if (pattern.is_scattered) {
    if (lane == 0 && pattern.step != Step::strided) assembler_.lea(kAddress, pattern.first);
    if (lane > 0 && pattern.step == Step::strided) assembler_.add(kAddress, kStride);
    assembler_.mov(kOffset, word_in_frame(frame::kFirstBuffer + 8 * lane));
    return ptr(kAddress, kOffset, log2_of(pattern.element_size), displacement);
  }
  if (pattern.step != Step::strided) return pattern.first.cloneAdjusted(displacement);
  if (lane % 2 == 1) return ptr(kAddress, kStride);
  if (lane > 0) assembler_.lea(kAddress, ptr(kAddress, kStride, 1));
  return ptr(kAddress);
}

void PortAccess::leave_if_past_tail(const AccessPattern& pattern, Piece piece, const asmjit::Label& target) {
  if (!pattern.stops_at_tail || piece.start == 0) return;
  assembler_.cmp(word_in_frame(frame::kNegatedTail), -(piece.start / pattern.element_size));
  assembler_.jge(target);
}

// Scalar loads serve every element size and any stride, which x86's gather instructions do not. Lanes that are not
// loaded are zero.
void PortAccess::load_pieces(const AccessPattern& pattern, const Vec& packed) {
  const auto new_label = [&] { return pattern.stops_at_tail ? assembler_.newLabel() : asmjit::Label(); };
  const asmjit::Label done = new_label();
  for (int start = 0; start < pattern.bytes;) {
    const int part = start / kXmmBytes;
    const Vec xmm = part == 0 ? packed.xmm() : context_.scratch(0, kXmmBytes);
    const asmjit::Label part_done = new_label();
    while (start < std::min(pattern.bytes, (part + 1) * kXmmBytes)) {
      const Piece piece = piece_at(pattern, start);
      const int index = piece.start % kXmmBytes / piece.size;
      leave_if_past_tail(pattern, piece, index == 0 ? done : part_done);
      insert_piece(assembler_, xmm, piece_address(pattern, piece), piece.size, index);
      start += piece.size;
    }
    if (pattern.stops_at_tail) assembler_.bind(part_done);
    if (part > 0) assembler_.emit(insert_part(context_), packed, packed, xmm, part);
  }
  if (pattern.stops_at_tail) assembler_.bind(done);
}

void PortAccess::store_pieces(const AccessPattern& pattern, const Vec& packed) {
  const asmjit::Label done = pattern.stops_at_tail ? assembler_.newLabel() : asmjit::Label();
  for (int start = 0; start < pattern.bytes;) {
    const Piece piece = piece_at(pattern, start);
    const int part = start / kXmmBytes;
    const int index = start % kXmmBytes / piece.size;
    const Vec xmm = part == 0 ? packed.xmm() : context_.scratch(1, kXmmBytes);
    leave_if_past_tail(pattern, piece, done);
    if (part > 0 && index == 0) assembler_.emit(extract_part(context_), xmm, packed, part);
    extract_piece(assembler_, xmm, piece_address(pattern, piece), piece.size, index);
    start += piece.size;
  }
  if (pattern.stops_at_tail) assembler_.bind(done);
}

}  // namespace weft::jit::x86
