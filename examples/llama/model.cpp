#include "model.h"

namespace llama {
namespace {

using Rows = Value<f32, dyn, dyn>;        // [tokens, width]
using Heads = Value<f32, dyn, dyn, dyn>;  // [heads, tokens, head width]
using Module = std::function<Rows(const Rows&)>;

Module load_linear(const Folder& folder, const std::string& name, const std::string& format) {
  const auto quantised = [](auto weight) -> Module {
    return [weight](const Rows& x) { return linear(quantise_rows(x), weight); };
  };
  const auto dense = [](auto weight) -> Module {
    return [weight](const Rows& x) { return linear(x, cast<f32>(weight)); };
  };
  const auto convert = [&](const auto& stored) {
    const auto weight = view(stored);
    if (format == "q8") return quantised(quantise_q8(weight));
    if (format == "q4") return quantised(quantise_q4(weight));
    return format == "bf16" ? dense(constant(cast<bf16>(weight))) : dense(constant(cast<f32>(weight)));
  };
  return std::visit(convert, folder.weight<dyn, dyn>(name + ".weight"));
}

Constant<f32, dyn> load_vector(const Folder& folder, const std::string& name) {
  const auto widen = [](const auto& stored) { return constant(cast<f32>(view(stored))); };
  return std::visit(widen, folder.weight<dyn>(name));
}

Module load_norm(const Folder& folder, const std::string& name) {
  return [gain = load_vector(folder, name + ".weight"), epsilon = folder.config().epsilon](const Rows& x) {
    return rms_norm(x, gain, epsilon);
  };
}

Rows activate(Activation activation, const Rows& x) {
  if (activation == Activation::silu) return silu(x);
  if (activation == Activation::relu) return relu(x);
  if (activation == Activation::gelu) return gelu(x);
  return gelu_tanh(x);
}

/// Rotary position embedding: turns each pair of features by an angle that grows with the token's position.
class Rope {
 public:
  Rope(const Config& config, i64 capacity) {
    const Tensor angles = outer(arange<f32>(capacity), view(config.frequencies));
    cosines_ = constant(cos(angles) * config.rope_gain);
    sines_ = constant(sin(angles) * config.rope_gain);
  }

  Heads operator()(const Heads& x, const Index& start) const {
    const auto positions = range(start, start + extent<1>(x));
    const auto [a, b] = split<-1, 2>(x);
    const Rows c = cosines_(positions);
    const Rows s = sines_(positions);
    return concat<-1>(a * c - b * s, b * c + a * s);
  }

 private:
  Constant<f32, dyn, dyn> cosines_;
  Constant<f32, dyn, dyn> sines_;
};

/// Each layer is a program of its own, so that its weights are packed, and the unpacked ones freed, before
/// the next are loaded. All layers share their machine code.
template <class Cached>
auto load_layer(const Folder& folder, i64 number, const std::string& format, const Rope& rope, i64 capacity,
                const Model::Matrix& largest_input) {
  const Config& config = folder.config();
  const std::string prefix = fmt::format("model.layers.{}.", number);
  const auto projection = [&](const std::string& name) -> Module {
    Module product = load_linear(folder, prefix + name + "_proj", format);
    if (!(name.starts_with("mlp") ? config.mlp_bias : config.attention_bias)) return product;
    return [product, bias = load_vector(folder, prefix + name + "_proj.bias")](const Rows& x) {
      return product(x) + bias;
    };
  };
  const Module attention_norm = load_norm(folder, prefix + "input_layernorm");
  const Module query = projection("self_attn.q");
  const Module key = projection("self_attn.k");
  const Module value = projection("self_attn.v");
  const Module output = projection("self_attn.o");
  const Module mlp_norm = load_norm(folder, prefix + "post_attention_layernorm");
  const Module gate = projection("mlp.gate");
  const Module up = projection("mlp.up");
  const Module down = projection("mlp.down");

  const auto layer = jit([&](auto& keys, auto& values, Rows x, const Index& start) {
    const Index tokens = extent<0>(x);
    const Index end = start + tokens;
    const auto heads = [&](const Rows& rows, i64 count) -> Heads {
      return permute_dims<1, 0, 2>(reshape(rows, tokens, count, config.head_width));
    };
    Rows normed = attention_norm(x);
    keys(whole, range(start, end)) = cast<Cached>(rope(heads(key(normed), config.kv_heads), start));
    values(whole, range(start, end)) = cast<Cached>(heads(value(normed), config.kv_heads));
    const Heads mixed =
        attention(rope(heads(query(normed), config.heads), start), cast<f32>(keys(whole, upto(end))),
                  cast<f32>(values(whole, upto(end))), causal(start));
    x += output(reshape(permute_dims<1, 0, 2>(mixed), tokens, config.heads * config.head_width));
    normed = mlp_norm(x);
    return x + down(activate(config.activation, gate(normed)) * up(normed));
  });

  Tensor<Cached, dyn, dyn, dyn> keys(config.kv_heads, capacity, config.head_width);
  Tensor values = keys;
  const std::size_t last_start = capacity - extent<0>(largest_input);
  Context& context = Context::current();
  const Program prefill = layer.compile(context, inout(keys), inout(values), largest_input, last_start);
  const Program decode = layer.specialise(context, inout(keys), inout(values), largest_input(upto(1)),
                                          std::size_t(capacity - 1));
  return [=, keys = std::move(keys), values = std::move(values)](Model::Matrix& out, const Model::Matrix& in,
                                                                 std::size_t start) mutable {
    (extent<0>(in) == 1 ? decode : prefill)(into(out), inout(keys), inout(values), in, start);
  };
}

Program load_head(const Folder& folder, const std::string& format, const Model::Matrix& input) {
  const Module norm = load_norm(folder, "model.norm");
  // Errors here go straight into the logits, so this matrix has at least 8 bits, as it does in llama.cpp.
  const Module project = load_linear(folder, "lm_head", format == "q4" ? "q8" : format);
  return jit([&](const Rows& x) { return project(norm(x)); })
      .specialise(Context::current(), input(-1, newaxis));
}

}  // namespace

Model::Model(const Folder& folder, const std::string& format, i64 capacity)
    : state_(std::min(kBatch, capacity), folder.config().width), next_state_(state_) {
  head_ = load_head(folder, format, state_);
  const Rope rope(folder.config(), capacity);
  for (i64 i = 0; i < folder.config().layers; ++i) {
    layers_.push_back(format == "f32" ? Layer(load_layer<f32>(folder, i, format, rope, capacity, state_))
                                      : Layer(load_layer<f16>(folder, i, format, rope, capacity, state_)));
  }
  embeddings_ = folder.weight<dyn, dyn>("model.embed_tokens.weight");
}

void Model::read(std::span<const i32> tokens) {
  std::visit([&](const auto& table) { state_ = cast<f32>(take<0>(view(table), view(tokens))); }, embeddings_);
  for (const Layer& layer : layers_) {
    layer(next_state_, state_, position_);
    swap(state_, next_state_);
  }
  position_ += tokens.size();
}

View<f32, dyn> Model::predict(i64 token) {
  head_(into(logits_), state_(token, newaxis));
  return logits_(0);
}

}  // namespace llama
