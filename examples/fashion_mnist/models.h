// The networks and the optimiser. `T` is Tensor for the stored weights, and Value while they are traced.
#pragma once

#include <sinter/sinter.h>

#include <cmath>

#include "dataset.h"

using namespace sinter;

template <template <class, i64...> class T>
struct Mlp {
  T<float, 256, kPixels> w1;
  T<float, 256> b1;
  T<float, 128, 256> w2;
  T<float, 128> b2;
  T<float, kClasses, 128> w3;
  T<float, kClasses> b3;
};

template <template <class, i64...> class T>
struct Cnn {
  T<float, 16, 3, 3, 1> w1;
  T<float, 16> b1;
  T<float, 32, 3, 3, 16> w2;
  T<float, 32> b2;
  T<float, kClasses, 7 * 7 * 32> w3;
  T<float, kClasses> b3;
};

using Images = Value<float, dyn, kPixels>;
using Labels = Value<u8, dyn>;

inline Value<float, dyn, kClasses> logits(const Mlp<Value>& net, const Images& x) {
  const auto hidden = relu(linear(relu(linear(x, net.w1, net.b1)), net.w2, net.b2));
  return linear(hidden, net.w3, net.b3);
}

inline Value<float, dyn, kClasses> logits(const Cnn<Value>& net, const Images& x) {
  const auto block = [](const auto& image, const auto& weight, const auto& bias) {
    return max_pool2d<nhwc>(relu(conv2d<nhwc>(image, weight, bias, {.padding = 1})), 2);
  };
  const auto features = block(block(reshape<dyn, kSide, kSide, 1>(x), net.w1, net.b1), net.w2, net.b2);
  return linear(reshape<dyn, 7 * 7 * 32>(features, extent<0>(x)), net.w3, net.b3);
}

/// He's initialisation for the weights, and zeros for the biases.
template <class Net>
Net random_network() {
  Net net;
  int stream = 0;
  for_each_leaf(net, [&](auto& weight) {
    if (weight.rank() == 1) return;
    const double inputs = static_cast<double>(weight.size()) / static_cast<double>(weight.extent(0));
    view<dyn>(weight.data(), weight.size()) =
        std::sqrt(2 / inputs) * random_normal<float, dyn>(1, ++stream, weight.size());
  });
  return net;
}

/// The weights, and Adam's running means of their gradients and of the squares of those.
template <class Net>
using Training = std::array<Net, 3>;

/// `step` counts from 1.
template <class Net>
void adam(Training<Net>& state, const Net& gradients, const Number& rate, const Index& step) {
  constexpr double kFirstDecay = 0.9;
  constexpr double kSecondDecay = 0.999;
  const Value<double> count = step;
  const auto size = cast<float>(rate / (1 - pow(kFirstDecay, count)));
  const auto correction = cast<float>(rsqrt(1 - pow(kSecondDecay, count)));
  zip_leaves(
      [&](auto& weight, auto& first, auto& second, const auto& gradient) {
        first = kFirstDecay * first + (1 - kFirstDecay) * gradient;
        second = kSecondDecay * second + (1 - kSecondDecay) * square(gradient);
        weight -= size * first / (sqrt(second) * correction + 1e-8);
      },
      state[0], state[1], state[2], gradients);
}
