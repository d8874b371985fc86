#include "sinter/tools/onnx/operators/attention.h"

#include "sinter/tools/onnx/tensors.h"

namespace sinter::onnx {
namespace {

AttentionOptions attention_options(Call& call, Array q, Array k) {
  AttentionOptions options = {.softcap = call.real("softcap", 0)};
  if (const auto scale = call.find<double>("scale")) options.scale = *scale;
  const bool has_lengths = call.opset() >= 24 && call.has(6);
  const bool is_causal = call.flag("is_causal");
  if (is_causal && !has_lengths) options.causal_offset = call.has(4) ? call.input(4).extent(2) : 0;
  if (call.has(3)) {
    const Array given = call.input(3, 1);
    Array mask = given.type() == Type::boolean ? given : cast(given, q.type());
    // A mask that is shorter than the keys hides the rest. Opset 23 broadcasts one of length 1 instead.
    if (call.opset() >= 24 || mask.extent(-1).constant().value_or(1) != 1) {
      Indices after(mask.rank());
      after.back() = k.extent(2) - mask.extent(-1);
      mask = pad(mask, Indices(mask.rank()), after, PadMode::constant, lowest_of(mask));
    }
    (mask.type() == Type::boolean ? options.mask : options.bias) =
        call.broadcaster().stretch(mask, score_shape(q, k));
  }
  if (has_lengths) {
    // The queries are the last of the keys that are not padding.
    Array ends = along(call.input(6), 0, 4);
    if (is_causal) ends = ends - (q.extent(2) - 1) + positions(call.builder(), q.shape(), 2);
    const Array is_seen = less(arange(call.builder(), Type::i64, 0, k.extent(2)), ends);
    options.mask = options.mask ? options.mask & is_seen : is_seen;
  }
  // The specification caps the masked scores, which lets hidden keys take part again.
  check(options.softcap == 0 || !(options.mask || options.bias || options.causal_offset),
        "softcap with a mask is not supported: ONNX's definition of it unmasks the hidden keys");
  return options;
}

/// The scores at the step that `qk_matmul_output_mode` names.
Array scores_output(Array q, Array k, const AttentionOptions& options, std::int64_t mode) {
  check(mode >= 0 && mode <= 3, "qk_matmul_output_mode must be 0 to 3");
  Array scores = matmul(widen(q), matrix_transpose(widen(repeat(k, floor_div(q.extent(1), k.extent(1)), 1))));
  scores = scores * options.scale.value_or(rsqrt(as_array(q.builder(), q.extent(3), scores.type())));
  if (mode == 0) return scores;
  if (options.bias) scores = scores + widen(options.bias);
  if (options.mask) scores = where(options.mask, scores, lowest_of(scores));
  if (options.causal_offset) {
    const Array seen =
        tril(ones(q.builder(), Type::boolean, {q.extent(2), k.extent(2)}), *options.causal_offset);
    scores = where(seen, scores, lowest_of(scores));
  }
  if (mode > 1 && options.softcap > 0) scores = options.softcap * tanh(scores / options.softcap);
  if (mode < 3) return scores;
  // A query that sees no key has no weights, as in the first output.
  return where(equal(extreme(codegen::Op::max, scores, {-1}, true), lowest_of(scores)), 0,
               softmax(scores, {-1}));
}

Results attend(Call& call) {
  const std::int64_t key_heads = call.integer("kv_num_heads", 0);
  const Array q = split_heads(call.input(0), call.integer("q_num_heads", 0));
  Array k = split_heads(call.input(1), key_heads);
  Array v = split_heads(call.input(2), key_heads);
  if (call.has(4) || call.has(5)) {
    k = concat({call.input(4), k}, 2);
    v = concat({call.input(5), v}, 2);
  }
  // The library's softmax is never coarser than f32.
  const bool needs_f64 = element_type(call.integer("softmax_precision", 1)) == Type::f64;
  const Type type = needs_f64 ? Type::f64 : v.type() == q.type() ? q.type() : widen(q).type();
  const AttentionOptions options = attention_options(call, cast(q, type), k);
  const Array y = attention(cast(q, type), cast(k, type), cast(v, type), options);
  const std::int64_t mode = call.integer("qk_matmul_output_mode", 0);
  return {
      merge_heads(cast(y, q.type()), call.input(0).rank()), k, v,
      call.wants(3) ? cast(scores_output(cast(q, type), cast(k, type), options, mode), q.type()) : Array()};
}

Results rotary_embedding(Call& call) {
  const Array x = split_heads(call.input(0), call.integer("num_heads", 0));
  const std::int64_t given = call.integer("rotary_embedding_dim", 0);
  const auto table = [&](int position) {
    const Array rows = call.has(3) ? take(call.input(position), call.input(3), 0) : call.input(position);
    check(rows.rank() == 3, "a cache must have rank 2 with position_ids, and rank 3 without");
    return call.broadcaster().stretch(rows, {x.extent(0), x.extent(2), rows.extent(2)});
  };
  return merge_heads(
      rotate(x, given == 0 ? x.extent(3) : given, table(1), table(2), call.flag("interleaved")),
      call.input(0).rank());
}

}  // namespace

Array split_heads(Array x, std::int64_t heads) {
  if (x.rank() == 4) return x;
  check(x.rank() == 3 && heads > 0, "an input must have rank 4, or rank 3 and a number of heads");
  return permute_dims(reshape(x, {x.extent(0), x.extent(1), heads, floor_div(x.extent(2), heads)}),
                      {0, 2, 1, 3});
}

Array merge_heads(Array x, int rank) {
  if (rank == 4) return x;
  return reshape(permute_dims(x, {0, 2, 1, 3}), {x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

Array rotate(Array x, const IndexExpr& width, Array cosines, Array sines, bool interleaved) {
  cosines = widen(expand_dims(cosines, {1}));
  sines = widen(expand_dims(sines, {1}));
  const IndexExpr half = floor_div(width, 2);
  const int pair_axis = interleaved ? 4 : 3;
  const Shape outer = extents_of(x, 0, 3);
  const Arrays parts = split(widen(x), 3, {width, x.extent(3) - width});
  const Arrays pairs =
      unstack(reshape(parts[0], joined(outer, interleaved ? Shape{half, 2} : Shape{2, half})), pair_axis);
  const Array turned =
      stack({cosines * pairs[0] - sines * pairs[1], sines * pairs[0] + cosines * pairs[1]}, pair_axis);
  return cast(concat({reshape(turned, parts[0].shape()), parts[1]}, 3), x.type());
}

Operators attention_operators() {
  return {{"Attention", 23, attend}, {"RotaryEmbedding", 23, rotary_embedding}};
}

}  // namespace sinter::onnx
