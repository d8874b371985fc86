#include "generate.h"

#include <chrono>
#include <set>

#include "model.h"
#include "tokenizer.h"

namespace llama {
namespace {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Applies the rules of the model's generation config to the scores of the token that follows `text`, of
/// which `step` tokens are new.
void constrain(std::span<f32> logits, const Generation& rules, std::span<const i32> text, i64 step) {
  const auto is_scored = [&](i32 token) { return token >= 0 && token < std::ssize(logits); };
  const auto ban = [&](i32 token) {
    if (is_scored(token)) logits[token] = -std::numeric_limits<f32>::infinity();
  };
  const auto ban_completing = [&](std::span<const i32> word) {
    const std::size_t known = word.size() - 1;
    if (known <= text.size() && std::ranges::equal(word.first(known), text.last(known))) ban(word.back());
  };
  if (const auto penalty = static_cast<f32>(rules.repetition_penalty); penalty != 1) {
    for (const i32 token : std::set(text.begin(), text.end())) {
      if (is_scored(token))
        logits[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
    }
  }
  const i64 size = rules.no_repeat_ngram_size;
  for (i64 start = 0; size > 0 && size <= std::ssize(text) - start; ++start)
    ban_completing(text.subspan(start, size));
  std::ranges::for_each(rules.banned, ban_completing);
  if (std::ssize(text) < rules.min_length || step < rules.min_new_tokens)
    std::ranges::for_each(rules.end_tokens, ban);
  if (step == 0) std::ranges::for_each(rules.suppressed_first, ban);
}

i32 choose_token(const View<const f32, dyn>& logits, const Request& request, i64 step) {
  if (request.temperature == 0) return static_cast<i32>(argmax(logits).item());
  // The largest of the logits plus Gumbel noise is a sample of their softmax.
  const auto sample = [&](const View<const f32, dyn>& scores) {
    const auto noise = -log(-log(random_uniform<f32, dyn>(request.seed, step, scores.size())));
    return argmax(scores / request.temperature + noise).item();
  };
  if (request.top_k == 0 || request.top_k >= logits.size()) return static_cast<i32>(sample(logits));
  const Tensor candidates = top_k(logits, request.top_k).indices;
  return static_cast<i32>(candidates.at(sample(take(logits, candidates).eval())));
}

/// Reads the prompt, and gives the sum of the losses on its tokens if they are wanted.
double prefill(Model& model, std::span<const i32> prompt, bool with_losses) {
  double loss = 0;
  for (i64 start = 0; start < std::ssize(prompt); start += Model::kBatch) {
    const i64 count = std::min(Model::kBatch, std::ssize(prompt) - start);
    model.read(prompt.subspan(start, count));
    for (i64 i = 0; with_losses && i < count && start + i + 1 < std::ssize(prompt); ++i) {
      loss -= log_softmax(model.predict(i))(prompt[start + i + 1]).item();
    }
  }
  return loss;
}

void run(const Request& request, Reply& reply) {
  Stopwatch stopwatch;
  const Folder folder(request.model);
  const Config& config = folder.config();
  const Tokenizer tokenizer(request.model);
  reply.prompt_tokens = tokenizer.encode(request.prompt, !request.bare_prompt);
  const i64 length = std::ssize(reply.prompt_tokens);
  if (length < (request.perplexity ? 2 : 1)) {
    throw Error(fmt::format("the prompt is too short: it has {} tokens", length));
  }
  if (length > config.context_length) {
    throw Error(fmt::format("the prompt has {} tokens, but the model's context length is {}", length,
                            config.context_length));
  }
  // The last token is never read.
  const i64 most = std::min(request.tokens, config.context_length - length + 1);
  Model model(folder, request.weights, length + most - 1);
  reply.load_seconds = std::exchange(stopwatch, {}).seconds();

  const double loss = prefill(model, reply.prompt_tokens, request.perplexity);
  if (request.perplexity) reply.perplexity = std::exp(loss / static_cast<double>(length - 1));
  std::vector<i32> text = reply.prompt_tokens;
  for (i64 step = 0; step < most; ++step) {
    const View<f32, dyn> logits = model.predict();
    constrain({logits.data(), static_cast<std::size_t>(logits.size())}, config.generation, text, step);
    const i32 token = reply.tokens.emplace_back(choose_token(logits, request, step));
    text.push_back(token);
    if (step == 0) {
      reply.prefill_tps = static_cast<double>(length) / stopwatch.seconds();
      stopwatch = {};
    } else {
      reply.decode_tps = static_cast<double>(step) / stopwatch.seconds();
    }
    reply.text += tokenizer.decode(token);
    request.on_text(tokenizer.decode(token));
    if (!request.ignore_end && std::ranges::count(config.generation.end_tokens, token) > 0) return;
    if (step + 1 < most) model.read({&token, 1});
  }
}

}  // namespace

Reply generate(const Request& request) {
  Context context({.backend = request.backend, .threads = request.threads});
  Profile profile;
  const Context::Scope scope(
      context, {.should_stop = request.should_stop, .profile = request.profile ? &profile : nullptr});
  Reply reply;
  try {
    run(request, reply);
  } catch (const Aborted&) {
    reply.stopped = true;
  }
  if (request.profile) fmt::print(stderr, "{}", to_string(profile));
  return reply;
}

}  // namespace llama
