// The commands that run a program.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <set>

#include "sinter/codegen/plan/compile.h"
#include "sinter/codegen/plan/explain.h"
#include "sinter/dsl/io/npy.h"
#include "sinter/runtime/memory.h"
#include "sinter/runtime/registry.h"
#include "sinter/tools/cli/options.h"
#include "sinter/tools/cli/source.h"
#include "sinter/tools/cli/terminal.h"

namespace sinter::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = RunOptions::Clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr auto kShortestBatch = 500us;  // Long enough to hide the cost of reading the clock.
constexpr auto kWarmUp = 50ms;
constexpr auto kMeasurement = 200ms;
constexpr std::size_t kFewestSamples = 5;

/// Throws unless the inputs that are given are exactly those that are needed.
void check_names(const std::map<std::string, io::Array>& given, const std::vector<std::string>& needed) {
  for (const auto& [name, array] : given) {
    if (std::ranges::count(needed, name) == 0) {
      throw Error(fmt::format("there is no input '{}'; the inputs are [{}]", name, fmt::join(needed, ", ")));
    }
  }
  for (const std::string& name : needed) {
    if (!given.contains(name)) {
      throw Error(fmt::format("input '{0}' is missing; give --input {0}=FILE.npy", name));
    }
  }
}

Plan make_plan(Source& source, const std::string& function, Context& context, const RunOptions* options) {
  std::vector<std::string> needed;
  if (source.graph) {
    for (const codegen::Parameter& input : source.graph->inputs) needed.push_back(input.name);
    check_names(source.inputs, needed);
    const Progress progress("compiling");
    return compile(std::move(*source.graph), context, options);  // Each weight is freed once it is packed.
  }
  if (function.empty() ? source.functions.size() != 1 : std::ranges::count(source.functions, function) == 0) {
    throw Error(fmt::format("--function must be one of [{}]", fmt::join(source.functions, ", ")));
  }
  Plan plan = registry::find_plan(function.empty() ? source.functions[0] : function);
  for (const sinter_parameter& input : plan.inputs()) needed.emplace_back(input.name);
  check_names(source.inputs, needed);
  return plan;
}

/// Whether the name is that of a result: outN.npy or inoutN.npy.
bool names_result(std::string_view name) {
  if (name.starts_with("in")) name.remove_prefix(2);
  return name.starts_with("out") && name.ends_with(".npy") && name.size() > 7 &&
         name.find_first_not_of("0123456789", 3) == name.size() - 4;
}

/// Removes the results of earlier runs that this one has not replaced, unless it took them as inputs.
void remove_stale_results(const fs::path& folder, const std::set<fs::path>& fresh,
                          const std::vector<std::string>& inputs) {
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    if (fresh.contains(path) || !names_result(path.filename().native())) continue;
    const auto is_same_file = [&](const std::string& input) {
      std::error_code unknown;
      return fs::equivalent(input, path, unknown);
    };
    if (fs::is_regular_file(fs::symlink_status(path)) && io::is_marked_npy(path) &&
        std::ranges::none_of(inputs, is_same_file)) {
      fs::remove(path);
    } else {
      fmt::print("{}  is not from this run, and was left as it was\n", path.string());
    }
  }
}

/// A plan with a context and all its arguments.
class Invocation {
 public:
  Invocation(Source source, const std::string& function, const ExecutionOptions& options,
             const RunOptions* limits)
      : context_({.backend = options.backend, .threads = options.threads, .target = options.target}),
        plan_(make_plan(source, function, context_, limits)),
        inputs_(std::move(source.inputs)),
        input_files_(std::move(source.input_files)) {
    for (const sinter_parameter& parameter : plan_.inputs()) {
      const io::Array& array = inputs_.at(parameter.name);
      sinter_tensor& tensor = tensors_.emplace_back(array.view());
      if (tensor.type == SINTER_U16 && parameter.type == SINTER_BF16) tensor.type = SINTER_BF16;
      if ((parameter.flags & SINTER_WRITTEN) != 0) {
        allocate_for(tensor);
        std::memcpy(tensor.data, array.data->bytes.get(), array.data->size);
      }
    }
    tensors_.resize(inputs_.size() + plan_.outputs().size());
    pointers_ = pointers_to(tensors_);
    const std::span outputs = std::span(tensors_).last(plan_.outputs().size());
    plan_.infer_outputs(context_, pointers_.data(), outputs.data()).check();
    for (sinter_tensor& output : outputs) allocate_for(output);
  }

  void run(const RunOptions* options = nullptr) { plan_.run(context_, pointers_.data(), options).check(); }

  /// Writes the results as outN.npy and the updated inouts as inoutN.npy, and lists them.
  void save(const fs::path& folder) const {
    std::set<fs::path> fresh;
    int outputs = 0;
    int inouts = 0;
    for (std::size_t position = 0; position < tensors_.size(); ++position) {
      const sinter_parameter& parameter = plan_.definition().parameters[position];
      if ((parameter.flags & SINTER_WRITTEN) == 0) continue;
      const std::string path =
          folder / (position < plan_.inputs().size() ? fmt::format("inout{}.npy", inouts++)
                                                     : fmt::format("out{}.npy", outputs++));
      const sinter_tensor& tensor = tensors_[position];
      io::save_npy(path, tensor, /*is_marked=*/true);
      fresh.insert(path);
      fmt::print("{}  {}: {}\n", path, parameter.name,
                 io::describe(static_cast<Type>(tensor.type), std::span(tensor.shape, tensor.rank)));
    }
    remove_stale_results(folder, fresh, input_files_);
  }

 private:
  void allocate_for(sinter_tensor& tensor) {
    const std::int64_t size =
        io::byte_size(static_cast<Type>(tensor.type), std::span(tensor.shape, tensor.rank));
    tensor.data = written_.emplace_back(allocate_shared(size)).get();
  }

  Context context_;
  Plan plan_;
  std::map<std::string, io::Array> inputs_;
  std::vector<std::string> input_files_;
  std::vector<std::shared_ptr<std::byte>> written_;
  std::vector<sinter_tensor> tensors_;
  std::vector<const sinter_tensor*> pointers_;
};

bool wants_profile(const ExecutionOptions& options) { return options.profile || !options.trace.empty(); }

void report(const Profile& profile, const ExecutionOptions& options) {
  if (options.profile) fmt::print(options.json ? stderr : stdout, "{}", to_string(profile));
  if (!options.trace.empty()) io::save_text(options.trace, chrome_trace(profile));
}

template <class Function>
Clock::duration time(const Function& function) {
  const Clock::time_point start = Clock::now();
  function();
  return Clock::now() - start;
}

/// Takes samples for a while, and gives the one with the median time.
template <class Sample>
std::pair<Clock::duration, Sample> median_sample(const std::function<void(Sample&)>& take) {
  std::vector<std::pair<Clock::duration, Sample>> samples;
  for (const auto end = Clock::now() + kMeasurement; samples.size() < kFewestSamples || Clock::now() < end;) {
    auto& sample = samples.emplace_back();
    sample.first = time([&] { take(sample.second); });
  }
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::ranges::nth_element(samples, middle, {}, [](const auto& sample) { return sample.first; });
  return *middle;
}

double median_nanoseconds(Invocation& call) {
  std::int64_t calls = 1;
  const auto batch = [&] {
    for (std::int64_t i = 0; i < calls; ++i) call.run();
  };
  for (const auto end = Clock::now() + kWarmUp; Clock::now() < end;) {
    if (time(batch) < kShortestBatch) calls *= 2;
  }
  const std::chrono::duration<double, std::nano> median = median_sample<int>([&](int&) { batch(); }).first;
  return median.count() / static_cast<double>(calls);
}

}  // namespace

void run(const SourceOptions& source_options, const ExecutionOptions& options) {
  catch_interrupts();
  RunOptions limits = {.should_stop = interrupted};
  if (options.timeout_ms) {
    limits.deadline =
        Clock::now() + std::chrono::duration_cast<Clock::duration>(Milliseconds(*options.timeout_ms));
  }
  Profile profile;
  try {
    Invocation call(load_source(source_options), source_options.function, options, &limits);
    std::error_code error;
    fs::create_directories(options.output_dir, error);
    if (error) throw Error(fmt::format("cannot make the folder {}: {}", options.output_dir, error.message()));
    if (wants_profile(options)) limits.profile = &profile;
    call.run(&limits);
    call.save(options.output_dir);
  } catch (const Aborted&) {
    throw Error(interrupted() ? "aborted by Ctrl-C; nothing was written"
                              : fmt::format("aborted by the timeout of {} ms; nothing was written",
                                            options.timeout_ms.value_or(0)));
  }
  report(profile, options);
}

void bench(const SourceOptions& source_options, const ExecutionOptions& options) {
  setenv("SINTER_CACHE_DIR", "", /*replace=*/0);  // The first call is cold, unless the user names a cache.
  Source source;
  const Milliseconds loading = time([&] { source = load_source(source_options); });
  if (source.graph) make_up_inputs(source);
  std::optional<Invocation> call;
  const Milliseconds first_call =
      time([&] { call.emplace(std::move(source), source_options.function, options, nullptr).run(); });
  const double nanoseconds = median_nanoseconds(*call);

  if (options.json) {
    fmt::print("{{\"ns\": {:.1f}, \"first_call_ms\": {:.3f}, \"load_ms\": {:.3f}}}\n", nanoseconds,
               first_call.count(), loading.count());
  } else {
    fmt::print("median      {:.3f} us\nfirst call  {:.1f} ms, compilation included\nloading     {:.1f} ms\n",
               nanoseconds / 1e3, first_call.count(), loading.count());
  }
  if (!wants_profile(options)) return;
  const auto take = [&](Profile& profile) {
    const RunOptions profiling = {.profile = &profile};
    call->run(&profiling);
  };
  report(median_sample<Profile>(take).second, options);
}

}  // namespace sinter::cli
