#include "jit/x86/vector_ops.hpp"

#include <tuple>
#include <utility>

#include "weft/error.hpp"

namespace weft::jit::x86 {
namespace {

using asmjit::InstId;
using asmjit::x86::VCmpImm;
namespace Inst = asmjit::x86::Inst;

// One op's instruction for each lane type.
struct Forms {
  InstId float32 = Inst::kIdNone;
  InstId float64 = Inst::kIdNone;
  InstId int32 = Inst::kIdNone;
  InstId int64 = Inst::kIdNone;
  InstId int16 = Inst::kIdNone;
  InstId int8 = Inst::kIdNone;
  InstId uint8 = int8;

  InstId of(ScalarType type) const {
    switch (type) {
      case kFloat32: return float32;
      case kFloat64: return float64;
      case kInt32: return int32;
      case kInt16: return int16;
      case kInt8: return int8;
      case kUInt8: return uint8;
      default: return int64;
    }
  }
};

constexpr Forms kAdd{Inst::kIdVaddps, Inst::kIdVaddpd, Inst::kIdVpaddd,
                     Inst::kIdVpaddq, Inst::kIdVpaddw, Inst::kIdVpaddb};
constexpr Forms kSub{Inst::kIdVsubps, Inst::kIdVsubpd, Inst::kIdVpsubd,
                     Inst::kIdVpsubq, Inst::kIdVpsubw, Inst::kIdVpsubb};
constexpr Forms kMul{Inst::kIdVmulps, Inst::kIdVmulpd, Inst::kIdVpmulld, Inst::kIdVpmullq, Inst::kIdVpmullw};
constexpr Forms kMin{Inst::kIdVminps,  Inst::kIdVminpd,  Inst::kIdVpminsd, Inst::kIdVpminsq,
                     Inst::kIdVpminsw, Inst::kIdVpminsb, Inst::kIdVpminub};
constexpr Forms kMax{Inst::kIdVmaxps,  Inst::kIdVmaxpd,  Inst::kIdVpmaxsd, Inst::kIdVpmaxsq,
                     Inst::kIdVpmaxsw, Inst::kIdVpmaxsb, Inst::kIdVpmaxub};
constexpr Forms kDiv{Inst::kIdVdivps, Inst::kIdVdivpd};
constexpr Forms kSqrt{Inst::kIdVsqrtps, Inst::kIdVsqrtpd};
constexpr Forms kScale{Inst::kIdVscalefps, Inst::kIdVscalefpd};
constexpr Forms kRoundAvx2{Inst::kIdVroundps, Inst::kIdVroundpd};
constexpr Forms kRoundAvx512{Inst::kIdVrndscaleps, Inst::kIdVrndscalepd};
constexpr Forms kEqual{Inst::kIdVcmpps,   Inst::kIdVcmppd,   Inst::kIdVpcmpeqd,
                       Inst::kIdVpcmpeqq, Inst::kIdVpcmpeqw, Inst::kIdVpcmpeqb};
constexpr Forms kGreater{Inst::kIdVcmpps, Inst::kIdVcmppd, Inst::kIdVpcmpgtd, Inst::kIdVpcmpgtq};
constexpr Forms kFromMask{Inst::kIdVpmovm2d, Inst::kIdVpmovm2q, Inst::kIdVpmovm2d,
                          Inst::kIdVpmovm2q, Inst::kIdVpmovm2w, Inst::kIdVpmovm2b};

// An FMA overwrites one of its inputs. The digits say which operands are a, b and c in a * b + c.
struct FmaForms {
  Forms form132, form213, form231;
};

constexpr FmaForms kFma{{Inst::kIdVfmadd132ps, Inst::kIdVfmadd132pd},
                        {Inst::kIdVfmadd213ps, Inst::kIdVfmadd213pd},
                        {Inst::kIdVfmadd231ps, Inst::kIdVfmadd231pd}};
constexpr FmaForms kFnma{{Inst::kIdVfnmadd132ps, Inst::kIdVfnmadd132pd},
                         {Inst::kIdVfnmadd213ps, Inst::kIdVfnmadd213pd},
                         {Inst::kIdVfnmadd231ps, Inst::kIdVfnmadd231pd}};

InstId conversion(ScalarType from, ScalarType to) {
  constexpr Forms kFromFloat32{Inst::kIdNone, Inst::kIdVcvtps2pd, Inst::kIdVcvttps2dq, Inst::kIdVcvttps2qq};
  constexpr Forms kFromFloat64{Inst::kIdVcvtpd2ps, Inst::kIdNone, Inst::kIdVcvttpd2dq, Inst::kIdVcvttpd2qq};
  constexpr Forms kFromInt32{Inst::kIdVcvtdq2ps, Inst::kIdVcvtdq2pd, Inst::kIdNone, Inst::kIdVpmovsxdq};
  constexpr Forms kFromInt64{Inst::kIdVcvtqq2ps, Inst::kIdVcvtqq2pd, Inst::kIdVpmovqd, Inst::kIdNone};
  if (isFloatingType(from)) return (from == kFloat32 ? kFromFloat32 : kFromFloat64).of(to);
  return (from == kInt32 ? kFromInt32 : kFromInt64).of(to);
}

unsigned memory_operands(const VectorInstruction& instruction) {
  switch (instruction.op) {
    case VectorOp::fma:
    case VectorOp::fnma: return 0b111;
    case VectorOp::add:
    case VectorOp::eq:
    case VectorOp::ne:
    case VectorOp::le:
    case VectorOp::bit_and:
    case VectorOp::bit_or:
    case VectorOp::bit_xor: return 0b11;
    case VectorOp::mul: return instruction.type == kInt64 ? 0 : 0b11;
    case VectorOp::lt: return isFloatingType(instruction.type) ? 0b11 : 0b01;
    case VectorOp::min:
    case VectorOp::max: return instruction.type == kInt64 ? 0 : 0b01;
    case VectorOp::sub:
    case VectorOp::div:
    case VectorOp::scale:
    case VectorOp::shuffle:
    case VectorOp::select: return 0b10;
    case VectorOp::load:
    case VectorOp::copy:
    case VectorOp::sqrt:
    case VectorOp::round:
    case VectorOp::and_not: return 0b01;
    default: return 0;
  }
}

// Emits one instruction of the program. Only an x86 instruction's last operand can be in memory.
class OpEmitter {
 public:
  OpEmitter(const LoopContext& context, const VectorInstruction& instruction, const Vec& result,
            const Operands& operands)
      : context_(context),
        assembler_(context.assembler),
        instruction_(instruction),
        result_(result),
        a_(operands[0]),
        b_(operands[1]),
        c_(operands[2]) {}

  void emit() {
    const ScalarType type = element_type();
    const bool lacks_op = type == kInt64 && !context_.is_avx512;
    switch (instruction_.op) {
      case VectorOp::copy: return move(a_);
      case VectorOp::swap_lanes: return swap_lanes();
      case VectorOp::shuffle: return shuffle();
      case VectorOp::convert: return convert();
      case VectorOp::from_half: return from_half();
      case VectorOp::to_half: return to_half();
      case VectorOp::add: return commutative(kAdd.of(type));
      case VectorOp::sub: return binary(kSub.of(type), a_, b_);
      case VectorOp::mul: return lacks_op ? multiply_by_halves() : commutative(kMul.of(type));
      // For equal or unordered floats, x86 gives its second operand.
      case VectorOp::min: return lacks_op ? take_b_if_greater(a_, b_) : binary(kMin.of(type), b_, a_);
      case VectorOp::max: return lacks_op ? take_b_if_greater(b_, a_) : binary(kMax.of(type), b_, a_);
      case VectorOp::eq: return compare(VCmpImm::kEQ_OQ, VCmpImm::kEQ_OQ);
      case VectorOp::ne: return compare(VCmpImm::kNEQ_UQ, VCmpImm::kNEQ_UQ);
      case VectorOp::lt: return compare(VCmpImm::kLT_OQ, VCmpImm::kGT_OQ);
      case VectorOp::le: return compare(VCmpImm::kLE_OQ, VCmpImm::kGE_OQ);
      case VectorOp::div: return binary(kDiv.of(type), a_, b_);
      case VectorOp::sqrt: return unary(kSqrt.of(type), a_);
      case VectorOp::fma: return multiply_add(kFma);
      case VectorOp::fnma: return multiply_add(kFnma);
      case VectorOp::round: return round();
      case VectorOp::scale: return binary(kScale.of(type), a_, b_);
      case VectorOp::select: return select();
      case VectorOp::bit_and: return commutative(Inst::kIdVandps);
      case VectorOp::bit_or: return commutative(Inst::kIdVorps);
      case VectorOp::bit_xor: return commutative(Inst::kIdVxorps);
      case VectorOp::and_not: return binary(Inst::kIdVandnps, b_, a_);
      case VectorOp::shift_left: return shift(is_wide() ? Inst::kIdVpsllq : Inst::kIdVpslld);
      case VectorOp::shift_right: return shift(is_wide() ? Inst::kIdVpsrlq : Inst::kIdVpsrld);
      case VectorOp::shift_right_signed: return shift(Inst::kIdVpsrad);

      case VectorOp::constant:
      case VectorOp::lane_numbers:
      case VectorOp::active_lanes:
      case VectorOp::position:
      case VectorOp::column_stride:
      case VectorOp::load:
      case VectorOp::gather:
      case VectorOp::store:
      case VectorOp::load_parts:
      case VectorOp::store_parts:
      case VectorOp::fold:
      case VectorOp::accumulate:
      case VectorOp::call: break;
    }
    fail("x86 emitter: vector op ", static_cast<int>(instruction_.op), " is not arithmetic");
  }

 private:
  ScalarType element_type() const {
    return elementSize(instruction_.source) < 4 ? instruction_.source : instruction_.type;
  }
  bool is_wide() const { return elementSize(instruction_.type) == 8; }
  bool is_result(const Operand& operand) const { return operand.isReg() && operand.id() == result_.id(); }
  Vec scratch(int which) const { return context_.scratch(which, size_in_bytes(result_)); }

  void unary(InstId id, const Operand& a) { assembler_.emit(id, result_, a); }
  void binary(InstId id, const Operand& a, const Operand& b) { assembler_.emit(id, result_, a, b); }
  void commutative(InstId id) { a_.isMem() ? binary(id, b_, a_) : binary(id, a_, b_); }
  void shuffle() { assembler_.emit(Inst::kIdVshufps, result_, a_, b_, asmjit::Imm(instruction_.bits)); }
  void shift(InstId id) { binary(id, a_, asmjit::Imm(instruction_.bits)); }

  void move(const Operand& source) {
    if (!is_result(source)) unary(Inst::kIdVmovaps, source);
  }

  void round() {
    constexpr uint64_t kQuiet = 8;  // Raises no inexact flag. The low bits are those of Rounding.
    const Forms& forms = context_.is_avx512 ? kRoundAvx512 : kRoundAvx2;
    binary(forms.of(instruction_.type), a_, asmjit::Imm(instruction_.bits | kQuiet));
  }

  void multiply_add(const FmaForms& forms) {
    const ScalarType type = instruction_.type;
    if (is_result(b_) || a_.isMem()) std::swap(a_, b_);
    if (!is_result(a_)) {
      move(c_);
      binary(forms.form231.of(type), a_, b_);
    } else if (b_.isMem()) {
      binary(forms.form132.of(type), c_, b_);
    } else {
      binary(forms.form213.of(type), b_, c_);
    }
  }

  // `mirrored` is the predicate for the operands in the other order.
  void compare(VCmpImm predicate, VCmpImm mirrored) {
    const ScalarType type = element_type();
    const bool is_integer_less = !isFloatingType(type) && instruction_.op == VectorOp::lt;
    if (a_.isMem() || is_integer_less) {
      std::swap(a_, b_);
      predicate = mirrored;
    }
    const InstId id = (is_integer_less ? kGreater : kEqual).of(type);
    const Operand destination = context_.is_avx512 ? Operand(kScratchMask) : Operand(result_);
    if (isFloatingType(type)) {
      assembler_.emit(id, destination, a_, b_, asmjit::Imm(predicate));
    } else {
      assembler_.emit(id, destination, a_, b_);
    }
    if (context_.is_avx512) unary(kFromMask.of(type), kScratchMask);
  }

  void select() {
    const auto& [mask, if_set, if_clear] = std::tie(a_, b_, c_);
    if (!context_.is_avx512) {
      assembler_.emit(Inst::kIdVblendvps, result_, if_clear, if_set, mask);
      return;
    }
    // The truth table of a choice, given the truth tables of its inputs: vpternlog's operands have these three.
    constexpr uint8_t kFirst = 0xf0;
    constexpr uint8_t kSecond = 0xcc;
    constexpr uint8_t kThird = 0xaa;
    const auto table = [](uint8_t by, uint8_t set, uint8_t clear) { return asmjit::Imm((by & set) | (~by & clear)); };
    if (is_result(if_clear)) {
      assembler_.emit(Inst::kIdVpternlogd, result_, mask, if_set, table(kSecond, kThird, kFirst));
    } else if (is_result(if_set)) {
      assembler_.emit(Inst::kIdVpternlogd, result_, mask, if_clear, table(kSecond, kFirst, kThird));
    } else {
      move(mask);
      assembler_.emit(Inst::kIdVpternlogd, result_, if_clear, if_set, table(kFirst, kThird, kSecond));
    }
  }

  void take_b_if_greater(const Operand& left, const Operand& right) {
    assembler_.emit(Inst::kIdVpcmpgtq, scratch(0), left, right);
    assembler_.emit(Inst::kIdVblendvpd, result_, a_, b_, scratch(0));
  }

  // a b = low(a) low(b) + ((high(a) low(b) + low(a) high(b)) << 32)
  void multiply_by_halves() {
    const Vec cross = scratch(0);
    const Vec other = scratch(1);
    const Vec& a = a_.as<Vec>();
    const Vec& b = b_.as<Vec>();
    assembler_.vpsrlq(cross, a, 32);
    assembler_.vpmuludq(cross, cross, b);
    assembler_.vpsrlq(other, b, 32);
    assembler_.vpmuludq(other, other, a);
    assembler_.vpaddq(cross, cross, other);
    assembler_.vpsllq(cross, cross, 32);
    assembler_.vpmuludq(result_, a, b);
    assembler_.vpaddq(result_, result_, cross);
  }

  void swap_lanes() {
    constexpr int kNeighbours = 0b10'11'00'01;
    constexpr int kPairs = 0b01'00'11'10;
    const auto distance = static_cast<int>(instruction_.bits);
    if (distance < kXmmBytes) {
      binary(Inst::kIdVpermilps, a_, asmjit::Imm(distance == 4 ? kNeighbours : kPairs));
    } else if (size_in_bytes(result_) == kYmmBytes) {
      binary(Inst::kIdVpermpd, a_, asmjit::Imm(kPairs));
    } else {
      assembler_.emit(Inst::kIdVshuff32x4, result_, a_, a_, asmjit::Imm(distance == kXmmBytes ? kNeighbours : kPairs));
    }
  }

  void convert() {
    const InstId id = conversion(instruction_.source, instruction_.type);
    const int bytes = size_in_bytes(result_);
    if (elementSize(instruction_.source) <= elementSize(instruction_.type)) {
      return unary(id, resized(a_, elementSize(instruction_.source) == 4 && is_wide() ? bytes / 2 : bytes));
    }

    const bool only_truncates = id == Inst::kIdVpmovqd;
    if (context_.bytes_of(instruction_.source) == bytes) {
      // The source has half the lanes, which it may only when they are all equal.
      if (!only_truncates) assembler_.emit(id, result_.xmm(), resized(a_, kXmmBytes));
      emit_broadcast(context_, result_, only_truncates ? a_ : result_, 4);
    } else if (only_truncates && !context_.is_avx512) {
      constexpr int kEvenLanes = 0b10'00'10'00;
      assembler_.vextractf128(scratch(0), a_.as<Vec>(), 1);
      assembler_.vshufps(result_, resized(a_, kXmmBytes), scratch(0), kEvenLanes);
    } else {
      unary(id, a_);
    }
  }

  void from_half() { unary(Inst::kIdVcvtph2ps, emit_pack(context_, a_.as<Vec>(), kInt16)); }

  void to_half() {
    const Vec packed = context_.scratch(0, size_in_bytes(result_) / 2);
    assembler_.vcvtps2ph(packed, a_.as<Vec>(), static_cast<int>(Rounding::nearest));
    assembler_.vpmovsxwd(result_, packed);
  }

  const LoopContext& context_;
  Assembler& assembler_;
  const VectorInstruction& instruction_;
  Vec result_;
  Operand a_, b_, c_;
};

}  // namespace

VectorTarget vector_target(bool is_avx512) {
  return {.vector_bytes = is_avx512 ? kZmmBytes : kYmmBytes,
          .registers = vector_register_count(is_avx512) - kScratchVectors,
          .has_scale = is_avx512,
          .converts_int64 = is_avx512,
          .memory_operands = memory_operands};
}

void emit_vector_op(const LoopContext& context, const VectorInstruction& instruction, const Vec& result,
                    const Operands& operands) {
  OpEmitter(context, instruction, result, operands).emit();
}

void emit_broadcast(const LoopContext& context, const Vec& result, const Operand& source, int lane_bytes) {
  const Operand first_lane = source.isMem() ? source : resized(source, kXmmBytes);
  context.assembler.emit(lane_bytes == 4 ? Inst::kIdVbroadcastss : Inst::kIdVpbroadcastq, result, first_lane);
}

Vec emit_pack(const LoopContext& context, const Vec& lanes, ScalarType dtype) {
  Assembler& assembler = context.assembler;
  const auto size = static_cast<int>(elementSize(dtype));
  const Vec packed = context.scratch(0, context.program.lanes * size);
  if (context.is_avx512) {
    assembler.emit(size == 1 ? Inst::kIdVpmovdb : Inst::kIdVpmovdw, packed, lanes);
    return packed;
  }
  const bool has_upper_half = size_in_bytes(lanes) == kYmmBytes;
  if (has_upper_half) assembler.vextracti128(packed, lanes, 1);
  assembler.vpackssdw(packed, lanes.xmm(), has_upper_half ? packed : lanes);
  if (size == 1) assembler.emit(dtype == kInt8 ? Inst::kIdVpacksswb : Inst::kIdVpackuswb, packed, packed, packed);
  return packed;
}

}  // namespace weft::jit::x86
