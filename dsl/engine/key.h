// Plain data as words that can be compared, whatever is in the bytes that hold no value.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "sinter/dsl/shape/tensor_type.h"

namespace sinter::detail {

template <class T>
inline constexpr int kWordsFor = (sizeof(T) + sizeof(i64) - 1) / sizeof(i64);
template <class T>
inline constexpr int kWordsFor<std::optional<T>> = 1 + kWordsFor<T>;

template <class T>
using BytesOf = std::array<unsigned char, sizeof(T)>;

/// Padding that goes through `bit_cast` is indeterminate, and so is no constant.
template <class T, std::size_t K>
concept IsValueByte =
    requires { typename std::bool_constant<std::bit_cast<BytesOf<T>>(std::bit_cast<T>(BytesOf<T>{}))[K] == 0>; };

/// `bytes` are those of a `T`, and are aligned for it.
template <class T>
void clear_padding(BytesOf<T>& bytes) {
#if __has_builtin(__builtin_clear_padding)
  __builtin_clear_padding(reinterpret_cast<T*>(bytes.data()));
#else
  // The test says no to every byte of a type that holds a pointer or a union.
  if constexpr (!std::has_unique_object_representations_v<T> && IsValueByte<T, 0>) {
    constexpr auto kIsValue = []<std::size_t... K>(std::index_sequence<K...>) {
      return std::array{IsValueByte<T, K>...};
    }(std::make_index_sequence<sizeof(T)>());
    for (std::size_t k = 0; k < sizeof(T); ++k) bytes[k] = kIsValue[k] ? bytes[k] : 0;
  }
#endif
}

/// Fills `kWordsFor<T>` words.
template <class T>
void write_key(const T& value, i64* words) {
  static_assert(std::is_trivially_copyable_v<T>,
                "sinter: an argument holds something that is neither a tensor nor plain data");
  alignas(T) BytesOf<T> bytes;
  std::memcpy(bytes.data(), &value, sizeof value);
  clear_padding<T>(bytes);
  words[kWordsFor<T> - 1] = 0;
  std::memcpy(words, bytes.data(), sizeof value);
}
template <class T>
void write_key(const std::optional<T>& value, i64* words) {
  std::memset(words, 0, kWordsFor<std::optional<T>> * sizeof(i64));
  if (!value) return;
  words[0] = 1;
  write_key(*value, words + 1);
}

}  // namespace sinter::detail
