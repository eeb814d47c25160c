#include "nn/serialize/unpickler.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>

namespace weft::serialize {
namespace {

using Kind = PickleNode::Kind;

// The stack machine of Python's pickle module.
class Unpickler {
 public:
  Unpickler(Source& source, std::deque<PickleNode>& nodes) : source_(source), nodes_(nodes) {}

  const PickleNode& run() {
    for (auto code = number<uint8_t>(); code != opcode::kStop; code = number<uint8_t>()) {
      if (!push_leaf(code) && !build_container(code)) step(code);
    }
    return top();
  }

 private:
  void check(bool holds, const char* problem) const {
    WEFT_CHECK(holds, source_.name(), ": the pickle is damaged: ", problem);
  }

  std::string text(uint64_t length) { return std::string(as_text(source_.read(length, "a value of the pickle"))); }

  template <class T>
  T number() {
    T value{};
    std::memcpy(&value, text(sizeof value).data(), sizeof value);
    return value;
  }

  std::string line() {
    std::string name;
    for (char next = number<char>(); next != '\n'; next = number<char>())
      check((name += next).size() <= kLongestName, "a name is too long");
    return name;
  }

  int64_t long_integer() {
    std::string bytes = text(number<uint8_t>());
    WEFT_CHECK(bytes.size() <= sizeof(int64_t), source_.name(),
               ": the pickle has an integer that is too large for int64");
    bytes.resize(sizeof(int64_t), !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0 ? '\xff' : '\0');
    int64_t value = 0;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  void push(PickleNode node) {
    // A byte can make a node of over a hundred. This many is a checkpoint of some 300,000 tensors.
    constexpr size_t kMostNodes = size_t{1} << 23;
    WEFT_CHECK(nodes_.size() < kMostNodes, source_.name(), ": the pickle has more than ", kMostNodes, " objects");
    stack_.push_back(&nodes_.emplace_back(std::move(node)));
  }

  PickleNode& top() const {
    check(stack_.size() > (marks_.empty() ? 0 : marks_.back()), "a value is missing");
    return *stack_.back();
  }

  const PickleNode& pop() {
    const PickleNode& node = top();
    stack_.pop_back();
    return node;
  }

  std::vector<const PickleNode*> pop_last(size_t count) {
    std::vector<const PickleNode*> items(count);
    for (size_t i = count; i-- > 0;) items[i] = &pop();
    return items;
  }

  std::vector<const PickleNode*> pop_to_mark() {
    check(!marks_.empty(), "a mark is missing");
    std::vector<const PickleNode*> items = pop_last(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void extend(Kind kind, const std::vector<const PickleNode*>& items) {
    PickleNode& container = top();
    check(container.kind == kind || container.kind == Kind::call, "items are added to what is no container");
    check(kind != Kind::dict || items.size() % 2 == 0, "a key has no value");
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  optional<IValue> leaf(uint8_t code) {
    switch (code) {
      case opcode::kNone: return IValue();
      case opcode::kNewTrue: return IValue(true);
      case opcode::kNewFalse: return IValue(false);
      case opcode::kBinInt: return IValue(number<int32_t>());
      case opcode::kBinInt1: return IValue(number<uint8_t>());
      case opcode::kBinInt2: return IValue(number<uint16_t>());
      case opcode::kLong1: return IValue(long_integer());
      case opcode::kBinFloat: return IValue(std::bit_cast<double>(__builtin_bswap64(number<uint64_t>())));
      case opcode::kBinUnicode:
      case opcode::kBinString:
      case opcode::kBinBytes: return IValue(text(number<uint32_t>()));
      case opcode::kShortBinUnicode:
      case opcode::kShortBinString:
      case opcode::kShortBinBytes: return IValue(text(number<uint8_t>()));
      default: return nullopt;
    }
  }

  bool push_leaf(uint8_t code) {
    optional<IValue> value = leaf(code);
    if (value) push({.value = *value});
    return value.has_value();
  }

  bool build_container(uint8_t code) {
    switch (code) {
      case opcode::kEmptyTuple: push({.kind = Kind::tuple}); break;
      case opcode::kEmptyList: push({.kind = Kind::list}); break;
      case opcode::kEmptyDict: push({.kind = Kind::dict}); break;
      case opcode::kTuple: push({.kind = Kind::tuple, .items = pop_to_mark()}); break;
      case opcode::kTuple1:
      case opcode::kTuple2:
      case opcode::kTuple3: push({.kind = Kind::tuple, .items = pop_last(code - opcode::kTuple1 + 1)}); break;
      case opcode::kAppend: extend(Kind::list, pop_last(1)); break;
      case opcode::kAppends: extend(Kind::list, pop_to_mark()); break;
      case opcode::kSetItem: extend(Kind::dict, pop_last(2)); break;
      case opcode::kSetItems: extend(Kind::dict, pop_to_mark()); break;
      default: return false;
    }
    return true;
  }

  void recall(uint64_t index) {
    check(memo_.contains(index), "it recalls a value that it never stored");
    stack_.push_back(memo_.at(index));
  }

  void step(uint8_t code) {
    switch (code) {
      case opcode::kProto: number<uint8_t>(); break;
      case opcode::kFrame: number<uint64_t>(); break;
      case opcode::kMark: marks_.push_back(stack_.size()); break;
      case opcode::kBinPut: memo_[number<uint8_t>()] = &top(); break;
      case opcode::kLongBinPut: memo_[number<uint32_t>()] = &top(); break;
      case opcode::kMemoize: memo_.insert_or_assign(memo_.size(), &top()); break;
      case opcode::kBinGet: recall(number<uint8_t>()); break;
      case opcode::kLongBinGet: recall(number<uint32_t>()); break;
      case opcode::kBinPersId: push({.kind = Kind::persistent_id, .items = pop_last(1)}); break;
      case opcode::kGlobal: {
        const std::string module = line();
        return push({.kind = Kind::global, .value = module + '.' + line()});
      }
      case opcode::kStackGlobal: {
        const auto parts = pop_last(2);
        return push(
            {.kind = Kind::global, .value = str(parts[0]->value, '.', parts[1]->value).substr(0, kLongestName)});
      }
      case opcode::kReduce:
      case opcode::kNewObj: {
        const auto parts = pop_last(2);
        // The older form gives a module's class as an id.
        WEFT_CHECK(parts[0]->kind != Kind::persistent_id, source_.name(),
                   ": the pickle holds a whole model; save its state_dict()");
        check(parts[0]->kind == Kind::global && parts[1]->kind == Kind::tuple, "it calls what has no name");
        return push({.kind = Kind::call, .value = parts[0]->value, .arguments = parts[1]});
      }
      case opcode::kBuild: {
        const PickleNode& state = pop();
        top().state = &state;
        break;
      }
      default:
        fail(source_.name(), ": the pickle has the opcode ", int{code}, ", which no tensor or plain container needs");
    }
  }

  static constexpr size_t kLongestName = 256;

  Source& source_;
  std::deque<PickleNode>& nodes_;
  std::vector<PickleNode*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, PickleNode*> memo_;
};

}  // namespace

Pickle::Pickle(Source& source) : root_(&Unpickler(source, nodes_).run()) {}

}  // namespace weft::serialize
