// Trains a network on Fashion-MNIST.
//
//   fashion_mnist --model cnn
//   mpirun -np 2 fashion_mnist

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "checkpoint.h"
#include "options.h"
#include "ranks.h"

namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> interrupted = false;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Each rank has a share of the batch, so the loss is divided by the size of the whole.
const auto loss_and_gradients =
    value_and_grad([](const auto& net, const Images& x, const Labels& labels, const Index& batch) {
      return sum(cross_entropy(logits(net, x), labels)) / batch;
    });

/// On one rank, the forward pass, the backward pass and the update are one program.
const auto whole_step = jit([](auto& state, Images x, Labels labels, Number rate, Index step) {
  const auto [loss, gradients] = loss_and_gradients(state[0], x, labels, extent<0>(x));
  adam(state, gradients, rate, step);
  return loss;
});

const auto update = jit(
    [](auto& state, const auto& gradients, Number rate, Index step) { adam(state, gradients, rate, step); });

const auto count_correct = jit([](const auto& net, Value<u8, dyn, kPixels> pixels, Labels labels) {
  return count_nonzero(argmax<1>(logits(net, cast<float>(pixels) / 255)) == cast<i64>(labels));
});

template <class Net>
double accuracy(const Net& net, const Dataset& data) {
  constexpr i64 kChunk = 500;
  const i64 count = std::ssize(data.labels);
  i64 correct = 0;
  for (i64 first = 0; first < count; first += kChunk) {
    const i64 size = std::min(kChunk, count - first);
    correct += count_correct(net, view<dyn, kPixels>(&data.pixels[first * kPixels], size),
                             view<dyn>(&data.labels[first], size))
                   .item();
  }
  return static_cast<double>(correct) / static_cast<double>(count);
}

template <class Net>
class Trainer {
 public:
  Trainer(const Options& options, const Ranks& ranks) : options_(options), ranks_(ranks) {}

  /// Returns false if it was interrupted.
  bool train() {
    const Dataset test = load_dataset(options_.data, "t10k");
    if (std::filesystem::exists(options_.checkpoint)) {
      progress_ = load_checkpoint(options_.checkpoint, state_);
      say(fmt::format("Resuming from {} at step {}.\n", options_.checkpoint, progress_.steps));
    }
    if (on_any_rank(progress_.steps == 0) && on_any_rank(progress_.steps != 0)) {
      throw Error("only some ranks can see " + options_.checkpoint);
    }
    // mpirun passes Ctrl-C on as SIGTERM.
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = true; });

    while (progress_.epoch < options_.epochs && progress_.steps < options_.max_steps) {
      const Clock::time_point start = Clock::now();
      const i64 epoch = progress_.epoch + 1;
      const double loss = run_epoch();
      const double seconds = seconds_since(start);
      if (ranks_.rank == 0) save_checkpoint(options_.checkpoint, state_, progress_);
      if (on_any_rank(interrupted)) {
        say(fmt::format("Stopped at step {}. Run again to resume from {}.\n", progress_.steps,
                        options_.checkpoint));
        return false;
      }
      say(fmt::format("epoch {}  step {}  loss {:.6f}  {:.2f} s\n", epoch, progress_.steps, loss, seconds));
    }
    if (ranks_.rank == 0) say(fmt::format("test accuracy {:.2f}%\n", 100 * accuracy(state_[0], test)));
    return true;
  }

  /// On the first images. It prints the median time, and a profile of one step if asked.
  void time_step() {
    select(arange<i64>(std::min<i64>(options_.batch, std::ssize(data_.labels))));
    step(options_.batch);
    std::vector<double> samples;
    for (const Clock::time_point begin = Clock::now(); samples.size() < 5 || seconds_since(begin) < 0.5;) {
      const Clock::time_point before = Clock::now();
      for (int k = 0; k < 5; ++k) step(options_.batch);
      samples.push_back(seconds_since(before) / 5);
    }
    std::ranges::sort(samples);
    say(fmt::format("{{\"ns\": {:.0f}}}\n", samples[samples.size() / 2] * 1e9));
    if (!options_.profile) return;
    Profile profile;
    const Context::Scope scope(Context::current(), {.profile = &profile});
    step(options_.batch);
    say(to_string(profile));
  }

 private:
  /// Runs to the end of the epoch, or until told to stop, and gives the mean loss.
  double run_epoch() {
    const i64 count = std::ssize(data_.labels);
    const Tensor order = argsort(random_uniform<double, dyn>(2, progress_.epoch, count));
    double total = 0;
    i64 seen = 0;
    while (progress_.position < count && progress_.steps < options_.max_steps && !on_any_rank(interrupted)) {
      const i64 batch = std::min(options_.batch, count - progress_.position);
      const auto share = [&](int rank) { return progress_.position + batch * rank / ranks_.count; };
      select(order(range(share(ranks_.rank), share(ranks_.rank + 1))));
      total += step(batch) * static_cast<double>(batch);
      seen += batch;
      progress_.position += batch;
      if (on_terminal_ && progress_.steps % 16 == 0) {
        say(fmt::format("epoch {}  {}%  loss {:.4f}", progress_.epoch + 1, 100 * progress_.position / count,
                        total / static_cast<double>(seen)));
      }
    }
    if (progress_.position >= count) progress_ = {progress_.steps, progress_.epoch + 1, 0};
    return total / static_cast<double>(seen);
  }

  void select(const Tensor<i64, dyn>& chosen) {
    images_ =
        cast<float>(take<0>(view<dyn, kPixels>(data_.pixels.data(), std::ssize(data_.labels)), chosen)) / 255;
    labels_ = take<0>(view(data_.labels), chosen);
  }

  float step(i64 batch) {
    ++progress_.steps;
    if (ranks_.count == 1) {
      return whole_step(inout(state_), images_, labels_, options_.rate, progress_.steps).item();
    }
    auto summed = loss_and_gradients(state_[0], images_, labels_, batch);
    for_each_leaf(summed, [&](auto& tensor) { ranks_.sum({tensor.begin(), tensor.end()}); });
    update(inout(state_), summed.second, options_.rate, progress_.steps);
    return summed.first.item();
  }

  [[nodiscard]] bool on_any_rank(bool condition) const {
    float votes = condition ? 1 : 0;
    ranks_.sum({&votes, 1});
    return votes > 0;
  }

  /// On a terminal, this replaces an unfinished line.
  void say(const std::string& text) const {
    if (ranks_.rank != 0) return;
    fmt::print("{}{}", on_terminal_ ? "\r\033[K" : "", text);
    std::fflush(stdout);
  }

  const Options& options_;
  const Ranks& ranks_;
  const bool on_terminal_ = isatty(STDOUT_FILENO) != 0;
  const Dataset data_ = load_dataset(options_.data, "train");
  Training<Net> state_ = {random_network<Net>()};
  Progress progress_;
  Tensor<float, dyn, kPixels> images_;
  Tensor<u8, dyn> labels_;
};

template <class Net>
int run(const Options& options, const Ranks& ranks) {
  Trainer<Net> trainer(options, ranks);
  if (!options.time_step) return trainer.train() ? 0 : 130;
  trainer.time_step();
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const Options options = parse_options(argc, argv);
  const Ranks ranks;
  try {
    const int fair_share =
        std::max(1, static_cast<int>(std::thread::hardware_concurrency()) / ranks.on_this_machine);
    Context context({.threads = options.threads > 0 ? options.threads
                                                    : std::min(Context::current().threads(), fair_share)});
    const Context::Scope scope(context);
    return options.model == "mlp" ? run<Mlp<Tensor>>(options, ranks) : run<Cnn<Tensor>>(options, ranks);
  } catch (const std::exception& error) {
    fmt::print(stderr, "fashion_mnist: {}\n", error.what());
    ranks.abort();
    return 1;
  }
}
