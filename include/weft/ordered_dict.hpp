// A map that keeps its items in the order of insertion.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "weft/error.hpp"

namespace weft {

/// As with a vector, inserting or erasing invalidates references to the items.
template <class Key, class Value>
class OrderedDict {
 public:
  /// A key and its value. `*` and `->` reach the value.
  class Item {
   public:
    Item(Key key, Value value) : pair_(std::move(key), std::move(value)) {}

    const Key& key() const noexcept { return pair_.first; }
    Value& value() noexcept { return pair_.second; }
    const Value& value() const noexcept { return pair_.second; }
    const std::pair<Key, Value>& pair() const noexcept { return pair_; }
    Value& operator*() { return value(); }
    const Value& operator*() const { return value(); }
    Value* operator->() { return &value(); }
    const Value* operator->() const { return &value(); }

   private:
    std::pair<Key, Value> pair_;
  };
  using Iterator = typename std::vector<Item>::iterator;
  using ConstIterator = typename std::vector<Item>::const_iterator;

  /// `key_description` is what errors call a key: "Parameter", say.
  explicit OrderedDict(std::string key_description = "Key") : key_description_(std::move(key_description)) {}
  OrderedDict(std::initializer_list<Item> items) : OrderedDict() {
    for (const Item& item : items) insert(item.key(), item.value());
  }

  const std::string& key_description() const noexcept { return key_description_; }
  size_t size() const noexcept { return items_.size(); }
  bool is_empty() const noexcept { return items_.empty(); }
  bool contains(const Key& key) const noexcept { return positions_.contains(key); }

  /// Null if the key is absent.
  Value* find(const Key& key) noexcept { return contains(key) ? &(*this)[key] : nullptr; }
  const Value* find(const Key& key) const noexcept { return contains(key) ? &(*this)[key] : nullptr; }

  /// `end()` if the key is absent.
  Iterator find_item(const Key& key) { return contains(key) ? begin() + position_of(key) : end(); }

  /// These throw if there is no such item.
  Value& operator[](const Key& key) { return *items_[position_of(key)]; }
  const Value& operator[](const Key& key) const { return *items_[position_of(key)]; }
  Item& operator[](size_t position) { return items_[checked(position)]; }
  const Item& operator[](size_t position) const { return items_[checked(position)]; }
  Item& front() { return items_[checked(0)]; }
  const Item& front() const { return items_[checked(0)]; }
  Item& back() { return items_[checked(size() - 1)]; }
  const Item& back() const { return items_[checked(size() - 1)]; }

  Iterator begin() { return items_.begin(); }
  Iterator end() { return items_.end(); }
  ConstIterator begin() const { return items_.begin(); }
  ConstIterator end() const { return items_.end(); }
  const std::vector<Item>& items() const noexcept { return items_; }
  std::vector<Key> keys() const {
    return collect<Key>([](const Item& item) { return item.key(); });
  }
  std::vector<Value> values() const {
    return collect<Value>([](const Item& item) { return item.value(); });
  }
  std::vector<std::pair<Key, Value>> pairs() const {
    return collect<std::pair<Key, Value>>([](const Item& item) { return item.pair(); });
  }

  /// Throws if the key is present.
  Value& insert(Key key, Value value) {
    WEFT_CHECK(!contains(key), key_description_, " '", key, "' is already defined");
    Item& item = items_.emplace_back(std::move(key), std::move(value));
    positions_.emplace(item.key(), size() - 1);
    return item.value();
  }

  /// Inserts every item of `other`.
  void update(const OrderedDict& other) {
    for (const Item& item : other) insert(item.key(), item.value());
  }

  /// Throws if the key is absent.
  void erase(const Key& key) {
    const size_t position = position_of(key);
    positions_.erase(key);
    items_.erase(items_.begin() + position);
    for (size_t later = position; later < size(); ++later) positions_[items_[later].key()] = later;
  }

  void clear() {
    positions_.clear();
    items_.clear();
  }

  void reserve(size_t capacity) {
    positions_.reserve(capacity);
    items_.reserve(capacity);
  }

 private:
  size_t position_of(const Key& key) const {
    const auto found = positions_.find(key);
    WEFT_CHECK(found != positions_.end(), key_description_, " '", key, "' is not defined");
    return found->second;
  }

  size_t checked(size_t position) const {
    WEFT_CHECK(!is_empty(), "OrderedDict: there are no items");
    WEFT_CHECK(position < size(), "OrderedDict: index ", position, " is out of range for ", size(), " items");
    return position;
  }

  template <class Part, class Select>
  std::vector<Part> collect(Select select) const {
    std::vector<Part> parts;
    parts.reserve(size());
    for (const Item& item : items_) parts.push_back(select(item));
    return parts;
  }

  std::vector<Item> items_;
  std::unordered_map<Key, size_t> positions_;
  std::string key_description_;
};

}  // namespace weft
