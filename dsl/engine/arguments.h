#pragma once

#include <cstring>
#include <new>

#include "sinter/dsl/engine/key.h"
#include "sinter/dsl/shape/layout.h"

namespace sinter::detail {

/// The room that gathering some arguments takes.
struct Room {
  int tensors = 0;
  int descriptors = 0;  ///< For the tensors that have none of their own: Views and numbers.
  int words = 0;

  friend constexpr Room operator+(Room a, Room b) {
    return {a.tensors + b.tensors, a.descriptors + b.descriptors, a.words + b.words};
  }
};

class GatheredParts;

/// The arguments of one call, gathered into the caller's stack. The tensors go to the program. The words are
/// everything else that its graph depends on, so they choose the program.
struct Arguments {
  const sinter_tensor** tensors;
  sinter_tensor* descriptors;
  i64* words;
  int tensor_count = 0;
  int descriptor_count = 0;
  int word_count = 0;
  bool has_views = false;
  bool is_last_use = false;        ///< Of the expression that is being gathered.
  GatheredParts* parts = nullptr;  ///< For an expression that has named ones among its operands.

  /// The descriptor must outlast the call.
  void add_tensor(const sinter_tensor& tensor) { tensors[tensor_count++] = &tensor; }

  void add_view(const auto& view) {
    add_tensor(*new (descriptors + descriptor_count++) sinter_tensor(view.descriptor()));
    has_views = true;
  }

  /// As a tensor of rank 0, which leaves its first extent free to hold the value.
  template <Element T>
  void add_number(T value) {
    sinter_tensor& number = descriptors[descriptor_count++];
    number.data = number.shape;
    number.type = static_cast<int>(type_of<T>);
    number.rank = 0;
    write_key(value, number.shape);
    add_tensor(number);
  }

  template <class T>
  void add_words(const T& value) {
    write_key(value, words + word_count);
    word_count += kWordsFor<T>;
  }

  [[nodiscard]] bool has_words(std::span<const i64> expected) const {
    if (word_count != std::ssize(expected)) return false;
    for (int i = 0; i < word_count; ++i) {
      if (words[i] != expected[i]) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_number(int position) const {
    return tensors[position]->data == tensors[position]->shape;
  }
  [[nodiscard]] i64 integer(int position) const { return tensors[position]->shape[0]; }
  /// For the arguments of a jit function.
  [[nodiscard]] bool is_view(int position) const {
    const std::less<> less;
    return !less(tensors[position], descriptors) && less(tensors[position], descriptors + descriptor_count);
  }
};

}  // namespace sinter::detail
