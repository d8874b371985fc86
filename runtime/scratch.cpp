#include "sinter/runtime/scratch.h"

#include <algorithm>
#include <bit>
#include <queue>
#include <tuple>
#include <vector>

#include "sinter/runtime/type.h"

namespace sinter {
namespace {

__extension__ using Wide = __int128;

/// A valid run has no value beyond 64 bits.
std::int64_t saturated(Wide value) {
  return static_cast<std::int64_t>(std::clamp<Wide>(value, INT64_MIN, INT64_MAX));
}

std::int64_t floor_divide(std::int64_t a, std::int64_t b) {
  b = std::max<std::int64_t>(b, 1);
  return a / b - (a % b < 0 ? 1 : 0);
}

// Sizes fall into cells: one for each size below 32, and then 16 for each doubling.
constexpr int kCellBits = 4;

int cell_of(std::uint64_t size) {
  const int shift = std::max(static_cast<int>(std::bit_width(size)) - kCellBits - 1, 0);
  return (shift << kCellBits) + static_cast<int>(size >> shift);
}

Wide start_of(int cell) {
  const int shift = std::max((cell >> kCellBits) - 1, 0);
  return Wide{cell - (shift << kCellBits)} << shift;
}

/// Branch and bound. Interval arithmetic bounds the bytes over a box of sizes, and the box with the greatest
/// bound is halved until it is one cell. That bound covers all the others. The cells are fixed, so it never
/// shrinks as the sizes grow. Where all formulas rise with the sizes, the first box settles it.
class Search {
 public:
  Search(const sinter_plan& plan, std::span<const std::int64_t> values, int threads)
      : plan_(plan), given_(values), threads_(threads), low_(values.begin(), values.end()), high_(low_) {
    std::vector<char> matters(plan.formula_count);
    matters[plan.arena_bytes] = 1;
    for (const sinter_step& step : std::span(plan.steps, plan.step_count)) {
      const sinter_formula& scratch = plan.formulas[step.scratch_bytes];
      if (scratch.kind == SINTER_FORMULA_CONSTANT && scratch.a == 0) continue;
      matters[step.scratch_bytes] = matters[step.tasks] = 1;
    }
    for (const sinter_overwrite& overwrite : std::span(plan.overwrites, plan.overwrite_count)) {
      for (const sinter_slot slot : std::span(overwrite.shape, plan.parameters[overwrite.parameter].rank))
        matters[slot] = 1;
    }
    for (sinter_slot slot = plan.formula_count; slot-- > 0;) {
      const auto [a, b, kind] = plan.formulas[slot];
      if (kind == SINTER_FORMULA_EXTENT || kind == SINTER_FORMULA_SCALAR) {
        low_[slot] = std::min<std::int64_t>(values[slot], 0);
        high_[slot] = std::max<std::int64_t>(values[slot], 0);
        if (matters[slot] != 0) sizes_.push_back(slot);
      } else if (kind >= SINTER_FORMULA_ADD && matters[slot] != 0) {
        matters[a] = matters[b] = 1;
      }
    }
  }

  std::int64_t run() && {
    const std::int64_t given_bytes = bytes(given_);
    if (sizes_.empty()) return given_bytes;
    Box all;
    for (const sinter_slot slot : sizes_) {
      all.cells.push_back(
          {0, cell_of(given_[slot] < 0 ? 0 - static_cast<std::uint64_t>(given_[slot]) : given_[slot])});
    }
    boxes_.push(bounded(std::move(all)));
    while (work_ < kMostFormulas && boxes_.top().bound > given_bytes) {
      const std::vector<Box> halves = best_halves(boxes_.top());
      if (halves.empty()) break;
      boxes_.pop();
      for (const Box& half : halves) boxes_.push(half);
    }
    return std::max(boxes_.top().bound, given_bytes);
  }

 private:
  /// Some tens of milliseconds. A search that is cut short gives more bytes than it had to, but enough.
  static constexpr std::int64_t kMostFormulas = 4'000'000;

  struct Cells {
    int first;
    int last;
  };

  struct Box {
    std::vector<Cells> cells;  ///< For each of `sizes_`.
    std::int64_t bound = 0;
    int depth = 0;

    bool operator<(const Box& other) const {
      return bound != other.bound ? bound < other.bound : depth < other.depth;
    }
  };

  /// No value makes this smaller by growing.
  [[nodiscard]] std::int64_t bytes(std::span<const std::int64_t> values) const {
    return working_bytes(plan_, values, threads_) + undo_bytes(plan_, values);
  }

  /// Along the size that brings the bounds down furthest, or else the widest. None for a single cell.
  std::vector<Box> best_halves(const Box& box) {
    std::vector<Box> best;
    std::pair<Wide, int> best_score;
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      const auto [first, last] = box.cells[i];
      if (first == last) continue;
      std::vector halves(2, box);
      halves[0].cells[i].last = (first + last) / 2;
      halves[1].cells[i].first = (first + last) / 2 + 1;
      for (Box& half : halves) half = bounded(std::move(half));
      const std::pair<Wide, int> score = {std::max(halves[0].bound, halves[1].bound), first - last};
      if (best.empty() || score < best_score) std::tie(best, best_score) = std::pair(halves, score);
    }
    return best;
  }

  Box bounded(Box box) {
    ++box.depth;
    work_ += plan_.formula_count;
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      const sinter_slot slot = sizes_[i];
      const Wide nearest = start_of(box.cells[i].first);
      const Wide farthest = start_of(box.cells[i].last + 1) - 1;
      low_[slot] = saturated(given_[slot] < 0 ? std::max<Wide>(-farthest, given_[slot]) : nearest);
      high_[slot] = saturated(given_[slot] < 0 ? -nearest : std::min<Wide>(farthest, given_[slot]));
    }
    for (sinter_slot slot = 0; slot < plan_.formula_count; ++slot) bound(slot);
    const auto may_hold = [&](const sinter_requirement& requirement) {
      return high_[requirement.value] >= 0 &&
             (requirement.may_be_positive != 0 || low_[requirement.value] <= 0);
    };
    const bool may_be_valid =
        std::all_of(plan_.requirements, plan_.requirements + plan_.requirement_count, may_hold);
    box.bound = may_be_valid ? bytes(high_) : 0;
    return box;
  }

  /// Each operation is monotonic in either operand while the other stays, so its extremes lie at the corners.
  void bound(sinter_slot slot) {
    const auto [a, b, kind] = plan_.formulas[slot];
    if (kind < SINTER_FORMULA_ADD) return;
    low_[slot] = INT64_MAX;
    high_[slot] = INT64_MIN;
    for (const std::int64_t x : {low_[a], high_[a]}) {
      for (const std::int64_t y : {low_[b], high_[b]}) {
        const std::int64_t value = kind == SINTER_FORMULA_ADD            ? saturated(Wide{x} + y)
                                   : kind == SINTER_FORMULA_MULTIPLY     ? saturated(Wide{x} * y)
                                   : kind == SINTER_FORMULA_FLOOR_DIVIDE ? floor_divide(x, y)
                                   : kind == SINTER_FORMULA_MIN          ? std::min(x, y)
                                                                         : std::max(x, y);
        low_[slot] = std::min(low_[slot], value);
        high_[slot] = std::max(high_[slot], value);
      }
    }
  }

  const sinter_plan& plan_;
  std::span<const std::int64_t> given_;
  int threads_;
  std::vector<std::int64_t> low_;
  std::vector<std::int64_t> high_;
  std::vector<sinter_slot> sizes_;  ///< The extents and integers that the bytes depend on.
  std::priority_queue<Box> boxes_;
  std::int64_t work_ = 0;
};

}  // namespace

std::int64_t padded(std::int64_t bytes, std::int64_t times) {
  constexpr std::int64_t kTooMuch = std::int64_t{1} << 56;
  constexpr std::int64_t kLine = 64;
  std::int64_t total = (std::clamp<std::int64_t>(bytes, 0, kTooMuch) + kLine - 1) / kLine * kLine;
  return __builtin_mul_overflow(total, times, &total) ? kTooMuch : std::min(total, kTooMuch);
}

/// The hardware fetches far past the end of a worker's tiles, and would take lines from the next worker.
std::int64_t scratch_stride(std::int64_t bytes) { return bytes <= 0 ? 0 : padded(bytes) + (64 << 10); }

std::int64_t working_bytes(const sinter_plan& plan, std::span<const std::int64_t> values, int threads) {
  std::int64_t scratch = 0;
  for (const sinter_step& step : std::span(plan.steps, plan.step_count)) {
    const std::int64_t workers = std::min<std::int64_t>(values[step.tasks], threads);
    const std::int64_t bytes = values[step.scratch_bytes];
    if (workers > 0) scratch = std::max(scratch, padded(scratch_stride(bytes), workers - 1) + padded(bytes));
  }
  return padded(values[plan.arena_bytes]) + scratch;
}

std::int64_t undo_bytes(const sinter_plan& plan, std::span<const std::int64_t> values) {
  std::int64_t total = 0;
  for (const sinter_overwrite& overwrite : std::span(plan.overwrites, plan.overwrite_count)) {
    const sinter_parameter& parameter = plan.parameters[overwrite.parameter];
    std::int64_t bytes = kTypes[parameter.type].bytes;
    for (const sinter_slot extent : std::span(overwrite.shape, parameter.rank)) {
      bytes = saturated(Wide{bytes} * std::max<std::int64_t>(values[extent], 0));
    }
    total = padded(total + padded(bytes));
  }
  return total;
}

std::int64_t most_bytes_up_to(const sinter_plan& plan, std::span<const std::int64_t> values, int threads) {
  return Search(plan, values, threads).run();
}

}  // namespace sinter
