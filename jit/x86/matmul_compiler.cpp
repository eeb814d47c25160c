#include "jit/x86/matmul_compiler.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "jit/x86/assembly.hpp"
#include "jit/x86/tile_emitter.hpp"
#include "kernels/matmul_blocked.hpp"
#include "weft/error.hpp"

namespace weft::jit::x86 {
namespace {

using kernels::Isa;
using kernels::TileFunction;
using kernels::TileShape;

// Compiles each shape when it is first used. Finding it again takes no lock.
class CompiledTiles final : public kernels::TileSet {
 public:
  CompiledTiles(ScalarType dtype, Isa isa)
      : dtype_(dtype),
        isa_(isa),
        geometry_(tile_geometry(dtype, isa)),
        functions_(kShapesPerWidth * kernels::kMaxTileVectors * geometry_.lanes) {}

  kernels::TileGeometry geometry() const override { return geometry_; }

  TileFunction function(const TileShape& shape) const override {
    const TileFunction known = slot(shape).load(std::memory_order_acquire);
    return known != nullptr ? known : compile(shape);
  }

 private:
  static constexpr size_t kAAccesses = 3, kBAccesses = 4;
  static constexpr size_t kShapesPerWidth = kernels::kMaxTileRows * kAAccesses * kBAccesses;

  std::atomic<TileFunction>& slot(const TileShape& shape) const {
    size_t index = shape.columns - 1;
    index = index * kernels::kMaxTileRows + (shape.rows - 1);
    index = index * kAAccesses + static_cast<size_t>(shape.a_access);
    return functions_[index * kBAccesses + static_cast<size_t>(shape.b_access)];
  }

  [[gnu::noinline]] TileFunction compile(const TileShape& shape) const {
    const std::scoped_lock lock(mutex_);
    std::atomic<TileFunction>& function = slot(shape);
    if (function.load() == nullptr) {
      code_.push_back(assemble([&](asmjit::x86::Assembler& assembler) { emit_tile(assembler, dtype_, isa_, shape); }));
      function.store(entry_point<TileFunction>(code_.back()));
    }
    return function.load();
  }

  ScalarType dtype_;
  Isa isa_;
  kernels::TileGeometry geometry_;
  mutable std::vector<std::atomic<TileFunction>> functions_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const void>> code_;
};

// Never destroyed, since static tensors may be computed during exit.
template <ScalarType kDtype, Isa kIsa>
const kernels::Multiplier& instance() {
  static const kernels::Multiplier* const multiplier =
      make_blocked_multiplier(kDtype == kBFloat16 ? kFloat32 : kDtype, compiled_tiles(kDtype, kIsa),
                              kernels::host_cache_sizes())
          .release();
  return *multiplier;
}

}  // namespace

std::unique_ptr<const kernels::TileSet> compiled_tiles(ScalarType dtype, Isa isa) {
  return std::make_unique<CompiledTiles>(dtype, isa);
}

const kernels::Multiplier& multiplier(ScalarType dtype, Isa isa) {
  WEFT_CHECK(isa != Isa::portable, "matmul: register tiles need AVX2 or AVX-512");
  if (dtype == kBFloat16 && isa == Isa::avx512) return instance<kBFloat16, Isa::avx512>();
  if (dtype == kFloat32) {
    return isa == Isa::avx2 ? instance<kFloat32, Isa::avx2>() : instance<kFloat32, Isa::avx512>();
  }
  WEFT_CHECK(dtype == kFloat64, "matmul: no register tile for ", dtype_name(dtype));
  return isa == Isa::avx2 ? instance<kFloat64, Isa::avx2>() : instance<kFloat64, Isa::avx512>();
}

std::string tile_assembly(ScalarType dtype, Isa isa) {
  const kernels::Multiplier& owner = multiplier(dtype, isa);
  const TileShape shape{.rows = static_cast<int>(owner.tile_rows()),
                        .columns = static_cast<int>(owner.tile_columns()),
                        .a_access = kernels::AAccess::row_major};
  return list_assembly([&](asmjit::x86::Assembler& assembler) { emit_tile(assembler, dtype, isa, shape); });
}

}  // namespace weft::jit::x86
