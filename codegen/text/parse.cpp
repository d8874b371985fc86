#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <unordered_map>
#include <utility>

#include "sinter/codegen/graph/graph_builder.h"
#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/graph/shape_rules.h"
#include "sinter/codegen/graph/verify.h"
#include "sinter/codegen/text/lexer.h"
#include "sinter/codegen/text/text.h"
#include "sinter/runtime/error.h"
#include "sinter/runtime/float_mode.h"

namespace sinter::codegen {
namespace {

using Kind = Token::Kind;

constexpr int kMaxExpressionTokens = 4096;

template <class T, class... Base>
T parse_number(std::string_view text, std::string_view wanted, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  if (error != std::errc() || end != text.end()) {
    throw Error(fmt::format("'{}' is not a valid {}", text, wanted));
  }
  return value;
}

/// Hexadecimal gives the bits themselves, which keeps the payload of a NaN.
Bits parse_element(Type type, std::string_view text) {
  const std::string_view name = name_of(type);
  if (type == Type::boolean && (text == "true" || text == "false")) return text == "true" ? 1 : 0;
  if (text.starts_with("0x")) {
    const auto bits = parse_number<Bits>(text.substr(2), name, 16);
    if (load_element(type, &bits) == bits) return bits;
  } else if (is_float(type)) {
    return from_real(type,
                     type == Type::f32 ? parse_number<float>(text, name) : parse_number<double>(text, name));
  } else {
    const Wide value =
        text.starts_with('-') ? Wide{parse_number<std::int64_t>(text, name)} : parse_number<Bits>(text, name);
    const Bits bits = from_integer(type, value);
    if (to_integer(type, bits) == value) return bits;
  }
  throw Error(fmt::format("{} does not fit {}", text, name));
}

/// A graph or a scan's body, while it is read.
struct Scope {
  explicit Scope(std::string name) : builder(std::move(name)) {}

  GraphBuilder builder;
  std::unordered_map<std::string, Array> values;  ///< By `key`.
  std::unordered_map<std::string, IndexExpr> symbols;
};

/// What a name that is not yet a symbol becomes in an expression.
enum class Unknown : std::uint8_t { error, extent, stride, position };

class Parser {
 public:
  Parser(std::string_view text, std::string_view source) : text_(text), lexer_(text), source_(source) {}

  Graph parse() && {
    try {
      count_definitions();
      advance();
      advance();
      skip_empty_lines();
      if (!accept("sir")) fail(fmt::format("expected the version line, 'sir {}'", kTextVersion));
      if (const std::int64_t version = integer(); version != kTextVersion) {
        throw Error(
            fmt::format("the text has version {}, and this program reads version {}", version, kTextVersion));
      }
      end_line();
      std::string name = "main";
      if (accept_keyword("graph")) {
        name = label().text;
        end_line();
      }
      return graph(std::move(name), false);
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}", source_, lexer_.location(blamed_), error.what()));
    }
  }

 private:
  /// Far quicker than building a million nodes to find that there is one more.
  void count_definitions() {
    if (std::ranges::count(text_, '=') + std::ranges::count(text_, ':') <= kMaxNodes) return;
    Lexer ahead(text_);
    int count = 0;
    for (int position = 0;; ++position) {
      const Token token = ahead.next();
      blamed_ = token.offset;
      if (token.kind == Kind::end_of_text) return;
      if (token.kind == Kind::end_of_line) position = -1;
      // As in `y = ...`, `y: ...` and `input x: ...`.
      const bool defines =
          token.kind == Kind::punctuation && (position == 1 || (position == 2 && token.text == ":"));
      if (defines && ++count > kMaxNodes) {
        throw Error(fmt::format("the graph is over the limit of {} nodes", kMaxNodes));
      }
    }
  }

  // Tokens. An error is blamed on the last token taken, unless it says otherwise.

  Token advance() {
    Token taken = std::exchange(token_, std::move(after_));
    try {
      after_ = lexer_.next();
    } catch (const Error&) {
      blamed_ = lexer_.token_offset();
      throw;
    }
    blamed_ = taken.offset;
    return taken;
  }

  static bool is(const Token& token, std::string_view text) {
    return token.kind != Kind::string && token.text == text;
  }

  [[noreturn]] void fail(std::string_view expectation) {
    blamed_ = token_.offset;
    const std::string found = token_.kind == Kind::end_of_line   ? "the end of the line"
                              : token_.kind == Kind::end_of_text ? "the end of the text"
                                                                 : fmt::format("'{}'", token_.text);
    throw Error(fmt::format("{}, found {}", expectation, found));
  }

  bool accept(std::string_view text) {
    if (!is(token_, text)) return false;
    advance();
    return true;
  }
  /// A keyword that is being defined is a name like any other.
  bool accept_keyword(std::string_view text) { return !is(after_, ":") && !is(after_, "=") && accept(text); }
  void expect(std::string_view text) {
    if (!accept(text)) fail(fmt::format("expected '{}'", text));
  }
  std::string word(std::string_view what) {
    if (token_.kind != Kind::word) fail(fmt::format("expected {}", what));
    return advance().text;
  }
  std::string string() {
    if (token_.kind != Kind::string) fail("expected a string");
    return advance().text;
  }
  Token label() {
    if (token_.kind > Kind::string) fail("expected a name");
    return advance();
  }
  void skip_empty_lines() {
    while (token_.kind == Kind::end_of_line) advance();
  }
  void end_line() {
    if (token_.kind < Kind::end_of_line) fail("expected the end of the line");
    skip_empty_lines();
  }

  template <class Item>
  void items(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!is(token_, close) && !accept(",")) fail(fmt::format("expected ',' or '{}'", close));
    }
  }

  [[nodiscard]] bool at_number() const {
    constexpr std::array kWords = {"-", "inf", "nan", "true", "false"};
    return token_.kind == Kind::number ||
           std::ranges::any_of(kWords, [&](const char* text) { return is(token_, text); });
  }
  std::string number() {
    const std::string sign = accept("-") ? "-" : "";
    if (!at_number()) fail("expected a number");
    return sign + advance().text;
  }
  std::int64_t integer() { return parse_number<std::int64_t>(number(), "integer"); }

  // Expressions. Their recursion is bounded by the lexer's limit on brackets.

  IndexExpr expression(Unknown unknown) {
    expression_tokens_ = 0;
    return sum(unknown);
  }

  IndexExpr sum(Unknown unknown) {
    IndexExpr total;
    for (bool negative = accept("-");; negative = advance().text == "-") {
      IndexExpr term = factor(unknown);
      while (accept("*")) term *= factor(unknown);
      total += negative ? -term : term;
      if (!is(token_, "+") && !is(token_, "-")) return total;
    }
  }

  IndexExpr factor(Unknown unknown) {
    if (++expression_tokens_ > kMaxExpressionTokens) {
      throw Error(fmt::format("an expression is over the limit of {} factors", kMaxExpressionTokens));
    }
    if (token_.kind == Kind::number || is(token_, "-")) return integer();
    if (accept("(")) {
      IndexExpr inner = sum(unknown);
      expect(")");
      return inner;
    }
    const std::string name = word("a number or a symbol");
    if (!is(token_, "(")) return leaf(name, unknown);
    using Function = IndexExpr (*)(const IndexExpr&, const IndexExpr&);
    const Function function = name == "div"   ? floor_div
                              : name == "mod" ? floor_mod
                              : name == "min" ? min
                              : name == "max" ? max
                                              : nullptr;
    if (function == nullptr) {
      throw Error(fmt::format("unknown function '{}'; there are div, mod, min and max", name));
    }
    expect("(");
    const IndexExpr a = sum(unknown);
    expect(",");
    const IndexExpr b = sum(unknown);
    expect(")");
    if ((name == "div" || name == "mod") && provably_less(b, 1)) throw Error("the divisor must be positive");
    return function(a, b);
  }

  IndexExpr leaf(const std::string& name, Unknown unknown) {
    if (const auto found = scope_->symbols.find(name); found != scope_->symbols.end()) return found->second;
    if (unknown == Unknown::extent || unknown == Unknown::stride) {
      return declare(name, unknown == Unknown::stride);
    }
    if (unknown == Unknown::position && name.size() == 2 && name[0] == 'i') {
      if (const int axis = name[1] - '0'; axis >= 0 && axis < std::ssize(positions_)) return positions_[axis];
    }
    throw Error(fmt::format("unknown symbol '{}'", name));
  }

  IndexExpr declare(const std::string& name, bool may_be_negative) {
    if (scope_->symbols.contains(name)) throw Error(fmt::format("the symbol '{}' is declared twice", name));
    return scope_->symbols[name] = scope_->builder.symbol(name, may_be_negative);
  }

  Indices expressions(Unknown unknown) {
    Indices list;
    items("[", "]", [&] { list.push_back(expression(unknown)); });
    return list;
  }

  Shape shape(Unknown unknown) {
    Shape result = expressions(unknown);
    if (result.size() > kMaxRank) throw Error("the rank is over the limit of 8");
    return result;
  }

  Type type() {
    const std::string name = word("a type");
    const auto* found = std::ranges::find(kTypes, name, &TypeInfo::name);
    if (found == kTypes.end()) {
      throw Error(fmt::format(
          "unknown type '{}'; there are bool, i8 to i64, u8 to u64, f16, bf16, f32 and f64", name));
    }
    return static_cast<Type>(found - kTypes.begin());
  }

  // Statements.

  static std::string key(const Token& label) {
    return label.kind == Kind::temporary ? label.text : ' ' + label.text;
  }
  static std::string user_name(const Token& label) { return label.kind == Kind::temporary ? "" : label.text; }

  Array lookup(const Token& name) {
    const auto found = scope_->values.find(key(name));
    if (found == scope_->values.end()) throw Error(fmt::format("'{}' is not defined", name.text));
    return found->second;
  }

  Token new_label() {
    Token name = label();
    if (scope_->values.contains(key(name))) throw Error(fmt::format("'{}' is defined twice", name.text));
    return name;
  }

  Graph graph(std::string name, bool is_body) {
    Scope scope(std::move(name));
    Scope* outer = std::exchange(scope_, &scope);
    for (; is_body ? !accept("}") : token_.kind != Kind::end_of_text; end_line()) {
      if (accept_keyword("input")) {
        input();
      } else if (accept_keyword("output")) {
        output();
      } else if (accept_keyword("update")) {
        const Array target = lookup(label());
        expect("=");
        scope.builder.update(target, lookup(label()));
      } else if (accept_keyword("require")) {
        requirement();
      } else if (accept_keyword("symbols")) {
        do {
          const bool is_signed = after_.kind == Kind::word && accept("signed");
          declare(word("a symbol"), is_signed);
        } while (accept(","));
      } else if (!is_body && accept_keyword("body")) {
        body();
      } else {
        definition();
      }
    }
    for (const Parameter& input : scope.builder.inputs()) {
      if (input.declared) unify_with_declared(input);
    }
    scope_ = outer;
    Graph result = std::move(scope.builder).finish();
    verify_interface(result);
    return result;
  }

  void unify_with_declared(const Parameter& input) {
    const Shape& shape = scope_->builder.node(input.node).shape;
    ShapeCheck check(scope_->builder, "input", {shape, *input.declared});
    check.that(shape.size() == input.declared->size(), "the ranks differ");
    for (std::size_t k = 0; k < shape.size(); ++k) {
      check.same(shape[k], (*input.declared)[k], "the shapes differ");
    }
  }

  void body() {
    const std::string name = word("a name");
    if (bodies_.contains(name)) throw Error(fmt::format("'{}' is defined twice", name));
    expect("{");
    end_line();
    bodies_[name] = std::make_shared<Graph>(graph(name, true));
  }

  void input() {
    const Token name = new_label();
    expect(":");
    const Type element = type();
    const Shape extents = shape(Unknown::extent);
    std::optional<Shape> declared;
    if (accept("declared")) declared = shape(Unknown::extent);
    const Indices strides = accept("strides") ? expressions(Unknown::stride) : Indices();
    std::optional<int> symbol;
    if (accept("as")) {
      const IndexExpr value = leaf(word("a symbol"), Unknown::stride);
      if (value.atom()->kind != Atom::Kind::signed_symbol) {
        throw Error("an input's value needs a signed symbol");
      }
      symbol = value.atom()->id;
    }
    scope_->values[key(name)] =
        scope_->builder.input(accept("name") ? string() : user_name(name), element, extents, strides);
    scope_->builder.inputs().back().declared = declared;
    scope_->builder.inputs().back().symbol = symbol;
  }

  void output() {
    const Token name = label();
    const Array value = lookup(accept("=") ? label() : name);
    scope_->builder.output(user_name(name), value,
                           accept("strides") ? expressions(Unknown::stride) : Indices());
  }

  void requirement() {
    const IndexExpr left = expression(Unknown::error);
    if (!is(token_, "==") && !is(token_, ">=") && !is(token_, "<=")) fail("expected '==', '>=' or '<='");
    const std::string relation = advance().text;
    const IndexExpr right = expression(Unknown::error);
    const auto symbols = scope_->builder.symbols();
    Requirement result{relation == "==" ? Requirement::Kind::zero : Requirement::Kind::nonnegative,
                       relation == "<=" ? right - left : left - right,
                       fmt::format("expected {0} {1} {2}, but the two sides are {{}} and {{}}",
                                   to_string(left, symbols), relation, to_string(right, symbols)),
                       {left, right}};
    if (accept(",")) {
      result.message = string();
      result.shown = accept(",") ? expressions(Unknown::error) : Indices();
    }
    scope_->builder.require(std::move(result));
  }

  void definition() {
    const Token name = new_label();
    Node node{.name = user_name(name)};
    const bool annotated = accept(":");
    if (annotated) {
      node.type = type();
      node.shape = shape(Unknown::error);
    }
    expect("=");
    const std::string operation = word("an operation");
    const std::size_t start = blamed_;
    const std::optional<Op> op = find_op(operation);
    if (!op || op == Op::input) throw Error(fmt::format("unknown operation '{}'", operation));
    node.op = *op;
    if (!annotated && *op != Op::argsort && (info(*op).fields & (kType | kShape)) != 0) {
      throw Error(
          fmt::format("{0} needs its result's type and shape, as in 'y: f32[n, 4] = {0}(...)'", operation));
    }

    const Arrays operands = arguments(node, annotated);
    blamed_ = start;
    const Array value = scope_->builder.add(node, operands);
    if (annotated && value.type() != node.type) {
      throw Error(
          fmt::format("{}: the type is {}, not {}", operation, name_of(value.type()), name_of(node.type)));
    }
    if (annotated) scope_->builder.restate_shape(value, node.shape);
    scope_->values[key(name)] = value;
  }

  /// Reads operands and fields. A number among operands is a literal of the type of the others.
  Arrays arguments(Node& node, bool annotated) {
    Arrays operands;
    std::map<std::size_t, Token> numbers;
    const auto bytes = std::make_shared<std::vector<std::byte>>();
    int count = 0;
    items("(", ")", [&] {
      if (is(after_, "=")) return field(node);
      if (node.op == Op::index) {
        positions_ = axis_variables(node.shape);
        node.indices.push_back(expression(Unknown::position));
      } else if (node.op == Op::literal) {
        if (count++ > 0) fail("expected one value");
        node.bits = parse_element(node.type, number());
      } else if (node.op == Op::constant) {
        bytes->resize(bytes->size() + size_of(node.type));
        store_element(node.type, &*(bytes->end() - size_of(node.type)), parse_element(node.type, number()));
      } else if (at_number() && !(token_.kind == Kind::word && scope_->values.contains(key(token_)))) {
        numbers[operands.size()] = {.text = number(), .offset = blamed_};
        operands.emplace_back();
      } else {
        operands.push_back(lookup(label()));
      }
    });
    if (node.op == Op::literal && count == 0) throw Error("expected one value");
    if (node.op == Op::constant) {
      node.data = std::make_shared<ConstantData>(ConstantData{{bytes, bytes->data()}, std::ssize(*bytes)});
    }

    Type type = node.type;
    bool known = annotated && !info(node.op).gives_bool && (info(node.op).fields & kType) == 0;
    for (std::size_t k = node.op == Op::where ? 1 : 0; k < operands.size(); ++k) {
      if (operands[k]) std::tie(type, known) = std::pair(operands[k].type(), true);
    }
    for (const auto& [position, token] : numbers) {
      blamed_ = token.offset;
      if (!known) throw Error("a number needs a value beside it to take its type from");
      operands[position] = scope_->builder.literal(type, parse_element(type, token.text));
    }
    return operands;
  }

  void field(Node& node) {
    const std::string name = word("a field");
    const auto is_field = [&](std::string_view text, bool allowed) {
      return allowed && name == text && accept("=");
    };
    const int fields = info(node.op).fields;
    if (is_field("name", true)) {
      node.name = string();
    } else if (is_field("axes", (fields & kAxes) != 0)) {
      items("[", "]", [&] { node.axes.push_back(parse_number<int>(number(), "axis")); });
    } else if (is_field("starts", (fields & kIndices) != 0 && node.op != Op::index)) {
      node.indices = expressions(Unknown::error);
    } else if (is_field("steps", (fields & kSteps) != 0)) {
      items("[", "]", [&] { node.steps.push_back(integer()); });
    } else if (is_field("padding", (fields & kPadding) != 0)) {
      node.padding = integer();
    } else if (is_field("result", node.op == Op::scan)) {
      node.result = parse_number<int>(number(), "state");
    } else if (is_field("body", node.op == Op::scan)) {
      const auto found = bodies_.find(word("a name"));
      if (found == bodies_.end()) throw Error("no body has that name");
      node.body = found->second;
    } else {
      throw Error(fmt::format("{} has no field '{}'", name_of(node.op), name));
    }
  }

  std::string_view text_;
  Lexer lexer_;
  std::string_view source_;
  Token token_;
  Token after_;
  std::size_t blamed_ = 0;
  int expression_tokens_ = 0;
  Scope* scope_ = nullptr;
  Indices positions_;
  std::map<std::string, std::shared_ptr<const Graph>> bodies_;
};

}  // namespace

Graph parse_graph(std::string_view text, std::string_view source) {
  const FloatMode mode(/*flush_subnormals=*/false);
  return Parser(text, source).parse();
}

}  // namespace sinter::codegen
