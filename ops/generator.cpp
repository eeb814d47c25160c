// A stream of keys is the SplitMix64 sequence of Steele, Lea and Flood.
#include "weft/generator.hpp"

#include <array>
#include <random>

#include "ops/random.hpp"
#include "weft/ops/creation.hpp"
#include "weft/random_state.hpp"

namespace weft {
namespace {

using StateWords = std::array<uint64_t, 2>;  // The seed and the position.

uint64_t entropy() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>()(source);
}

}  // namespace

Generator::Generator(uint64_t seed) : stream_(std::make_shared<Stream>()) { set_current_seed(seed); }

Generator::Stream& Generator::stream() const {
  WEFT_CHECK(defined(), "Generator: it is undefined");
  return *stream_;
}

void Generator::set_current_seed(uint64_t seed) const {
  stream().seed = seed;
  stream().position = runtime::mixed_bits(seed);
}

uint64_t Generator::current_seed() const { return stream().seed; }

uint64_t Generator::seed() const {
  const uint64_t drawn = entropy();
  set_current_seed(drawn);
  return drawn;
}

Tensor Generator::get_state() const {
  const StateWords words{stream().seed, stream().position};
  return from_bytes(std::as_bytes(std::span(words)), int64_t{sizeof words}, TensorOptions(kUInt8).device(kCPU));
}

void Generator::set_state(const Tensor& state) const {
  StateWords words{};
  WEFT_CHECK(state.dtype() == kUInt8 && state.nbytes() == sizeof words, "set_state: a state is ", sizeof words,
             " bytes from get_state(), but got ", dtype_name(state.dtype()), state.sizes());
  state.copy_to(std::as_writable_bytes(std::span(words)));
  stream().seed = words[0];
  stream().position = words[1];
}

Generator Generator::clone() const {
  Generator copy(current_seed());
  copy.set_position(position());
  return copy;
}

uint64_t Generator::next_key() const { return runtime::mixed_bits(stream().position += runtime::kKeyIncrement); }

// Until a seed is set, each run has its own, so that repeated trials are independent.
const Generator& default_generator() {
  // Never destroyed, since a static object's destructor may draw.
  static const auto* const generator = new Generator(entropy());
  return *generator;
}

void manual_seed(uint64_t seed) { default_generator().set_current_seed(seed); }

RandomState get_rng_state() { return {.position = default_generator().position()}; }
void set_rng_state(RandomState state) { default_generator().set_position(state.position); }

}  // namespace weft
