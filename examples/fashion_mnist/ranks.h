#pragma once

#include <span>

/// The processes that train together. Without MPI, or outside mpirun, there is one.
class Ranks {
 public:
  Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  /// Replaces the values, on every rank, by their sums over the ranks.
  void sum(std::span<float> values) const;
  /// Ends the other ranks, which would otherwise wait for this one.
  void abort() const;

  int rank = 0;
  int count = 1;
  int on_this_machine = 1;
};
