// A library kernel whose result is its first operand, the base, with a part changed, as in XLA's scatter and
// dynamic-update-slice. Where it can, the scheduler gives the base and the result one buffer (alias_updates() in
// passes.hpp), and the kernel then costs only the part.
#pragma once

#include "jit/schedule/library_kernel.hpp"
#include "kernels/routines.hpp"

namespace weft::jit {

// Its operands are the base, which is row-major, and then arrays in the shape of the part, with any strides. Its
// extents are 1, and then that shape.
class UpdateKernel : public LibraryKernel {
 public:
  UpdateKernel(trace::ValueType base, Shape part) : base_(std::move(base)), part_(std::move(part)) {}

  bool takes_strides() const final { return true; }
  FusionBlocker blocker() const final { return FusionBlocker::is_scatter; }
  bool runs_alone() const final { return true; }
  Shape sizes() const final { return base_.shape; }
  void tile(Kernel& kernel) const final;
  void run(const KernelBlock& block) const final;
  void run_if_empty(const KernelBlock& block) const final;

  Size base_bytes() const { return trace::numel(base_.shape) * elementSize(base_.dtype); }
  Size part_bytes() const { return trace::numel(part_) * elementSize(base_.dtype); }

 protected:
  const trace::ValueType& base() const { return base_; }

  // Changes the part of the result, which holds the base. If the block has a journal, it first saves the part there.
  virtual void update(const KernelBlock& block) const = 0;

 private:
  trace::ValueType base_;
  Shape part_;
};

// Its other operands are the values, and their index along `dim`.
class ScatterKernel final : public UpdateKernel {
 public:
  ScatterKernel(trace::ValueType base, Shape values, int dim, kernels::Combiner combiner)
      : UpdateKernel(std::move(base), std::move(values)), dim_(dim), combiner_(combiner) {}

  std::string name() const override { return str("scatter_", name_of(combiner_)); }
  int64_t flops_per_point() const override {
    return combiner_ != kernels::Combiner::replace && isFloatingType(base().dtype) ? 1 : 0;
  }

 private:
  void update(const KernelBlock& block) const override;

  int dim_;
  kernels::Combiner combiner_;
};

// Null unless `callee` is one.
inline const UpdateKernel* as_update(const trace::Callee* callee) { return dynamic_cast<const UpdateKernel*>(callee); }

}  // namespace weft::jit
