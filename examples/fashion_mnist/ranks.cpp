#include "ranks.h"

#ifdef WITH_MPI

#include <mpi.h>

#include <cstdlib>

namespace {

/// Starting MPI without a launcher takes a moment, and gains nothing.
bool launched() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr ||
         std::getenv("PMI_RANK") != nullptr;
}

}  // namespace

Ranks::Ranks() {
  if (!launched()) return;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_size(machine, &on_this_machine);
  MPI_Comm_free(&machine);
}

Ranks::~Ranks() {
  if (launched()) MPI_Finalize();
}

void Ranks::sum(std::span<float> values) const {
  if (count > 1) {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
  }
}

void Ranks::abort() const {
  if (count > 1) MPI_Abort(MPI_COMM_WORLD, 1);
}

#else

Ranks::Ranks() = default;
Ranks::~Ranks() = default;
void Ranks::sum(std::span<float> /*values*/) const {}
void Ranks::abort() const {}

#endif
