// ONNX Runtime's attention operators.
#include "sinter/tools/onnx/operators/attention.h"
#include "sinter/tools/onnx/operators/quantisation.h"

namespace sinter::onnx {
namespace {

/// For an option that changes the meaning unless it has this value.
void expect_default(Call& call, const std::string& name, std::int64_t value = 0) {
  check(call.integer(name, value) == value, name + " is not supported");
}

/// A scale of zero stands for the usual one.
AttentionOptions scaled_options(Call& call) {
  const double scale = call.real("scale", 0);
  return scale == 0 ? AttentionOptions() : AttentionOptions{.scale = scale};
}

/// Which keys take part. A mask gives each sequence's length, its end and then its start, or a flag for each
/// key.
Array seen_keys(Call& call, Array mask, const Shape& scores) {
  check(mask.rank() >= 1 && mask.rank() <= 3, "the mask must have rank 1 to 3");
  if (mask.rank() > 1) {
    const Array flags = expand_dims(mask, mask.rank() == 2 ? Axes{1, 2} : Axes{1});
    return greater(call.broadcaster().stretch(flags, scores), 0);
  }
  const Array key = arange(call.builder(), mask.type(), 0, scores[3]);
  if (mask.extent(0) == scores[0] ||
      call.workspace().conditions.settle(differs(mask.extent(0), scores[0] * 2), true,
                                         "\"the mask has no starts\"")) {
    return less(key, reshape(mask, {scores[0], 1, 1, 1}));
  }
  const Arrays bounds = split_evenly(along(mask, 0, 4), 0, 2);
  return less(key, bounds[0]) & greater_equal(key, bounds[1]);
}

/// What all but GroupQueryAttention do, once they have the heads. `past` of the keys precede the first query.
Array masked_attention(Call& call, const Arrays& heads, const IndexExpr& past, Array mask, Array bias) {
  const Shape scores = score_shape(heads[0], heads[1]);
  AttentionOptions options = scaled_options(call);
  if (call.flag("unidirectional")) options.causal_offset = past;
  if (bias) options.bias = widen(call.broadcaster().stretch(bias, scores));
  const Array hidden =
      as_array(call.builder(), call.real("mask_filter_value", -10000), widen(heads[0]).type());
  if (mask) {
    const Array penalty = where(seen_keys(call, mask, scores), 0, hidden);
    options.bias = options.bias ? options.bias + penalty : penalty;
  }
  return merge_heads(attention(heads[0], heads[1], heads[2], options), 3);
}

/// From the queries, keys and values side by side, and a past that stacks keys and values.
Results packed_attention(Call& call, Array projected, Array mask, Array past, Array bias) {
  expect_default(call, "do_rotary");
  expect_default(call, "past_present_share_buffer");
  call.find<std::int64_t>("rotary_embedding_dim");
  const Integers sizes = call.find<Integers>("qkv_hidden_sizes").value_or(Integers());
  check(sizes.empty() || sizes.size() == 3, "qkv_hidden_sizes must have three entries");
  Arrays heads =
      sizes.empty() ? split_evenly(projected, 2, 3) : split(projected, 2, {sizes.begin(), sizes.end()});
  for (Array& x : heads) x = split_heads(x, call.required<std::int64_t>("num_heads"));
  for (int k = 0; past && k < 2; ++k)
    heads[k + 1] = concat({slice_axis(past, 0, IndexExpr(k)), heads[k + 1]}, 2);
  return {masked_attention(call, heads, past ? past.extent(3) : 0, mask, bias),
          call.wants(1) ? stack({heads[1], heads[2]}, 0) : Array()};
}

Results projecting_attention(Call& call) {
  const Array projected = linear(call.input(0), matrix_transpose(call.input(1)), call.optional(2));
  return packed_attention(call, projected, call.optional(3), call.optional(4), call.optional(5));
}

Results quantised_attention(Call& call) {
  const Array sums = integer_product(call, call.input(0), call.optional(6), call.input(1), call.optional(7));
  const Array projected = cast(dequantise(sums, call.input(3) * call.input(4), {}), call.input(2).type());
  return packed_attention(call, projected + call.input(2), call.optional(5), call.optional(8), {});
}

Results multi_head_attention(Call& call) {
  Arrays heads = {call.input(0, 3), call.input(1, 3), call.input(2, 3)};
  const auto width = [](Array x) { return x.rank() == 4 ? x.extent(1) * x.extent(3) : x.extent(2); };
  const Arrays biases =
      call.has(3) ? split(call.input(3), 0, {width(heads[0]), width(heads[1]), width(heads[2])}) : Arrays(3);
  for (int k = 0; k < 3; ++k) {
    // Keys and values that come as heads have had their bias.
    if (biases[k] && heads[k].rank() == 3) heads[k] = heads[k] + biases[k];
    heads[k] = split_heads(heads[k], call.required<std::int64_t>("num_heads"));
    if (k > 0 && call.has(6)) heads[k] = concat({call.input(5 + k), heads[k]}, 2);
  }
  const IndexExpr past = call.has(6) ? call.input(6).extent(2) : 0;
  return {masked_attention(call, heads, past, call.optional(4), call.optional(5)), heads[1], heads[2]};
}

/// By the tables of the inputs `first` and `first + 1`, at positions of [batch, positions].
Array rotate_at(Call& call, Array x, Array places, int first, const IndexExpr& width, bool interleaved) {
  const auto rows = [&](int position) {
    const Array table = slice_axis(call.input(position), 1, Range{.start = 0, .count = floor_div(width, 2)});
    return take(table, call.broadcaster().stretch(places, {x.extent(0), x.extent(2)}), 0);
  };
  return rotate(x, width, rows(first), rows(first + 1), interleaved);
}

Results rotary_embedding(Call& call) {
  expect_default(call, "is_packed_batching");
  check(call.real("scale", 1) == 1, "scale is not supported");
  const Array given = call.input(0, 3);
  std::int64_t count = call.integer("num_heads", 0);
  if (count == 0 && given.rank() == 3) {
    count = static_extent(floor_div(given.extent(2), call.input(2).extent(1) * 2), "the number of heads");
  }
  const Array x = split_heads(given, count);
  Array places = call.input(1);
  // A single position is that of the first token.
  if (places.rank() < 2) places = scalar_of(places) + positions(call.builder(), {1, x.extent(2)}, 1);
  const std::int64_t width = call.integer("rotary_embedding_dim", 0);
  return merge_heads(
      rotate_at(call, x, places, 2, width == 0 ? x.extent(3) : width, call.flag("interleaved")),
      given.rank());
}

/// A cache of `length` positions, in which `fresh` follows the first `starts[b]` of the past.
Array extended_cache(Array past, Array fresh, Array starts, const IndexExpr& length) {
  const Array offset = positions(fresh.builder(), {1, 1, length, 1}, 2) - along(starts, 0, 4);
  const Array is_fresh = greater_equal(offset, 0) & less(offset, fresh.extent(2));
  const Array placed = take_along_axis(fresh, clip(offset, 0, fresh.extent(2) - 1), 2);
  if (!past) return where(is_fresh, placed, 0);
  const Array kept = pad(past, Indices(4), {0, 0, length - past.extent(2), 0});
  return where(is_fresh, placed, where(less(offset, 0), kept, 0));
}

Results group_query_attention(Call& call) {
  // Some exporters write -1 for off.
  check(call.integer("smooth_softmax", 0) != 1, "smooth_softmax is not supported");
  expect_default(call, "qk_output");
  expect_default(call, "causal", 1);
  const auto query_heads = call.required<std::int64_t>("num_heads");
  const auto key_heads = call.required<std::int64_t>("kv_num_heads");
  Arrays heads = call.has(1)
                     ? Arrays{split_heads(call.input(0), query_heads), split_heads(call.input(1), key_heads),
                              split_heads(call.input(2), key_heads)}
                     : split(split_heads(call.input(0), query_heads + 2 * key_heads), 1,
                             {query_heads, key_heads, key_heads});
  const IndexExpr tokens = heads[0].extent(2);
  // A first prompt may be padded, and so be longer than its sequence.
  const Array ends = reshape(cast(call.input(5), Type::i64), {heads[0].extent(0), 1}) + 1;
  const Array starts = maximum(ends - tokens, 0);
  const Array places = starts + positions(call.builder(), {1, tokens}, 1);

  const bool interleaved = call.flag("rotary_interleaved");
  const bool rotates = call.flag("do_rotary");
  for (const int position : {7, 8, 9}) call.optional(position);
  for (int k = 0; rotates && k < 2; ++k) {
    heads[k] = rotate_at(call, heads[k], call.has(9) ? call.input(9) : places, 7, call.input(7).extent(1) * 2,
                         interleaved);
  }
  const IndexExpr length = max(call.extent(6), call.has(3) ? call.input(3).extent(2) : 0);
  for (const int k : {1, 2}) heads[k] = extended_cache(call.optional(2 + k), heads[k], starts, length);

  AttentionOptions options = scaled_options(call);
  options.softcap = call.real("softcap", 0);
  const Array distance = expand_dims(places, {1, 3}) - arange(call.builder(), Type::i64, 0, length);
  options.mask = greater_equal(distance, 0);
  if (const std::int64_t window = call.integer("local_window_size", -1); window > 0) {
    options.mask = options.mask & less(distance, window);
  }
  if (call.has(10)) options.bias = call.stretched(10, score_shape(heads[0], heads[1]));
  return {merge_heads(attention(heads[0], heads[1], heads[2], options), 3), heads[1], heads[2]};
}

}  // namespace

Operators fused_attention_operators() {
  return {
      {"Attention", 1, projecting_attention},          {"QAttention", 1, quantised_attention},
      {"MultiHeadAttention", 1, multi_head_attention}, {"GroupQueryAttention", 1, group_query_attention},
      {"RotaryEmbedding", 1, rotary_embedding},
  };
}

}  // namespace sinter::onnx
