#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "sinter/codegen/stage/analysis.h"
#include "sinter/codegen/stage/blocking.h"

namespace sinter::codegen {

/// What a stage does for each element, summed up so that many nests can be priced quickly.
class StageProfile {
 public:
  /// A load or a store.
  struct Traffic {
    ExprId load = -1;
    VariableSet axes;
    bool in_step;
    int bytes;
    double share = 1;  ///< As in `shares_of`.
    /// Estimates in elements, without their signs; infinite where they vary.
    std::array<double, kFoldVariable + 1> strides = {};
    VariableSet contiguous_axes = 0;  ///< Along these the stride is certainly +1.
    VariableSet fixed_axes = 0;       ///< Along these it is a constant.
    /// Along these, each row needs a register for its address or falls into the same set of the cache.
    VariableSet awkward_axes = 0;
    VariableSet repeats = 0;    ///< Along this axis, another load reads the same elements a few places on.
    int neighbours = 1;         ///< The loads that lie within a few elements of it, itself included.
    bool is_shifted = false;    ///< Whether it is another load, a few places further along the last axis.
    bool can_transpose = true;  ///< Whether neighbouring places can share whole-vector accesses.
    bool is_constant = false;
    bool can_pack = false;
    bool is_dot_operand = false;
  };

  /// Expressions that are alike in place, dependence and width.
  struct Class {
    bool in_step;
    VariableSet axes;
    int bytes;

    friend auto operator<=>(const Class&, const Class&) = default;
  };
  /// Their instructions, for one register of each.
  struct Arithmetic {
    double plain = 0;
    double with_dots = 0;
    double long_functions = 0;  ///< The part of either that is in polynomials and the like.
  };

  StageProfile(const Stage& stage, const Pipeline& pipeline);

  /// The typical number of elements along these axes.
  [[nodiscard]] double points(VariableSet axes) const;

  const Stage& stage;
  const Pipeline& pipeline;
  const Target& target;
  const Dependence dependence;
  const Blocking blocking;
  const double reuse;
  const Shape usual_extents;
  std::vector<double> extents;
  double fold_extent = 1;
  std::vector<Traffic> traffic;
  std::map<Class, Arithmetic> arithmetic;
  /// The axis that dot instructions could sum, and how many of its steps each would take.
  int dot_axis = -1;
  int dot_group = 1;

 private:
  void find_dots();
  [[nodiscard]] Traffic traffic_of(const Access& access, const IndexExpr& offset, bool in_step) const;
  [[nodiscard]] VariableSet find_repeats(ExprId id) const;
  void survey_load(ExprId id);
  void survey_arithmetic(ExprId id);

  std::vector<double> shares_;
  std::map<ExprId, IndexExpr> offsets_;  ///< Of the loads.
  std::vector<VariableSet> repeats_;
  std::set<ExprId> dot_factors_;
  std::set<ExprId> replaced_by_dots_;
};

}  // namespace sinter::codegen
