#include "tests/jit/x86/loop_check.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <limits>
#include <numeric>
#include <random>
#include <span>

#include "jit/backend.hpp"
#include "jit/ir/interpreter.hpp"
#include "jit/x86/loop_compiler.hpp"
#include "kernels/element.hpp"
#include "weft/error.hpp"

namespace weft::jit::x86 {
namespace {

using Random = std::mt19937_64;
using Bytes = std::vector<std::byte>;

// Memory between two pages that fault when touched.
class GuardedPages {
 public:
  static constexpr size_t kBytes = 1 << 17;

  GuardedPages() : mapping_(mmap(nullptr, kBytes + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    WEFT_CHECK(mapping_ != MAP_FAILED && mprotect(bytes().data(), kBytes, PROT_READ | PROT_WRITE) == 0, "mmap failed");
  }
  GuardedPages(const GuardedPages&) = delete;
  GuardedPages& operator=(const GuardedPages&) = delete;
  ~GuardedPages() { munmap(mapping_, kBytes + 2 * page_); }

  std::span<std::byte> bytes() const { return {static_cast<std::byte*>(mapping_) + page_, kBytes}; }

 private:
  size_t page_ = sysconf(_SC_PAGESIZE);
  void* mapping_;
};

std::span<std::byte> pages_of_port(size_t port) {
  static std::deque<GuardedPages> pages;
  while (pages.size() <= port) pages.emplace_back();
  return pages[port].bytes();
}

uint64_t awkward_float(ScalarType dtype, Random& random) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr std::array kSpecial{0.0,    1.0,     0.5,     1.5,       2.0,       2.5,      3.0,
                                255.0,  65520.0, 0x1p-24, 0x1p-149,  0x1p-1074, 0x1.01p0, 0x1p31,
                                0x1p32, 0x1p53,  0x1p63,  kInfinity, kNan};
  const double sign = random() % 2 == 0 ? 1 : -1;
  const double fraction = std::uniform_real_distribution()(random);
  switch (random() % 4) {
    case 0: {
      // Any bits but a signalling NaN's, for which C defines no results.
      const uint64_t bits = random();
      return std::isnan(kernels::read_element<double>(dtype, &bits)) ? kernels::element_bits(dtype, kNan) : bits;
    }
    case 1: return kernels::element_bits(dtype, sign * kSpecial[random() % kSpecial.size()]);
    case 2: return kernels::element_bits(dtype, sign * std::ldexp(fraction, static_cast<int>(random() % 70)));
    default: return kernels::element_bits(dtype, sign * 10 * fraction);
  }
}

uint64_t awkward_integer(ScalarType dtype, Random& random) {
  const uint64_t bits = 8 * elementSize(dtype);
  const uint64_t nudge = random() % 3 - 1;
  const uint64_t power = uint64_t{1} << (random() % bits);
  switch (random() % 5) {
    case 0: return nudge;
    case 1: return (uint64_t{1} << (bits - 1)) + nudge;
    case 2: return power + (power >> 24) + nudge;  // Beside a tie, when cast to float32.
    default: return static_cast<int64_t>(random()) >> (random() % 64);
  }
}

uint64_t random_element(ScalarType dtype, Data data, Random& random) {
  if (dtype == kBool) return random() % 2;
  if (data == Data::awkward)
    return isFloatingType(dtype) ? awkward_float(dtype, random) : awkward_integer(dtype, random);
  if (data == Data::factors)
    return kernels::element_bits(dtype, (random() % 2 == 0 ? 1 : -1) * (random() % 32 == 0 ? 2 : 1));
  if (data == Data::extremes && random() % 128 == 0) return kernels::element_bits(dtype, std::nan(""));
  return kernels::element_bits(dtype, static_cast<int64_t>(random() % 201) - 100);
}

// The memory of one port: all that the loop may touch, and a margin on the side that has no guard page.
struct PortMemory {
  ScalarType dtype = kFloat32;
  std::span<std::byte> bytes;
};

int64_t last_field(const Loop& loop, int32_t record) {
  int64_t last = 0;
  for (const Port& port : loop.ports) {
    if (port.field.record == record) last = std::max<int64_t>(last, port.field.index);
  }
  return last;
}

PortArgument lay_out(const Loop& loop, const Instruction& instruction, int64_t rows, int64_t columns, Random& random,
                     PortMemory& memory) {
  const Port& port = loop.ports[instruction.port];
  const auto either_way = [&](int64_t stride) { return random() % 3 == 0 ? -stride : stride; };
  int64_t column_stride = port.column_step == Step::none ? 0 : 1;
  if (port.column_step == Step::strided) column_stride = port.field.exists() ? port.field.record_size : either_way(3);
  const int64_t row_length = (columns - 1) * std::abs(column_stride) + 1 + last_field(loop, instruction.port);
  const int64_t row_stride = port.moves_with_row ? either_way(row_length + static_cast<int64_t>(random() % 2)) : 0;
  if (instruction.opcode == Opcode::index) {
    return {.start = static_cast<int64_t>(random()) >> 28, .row_stride = row_stride, .column_stride = column_stride};
  }

  constexpr int64_t kMargin = 64;
  const int64_t size = elementSize(port.dtype);
  const int64_t reach = instruction.opcode == Opcode::gather ? kGatherReach : 0;
  const int64_t elements = (rows - 1) * std::abs(row_stride) + row_length + std::max<int64_t>(2 * reach - 1, 0);
  const int64_t before_start =
      reach - std::min<int64_t>((rows - 1) * row_stride, 0) - std::min<int64_t>((columns - 1) * column_stride, 0);
  const bool ends_at_guard = random() % 4 != 0;
  const std::span<std::byte> pages = pages_of_port(instruction.port);
  const size_t length = elements * size + kMargin;
  WEFT_CHECK(length <= pages.size(), "the test's grid is too large");
  memory = {.dtype = port.dtype, .bytes = ends_at_guard ? pages.last(length) : pages.first(length)};
  return {.start = reinterpret_cast<int64_t>(memory.bytes.data()) + (ends_at_guard ? kMargin : 0) + before_start * size,
          .row_stride = row_stride * size,
          .column_stride = column_stride * size};
}

bool are_close(ScalarType dtype, const std::byte* a, const std::byte* b, int ulps) {
  const int64_t size = elementSize(dtype);
  if (std::memcmp(a, b, size) == 0) return true;
  if (!isFloatingType(dtype)) return false;
  const auto x = kernels::read_element<double>(dtype, a);
  const auto y = kernels::read_element<double>(dtype, b);
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y);
  if (std::signbit(x) != std::signbit(y)) return false;
  const ScalarType bits = size == 8 ? kInt64 : kInt32;
  return size >= 4 &&
         std::abs(kernels::read_element<int64_t>(bits, a) - kernels::read_element<int64_t>(bits, b)) <= ulps;
}

testing::AssertionResult compare(const Loop& loop, const RunnableLoop& function, int64_t columns, const Trial& trial) {
  Random random(hash_value(loop) + columns);
  std::vector<PortArgument> arguments(loop.ports.size());
  std::vector<PortMemory> memories(loop.ports.size());
  for (const Instruction& instruction : loop.body) {
    if (instruction.port < 0) continue;
    arguments[instruction.port] = lay_out(loop, instruction, trial.rows, columns, random, memories[instruction.port]);
  }
  if (trial.overwrites_first_port >= 0) arguments[trial.overwrites_first_port] = arguments[0];
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Port& port = loop.ports[i];
    if (!port.field.exists()) continue;
    arguments[i] = arguments[port.field.record];
    arguments[i].start += port.field.index * elementSize(port.dtype);
  }

  // Holds each port's first contents, and after the interpreter has run, what it left.
  std::vector<Bytes> copies;
  for (const auto& [dtype, bytes] : memories) {
    for (size_t at = 0; at < bytes.size(); at += elementSize(dtype)) {
      const uint64_t element = random_element(dtype, trial.data, random);
      std::memcpy(&bytes[at], &element, elementSize(dtype));
    }
    copies.emplace_back(bytes.begin(), bytes.end());
  }
  interpret(loop, arguments.data(), trial.rows, columns);
  for (size_t port = 0; port < memories.size(); ++port) std::ranges::swap_ranges(memories[port].bytes, copies[port]);
  function(arguments.data(), trial.rows, columns);

  for (size_t port = 0; port < memories.size(); ++port) {
    const auto& [dtype, bytes] = memories[port];
    for (size_t at = 0; at < bytes.size(); at += elementSize(dtype)) {
      if (are_close(dtype, &bytes[at], &copies[port][at], trial.ulps)) continue;
      return testing::AssertionFailure() << "with " << columns << " columns, p" << port << " holds "
                                         << kernels::read_element<double>(dtype, &bytes[at]) << " for "
                                         << kernels::read_element<double>(dtype, &copies[port][at]) << " at byte " << at
                                         << "\n"
                                         << to_text(loop).substr(0, 2000);
    }
  }
  return testing::AssertionSuccess();
}

// Bochs 2.7, which runs these tests where the processor has no AVX-512, rounds ties away from zero.
bool host_misrounds_float16() {
#if defined(__x86_64__)
  float value = 2049;
  asm("vcvtps2ph $0, %0, %0; vcvtph2ps %0, %0" : "+x"(value));
  return value != 2048;
#else
  return false;
#endif
}

// Bochs 2.7 also doubles the displacement of a vpinsrb into one of AVX-512's extra registers.
bool host_misplaces_byte_inserts() {
#if defined(__x86_64__)
  const std::array<uint8_t, 4> bytes{0, 1, 2, 3};
  uint32_t lanes = 0;
  asm("vpinsrb $0, 1(%1), %%xmm17, %%xmm17; vmovd %%xmm17, %0" : "=r"(lanes) : "r"(bytes.data()) : "memory");
  return (lanes & 0xffU) != 1;
#else
  return false;
#endif
}

bool meets_misplaced_byte_insert(const Loop& loop, kernels::Isa isa) {
  if (isa != kernels::Isa::avx512 || !host_misplaces_byte_inserts()) return false;
  const std::string assembly = loop_assembly(loop, isa);
  for (int id = 16; id < 32; ++id) {
    if (assembly.find("vpinsrb xmm" + std::to_string(id)) != std::string::npos) return true;
  }
  return false;
}

bool rounds_to_float16(const Loop& loop) {
  return std::ranges::any_of(loop.body, [&](const Instruction& instruction) {
    if (instruction.opcode == Opcode::reduce) return loop.ports[instruction.port].dtype == kFloat16;
    return instruction.opcode == Opcode::compute && instruction.op == ScalarOp::cast && instruction.dtype == kFloat16;
  });
}

}  // namespace

testing::AssertionResult IsaTest::matches(const Loop& loop, const std::vector<int64_t>& widths, const Trial& trial) {
  if (rounds_to_float16(loop) && host_misrounds_float16()) return testing::AssertionSuccess();
  const RunnableLoop compiled(loop, GetParam());
  for (const int64_t columns : widths) {
    auto result = compare(loop, compiled, columns, trial);
    if (!result) return meets_misplaced_byte_insert(loop, GetParam()) ? testing::AssertionSuccess() : result;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult IsaTest::matches_fixed(Loop loop, const std::vector<int64_t>& widths, const Trial& trial) {
  for (const int64_t columns : widths) {
    loop.fixed_columns = columns;
    if (auto result = matches(loop, {columns}, trial); !result) return result;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult IsaTest::matches_at_all_widths(const Loop& loop, const Trial& trial) {
  std::vector<int64_t> widths(70);
  std::iota(widths.begin(), widths.end(), 1);
  if (auto result = matches(loop, widths, trial); !result) return result;
  return matches_fixed(loop, widths, trial);
}

}  // namespace weft::jit::x86
