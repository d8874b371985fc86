#include <fmt/format.h>

#include <map>
#include <set>

#include "sinter/codegen/graph/op_table.h"
#include "sinter/codegen/text/lexer.h"
#include "sinter/codegen/text/text.h"

namespace sinter::codegen {
namespace {

using BodyNames = std::map<const Graph*, std::string>;

std::string spell(const std::string& name) {
  const bool is_number = name == "inf" || name == "nan" || name == "true" || name == "false";
  return is_word(name) && !is_number ? name : quote(name);
}

/// Distinct words that no position can be mistaken for.
std::vector<std::string> spell_symbols(const Graph& graph) {
  std::set<std::string> taken;
  std::vector<std::string> names;
  for (std::string name : graph.symbols) {
    const bool is_position = name.size() == 2 && name[0] == 'i' && name[1] >= '0' && name[1] <= '9';
    if (!is_word(name) || is_position) name = "s";
    while (!taken.insert(name).second) name += fmt::format("_{}", names.size());
    names.push_back(name);
  }
  return names;
}

std::vector<bool> signed_symbols(const Graph& graph) {
  std::vector<bool> is_signed(graph.symbols.size());
  const auto note = [&](const Indices& list) {
    for (const IndexExpr& expr : list) {
      any_leaf(expr, [&](const Atom& leaf) {
        if (leaf.kind == Atom::Kind::signed_symbol) is_signed[leaf.id] = true;
        return false;
      });
    }
  };
  for (const Node& node : graph.nodes) {
    note(node.shape);
    note(node.indices);
  }
  for (const Requirement& requirement : graph.requirements) note({requirement.value});
  for (const Parameter& output : graph.outputs) note(output.strides);
  for (const Parameter& input : graph.inputs) {
    note(input.strides);
    if (input.symbol) is_signed[*input.symbol] = true;
  }
  return is_signed;
}

class Printer {
 public:
  Printer(const Graph& graph, bool constant_data)
      : graph_(graph),
        constant_data_(constant_data),
        symbols_(spell_symbols(graph)),
        is_signed_(signed_symbols(graph)),
        labels_(graph.nodes.size()) {
    std::set<std::string_view> taken;
    int temporaries = 0;
    const auto label = [&](NodeId id, const std::string& name) {
      labels_[id] =
          !name.empty() && taken.insert(name).second ? spell(name) : fmt::format("%{}", temporaries++);
    };
    for (const Parameter& input : graph.inputs) label(input.node, input.name);
    for (NodeId id = 0; id < std::ssize(labels_); ++id) {
      const Node& node = graph.nodes[id];
      if (node.op != Op::input) label(id, node.name);
      if (node.body && bodies_.try_emplace(node.body.get(), fmt::format("step{}", bodies_.size())).second) {
        body_order_.push_back(node.body.get());
      }
    }
  }

  std::string statements(std::string_view indent) {
    std::string text;
    const auto line = [&](const std::string& content) { text += fmt::format("{}{}\n", indent, content); };
    if (!symbols_.empty()) line(symbol_list());
    for (const Parameter& input : graph_.inputs) line(input_line(input));
    for (const Requirement& r : graph_.requirements) {
      line(fmt::format("require {} {} 0, {}, {}", show(r.value),
                       r.kind == Requirement::Kind::zero ? "==" : ">=", quote(r.message), list(r.shown)));
    }
    for (const Graph* body : body_order_) {
      line(fmt::format("\nbody {} {{\n{}}}", bodies_[body], Printer(*body, true).statements("  ")));
    }
    if (indent.empty()) line("");
    for (NodeId id = 0; id < std::ssize(labels_); ++id) {
      if (graph_.nodes[id].op != Op::input) line(fmt::format("{} = {}", heading(id), call(id, true)));
    }
    if (indent.empty()) line("");
    for (const Parameter& input : graph_.inputs) {
      if (input.updated) line(fmt::format("update {} = {}", labels_[input.node], labels_[*input.updated]));
    }
    for (const Parameter& output : graph_.outputs) {
      const std::string& label = labels_[output.node];
      const bool same = output.name.empty() ? label[0] == '%' : label == spell(output.name);
      line(fmt::format("output {}{}{}", same ? "" : spell(output.name) + " = ", label, strides(output)));
    }
    return text;
  }

  /// For example `y: f32[n, 4]`.
  [[nodiscard]] std::string heading(NodeId id) const {
    return fmt::format("{}: {}{}", labels_[id], name_of(graph_.nodes[id].type), list(graph_.nodes[id].shape));
  }

  [[nodiscard]] std::string call(NodeId id, bool with_operands) const {
    const Node& node = graph_.nodes[id];
    const int fields = info(node.op).fields;
    std::vector<std::string> parts;
    for (const NodeId operand : node.operands) {
      if (with_operands) parts.push_back(labels_[operand]);
    }
    if (node.op == Op::literal) parts.push_back(element_to_string(node.type, node.bits));
    if (node.op == Op::constant) parts.push_back(constant_data_ ? elements(node) : "...");
    if ((fields & kAxes) != 0) parts.push_back(fmt::format("axes=[{}]", fmt::join(node.axes, ", ")));
    if ((fields & kIndices) != 0) {
      parts.push_back(node.op == Op::index ? show(node.indices[0]) : "starts=" + list(node.indices));
    }
    if ((fields & kSteps) != 0) parts.push_back(fmt::format("steps=[{}]", fmt::join(node.steps, ", ")));
    if (node.padding) parts.push_back(fmt::format("padding={}", *node.padding));
    if (node.body) {
      parts.push_back(fmt::format("body={}, result={}", bodies_.at(node.body.get()), node.result));
    }
    if (labels_[id][0] == '%' && !node.name.empty()) parts.push_back("name=" + quote(node.name));
    std::erase(parts, "");
    if (parts.empty() && !with_operands) return std::string(name_of(node.op));
    return fmt::format("{}({})", name_of(node.op), fmt::join(parts, ", "));
  }

 private:
  /// A symbol has one sign in the text, even if some expressions have learnt that it is not negative.
  [[nodiscard]] std::string show(const IndexExpr& expr) const {
    const auto as_declared = [this](const Atom& leaf) -> std::optional<IndexExpr> {
      if (!leaf.is_symbol() || !is_signed_[leaf.id]) return std::nullopt;
      return IndexExpr::symbol(leaf.id, true);
    };
    return to_string(substitute(expr, as_declared), symbols_);
  }
  [[nodiscard]] std::string list(const Indices& values) const {
    std::vector<std::string> parts;
    for (const IndexExpr& value : values) parts.push_back(show(value));
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  [[nodiscard]] std::string strides(const Parameter& parameter) const {
    return parameter.strides.empty() ? "" : " strides " + list(parameter.strides);
  }

  [[nodiscard]] std::string symbol_list() const {
    std::vector<std::string> parts;
    for (const std::string& name : symbols_) {
      parts.push_back(is_signed_[parts.size()] ? "signed " + name : name);
    }
    return fmt::format("symbols {}", fmt::join(parts, ", "));
  }

  [[nodiscard]] std::string input_line(const Parameter& input) const {
    std::string text = "input " + heading(input.node);
    if (input.declared) text += " declared " + list(*input.declared);
    text += strides(input);
    if (input.symbol) text += " as " + symbols_[*input.symbol];
    if (labels_[input.node][0] == '%' && !input.name.empty()) text += " name " + quote(input.name);
    return text;
  }

  static std::string elements(const Node& node) {
    constexpr std::int64_t kPerLine = 8;
    const int size = size_of(node.type);
    std::string text;
    for (std::int64_t k = 0, count = node.data->size / size; k < count; ++k) {
      if (k > 0) text += ',';
      text += count > kPerLine && k % kPerLine == 0 ? "\n  " : k > 0 ? " " : "";
      text += element_to_string(node.type, load_element(node.type, node.data->bytes.get() + k * size));
    }
    return text;
  }

  const Graph& graph_;
  bool constant_data_;
  std::vector<std::string> symbols_;
  std::vector<bool> is_signed_;
  std::vector<std::string> labels_;
  BodyNames bodies_;
  std::vector<const Graph*> body_order_;
};

/// A Graphviz label of two lines. Graphviz reads entities such as &lt; even in plain strings.
std::string dot_label(std::string_view first, std::string_view second = "") {
  const auto escape = [](std::string_view text) {
    std::string result;
    for (const char c : text) {
      if (c == '"' || c == '\\') result += '\\';
      result += c == '&' ? "&amp;" : std::string(1, static_cast<unsigned char>(c) < ' ' ? ' ' : c);
    }
    return result;
  };
  return fmt::format("label=\"{}{}{}\"", escape(first), second.empty() ? "" : "\\n", escape(second));
}

}  // namespace

std::string to_text(const Graph& graph, bool constant_data) {
  return fmt::format("sir {}\ngraph {}\n\n{}", kTextVersion, spell(graph.name),
                     Printer(graph, constant_data).statements(""));
}

std::string to_dot(const Graph& graph, std::span<const int> cluster_of_node,
                   std::span<const std::string> cluster_names) {
  const Printer printer(graph, false);
  std::map<int, std::string> clusters;
  std::string edges;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const char* style = node.op == Op::input    ? ", fillcolor=\"#dbeafe\""
                        : node.operands.empty() ? ", fillcolor=\"#f3f4f6\""
                                                : "";
    clusters[id < std::ssize(cluster_of_node) ? cluster_of_node[id] : -1] +=
        fmt::format("    n{} [{}{}];\n", id, dot_label(printer.call(id, false), printer.heading(id)), style);
    for (const NodeId operand : node.operands) edges += fmt::format("  n{} -> n{};\n", operand, id);
  }
  for (std::size_t k = 0; k < graph.outputs.size(); ++k) {
    edges += fmt::format("  out{0} [{1}, fillcolor=\"#dcfce7\"];\n  n{2} -> out{0};\n", k,
                         dot_label("output", graph.outputs[k].name), graph.outputs[k].node);
  }
  for (const Parameter& input : graph.inputs) {
    if (input.updated) {
      edges += fmt::format("  n{} -> n{} [style=dashed, constraint=false];\n", *input.updated, input.node);
    }
  }

  std::string text = R"(digraph {
  graph [fontname="Helvetica", fontsize=11, style="rounded,filled", color="#d97706", fillcolor="#fffbeb", labeljust=l];
  node [fontname="Helvetica", fontsize=10, shape=box, style="rounded,filled", fillcolor=white];
)";
  for (const auto& [cluster, nodes] : clusters) {
    if (cluster < 0) {
      text += nodes;
      continue;
    }
    const std::string name =
        cluster < std::ssize(cluster_names) ? cluster_names[cluster] : fmt::format("kernel {}", cluster);
    text += fmt::format("  subgraph cluster{} {{\n    {};\n{}  }}\n", cluster, dot_label(name), nodes);
  }
  return text + edges + "}\n";
}

}  // namespace sinter::codegen
