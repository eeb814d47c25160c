// libtorch's containers, which an `IValue` may hold.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "weft/ordered_dict.hpp"

namespace weft {

/// A shared handle on a map that keeps the order of insertion. An item has `key()` and `value()`.
template <class Key, class Value>
class Dict {
 public:
  Dict() : items_(std::make_shared<Items>()) {}

  size_t size() const { return items_->size(); }
  bool empty() const { return items_->is_empty(); }
  bool contains(const Key& key) const { return items_->contains(key); }
  auto begin() const { return items_->begin(); }
  auto end() const { return items_->end(); }
  auto find(const Key& key) const { return items_->find_item(key); }
  /// Throws if the key is absent.
  const Value& at(const Key& key) const { return (*items_)[key]; }

  /// Each returns the item, and whether it is new. `insert` keeps a value that is there.
  auto insert(const Key& key, Value value) const {
    const bool is_new = !contains(key);
    if (is_new) items_->insert(key, std::move(value));
    return std::pair(find(key), is_new);
  }
  auto insert_or_assign(const Key& key, const Value& value) const {
    const auto result = insert(key, value);
    result.first->value() = value;
    return result;
  }
  /// Returns how many items it removed.
  size_t erase(const Key& key) const {
    if (!contains(key)) return 0;
    items_->erase(key);
    return 1;
  }
  void clear() const { items_->clear(); }

  /// One that shares nothing with this.
  Dict copy() const {
    Dict other;
    *other.items_ = *items_;
    return other;
  }

 private:
  using Items = OrderedDict<Key, Value>;

  std::shared_ptr<Items> items_;
};

/// A shared handle on a vector.
template <class T>
class List {
 public:
  using value_type = T;

  List() : List(std::vector<T>()) {}
  List(std::initializer_list<T> elements) : List(std::vector<T>(elements)) {}
  explicit List(std::vector<T> elements) : elements_(std::make_shared<std::vector<T>>(std::move(elements))) {}

  size_t size() const { return elements_->size(); }
  bool empty() const { return elements_->empty(); }
  auto begin() const { return elements_->begin(); }
  auto end() const { return elements_->end(); }
  /// These throw if there is no such element.
  T& operator[](size_t position) const { return elements_->at(position); }
  T get(size_t position) const { return (*this)[position]; }
  void set(size_t position, T element) const { (*this)[position] = std::move(element); }
  void push_back(T element) const { elements_->push_back(std::move(element)); }
  const T* data() const { return elements_->data(); }
  const std::vector<T>& vec() const { return *elements_; }

 private:
  std::shared_ptr<std::vector<T>> elements_;
};

}  // namespace weft
