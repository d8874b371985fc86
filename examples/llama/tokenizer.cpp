#include "tokenizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <queue>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "json.h"

namespace llama {
namespace {

using nlohmann::json;
using sinter::Error;
using std::int32_t;

constexpr const char* kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

std::string pcre_message(int code) {
  std::array<PCRE2_UCHAR, 256> buffer{};
  pcre2_get_error_message(code, buffer.data(), buffer.size());
  return reinterpret_cast<const char*>(buffer.data());
}

std::uint64_t pair_key(int32_t left, int32_t right) {
  return (static_cast<std::uint64_t>(left) << 32) | static_cast<std::uint32_t>(right);
}

/// A vocabulary spells each byte as a visible character: itself if it is one, else the next from U+0100 on.
std::string spelled_bytes(std::string_view spelling) {
  static const std::string hidden = [] {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= ' ' || (byte >= 0x7f && byte <= 0xa0) || byte == 0xad) bytes += static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  for (std::size_t i = 0; i < spelling.size(); ++i) {
    std::size_t code = static_cast<unsigned char>(spelling[i]);
    if (code >= 0x80 && i + 1 < spelling.size()) code = ((code & 0x3f) << 6) | (spelling[++i] & 0x3f);
    if (code >= 256 + hidden.size()) return std::string(spelling);
    bytes += code < 256 ? static_cast<char>(code) : hidden[code - 256];
  }
  return bytes;
}

/// Matches any of the texts, the longest first.
std::string any_of(std::vector<std::string> texts) {
  std::ranges::sort(texts, std::greater(), &std::string::size);
  std::string source = "(*FAIL)";
  for (const std::string& text : texts) {
    source += '|';
    for (const unsigned char byte : text) {
      source += byte < 0x80 ? fmt::format("\\x{:02x}", byte) : std::string(1, static_cast<char>(byte));
    }
  }
  return source;
}

}  // namespace

Pattern::Pattern(const std::string& source) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                   PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr);
  if (code == nullptr) {
    throw Error(fmt::format("the tokenizer's pattern {}: {}", source, pcre_message(error)));
  }
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
}

std::vector<std::string_view> Pattern::split(std::string_view text) const {
  const std::shared_ptr<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<std::string_view> pieces;
  for (std::size_t done = 0; done < text.size();) {
    const int status = pcre2_match(
        static_cast<const pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
        done, PCRE2_NOTEMPTY | (done > 0 ? PCRE2_NO_UTF_CHECK : 0), match.get(), nullptr);
    if (status < PCRE2_ERROR_NOMATCH) throw Error("the prompt cannot be tokenised: " + pcre_message(status));
    const PCRE2_SIZE* found = pcre2_get_ovector_pointer(match.get());
    for (const std::size_t end : {status < 0 ? text.size() : found[0], status < 0 ? text.size() : found[1]}) {
      if (end > done) pieces.push_back(text.substr(done, end - done));
      done = end;
    }
  }
  return pieces;
}

Tokenizer::Tokenizer(const std::string& path) : path_(path) {
  read_json(path, [&](const json& file) { read(file); });
}

void Tokenizer::read(const json& file) {
  const json& model = file.at("model");
  if (field(model, "type") != "BPE" || field(field(file, "decoder"), "type") != "ByteLevel" ||
      !field(file, "normalizer").is_null()) {
    throw Error(path_ + ": only byte-level BPE without a normaliser is supported");
  }
  std::unordered_map<std::string_view, int32_t> ids(model.at("vocab").size());
  bytes_of_.reserve(model.at("vocab").size());
  merges_.reserve(model.at("merges").size());
  byte_tokens_.fill(-1);
  const bool skips_merges = field(model, "ignore_merges") == true;
  for (const auto& [spelling, id] : model.at("vocab").get_ref<const json::object_t&>()) {
    const std::string& bytes = bytes_of_[ids[spelling] = id] = spelled_bytes(spelling);
    if (bytes.size() == 1) byte_tokens_[static_cast<unsigned char>(bytes[0])] = id;
    if (skips_merges) whole_words_[bytes] = id;
  }
  const auto id_of = [&](const std::string& spelling) {
    const auto found = ids.find(spelling);
    if (found == ids.end()) {
      throw Error(fmt::format("{}: a merge names '{}', which is not in the vocabulary", path_, spelling));
    }
    return found->second;
  };
  int32_t rank = 0;
  for (const json& merge : model.at("merges")) {
    const std::string both = merge.is_string()
                                 ? merge.get<std::string>()
                                 : merge.at(0).get<std::string>() + " " + merge.at(1).get<std::string>();
    const std::string left = both.substr(0, both.find(' '));
    const std::string right = both.substr(both.find(' ') + 1);
    merges_[pair_key(id_of(left), id_of(right))] = {rank++, id_of(left + right)};
  }

  std::vector<std::string> added;
  for (const json& token : field(file, "added_tokens")) {
    const int32_t id = added_[added.emplace_back(token.at("content"))] = token.at("id");
    bytes_of_[id] = field(token, "special") == true ? "" : added.back();
  }
  splitters_.emplace_back(any_of(added));
  add_splitter(file.at("pre_tokenizer"));
}

void Tokenizer::add_splitter(const json& step) {
  const json type = field(step, "type");
  if (type == "Sequence") {
    for (const json& each : step.at("pretokenizers")) add_splitter(each);
  } else if (type == "Digits") {
    splitters_.emplace_back(field(step, "individual_digits") == true ? R"(\p{N})" : R"(\p{N}+)");
  } else if (type == "Split" && field(step, "behavior") == "Isolated") {
    splitters_.emplace_back(step.at("pattern").at("Regex"));
  } else if (type == "ByteLevel" && field(step, "add_prefix_space") != true) {
    if (step.value("use_regex", true)) splitters_.emplace_back(kGpt2Words);
  } else {
    throw Error(fmt::format("{}: the pre-tokenizer {} is not supported", path_, step.dump()));
  }
}

std::vector<int32_t> Tokenizer::encode(std::string_view text) const {
  std::vector<int32_t> tokens;
  for (const std::string_view piece : splitters_[0].split(text)) {
    if (const auto added = added_.find(std::string(piece)); added != added_.end()) {
      tokens.push_back(added->second);
    } else {
      encode_piece(piece, 1, tokens);
    }
  }
  return tokens;
}

void Tokenizer::encode_piece(std::string_view piece, std::size_t splitter,
                             std::vector<int32_t>& tokens) const {
  if (splitter == splitters_.size()) return encode_word(piece, tokens);
  for (const std::string_view part : splitters_[splitter].split(piece)) {
    encode_piece(part, splitter + 1, tokens);
  }
}

/// Applies the merge of the lowest rank, leftmost first, until there is none.
void Tokenizer::encode_word(std::string_view word, std::vector<int32_t>& tokens) const {
  if (const auto whole = whole_words_.find(std::string(word)); whole != whole_words_.end()) {
    return tokens.push_back(whole->second);
  }
  struct Link {
    int32_t token;  ///< Negative once it has been merged away.
    int previous;
    int next;
  };
  std::vector<Link> links;
  for (const unsigned char byte : word) {
    const int here = static_cast<int>(links.size());
    if (byte_tokens_[byte] >= 0) links.push_back({byte_tokens_[byte], here - 1, here + 1});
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

std::string_view Tokenizer::decode(int32_t token) const {
  const auto found = bytes_of_.find(token);
  return found == bytes_of_.end() ? std::string_view() : found->second;
}

}  // namespace llama
