#include "jit/x86/tile_emitter.hpp"

#include <array>
#include <cstddef>

#include "weft/error.hpp"

namespace weft::jit::x86 {
namespace {

namespace ax = asmjit::x86;
using asmjit::Label;
using kernels::AAccess;
using kernels::BAccess;
using kernels::TileGrid;

constexpr int kCacheLine = 64;
constexpr int kUnroll = kernels::kStepsPerPrefetch;

// One pointer reaches three rows of a, at 0, 1 and 2 times the row stride.
constexpr int kRowsPerPointer = 3;
constexpr std::array kAPointers{ax::r8, ax::r9, ax::r10, ax::r11};
static_assert(kAPointers.size() * kRowsPerPointer >= kernels::kMaxTileRows);

constexpr ax::Gp kGrid = ax::rdi;
constexpr ax::Gp kARowStride = ax::rsi;
constexpr ax::Gp kAColumnStride = ax::rbx;
constexpr ax::Gp kBRowStride = ax::rcx;
constexpr ax::Gp kPacked = ax::rbp, kNextBOffset = ax::rbp, kPrefetched = ax::rbp;
constexpr ax::Gp kAStrip = ax::r12;
constexpr ax::Gp kBPanel = ax::r13;
constexpr ax::Gp kCTile = ax::r14;
constexpr ax::Gp kPanelsLeft = ax::r15;
constexpr std::array kCalleeSaved{ax::rbx, ax::rbp, ax::r12, ax::r13, ax::r14, ax::r15};

// Each of these registers has one role inside the loop over k, and another while c is accessed.
constexpr ax::Gp kStepsLeft = ax::rax, kCRowStride = ax::rax;
constexpr ax::Gp kBRow = ax::rdx, kCRow = ax::rdx;

// The outermost loop's state is in the red zone.
constexpr ax::Mem kStripsLeft = ax::qword_ptr(ax::rsp, -8);
constexpr ax::Mem kCStrip = ax::qword_ptr(ax::rsp, -16);
constexpr ax::Mem kPrefetchingTiles = ax::qword_ptr(ax::rsp, -24);  // How many have begun. Not for an indirect a.

// An indirect a needs a pointer for each row, which takes every register. So the outer loops' registers are spilled to
// the red zone during the loop over k. Between strips, kAStrip points into the table of row offsets.
constexpr std::array<ax::Gp, 12> kIndirectRows{ax::r8,  ax::r9,  ax::r10, ax::r11, ax::rsi, ax::rbx,
                                               ax::rbp, ax::r13, ax::r14, ax::r15, kGrid,   kAStrip};
static_assert(kIndirectRows.size() == kernels::kMaxTileRows);
constexpr std::array kSpilled{kGrid, kAStrip, kBPanel, kCTile, kPanelsLeft};
constexpr ax::Gp kNextOffset = ax::rax, kStepOffset = ax::rcx;
constexpr ax::Mem kEndOfOffsets = ax::qword_ptr(ax::rsp, -24);
constexpr ax::Mem kIndirectBStride = ax::qword_ptr(ax::rsp, -32);
constexpr ax::Mem spill_slot(size_t index) { return ax::qword_ptr(ax::rsp, -40 - (8 * static_cast<int32_t>(index))); }

// The instructions that depend on the dtype.
struct Opcodes {
  asmjit::InstId broadcast, multiply_add, add, move, masked_move;
};

constexpr Opcodes kFloatOpcodes{ax::Inst::kIdVbroadcastss, ax::Inst::kIdVfmadd231ps, ax::Inst::kIdVaddps,
                                ax::Inst::kIdVmovups, ax::Inst::kIdVmaskmovps};
constexpr Opcodes kDoubleOpcodes{ax::Inst::kIdVbroadcastsd, ax::Inst::kIdVfmadd231pd, ax::Inst::kIdVaddpd,
                                 ax::Inst::kIdVmovupd, ax::Inst::kIdVmaskmovpd};

Opcodes opcodes_for(ScalarType dtype) {
  Opcodes opcodes = dtype == kFloat64 ? kDoubleOpcodes : kFloatOpcodes;
  if (dtype == kBFloat16) opcodes.multiply_add = ax::Inst::kIdVdpbf16ps;
  return opcodes;
}

// A pair of bfloat16 moves as a float32 does.
int element_bytes_of(ScalarType dtype) { return dtype == kFloat64 ? sizeof(double) : sizeof(float); }

ax::Mem field(size_t offset) { return ax::qword_ptr(kGrid, static_cast<int32_t>(offset)); }

class TileEmitter {
 public:
  TileEmitter(ax::Assembler& assembler, ScalarType dtype, kernels::Isa isa, const kernels::TileShape& shape)
      : as_(assembler),
        shape_(shape),
        geometry_(tile_geometry(dtype, isa)),
        opcodes_(opcodes_for(dtype)),
        is_avx512_(isa == kernels::Isa::avx512),
        element_bytes_(element_bytes_of(dtype)),
        vector_bytes_(geometry_.lanes * element_bytes_),
        vectors_((shape.columns + geometry_.lanes - 1) / geometry_.lanes),
        tail_lanes_(shape.columns % geometry_.lanes) {
    WEFT_CHECK(shape.rows <= kernels::kMaxTileRows && geometry_.fits(shape.rows, vectors_), "matmul: a tile of ",
               shape.rows, " by ", shape.columns, " does not fit in the registers");
  }

  void emit() {
    enter();
    const Label next_strip = as_.newLabel();
    const Label next_panel = as_.newLabel();

    as_.bind(next_strip);
    as_.mov(kBPanel, field(offsetof(TileGrid, b)));
    as_.mov(kCTile, kCStrip);
    as_.mov(kPanelsLeft, field(offsetof(TileGrid, panels)));

    as_.bind(next_panel);
    prefetch_c();
    if (may_prefetch() && shape_.a_access == AAccess::row_major) prefetch_next_strip();
    clear_sums();
    if (is_indirect()) {
      sum_over_offsets();
    } else {
      sum_over_strides();
    }
    write_c();
    as_.add(kBPanel, field(offsetof(TileGrid, b_panel_stride)));
    as_.add(kCTile, row_bytes());
    as_.dec(kPanelsLeft);
    as_.jnz(next_panel);

    if (is_indirect()) {
      as_.add(kAStrip, shape_.rows * sizeof(int64_t));
    } else {
      as_.imul(ax::rax, kARowStride, shape_.rows);
      as_.add(kAStrip, ax::rax);
    }
    as_.imul(ax::rax, field(offsetof(TileGrid, c_row_stride)), shape_.rows);
    as_.add(kCStrip, ax::rax);
    as_.dec(kStripsLeft);
    as_.jnz(next_strip);
    leave();
  }

 private:
  // The vector registers, in order: a's element, the AVX2 mask, b's row, the sums.
  ax::Vec vector_register(int id) const { return is_avx512_ ? ax::Vec(ax::zmm(id)) : ax::Vec(ax::ymm(id)); }
  ax::Vec temporary() const { return vector_register(0); }
  ax::Vec tail_mask() const { return vector_register(1); }
  ax::Vec b_vector(int vector) const { return vector_register(2 + vector); }
  ax::Vec sum(int row, int vector) const { return vector_register(2 + (row + 1) * vectors_ + vector); }

  bool is_indirect() const { return shape_.a_access == AAccess::indirect; }
  bool may_prefetch() const { return !is_indirect() && shape_.b_access == BAccess::sequential; }
  bool is_tail(int vector) const { return tail_lanes_ != 0 && vector == vectors_ - 1; }
  uint32_t element_shift() const { return element_bytes_ == 4 ? 2 : 3; }
  int row_bytes() const { return shape_.columns * element_bytes_; }
  int a_pointers() const { return (shape_.rows + kRowsPerPointer - 1) / kRowsPerPointer; }

  void enter() {
    for (const ax::Gp& saved : kCalleeSaved) {
      as_.push(saved);
    }
    as_.mov(kAStrip, field(is_indirect() ? offsetof(TileGrid, a_rows) : offsetof(TileGrid, a)));
    as_.mov(kARowStride, field(offsetof(TileGrid, a_row_stride)));
    as_.mov(kAColumnStride, field(offsetof(TileGrid, a_column_stride)));
    as_.mov(kBRowStride, field(offsetof(TileGrid, b_row_stride)));
    as_.mov(kPacked, field(offsetof(TileGrid, packed)));
    as_.mov(ax::rax, field(offsetof(TileGrid, strips)));
    as_.mov(kStripsLeft, ax::rax);
    as_.mov(ax::rax, field(offsetof(TileGrid, c)));
    as_.mov(kCStrip, ax::rax);
    if (may_prefetch()) as_.mov(kPrefetchingTiles, 0);
    if (tail_lanes_ != 0) {
      make_tail_mask();
    }
  }

  void leave() {
    as_.vzeroupper();
    for (size_t index = kCalleeSaved.size(); index-- > 0;) {
      as_.pop(kCalleeSaved[index]);
    }
    as_.ret();
  }

  void make_tail_mask() {
    if (is_avx512_) {
      as_.mov(ax::eax, (1U << tail_lanes_) - 1);
      as_.kmovw(ax::k1, ax::eax);
      return;
    }
    // Each byte of ones widens to four.
    const int bytes = tail_lanes_ * element_bytes_ / 4;
    as_.mov(ax::rax, (uint64_t{1} << (8 * bytes)) - 1);
    as_.vmovq(tail_mask().xmm(), ax::rax);
    as_.vpmovsxbd(tail_mask(), tail_mask().xmm());
  }

  // Loads one of the tile's vectors from a row of b or c. Lanes beyond the tile become zero.
  void load(const ax::Vec& target, const ax::Gp& row, int vector) {
    const ax::Mem address = ax::ptr(row, vector * vector_bytes_);
    if (!is_tail(vector)) {
      as_.emit(opcodes_.move, target, address);
    } else if (is_avx512_) {
      as_.k(ax::k1).z().emit(opcodes_.move, target, address);
    } else {
      as_.emit(opcodes_.masked_move, target, tail_mask(), address);
    }
  }

  void store(const ax::Gp& row, int vector, const ax::Vec& source) {
    const ax::Mem address = ax::ptr(row, vector * vector_bytes_);
    if (!is_tail(vector)) {
      as_.emit(opcodes_.move, address, source);
    } else if (is_avx512_) {
      as_.k(ax::k1).emit(opcodes_.move, address, source);
    } else {
      store_in_pieces(address, source);
    }
  }

  // AVX2's masked store is microcoded on AMD processors. Destroys `source`.
  void store_in_pieces(ax::Mem address, const ax::Vec& source) {
    const ax::Xmm low = source.xmm();
    int bytes = tail_lanes_ * element_bytes_;
    if (bytes >= 16) {
      as_.vmovups(address, low);
      address.addOffset(16);
      bytes -= 16;
      if (bytes > 0) {
        as_.vextractf128(low, source.ymm(), 1);
      }
    }
    if (bytes >= 8) {
      as_.vmovlps(address, low);
    }
    if (bytes == 12) {
      as_.vextractps(address.cloneAdjusted(8), low, 2);
    } else if (bytes == 4) {
      as_.vmovss(address, low);
    }
  }

  // Calls `emit_row` for each row of the tile, with kCRow pointing at that row of c.
  template <class EmitRow>
  void for_each_c_row(const EmitRow& emit_row) {
    as_.mov(kCRow, kCTile);
    as_.mov(kCRowStride, field(offsetof(TileGrid, c_row_stride)));
    for (int row = 0; row < shape_.rows; ++row) {
      if (row > 0) {
        as_.add(kCRow, kCRowStride);
      }
      emit_row(row);
    }
  }

  // Takes each line's last byte: if a row starts inside a line, the tile to the left has fetched that one.
  void prefetch_c() {
    for_each_c_row([&](int /*row*/) {
      for (int end = row_bytes(); end > 0; end -= kCacheLine) {
        as_.prefetcht0(ax::ptr(kCRow, end - 1));
      }
    });
  }

  // Each panel takes its own piece of every row.
  void prefetch_next_strip() {
    const Label done = as_.newLabel();
    const int piece_bytes = 2 * geometry_.panel_columns() * element_bytes_;
    as_.cmp(ax::byte_ptr(kGrid, offsetof(TileGrid, prefetches_a)), 0);
    as_.je(done);
    as_.mov(ax::rax, field(offsetof(TileGrid, panels)));
    as_.sub(ax::rax, kPanelsLeft);
    as_.imul(ax::rax, ax::rax, piece_bytes / element_bytes_);
    as_.cmp(ax::rax, field(offsetof(TileGrid, depth)));
    as_.jge(done);
    as_.imul(ax::rdx, kARowStride, shape_.rows);
    as_.add(ax::rdx, kAStrip);
    as_.lea(ax::rdx, ax::ptr(ax::rdx, ax::rax, element_shift()));
    for (int row = 0; row < shape_.rows; ++row) {
      if (row > 0) as_.add(ax::rdx, kARowStride);
      for (int at = 0; at < piece_bytes; at += kCacheLine) as_.prefetcht1(ax::ptr(ax::rdx, at));
    }
    as_.bind(done);
  }

  void clear_sums() {
    for (int row = 0; row < shape_.rows; ++row) {
      for (int vector = 0; vector < vectors_; ++vector) {
        const ax::Xmm low = sum(row, vector).xmm();
        as_.vxorps(low, low, low);
      }
    }
  }

  void add_row_products(int row, ax::Mem element) {
    if (is_avx512_ && vectors_ == 1) {
      element.setSize(element_bytes_);
      as_.emit(opcodes_.multiply_add, sum(row, 0), b_vector(0),
               element_bytes_ == 4 ? element._1to16() : element._1to8());
      return;
    }
    as_.emit(opcodes_.broadcast, temporary(), element);
    for (int vector = 0; vector < vectors_; ++vector) {
      as_.emit(opcodes_.multiply_add, sum(row, vector), temporary(), b_vector(vector));
    }
  }

  void sum_over_offsets() {
    for (size_t index = 0; index < kSpilled.size(); ++index) as_.mov(spill_slot(index), kSpilled[index]);
    as_.mov(kBRow, kBPanel);
    as_.mov(kStepOffset, field(offsetof(TileGrid, b_row_stride)));
    as_.mov(kIndirectBStride, kStepOffset);
    as_.mov(kNextOffset, field(offsetof(TileGrid, a_steps)));
    as_.mov(kStepOffset, field(offsetof(TileGrid, depth)));
    as_.lea(kStepOffset, ax::ptr(kNextOffset, kStepOffset, 3));
    as_.mov(kEndOfOffsets, kStepOffset);
    as_.mov(kStepOffset, field(offsetof(TileGrid, a)));
    for (int row = 0; row < shape_.rows; ++row) {
      as_.mov(kIndirectRows[row], ax::qword_ptr(kAStrip, row * int{sizeof(int64_t)}));
      as_.lea(kIndirectRows[row], ax::ptr(kStepOffset, kIndirectRows[row], element_shift()));
    }

    const Label next_step = as_.newLabel();
    as_.align(asmjit::AlignMode::kCode, 16);
    as_.bind(next_step);
    as_.mov(kStepOffset, ax::qword_ptr(kNextOffset));
    for (int vector = 0; vector < vectors_; ++vector) load(b_vector(vector), kBRow, vector);
    as_.add(kBRow, kIndirectBStride);
    for (int row = 0; row < shape_.rows; ++row)
      add_row_products(row, ax::ptr(kIndirectRows[row], kStepOffset, element_shift()));
    as_.add(kNextOffset, sizeof(int64_t));
    as_.cmp(kNextOffset, kEndOfOffsets);
    as_.jne(next_step);
    for (size_t index = 0; index < kSpilled.size(); ++index) as_.mov(kSpilled[index], spill_slot(index));
  }

  void sum_over_strides() {
    as_.mov(kBRow, kBPanel);
    if (shape_.b_access == BAccess::indirect) as_.mov(kNextBOffset, field(offsetof(TileGrid, b_steps)));
    as_.mov(kAPointers[0], kAStrip);
    for (int index = 1; index < a_pointers(); ++index) {
      as_.lea(kAPointers[index], ax::ptr(kAPointers[index - 1], kARowStride, 1));
      as_.add(kAPointers[index], kARowStride);
    }

    const Label remainder = as_.newLabel();
    const Label single = as_.newLabel();
    const Label done = as_.newLabel();
    as_.mov(kStepsLeft, field(offsetof(TileGrid, depth)));
    as_.sub(kStepsLeft, kUnroll);
    as_.jl(remainder);
    if (may_prefetch()) take_unrolled_steps_if_prefetching(remainder);
    take_unrolled_steps([] {});

    as_.bind(remainder);
    as_.add(kStepsLeft, kUnroll);
    as_.jz(done);
    as_.bind(single);
    take_steps(1);
    as_.dec(kStepsLeft);
    as_.jnz(single);
    as_.bind(done);
  }

  template <class EmitMore>
  void take_unrolled_steps(const EmitMore& emit_more) {
    const Label unrolled = as_.newLabel();
    as_.align(asmjit::AlignMode::kCode, 16);
    as_.bind(unrolled);
    emit_more();
    take_steps(kUnroll);
    as_.sub(kStepsLeft, kUnroll);
    as_.jge(unrolled);
  }

  // Jumps to `done` if it has taken them.
  void take_unrolled_steps_if_prefetching(const Label& done) {
    const Label declined = as_.newLabel();
    as_.mov(kPrefetched, kPrefetchingTiles);
    as_.cmp(kPrefetched, field(offsetof(TileGrid, prefetch_count)));
    as_.jge(declined);
    as_.inc(kPrefetchingTiles);
    as_.shl(kPrefetched, 3);
    as_.add(kPrefetched, field(offsetof(TileGrid, prefetch_starts)));
    as_.mov(kPrefetched, ax::qword_ptr(kPrefetched));
    take_unrolled_steps([&] {
      for (int at = 0; at < row_bytes(); at += kCacheLine) as_.prefetcht1(ax::ptr(kPrefetched, at));
      as_.add(kPrefetched, field(offsetof(TileGrid, prefetch_stride)));
    });
    as_.jmp(done);
    as_.bind(declined);
  }

  // Each step adds the outer product of a column of a and a row of b to the sums.
  void take_steps(int steps) {
    const bool is_row_major = shape_.a_access == AAccess::row_major;
    for (int step = 0; step < steps; ++step) {
      if (shape_.b_access == BAccess::indirect) {
        load_indirect_b_row();
      } else {
        load_b_row();
      }
      for (int row = 0; row < shape_.rows; ++row) {
        add_row_products(row, a_element(row, is_row_major ? step * element_bytes_ : 0));
      }
      if (!is_row_major) {
        advance_a(kAColumnStride);
      }
    }
    if (is_row_major) {
      advance_a(asmjit::Imm(steps * element_bytes_));
    }
  }

  static ax::Mem a_element(int row, int offset) {
    const ax::Gp& pointer = kAPointers[row / kRowsPerPointer];
    const int multiple = row % kRowsPerPointer;
    return multiple == 0 ? ax::ptr(pointer, offset) : ax::ptr(pointer, kARowStride, multiple - 1, offset);
  }

  void advance_a(const asmjit::Operand& bytes) {
    for (int index = 0; index < a_pointers(); ++index) {
      as_.emit(ax::Inst::kIdAdd, kAPointers[index], bytes);
    }
  }

  void load_indirect_b_row() {
    as_.mov(kBRow, ax::qword_ptr(kNextBOffset));
    as_.add(kNextBOffset, sizeof(int64_t));
    as_.lea(kBRow, ax::ptr(kBPanel, kBRow, element_shift()));
    for (int vector = 0; vector < vectors_; ++vector) load(b_vector(vector), kBRow, vector);
  }

  void load_b_row() {
    for (int vector = 0; vector < vectors_; ++vector) {
      load(b_vector(vector), kBRow, vector);
    }
    if (shape_.b_access != BAccess::sequential) {
      constexpr int kEightRowsAhead = 3;  // As a shift.
      for (int end = row_bytes(); end > 0; end -= kCacheLine) {
        as_.prefetcht0(ax::ptr(kBRow, kBRowStride, kEightRowsAhead, end - 1));
      }
    }
    as_.add(kBRow, kBRowStride);
    if (shape_.b_access == BAccess::packing) {
      for (int vector = 0; vector < vectors_; ++vector) {
        as_.emit(opcodes_.move, ax::ptr(kPacked, vector * vector_bytes_), b_vector(vector));
      }
      as_.add(kPacked, vectors_ * vector_bytes_);
    }
  }

  void write_c() {
    const Label store_sums = as_.newLabel();
    as_.cmp(ax::byte_ptr(kGrid, offsetof(TileGrid, accumulate)), 0);
    as_.je(store_sums);
    for_each_c_row([&](int row) {
      for (int vector = 0; vector < vectors_; ++vector) {
        load(temporary(), kCRow, vector);
        as_.emit(opcodes_.add, sum(row, vector), sum(row, vector), temporary());
      }
    });
    as_.bind(store_sums);
    for_each_c_row([&](int row) {
      for (int vector = 0; vector < vectors_; ++vector) {
        store(kCRow, vector, sum(row, vector));
      }
    });
  }

  ax::Assembler& as_;
  kernels::TileShape shape_;
  kernels::TileGeometry geometry_;
  Opcodes opcodes_;
  bool is_avx512_;
  int element_bytes_;
  int vector_bytes_;
  int vectors_;     // Across the tile.
  int tail_lanes_;  // In the last vector, or 0 if it is full.
};

}  // namespace

kernels::TileGeometry tile_geometry(ScalarType dtype, kernels::Isa isa) {
  const bool takes_pairs = dtype == kBFloat16 && isa == kernels::Isa::avx512;
  WEFT_CHECK(dtype == kFloat32 || dtype == kFloat64 || takes_pairs, "matmul: no register tile for ", dtype_name(dtype));
  const int element_bytes = element_bytes_of(dtype);
  switch (isa) {
    case kernels::Isa::avx2: return {.isa = isa, .lanes = 32 / element_bytes, .panel_vectors = 2, .registers = 16};
    case kernels::Isa::avx512:
      return {.isa = isa, .lanes = 64 / element_bytes, .panel_vectors = 4, .registers = 32, .takes_pairs = takes_pairs};
    case kernels::Isa::portable: break;
  }
  fail("matmul: register tiles need AVX2 or AVX-512");
}

void emit_tile(ax::Assembler& assembler, ScalarType dtype, kernels::Isa isa, const kernels::TileShape& shape) {
  TileEmitter(assembler, dtype, isa, shape).emit();
}

}  // namespace weft::jit::x86
