// Loads and stores of any shape, in terms of those that the target has.
#include <algorithm>
#include <bit>
#include <numeric>

#include "sinter/codegen/loops/address.h"
#include "sinter/codegen/loops/builder.h"

namespace sinter::codegen {
namespace {

constexpr int kNone = Instruction::kNone;

/// A bool is a byte in memory.
Vec as_stored(Vec value) {
  return value.type() == Type::boolean ? value.builder->cast(value, Type::u8) : value;
}

bool is_truncation(Vec value) {
  Builder& builder = *value.builder;
  while (builder.definition(value).code == Code::reinterpret) value = builder.operand(value, 0);
  return builder.definition(value).code == Code::convert && is_integer(value.type()) &&
         size_of(builder.operand(value, 0).type()) > size_of(value.type());
}

Address with_offset(Address address) {
  if (!address.offset) address.offset = address.base.builder->integer(0);
  return address;
}

}  // namespace

Vec Builder::load(Type type, int lanes, Address address, Vec mask) {
  return cast(access(Code::load, as_stored(literal(type, 0, lanes)), with_offset(address), mask), type);
}

void Builder::store(Vec value, Address address, Vec mask) {
  address = with_offset(address);
  if (value.lanes() == 1) value = splat(value, std::max(address.offset.lanes(), mask ? mask.lanes() : 1));
  access(Code::store, as_stored(value), address, mask);
}

void Builder::stream(Vec value, Address address) {
  access(Code::stream, as_stored(value), with_offset(address), {});
}

void Builder::prefetch(Address address, int element_bytes, int level) {
  const auto [pointer, displacement] = regroup(with_offset(address), element_bytes);
  append({.code = Code::prefetch, .operands = {pointer.id, kNone, kNone}, .data = {displacement, level}});
}

/// For a load, `value` is the zero of its result.
Vec Builder::access(Code code, Vec value, Address address, Vec mask) {
  const int lanes = value.lanes();
  const int bytes = size_of(value.type());
  if (mask && known(mask) == 0) return value;
  if (mask && known(mask) == 1) mask = {};
  const auto emit = [&](ByteAddress at) {
    Instruction instruction = {code, value.type(), lanes, {at.pointer.id, mask.id, kNone}, {at.displacement}};
    if (code == Code::load) return share(std::move(instruction), first_shareable_load_);
    instruction.operands[2] = value.id;
    return append(std::move(instruction));
  };
  const bool is_literal_mask = mask && definition(mask).code == Code::literal;

  if (address.offset.lanes() > 1) {
    // Scalar accesses are faster than the gather and scatter instructions, unless each needs its own test.
    if (!mask || is_literal_mask || !target_.has_masks || bytes < 4) {
      return access_parts(code, value, address, mask, 1);
    }
    mask = splat(mask, lanes);
    return emit({address.base + cast(address.offset, Type::i64) * bytes});
  }
  if (mask && mask.lanes() > 1) {
    // AVX's masked stores are slow enough that a few plain ones win.
    const bool avx_suffices = target_.has("avx") && bytes >= 4 && (code == Code::load || !is_literal_mask);
    // LLVM merges a truncation into a masked store, and if one lane is left, stores it at its old width.
    const bool is_miscompiled =
        code == Code::store && is_literal_mask &&
        (is_truncation(value) || std::ranges::count(definition(mask).data, 0) == lanes - 1);
    if (is_miscompiled || (!target_.has_masks && !avx_suffices)) {
      const auto half = static_cast<int>(std::bit_ceil<unsigned>(lanes) / 2);
      return access_parts(code, value, address, mask, is_literal_mask ? half : 1);
    }
  }
  const ByteAddress at = regroup(address, bytes);
  if (!mask || mask.lanes() > 1) return emit(at);

  // A scalar mask diverts the access to harmless memory, which needs no branch.
  const int words = (lanes * bytes + 7) / 8;
  const Vec harmless = code == Code::load
                           ? make(Code::table, Type::i64, 1, {}, std::vector<std::int64_t>(words))
                           : make(Code::sink, Type::i64, 1, {}, {8 * std::int64_t{words}});
  const Vec pointer = select(mask, at.pointer + at.displacement, harmless);
  mask = {};
  return emit({pointer});
}

/// One access after another, in the order of the lanes. The parts are single lanes, or two in all.
Vec Builder::access_parts(Code code, Vec value, Address address, Vec mask, int part_lanes) {
  const int lanes = value.lanes();
  Vec result = value;
  for (int first = 0; first < lanes; first += part_lanes) {
    const int count = std::min(part_lanes, lanes - first);
    const Vec offset =
        address.offset.lanes() > 1 ? lane_of(address.offset, first) : cast(address.offset, Type::i64) + first;
    const Vec part_mask = mask && mask.lanes() > 1 ? slice(mask, first, count) : mask;
    if (part_mask && known(part_mask) == 0 && part_lanes == 1) continue;
    const Vec part = access(code, slice(value, first, count), {address.base, offset}, part_mask);
    if (code != Code::load) continue;
    if (part_lanes == 1) {
      result = make(Code::insert, value.type(), lanes, {result, part, integer(first)});
    } else if (first == 0) {
      result = part;
    } else {
      std::vector<int> picks(lanes);
      std::iota(picks.begin(), picks.end(), 0);
      result = shuffle(result, part, picks);
    }
  }
  return result;
}

}  // namespace sinter::codegen
