#include "sinter/runtime/constants.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <string>

#include "sinter/runtime/executor.h"
#include "sinter/runtime/memory.h"
#include "sinter/runtime/process.h"

namespace sinter {
namespace {

using Bytes = std::shared_ptr<const void>;

/// How a constant came about. The key holds the addresses of the origins, so it lapses with any of them.
struct Lineage {
  std::string key;
  std::vector<std::weak_ptr<const void>> origins;

  void add(std::int64_t number) { key.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void add(std::string_view text) {
    add(std::ssize(text));
    key.append(text);
  }
};

class SharedConstants {
 public:
  /// The bytes of that lineage. If there are none, `candidate` takes the place.
  static Bytes share(const Lineage& lineage, Bytes candidate) {
    const auto lock = process::lock();
    static auto* const table = new SharedConstants;
    table->sweep();
    Entry& entry = table->entries_[lineage.key];
    if (entry.has_origins()) {
      if (Bytes known = entry.bytes.lock()) return known;
    }
    entry = {candidate, lineage.origins};
    return candidate;
  }

 private:
  struct Entry {
    std::weak_ptr<const void> bytes;
    std::vector<std::weak_ptr<const void>> origins;

    [[nodiscard]] bool has_origins() const {
      return std::ranges::none_of(origins, [](const auto& origin) { return origin.expired(); });
    }
  };

  void sweep() {
    if (entries_.size() < sweep_at_) return;
    std::erase_if(entries_, [](const auto& item) { return item.second.bytes.expired(); });
    sweep_at_ = 2 * entries_.size() + 16;
  }

  std::map<std::string, Entry> entries_;
  std::size_t sweep_at_ = 0;
};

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

class Loader {
 public:
  Loader(const PlanSource& source, Executor& executor, const RunOptions* options)
      : plan_(*source.definition),
        sources_(source.constants),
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
    bytes_[i] = constant.setup == nullptr ? Bytes(sources_[i].owner, constant.data)
                                          : SharedConstants::share(lineages_[i], nullptr);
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
    const Job job{kernel_of(setup), arguments.data(), value(setup.tasks), value(setup.cycles)};
    executor_.run_once(job, value(setup.scratch_bytes), options_).check();
    bytes_[i] = SharedConstants::share(lineages_[i], bytes_[i]);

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

std::vector<Bytes> load_constants(const PlanSource& source, Executor& executor, const RunOptions* options) {
  return Loader(source, executor, options).load();
}

}  // namespace sinter
