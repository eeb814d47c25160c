// Random streams of a program's own.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

namespace weft {

class Tensor;

/// A random op that is given a generator draws from its stream, and leaves the process's stream alone. Copies share one
/// stream. Any generator serves any device.
class Generator {
 public:
  static constexpr uint64_t kDefaultSeed = 67280421310721;

  /// An undefined one, which stands for the process's stream.
  Generator() = default;
  explicit Generator(uint64_t seed);

  bool defined() const { return stream_ != nullptr; }
  /// The rest throw unless it is defined.
  void set_current_seed(uint64_t seed) const;
  uint64_t current_seed() const;
  /// Seeds it from the system's entropy, and returns that seed.
  uint64_t seed() const;
  /// Bytes on the CPU.
  Tensor get_state() const;
  void set_state(const Tensor& state) const;
  /// An independent copy, at the same position.
  Generator clone() const;

  /// For weft's own use. `next_key` advances the stream, and returns the key of one op's draws.
  uint64_t next_key() const;
  uint64_t position() const { return stream().position; }
  void set_position(uint64_t position) const { stream().position = position; }

 private:
  struct Stream {
    std::atomic<uint64_t> seed;
    std::atomic<uint64_t> position;
  };

  Stream& stream() const;

  std::shared_ptr<Stream> stream_;
};

/// The process's stream, which `manual_seed` seeds.
const Generator& default_generator();

namespace detail {

/// While it lives, this thread's random ops draw from `generator`, if that is defined. It borrows the generator.
class GeneratorScope {
 public:
  explicit GeneratorScope(const std::optional<Generator>& generator);
  GeneratorScope(const GeneratorScope&) = delete;
  GeneratorScope& operator=(const GeneratorScope&) = delete;
  ~GeneratorScope();

 private:
  const Generator* previous_;
};

}  // namespace detail
}  // namespace weft
