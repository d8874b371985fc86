#include "sinter/runtime/constants.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "sinter/runtime/executor.h"
#include "sinter/runtime/memory.h"
#include "sinter/runtime/routines.h"
#include "sinter/runtime/weak_table.h"

namespace sinter {
namespace {

using Bytes = std::shared_ptr<const void>;

/// How a constant came about. The key holds the addresses of the origins, so it lapses with any of them.
struct Lineage {
  std::string key;
  std::vector<std::weak_ptr<const void>> origins;

  [[nodiscard]] bool has_lapsed() const {
    return std::ranges::any_of(origins, &std::weak_ptr<const void>::expired);
  }

  void add(std::int64_t number) { key.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void add(std::string_view text) {
    add(std::ssize(text));
    key.append(text);
  }
};

/// What a setup has made.
struct Packed {
  Bytes bytes;
  Lineage lineage;
};

Bytes find_packed(const Lineage& lineage) {
  const auto known = WeakTable<const Packed>::find(lineage.key);
  return known && !known->lineage.has_lapsed() ? Bytes(known, known->bytes.get()) : nullptr;
}

/// Another thread's bytes, if it was quicker. Once an origin is gone, its address may be another's.
Bytes share_packed(const Lineage& lineage, Bytes bytes) {
  const auto packed = WeakTable<const Packed>::share(
      lineage.key, std::make_shared<const Packed>(std::move(bytes), lineage),
      [&](const Packed& known) { return !known.lineage.has_lapsed() && !lineage.has_lapsed(); });
  return {packed, packed->bytes.get()};
}

std::span<const sinter_argument> arguments_of(const sinter_step& step) {
  return {step.arguments, static_cast<std::size_t>(step.argument_count)};
}

void drop_pages(const sinter_constant& constant) {
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto address = reinterpret_cast<std::uintptr_t>(constant.data);
  const std::uintptr_t begin = (address + page - 1) / page * page;
  const std::uintptr_t end = (address + constant.size) / page * page;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_DONTNEED);
}

class Packer {
 public:
  Packer(const sinter_plan& plan, std::vector<PlanSource::Constant> sources, Executor& executor,
         const RunOptions* options)
      : plan_(plan),
        sources_(std::move(sources)),
        executor_(executor),
        options_(options),
        lineages_(plan_.constant_count),
        readers_(plan_.constant_count),
        bytes_(plan_.constant_count) {
    sources_.resize(plan_.constant_count);
  }

  std::vector<Bytes> load() && {
    for (int i = 0; i < plan_.constant_count; ++i) trace(i);
    for (const sinter_step& step : std::span(plan_.steps, plan_.step_count)) {
      for_sources(step, -1, [&](int source) { ++readers_[source]; });
    }
    // A source and its result are in memory together, so the largest go first, while least else is. A source
    // is as urgent as what is made from it, and comes before that in the plan.
    std::vector<std::int64_t> urgency(plan_.constant_count);
    for (int i = 0; i < plan_.constant_count; ++i) urgency[i] = readers_[i] > 0 ? plan_.constants[i].size : 0;
    std::vector<std::pair<std::int64_t, int>> missing;
    for (int i = plan_.constant_count; i-- > 0;) {
      if (readers_[i] == 0 || find(i)) continue;
      missing.emplace_back(-urgency[i], i);
      for_sources(*plan_.constants[i].setup, i, [&](int source) {
        ++readers_[source];
        urgency[source] = std::max(urgency[source], urgency[i]);
      });
    }
    for (PlanSource::Constant& source : sources_) source.owner.reset();  // `bytes_` has those that are read.
    std::ranges::sort(missing);
    for (const auto& entry : missing) make(entry.second);
    return std::move(bytes_);
  }

 private:
  /// The formulas of a setup are all constants.
  [[nodiscard]] std::int64_t value(sinter_slot slot) const { return plan_.formulas[slot].a; }

  template <class Visit>
  static void for_sources(const sinter_step& step, int result, Visit visit) {
    for (const auto [kind, index] : arguments_of(step)) {
      if (kind == SINTER_ARGUMENT_CONSTANT && index != result) visit(index);
    }
  }

  void trace(int i) {
    const sinter_constant& constant = plan_.constants[i];
    Lineage& lineage = lineages_[i];
    lineage.add(constant.size);
    if (constant.setup == nullptr) {
      lineage.add(reinterpret_cast<std::int64_t>(constant.data));
      if (sources_[i].owner) lineage.origins.emplace_back(sources_[i].owner);
      return;
    }
    lineage.add(constant.recipe);
    lineage.add(executor_.flushes_subnormals() ? 1 : 0);
    lineage.add(value(constant.setup->tasks));
    for (const auto [kind, index] : arguments_of(*constant.setup)) {
      if (kind != SINTER_ARGUMENT_CONSTANT) lineage.add(value(index));
    }
    for_sources(*constant.setup, i, [&](int source) {
      lineage.add(lineages_[source].key);
      const auto& origins = lineages_[source].origins;
      lineage.origins.insert(lineage.origins.end(), origins.begin(), origins.end());
    });
  }

  /// Takes the bytes, if they exist already.
  bool find(int i) {
    const sinter_constant& constant = plan_.constants[i];
    bytes_[i] =
        constant.setup == nullptr ? Bytes(sources_[i].owner, constant.data) : find_packed(lineages_[i]);
    return constant.setup == nullptr || bytes_[i] != nullptr;
  }

  void make(int i) {
    const sinter_step& setup = *plan_.constants[i].setup;
    bytes_[i] = allocate_shared(plan_.constants[i].size);
    std::vector<std::int64_t> arguments;
    for (const auto [kind, index] : arguments_of(setup)) {
      arguments.push_back(kind == SINTER_ARGUMENT_CONSTANT
                              ? reinterpret_cast<std::int64_t>(bytes_[index].get())
                              : value(index));
    }
    const Job job{setup.kernel, arguments.data(), value(setup.tasks), value(setup.cycles),
                  find_routine(setup)};
    executor_.run_once(job, value(setup.scratch_bytes), options_).check();
    bytes_[i] = share_packed(lineages_[i], bytes_[i]);

    for_sources(setup, i, [&](int source) {
      // Even if steps read it too: a gather from a table brings back only the pages that it needs.
      if (sources_[source].mapped) drop_pages(plan_.constants[source]);
      if (--readers_[source] == 0) bytes_[source].reset();
    });
  }

  const sinter_plan& plan_;
  std::vector<PlanSource::Constant> sources_;
  Executor& executor_;
  const RunOptions* options_;
  std::vector<Lineage> lineages_;
  std::vector<int> readers_;  ///< Steps, and setups that have yet to run.
  std::vector<Bytes> bytes_;
};

}  // namespace

std::vector<Bytes> load_constants(const sinter_plan& plan, std::vector<PlanSource::Constant> sources,
                                  Executor& executor, const RunOptions* options) {
  return Packer(plan, std::move(sources), executor, options).load();
}

}  // namespace sinter
