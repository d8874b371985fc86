#include <utility>

#include "sinter/dsl/ops/support.h"
#include "sinter/dsl/ops/views.h"

namespace sinter::ops {
namespace {

/// The elements that subscripts select.
struct Region {
  Indices starts;
  std::vector<std::int64_t> steps;
  Shape counts;
  Shape shape;  ///< The counts, without indexed axes and with new ones.
};

class RegionFinder {
 public:
  explicit RegionFinder(Array x) : x_(x), facts_(x.builder().facts()), check_("slice", {x}) {}

  Region find(const std::vector<Subscript>& subscripts) && {
    for (const Subscript& subscript : subscripts) {
      if (std::holds_alternative<NewAxis>(subscript)) {
        region_.shape.emplace_back(1);
        continue;
      }
      check_.that(axis() < x_.rank(), "there are more subscripts than axes");
      if (const auto* range = std::get_if<Range>(&subscript)) {
        add_range(*range);
      } else {
        add_index(std::get<IndexExpr>(subscript));
      }
    }
    while (axis() < x_.rank()) add_range({});
    return std::move(region_);
  }

 private:
  [[nodiscard]] int axis() const { return rules::rank(region_.counts); }
  [[nodiscard]] const IndexExpr& length() const { return x_.extent(axis()); }
  [[nodiscard]] bool sign_is_known(const IndexExpr& x) const {
    return facts_.nonnegative(x) || facts_.nonnegative(-x - 1);
  }

  /// Counts a negative position from the end. As given, it must lie in [low, high] or be clamped to that.
  IndexExpr resolve(IndexExpr given, const IndexExpr& low, const IndexExpr& high, bool clamp) {
    // Exporters write "to the end" as the largest integer, on which arithmetic would overflow.
    constexpr std::int64_t kHuge = std::int64_t{1} << 60;
    if (clamp && given.constant() && given.offset() > kHuge) return high;
    if (clamp && given.constant() && given.offset() < -kHuge) return low + length();

    if (!clamp) {
      check_.at_most(low, given, "index {} is out of range for an axis of length {}", {given, length()});
      check_.at_most(given, high, "index {} is out of range for an axis of length {}", {given, length()});
    }
    if (facts_.nonnegative(given)) return clamp ? codegen::min(given, high) : given;
    if (facts_.nonnegative(-given - 1)) return (clamp ? codegen::max(given, low) : given) + length();
    if (!clamp) return given - length() * floor_div(given, length() + 1);
    const IndexExpr negative = codegen::min(1, codegen::max(0, -given));
    return codegen::min(codegen::max(given, low) + length() * negative, high);
  }

  void add(IndexExpr start, std::int64_t step, const IndexExpr& count) {
    region_.starts.push_back(std::move(start));
    region_.steps.push_back(step);
    region_.counts.push_back(count);
  }

  void add_index(const IndexExpr& index) { add(resolve(index, -length(), length() - 1, false), 1, 1); }

  void add_range(const Range& range) {
    check_.that(range.step != 0, "a step is zero");
    const bool forward = range.step > 0;
    const IndexExpr low = forward ? -length() : -length() - 1;
    const IndexExpr high = forward ? length() : length() - 1;
    const IndexExpr start = range.start
                                ? resolve(*range.start, range.clamp ? low : -length(), high, range.clamp)
                            : forward ? 0
                                      : high;
    IndexExpr count;
    if (range.count) {
      count = *range.count;
    } else {
      const IndexExpr stop = range.stop
                                 ? resolve(*range.stop, low, range.clamp ? high : length(), range.clamp)
                             : forward ? high
                                       : -1;
      IndexExpr distance = forward ? stop - start : start - stop;
      // range(i, i + n) has n elements whatever the sign of i, which lets its extent meet others.
      if (forward && !range.clamp && range.start && range.stop && !sign_is_known(*range.start) &&
          facts_.nonnegative(*range.stop - *range.start) && !facts_.nonnegative(*range.stop)) {
        check_.same(distance, *range.stop - *range.start,
                    "a range that starts below zero must end below zero");
        distance = *range.stop - *range.start;
      }
      count = facts_.reduce(ceil_div(codegen::max(0, distance), IndexExpr(range.step) * (forward ? 1 : -1)));
    }
    add(start, range.step, count);
    region_.shape.push_back(count);
  }

  Array x_;
  const codegen::Facts& facts_;
  ShapeCheck check_;
  Region region_;
};

}  // namespace

Array slice(Array x, const std::vector<Subscript>& subscripts) {
  const Region region = RegionFinder(x).find(subscripts);
  return reshape(
      x.builder().add(
          {.op = Op::slice, .shape = region.counts, .indices = region.starts, .steps = region.steps}, {x}),
      region.shape);
}

Array slice_axis(Array x, int axis, const Subscript& subscript) {
  std::vector<Subscript> subscripts(checked_axis("slice", x, axis), Range{});
  subscripts.push_back(subscript);
  return slice(x, subscripts);
}

Array update_slice(Array base, const std::vector<Subscript>& subscripts, const Operand& values) {
  const Region region = RegionFinder(base).find(subscripts);
  const Array piece = stretch(as_array(base.builder(), values, base.type(), "assignment"), region.shape);
  return base.builder().add({.op = Op::update, .indices = region.starts, .steps = region.steps},
                            {base, reshape(piece, region.counts)});
}

}  // namespace sinter::ops
