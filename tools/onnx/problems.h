#pragma once

#include <map>
#include <string>
#include <vector>

namespace sinter::onnx {

/// Why a model is refused.
class Problems {
 public:
  /// `subject` is an operator, of which `place` names the node, or else an input or an output.
  void add(const std::string& subject, const std::string& place, const std::string& reason);

  [[nodiscard]] std::size_t size() const { return size_; }
  /// A line for each subject, with a count of its nodes and the first one that each reason applies to.
  [[nodiscard]] std::string to_string() const;

 private:
  struct Entry {
    std::string subject;
    int nodes = 0;
    std::vector<std::string> reasons;
    std::vector<std::string> places;
  };

  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> positions_;
  std::size_t size_ = 0;
};

}  // namespace sinter::onnx
