#include "tokenizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <queue>

#include "json.h"

namespace llama {
namespace {

using nlohmann::json;
using sinter::Error;
using std::int32_t;

std::uint64_t pair_key(int32_t left, int32_t right) {
  return (static_cast<std::uint64_t>(left) << 32) | static_cast<std::uint32_t>(right);
}

/// Where the character that ends at `offset` starts.
std::size_t previous_character(std::string_view text, std::size_t offset) {
  while (--offset > 0 && (text[offset] & 0xc0) == 0x80) continue;
  return offset;
}

/// transformers adds the tokens that tokenizer_config.json lists or names, where tokenizer.json differs.
void add_configured_tokens(json& tokens, const json& settings) {
  expect(settings, "split_special_tokens", false);
  if (field<std::string>(settings, "tokenizer_class", "").starts_with("GPT2"))
    expect(settings, "add_prefix_space", false);
  for (const auto& [id, token] : field(settings, "added_tokens_decoder", std::map<std::string, json>())) {
    tokens.push_back(token);
    tokens.back()["id"] = json::parse(id);
  }
  std::ranges::stable_sort(tokens.get_ref<json::array_t&>(), std::less(),
                           [](const json& token) { return field(token, "id", 0); });
  const auto add_special = [&](const json& given) {
    const json token = given.is_string() ? json{{"content", given}} : given;
    const auto is_same = [&](const json& other) { return other.at("content") == token.at("content"); };
    if (std::any_of(tokens.begin(), tokens.end(), is_same)) return;
    tokens.push_back(token);
    tokens.back()["special"] = true;
  };
  for (const char* key :
       {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}) {
    if (!field(settings, key).is_null()) add_special(settings[key]);
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const json& token : field(settings, key)) add_special(token);
  }
}

}  // namespace

Tokenizer::Tokenizer(const std::string& folder) {
  json added;
  read_json(folder + "/tokenizer.json", [&](const json& file) {
    if (field<std::string>(file.at("model"), "type", "BPE") != "BPE" ||
        field(field(file, "decoder"), "type") != "ByteLevel") {
      throw Error("only byte-level BPE is supported: the model must be BPE, and the decoder ByteLevel");
    }
    // transformers leaves padding and truncation out, and the tokenizers library applies them.
    expect(field(file, "padding"), "strategy", "BatchLongest");
    expect(field(file, "padding"), "pad_to_multiple_of", nullptr);
    truncation_ = field(field(file, "truncation"), "max_length", truncation_);
    normalise_ = read_normaliser(field(file, "normalizer"));
    split_ = read_pre_tokenizer(field(file, "pre_tokenizer"));
    read_model(file.at("model"));
    added = field(file, "added_tokens", json::array());
    read_post_processor(field(file, "post_processor"));
  });
  if (const std::string path = folder + "/tokenizer_config.json"; std::filesystem::exists(path)) {
    read_json(path, [&](const json& settings) { add_configured_tokens(added, settings); });
  }
  read_added_tokens(added);
}

int32_t Tokenizer::id_of(const std::string& spelling) const {
  const auto found = ids_.find(spelling);
  if (found == ids_.end()) throw Error(fmt::format("'{}' is not in the vocabulary", spelling));
  return found->second;
}

void Tokenizer::read_model(const json& model) {
  expect(model, "dropout", 0);
  expect(model, "byte_fallback", false);
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) expect(model, key, "");
  skips_merges_ = field(model, "ignore_merges", false);
  fuses_unknown_ = field(model, "fuse_unk", false);
  ids_.reserve(model.at("vocab").size());
  spellings_.reserve(model.at("vocab").size());
  merges_.reserve(model.at("merges").size());
  for (const auto& [spelling, id] : model.at("vocab").get_ref<const json::object_t&>()) {
    spellings_[ids_[spelling] = id] = spelling;
  }
  if (const auto found = ids_.find(field<std::string>(model, "unk_token", "")); found != ids_.end()) {
    unknown_ = found->second;
  }
  int32_t rank = 0;
  for (const json& merge : model.at("merges")) {
    const std::string both = merge.is_string() ? merge.get<std::string>() : "";
    if (both.starts_with("#version")) continue;
    const std::string left =
        merge.is_string() ? both.substr(0, both.find(' ')) : merge.at(0).get<std::string>();
    const std::string right =
        merge.is_string() ? both.substr(both.find(' ') + 1) : merge.at(1).get<std::string>();
    merges_[pair_key(id_of(left), id_of(right))] = {rank++, id_of(left + right)};
  }
}

void Tokenizer::read_added_tokens(const json& list) {
  // The tokenizers library numbers them itself, whatever ids the file gives.
  std::unordered_map<std::string, int32_t> new_ids;
  for (const json& token : list) {
    const std::string content = token.at("content");
    if (content.empty()) continue;
    const auto next = static_cast<int32_t>(ids_.size() + new_ids.size());
    const int32_t id =
        ids_.contains(content) ? ids_.at(content) : new_ids.try_emplace(content, next).first->second;
    const bool is_special = field(token, "special", false);
    const bool is_normalised = field(token, "normalized", !is_special);
    spellings_[id] = is_special ? "" : content;
    before_normalising_.by_text.erase(content);
    (is_normalised ? after_normalising_ : before_normalising_)
        .by_text[is_normalised ? normalise_(content) : content] = {
        id, field(token, "single_word", false), field(token, "lstrip", false), field(token, "rstrip", false)};
  }
  for (AddedTokens* added : {&before_normalising_, &after_normalising_}) {
    added->by_text.erase("");
    std::vector<std::string> texts;
    for (const auto& [text, token] : added->by_text) texts.push_back(text);
    added->pattern = Pattern::any_of(texts);
  }
}

void Tokenizer::read_post_processor(const json& step) {
  const json type = field(step, "type");
  if (type == "Sequence") {
    for (const json& each : step.at("processors")) read_post_processor(each);
  } else if (type == "TemplateProcessing" && prefix_.empty() && suffix_.empty()) {
    int texts = 0;
    for (const json& piece : step.at("single")) {
      if (piece.contains("Sequence")) {
        ++texts;
        continue;
      }
      const json& special =
          step.at("special_tokens").at(piece.at("SpecialToken").at("id").get<std::string>());
      for (const json& id : special.at("ids")) (texts == 0 ? prefix_ : suffix_).push_back(id);
    }
    if (texts != 1) throw Error("the post_processor's template must hold the text once");
  } else if (!step.is_null() && type != "ByteLevel") {
    throw Error(fmt::format("the post_processor {} is not supported", type.dump()));
  }
}

void Tokenizer::AddedTokens::find(std::string_view text, Tokens& tokens,
                                  const std::function<void(std::string_view)>& between) const {
  static const Pattern word(R"([\w\p{Join_Control}])");
  static const Pattern space(R"(\s)");
  const auto precedes = [&](const Pattern& kind, std::size_t at) {
    return at > 0 && kind.occurs_in(character_at(text, previous_character(text, at)));
  };
  const auto follows = [&](const Pattern& kind, std::size_t at) {
    return at < text.size() && kind.occurs_in(character_at(text, at));
  };
  std::size_t done = 0;
  for (auto [begin, end, matches] : pattern.pieces(text)) {
    if (!matches) continue;
    const Token& token = by_text.at(std::string(text.substr(begin, end - begin)));
    if (token.single_word && (precedes(word, begin) || follows(word, end))) continue;
    while (token.strips_left && begin > done && precedes(space, begin))
      begin = previous_character(text, begin);
    while (token.strips_right && follows(space, end)) end += character_at(text, end).size();
    if (begin > done) between(text.substr(done, begin - done));
    tokens.push_back(token.id);
    done = end;
  }
  if (done < text.size()) between(text.substr(done));
}

Tokenizer::Tokens Tokenizer::encode(std::string_view text, bool framed) const {
  Tokens tokens = framed ? prefix_ : Tokens();
  before_normalising_.find(text, tokens, [&](std::string_view raw) {
    after_normalising_.find(normalise_(std::string(raw)), tokens, [&](std::string_view normal) {
      for (const std::string& word : split_(std::string(normal))) encode_word(word, tokens);
    });
  });
  if (framed) tokens.insert(tokens.end(), suffix_.begin(), suffix_.end());
  if (tokens.size() > truncation_) {
    throw Error(fmt::format("the prompt has {} tokens, but the tokenizer sets a truncation to {}",
                            tokens.size(), truncation_));
  }
  return tokens;
}

/// A character that the vocabulary lacks is the unknown token, or is dropped if there is none.
Tokenizer::Tokens Tokenizer::characters_of(const std::string& word) const {
  Tokens tokens;
  bool was_known = true;
  for (std::size_t at = 0; at < word.size(); at += character_at(word, at).size()) {
    const auto found = ids_.find(std::string(character_at(word, at)));
    if (found != ids_.end()) {
      tokens.push_back(found->second);
    } else if (unknown_ && (was_known || !fuses_unknown_)) {
      tokens.push_back(*unknown_);
    }
    was_known = found != ids_.end();
  }
  return tokens;
}

/// Applies the merge of the lowest rank, leftmost first, until there is none.
void Tokenizer::encode_word(const std::string& word, Tokens& tokens) const {
  if (skips_merges_ && ids_.contains(word)) return tokens.push_back(ids_.at(word));
  struct Link {
    int32_t token;  ///< Negative once it has been merged away.
    int previous;
    int next;
  };
  std::vector<Link> links;
  for (const int32_t token : characters_of(word)) {
    const int here = static_cast<int>(links.size());
    links.push_back({token, here - 1, here + 1});
  }
  const int end = static_cast<int>(links.size());
  const auto merge_at = [&](int left) -> const Merge* {
    if (left < 0 || links[left].next == end) return nullptr;
    const auto found = merges_.find(pair_key(links[left].token, links[links[left].next].token));
    return found == merges_.end() ? nullptr : &found->second;
  };
  std::priority_queue<std::pair<int32_t, int>, std::vector<std::pair<int32_t, int>>, std::greater<>> queue;
  const auto offer = [&](int left) {
    if (const Merge* merge = merge_at(left)) queue.emplace(merge->rank, left);
  };
  for (int left = 0; left < end; ++left) offer(left);
  while (!queue.empty()) {
    const auto [rank, left] = queue.top();
    queue.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;
    Link& right = links[links[left].next];
    links[left] = {merge->result, links[left].previous, right.next};
    right.token = -1;
    if (right.next != end) links[right.next].previous = left;
    offer(links[left].previous);
    offer(left);
  }
  for (int link = 0; link != end; link = links[link].next) tokens.push_back(links[link].token);
}

std::string Tokenizer::decode(int32_t token) const {
  const auto found = spellings_.find(token);
  return found == spellings_.end() ? "" : spelled_bytes(found->second);
}

}  // namespace llama
