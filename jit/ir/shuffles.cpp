#include "jit/ir/shuffles.hpp"

#include <algorithm>
#include <array>

namespace weft::jit {
namespace {

constexpr int kWordBytes = 4;
constexpr int kWordsPerPart = kPartBytes / kWordBytes;

// One word of a value's part.
struct Source {
  int32_t value = 0;
  int word = 0;
};

// Where each word of a new value comes from.
using Sources = std::array<Source, kWordsPerPart>;

// One shuffle does it if each half draws on a single value.
ShuffleNetwork::Step step_for(const Sources& sources) {
  int selector = 0;
  for (int i = 0; i < kWordsPerPart; ++i) selector |= sources[i].word << (2 * i);
  return {.low = sources[0].value, .high = sources[2].value, .selector = static_cast<uint8_t>(selector)};
}

// Each half of a shuffle's result reads one value. If an output's half needs words of two values, an earlier shuffle
// merges them into one. A merge has room for two such pairs, so outputs share merges where they can.
void connect(int32_t input_count, std::vector<Sources> outputs, ShuffleNetwork& network) {
  struct Merge {
    Sources sources;
    bool is_full = false;
  };
  std::vector<Merge> merges;
  const auto bring_together = [&](Source& a, Source& b) {
    if (a.value == b.value) return;
    auto merge = std::ranges::find_if(merges, [&](const Merge& other) {
      return !other.is_full && other.sources[0].value == a.value && other.sources[2].value == b.value;
    });
    const int slot = merge == merges.end() ? 0 : 1;
    if (slot == 0) {
      merge = merges.insert(merge, {.sources = {a, a, b, b}});
    } else {
      *merge = {.sources = {merge->sources[0], a, merge->sources[2], b}, .is_full = true};
    }
    a = {.value = input_count + static_cast<int32_t>(merge - merges.begin()), .word = slot};
    b = {.value = a.value, .word = 2 + slot};
  };
  for (Sources& sources : outputs) {
    bring_together(sources[0], sources[1]);
    bring_together(sources[2], sources[3]);
  }

  for (const Merge& merge : merges) network.steps.push_back(step_for(merge.sources));
  for (const Sources& sources : outputs) {
    network.outputs.push_back(input_count + static_cast<int32_t>(network.steps.size()));
    network.steps.push_back(step_for(sources));
  }
}

}  // namespace

ShuffleNetwork plan_record_load(int element_bytes, int record_size, std::span<const int> fields) {
  const auto offset_of = [&](int field, int byte) {
    const int element = (byte / element_bytes * record_size) + field - fields.front();
    return (element * element_bytes) + (byte % element_bytes);
  };
  const int last_offset = offset_of(fields.back(), kPartBytes - 1) + 1 - kPartBytes;

  ShuffleNetwork network;
  std::vector<Sources> outputs(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    for (int word = 0; word < kWordsPerPart; ++word) {
      const int offset = offset_of(fields[i], word * kWordBytes);
      const int part_offset = std::min(offset / kPartBytes * kPartBytes, last_offset);
      auto part = std::ranges::find(network.offsets, part_offset);
      if (part == network.offsets.end()) part = network.offsets.insert(part, part_offset);
      outputs[i][word] = {.value = static_cast<int32_t>(part - network.offsets.begin()),
                          .word = (offset - part_offset) / kWordBytes};
    }
  }
  connect(static_cast<int32_t>(network.offsets.size()), std::move(outputs), network);
  return network;
}

ShuffleNetwork plan_record_store(int element_bytes, int record_size) {
  const int words_per_element = element_bytes / kWordBytes;
  ShuffleNetwork network;
  std::vector<Sources> outputs(record_size);
  for (int part = 0; part < record_size; ++part) {
    network.offsets.push_back(part * kPartBytes);
    for (int word = 0; word < kWordsPerPart; ++word) {
      const int element = ((part * kWordsPerPart) + word) / words_per_element;
      outputs[part][word] = {.value = element % record_size,
                             .word = (element / record_size * words_per_element) + (word % words_per_element)};
    }
  }
  connect(record_size, std::move(outputs), network);
  return network;
}

}  // namespace weft::jit
