// The parts of a report that differ between the CPU and CUDA. Symbolic sizes are taken at their size hints.
#pragma once

#include <memory>
#include <string>

#include "inspect/dump/report.hpp"
#include "jit/compiler.hpp"

namespace weft::inspection {

class Target {
 public:
  virtual ~Target() = default;

  virtual std::string name() const = 0;
  virtual int threads(int32_t launch) const = 0;

  // Kernels whose listings are the same have the same key. It is empty if there is no listing.
  virtual std::string listing_key(jit::KernelId kernel) const = 0;
  virtual Listing listing(jit::KernelId kernel) const = 0;

  // Sets a temporary's place and offset. For a scratch buffer it also sets the bytes, to those of one block of rows.
  virtual void locate(jit::BufferId id, Buffer& buffer) const = 0;
  // The totals alone: `buffers` is left empty.
  virtual Memory memory() const = 0;
};

// Both arguments must outlive the result.
std::unique_ptr<Target> cpu_target(const jit::CompiledTrace& compiled, const jit::Intermediates& intermediates);
std::unique_ptr<Target> cuda_target(const jit::CompiledTrace& compiled);

}  // namespace weft::inspection
