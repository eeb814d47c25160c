// Keeps the packed form of a matmul's weight from one plan to the next. With a few dozen rows, packing takes as long as
// multiplying, and inference or a frozen layer would repeat it on every call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/schedule/schedule.hpp"
#include "kernels/matmul.hpp"

namespace weft::jit {

// Which elements of a buffer are packed, and by what. The offset and the strides are in elements.
struct Packing {
  const kernels::Multiplier* multiplier = nullptr;
  int64_t element_bytes = 0;
  int64_t offset = 0;
  int64_t k = 0, n = 0;
  int64_t row_stride = 0, column_stride = 0;

  bool operator==(const Packing&) const = default;
};

// An input of a plan that a matmul would rather read packed.
struct Weight {
  int32_t input = 0;
  Packing packing;
  SmallVector<Shift, 1> shifts;  // A run adds these to the offset.

  bool operator==(const Weight&) const = default;
  Packing packing_at(std::span<const uint64_t> scalars) const;
};

// The b of a matmul, or the source of a pack, if keeping it packed would pay.
std::optional<Weight> weight_of(const Schedule& schedule, const Kernel& kernel);

// The packed forms of one value, whose elements must not change while this lives. Those of all values share one bound
// on their bytes. Safe to use from many threads.
class PackedForms {
 public:
  PackedForms() = default;
  PackedForms(const PackedForms&) = delete;
  PackedForms& operator=(const PackedForms&) = delete;
  ~PackedForms();

  // Counts a read of the value, which is at `elements`. Null until a few reads have shown that it lasts, and null if
  // there is no room.
  std::shared_ptr<std::byte> read(const Packing& packing, std::byte* elements, int threads);

  // Drops the packed forms of every value. Returns whether there were any.
  static bool release_all();

 private:
  struct Form {
    Packing packing;
    std::shared_ptr<std::byte> packed{};
    int reads = 0;           // Since `first_read`, while it has not been packed.
    int64_t first_read = 0;  // These two count the reads of all values.
    int64_t last_read = 0;

    int64_t bytes() const { return packing.multiplier->packed_bytes(packing.k, packing.n); }
  };

  // These need the lock that all values share.
  Form& form_for(const Packing& packing);
  void release_unread_since(int64_t read);
  static bool make_room_for(const Form& form);

  std::vector<Form> forms_;
};

}  // namespace weft::jit
