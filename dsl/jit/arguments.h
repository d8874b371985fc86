#pragma once

#include <cstring>
#include <new>

#include "sinter/dsl/typed/view.h"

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

template <class T>
inline constexpr int kWordsFor = (sizeof(T) + sizeof(i64) - 1) / sizeof(i64);

/// The arguments of one call, gathered into the caller's stack. The tensors go to the program. The words are
/// everything else that its graph depends on, so they choose the program.
struct Arguments {
  const sinter_tensor** tensors;
  sinter_tensor* descriptors;
  i64* words;
  int tensor_count = 0;
  int word_count = 0;
  bool has_views = false;

  /// The descriptor must outlast the call.
  void add_tensor(const sinter_tensor& tensor) { tensors[tensor_count++] = &tensor; }

  template <class T, i64... E>
  void add_view(const View<T, E...>& view) {
    add_tensor(*new (descriptors++) sinter_tensor(view.descriptor()));
    has_views = true;
  }

  /// As a tensor of rank 0, which leaves its shape free to hold the value.
  template <Element T>
  void add_number(T value) {
    descriptors->data = descriptors->shape;
    descriptors->type = static_cast<int>(type_of<T>);
    descriptors->rank = 0;
    std::memcpy(descriptors->shape, &value, sizeof value);
    add_tensor(*descriptors++);
  }

  template <class T>
  void add_words(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>,
                  "sinter: an argument holds something that is neither a tensor nor plain data");
    words[word_count + kWordsFor<T> - 1] = 0;
    std::memcpy(words + word_count, &value, sizeof value);
    word_count += kWordsFor<T>;
  }

  [[nodiscard]] bool has_words(std::span<const i64> expected) const {
    if (word_count != std::ssize(expected)) return false;
    for (int i = 0; i < word_count; ++i) {
      if (words[i] != expected[i]) return false;
    }
    return true;
  }
};

}  // namespace sinter::detail
