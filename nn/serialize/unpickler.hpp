// Reads a Python pickle into a tree that only describes its objects. Nothing is imported or called.
#pragma once

#include <deque>

#include "nn/serialize/files.hpp"

namespace weft::serialize {

struct PickleNode {
  enum class Kind : uint8_t {
    leaf,  // None, a number or a string, in `value`.
    tuple,
    list,
    dict,    // Its items are keys and values in turn.
    global,  // `value` is a name, such as "collections.OrderedDict".
    call,    // Of the global in `value`, on `arguments`. It may have been given the items of a dict, and a `state`.
    persistent_id,  // Its one item is the id.
  };

  Kind kind = Kind::leaf;
  IValue value{};
  std::vector<const PickleNode*> items{};
  const PickleNode* arguments = nullptr;
  const PickleNode* state = nullptr;
};

// The nodes may refer to each other in any way, cycles included.
class Pickle {
 public:
  // Reads up to the pickle's end. It takes the binary protocols, 2 to 5.
  explicit Pickle(Source& source);

  const PickleNode& root() const { return *root_; }
  const std::deque<PickleNode>& nodes() const { return nodes_; }

 private:
  std::deque<PickleNode> nodes_;
  const PickleNode* root_ = nullptr;
};

// The opcodes, under the names that Python's pickletools gives them.
namespace opcode {
// clang-format off
constexpr uint8_t kProto = 0x80, kFrame = 0x95, kStop = '.', kMark = '(';
constexpr uint8_t kNone = 'N', kNewTrue = 0x88, kNewFalse = 0x89, kBinFloat = 'G';
constexpr uint8_t kBinInt = 'J', kBinInt1 = 'K', kBinInt2 = 'M', kLong1 = 0x8a;
constexpr uint8_t kBinUnicode = 'X', kShortBinUnicode = 0x8c, kBinString = 'T', kShortBinString = 'U';
constexpr uint8_t kBinBytes = 'B', kShortBinBytes = 'C';
constexpr uint8_t kEmptyTuple = ')', kTuple = 't', kTuple1 = 0x85, kTuple2 = 0x86, kTuple3 = 0x87;
constexpr uint8_t kEmptyList = ']', kAppend = 'a', kAppends = 'e', kEmptyDict = '}', kSetItem = 's', kSetItems = 'u';
constexpr uint8_t kBinPut = 'q', kLongBinPut = 'r', kMemoize = 0x94, kBinGet = 'h', kLongBinGet = 'j';
constexpr uint8_t kGlobal = 'c', kStackGlobal = 0x93, kReduce = 'R', kNewObj = 0x81, kBuild = 'b', kBinPersId = 'Q';
// clang-format on
}  // namespace opcode

}  // namespace weft::serialize
