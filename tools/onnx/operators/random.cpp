// Random operators. A graph has no state, so each node draws the same numbers in every run.
#include <bit>

#include "sinter/tools/onnx/operators/table.h"
#include "sinter/tools/onnx/tensors.h"

namespace sinter::onnx {
namespace {

RandomKey key_of(Call& call) {
  const std::optional<double> own = call.find<double>("seed");
  return {own ? std::bit_cast<std::uint64_t>(*own) : call.workspace().seed,
          call.workspace().random_streams++};
}

Type type_of(Call& call, Type fallback) {
  const auto code = call.find<std::int64_t>("dtype");
  return code ? element_type(*code) : fallback;
}

Array normal(Call& call, Type type, const Shape& shape) {
  return random_normal(call.builder(), type, shape, key_of(call)) * call.real("scale", 1) +
         call.real("mean", 0);
}

Array uniform(Call& call, Type type, const Shape& shape) {
  const double low = call.real("low", 0);
  return random_uniform(call.builder(), type, shape, key_of(call)) * (call.real("high", 1) - low) + low;
}

template <Array (*draw)(Call&, Type, const Shape&)>
Results of_shape(Call& call) {
  const auto shape = call.required<Integers>("shape");
  return draw(call, type_of(call, Type::f32), {shape.begin(), shape.end()});
}

template <Array (*draw)(Call&, Type, const Shape&)>
Results like_input(Call& call) {
  return draw(call, type_of(call, call.input(0).type()), call.input(0).shape());
}

Results bernoulli(Call& call) {
  const Array chance = widen(call.input(0));
  const Array draws = random_uniform(call.builder(), chance.type(), chance.shape(), key_of(call));
  return cast(less(draws, chance), type_of(call, call.input(0).type()));
}

/// The largest of the logits plus Gumbel noise is a sample of their softmax.
Results multinomial(Call& call) {
  const Array logits = cast(call.input(0), Type::f64);
  check(logits.rank() == 2, "the input must be a matrix");
  const Shape shape = {logits.extent(0), call.integer("sample_size", 1), logits.extent(1)};
  const Array noise = -log(-log(random_uniform(call.builder(), Type::f64, shape, key_of(call))));
  return cast(argmax(expand_dims(logits, {1}) + noise, {2}), type_of(call, Type::i32));
}

}  // namespace

Operators random_operators() {
  return {
      {"RandomNormal", 1, of_shape<normal>},
      {"RandomNormalLike", 1, like_input<normal>},
      {"RandomUniform", 1, of_shape<uniform>},
      {"RandomUniformLike", 1, like_input<uniform>},
      {"Bernoulli", 15, bernoulli},
      {"Multinomial", 7, multinomial},
  };
}

}  // namespace sinter::onnx
