// What a report needs to know of a plan that depends on the device it is for. Sizes have their typical values.
#pragma once

#include <memory>
#include <optional>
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

  // Sets the buffer's place and offset, and its bytes if they are only a block's.
  virtual void locate(jit::BufferId id, Buffer& buffer) const = 0;
  // With no buffers.
  virtual Memory memory() const = 0;
};

// Both arguments must outlive the result.
std::unique_ptr<Target> cpu_target(const jit::CompiledTrace& compiled, const jit::Workings& workings);
std::unique_ptr<Target> cuda_target(const jit::CompiledTrace& compiled);

}  // namespace weft::inspection
