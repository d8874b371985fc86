#include "sinter/dsl/typed/print.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace sinter::detail {
namespace {

// NumPy's defaults.
constexpr i64 kThreshold = 1000;
constexpr i64 kEdge = 3;
constexpr std::size_t kLineWidth = 75;
constexpr std::size_t kPrecision = 8;

constexpr i64 kGap = -1;

/// The positions that are shown along an axis.
std::vector<i64> shown_positions(i64 extent, bool summarise) {
  std::vector<i64> positions;
  for (i64 i = 0; i < extent; ++i) {
    if (summarise && i == kEdge && extent > 2 * kEdge) {
      positions.push_back(kGap);
      i = extent - kEdge;
    }
    positions.push_back(i);
  }
  return positions;
}

/// The double with the same shortest digits as the element has in its own type.
double shortest(Type type, codegen::Bits bits) {
  const std::string text = codegen::element_to_string(type, bits);
  double value = codegen::to_real(type, bits);
  if (std::isfinite(value)) std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

struct Digits {
  std::string whole;
  std::string fraction;
  std::string exponent;
};

Digits digits_of(double value, std::chars_format format) {
  const auto split = [&](auto... precision) {
    std::array<char, 64> buffer{};
    const std::string text(buffer.data(),
                           std::to_chars(buffer.begin(), buffer.end(), value, format, precision...).ptr);
    const std::size_t end = std::min(text.find('e'), text.size());
    const std::size_t point = std::min(text.find('.'), end);
    std::string fraction = point < end ? text.substr(point + 1, end - point - 1) : "";
    fraction.erase(fraction.find_last_not_of('0') + 1);
    return Digits{text.substr(0, point), fraction, text.substr(end)};
  };
  const Digits unique = split();
  return unique.fraction.size() <= kPrecision ? unique : split(static_cast<int>(kPrecision));
}

/// With their points aligned.
std::vector<std::string> format_reals(const std::vector<double>& values) {
  double least = INFINITY;
  double greatest = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  }
  const bool scientific = greatest >= 1e8 || least < 1e-4 || greatest / least > 1e3;
  std::vector<Digits> digits;
  std::size_t places = 0;
  for (const double value : values) {
    digits.push_back(digits_of(value, scientific ? std::chars_format::scientific : std::chars_format::fixed));
    places = std::max(places, digits.back().fraction.size());
  }
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < values.size(); ++i) {
    auto& [whole, fraction, exponent] = digits[i];
    fraction.resize(places, scientific ? '0' : ' ');
    texts.push_back(std::isnan(values[i])   ? "nan"
                    : std::isinf(values[i]) ? whole
                                            : fmt::format("{}.{}{}", whole, fraction, exponent));
  }
  return texts;
}

class Printer {
 public:
  explicit Printer(const sinter_tensor& tensor)
      : tensor_(tensor),
        type_(static_cast<Type>(tensor.type)),
        summarise_(element_count(shape_of(tensor)) > kThreshold) {}

  std::string print() && {
    collect(0, 0);
    if (is_float(type_)) {
      std::vector<double> values;
      for (const codegen::Bits bits : elements_) values.push_back(shortest(type_, bits));
      if (tensor_.rank == 0) return format_scalar(values[0]);
      texts_ = format_reals(values);
    } else {
      for (const codegen::Bits bits : elements_) {
        texts_.push_back(type_ != Type::boolean ? fmt::to_string(codegen::to_integer(type_, bits))
                         : bits != 0            ? "True"
                                                : "False");
      }
    }
    width_ = type_ == Type::boolean && tensor_.rank > 0 ? 5 : 0;
    for (const std::string& text : texts_) width_ = std::max(width_, text.size());
    write(0);
    return std::move(out_);
  }

 private:
  static std::string format_scalar(double value) {
    const std::string text = std::isnan(value) ? "nan" : fmt::to_string(value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }

  void collect(int axis, i64 offset) {
    if (axis == tensor_.rank) {
      elements_.push_back(codegen::load_element(
          type_, static_cast<const std::byte*>(tensor_.data) + offset * size_of(type_)));
      return;
    }
    for (const i64 i : shown_positions(tensor_.shape[axis], summarise_)) {
      if (i != kGap) collect(axis + 1, offset + i * tensor_.strides[axis]);
    }
  }

  void write(int axis) {
    if (axis == tensor_.rank) {
      out_ += fmt::format("{:>{}}", texts_[next_++], width_);
      return;
    }
    out_ += '[';
    for (const i64 i : shown_positions(tensor_.shape[axis], summarise_)) {
      if (i != 0) separate(axis, i == kGap ? 3 : width_);
      if (i == kGap) {
        out_ += "...";
      } else {
        write(axis + 1);
      }
    }
    out_ += ']';
  }

  void separate(int axis, std::size_t next_width) {
    const int newlines = tensor_.rank - 1 - axis;
    const std::size_t column = out_.size() - (out_.rfind('\n') + 1);
    if (newlines == 0 && column + 1 + next_width <= kLineWidth - tensor_.rank) {
      out_ += ' ';
      return;
    }
    out_.erase(out_.find_last_not_of(' ') + 1);
    out_.append(std::max(newlines, 1), '\n').append(axis + 1, ' ');
  }

  const sinter_tensor& tensor_;
  Type type_;
  bool summarise_;
  std::vector<codegen::Bits> elements_;
  std::vector<std::string> texts_;
  std::size_t width_ = 0;
  std::size_t next_ = 0;
  std::string out_;
};

}  // namespace

std::string format_elements(const sinter_tensor& tensor) {
  return tensor.rank < 0 || element_count(shape_of(tensor)) == 0 ? "[]" : Printer(tensor).print();
}

std::string format_node(Array array) {
  return fmt::format("{}{}", name_of(array.type()),
                     codegen::to_string(array.shape(), array.builder().symbols()));
}

}  // namespace sinter::detail
