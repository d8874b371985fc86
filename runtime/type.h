#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sinter {

/// Element types, in the order of `sinter_type`.
enum class Type : std::uint8_t { boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };

struct TypeInfo {
  std::string_view name;
  int bytes;
  char kind;  ///< As in NumPy: b, i, u or f.
};

inline constexpr std::array<TypeInfo, 13> kTypes = {{{"bool", 1, 'b'},
                                                     {"i8", 1, 'i'},
                                                     {"u8", 1, 'u'},
                                                     {"i16", 2, 'i'},
                                                     {"u16", 2, 'u'},
                                                     {"i32", 4, 'i'},
                                                     {"u32", 4, 'u'},
                                                     {"i64", 8, 'i'},
                                                     {"u64", 8, 'u'},
                                                     {"f16", 2, 'f'},
                                                     {"bf16", 2, 'f'},
                                                     {"f32", 4, 'f'},
                                                     {"f64", 8, 'f'}}};

constexpr const TypeInfo& info(Type type) { return kTypes[static_cast<int>(type)]; }
constexpr std::string_view name_of(Type type) { return info(type).name; }
constexpr int size_of(Type type) { return info(type).bytes; }
constexpr bool is_float(Type type) { return info(type).kind == 'f'; }
constexpr bool is_signed(Type type) { return info(type).kind == 'i'; }
constexpr bool is_unsigned(Type type) { return info(type).kind == 'u'; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_half(Type type) { return type == Type::f16 || type == Type::bf16; }

}  // namespace sinter
