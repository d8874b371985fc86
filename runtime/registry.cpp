#include "sinter/runtime/registry.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "sinter/runtime/process.h"

namespace sinter::registry {
namespace {

class BuiltInBackend : public Backend {
 public:
  using Method = PlanSource (Toolchain::*)(const codegen::Graph&) const;

  BuiltInBackend(const char* id, Method method) : id_(id), method_(method) {}
  [[nodiscard]] std::string id() const override { return id_; }
  PlanSource compile(const codegen::Graph& graph, const Toolchain& toolchain) override {
    return (toolchain.*method_)(graph);
  }

 private:
  const char* id_;
  Method method_;
};

struct Entry {
  std::string id;
  std::unique_ptr<Backend> backend;
  std::atomic<bool> is_duplicated = false;
  std::once_flag initialized;
  std::string problem;
};

struct Tables {
  Tables() {
    backends.emplace_back("cpu", std::make_unique<BuiltInBackend>("cpu", &Toolchain::generate));
    backends.emplace_back("reference", std::make_unique<BuiltInBackend>("reference", &Toolchain::interpret));
  }

  std::list<Entry> backends;  ///< Never removed.
  std::map<std::string, Plan, std::less<>> plans;
};

/// Needs the process lock, under which no backend may be called and no plan destroyed.
Tables& tables() { return process::shared<Tables>(); }

std::vector<Entry*> entries() {
  const auto lock = process::lock();
  std::vector<Entry*> all;
  for (Entry& entry : tables().backends) all.push_back(&entry);
  return all;
}

/// Gives the entry that has the id already, if there is one.
Entry* insert(std::unique_ptr<Backend>& backend) {
  std::string id = backend->id();
  const auto lock = process::lock();
  auto& backends = tables().backends;
  if (const auto rival = std::ranges::find(backends, id, &Entry::id); rival != backends.end()) return &*rival;
  backends.emplace_back(std::move(id), std::move(backend));
  return nullptr;
}

std::string problem_of(Entry& entry) {
  if (entry.is_duplicated) return "two backends were registered with this id";
  std::call_once(entry.initialized, [&] {
    try {
      entry.backend->initialize().check();
    } catch (const std::exception& error) {
      entry.problem = *error.what() != 0 ? error.what() : "it failed to initialise";
    }
  });
  return entry.problem;
}

std::string joined(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text.empty() ? "none" : text;
}

/// dlopen takes a path that it has seen before for the same library, even if the file has been replaced
/// since. It compares files only for a new spelling.
std::string fresh_spelling(std::string path) {
  if (path.find('/') == std::string::npos) path.insert(0, "./");
  void* loaded = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (loaded == nullptr) return path;
  dlclose(loaded);
  static constinit std::atomic<unsigned> spellings = 0;
  for (unsigned bits = ++spellings; bits != 0; bits /= 2)
    path.insert(path.rfind('/') + 1, bits % 2 == 0 ? ".//" : "./");
  return path;
}

/// The versioned struct that a library defines under a name, which keeps the library loaded.
template <class Table>
std::shared_ptr<const Table> open_library(const std::string& path, const char* symbol, std::string_view kind,
                                          int oldest, int newest) {
  void* handle = dlopen(fresh_spelling(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error(std::string("cannot load ") + dlerror());
  const std::shared_ptr<void> library(handle, dlclose);
  const void* table = dlsym(handle, symbol);
  Status problem(Status::Code::error, path);
  if (table == nullptr) {
    problem << " is not a Sinter " << kind << ": it does not define " << symbol;
  } else if (const int found = *static_cast<const std::int32_t*>(table); found < oldest || found > newest) {
    problem << " is a " << kind << " of ABI version " << found << ", but this runtime takes version "
            << (found < oldest ? oldest : newest) << (found < oldest ? " at least" : " at most");
  } else {
    return {library, static_cast<const Table*>(table)};
  }
  throw Error(problem.message());
}

/// All of them or none.
void add_plans(const std::vector<std::pair<std::string, Plan>>& plans) {
  const auto lock = process::lock();
  for (const auto& [name, plan] : plans) {
    if (tables().plans.contains(name)) throw Error("a program named '" + name + "' is registered already");
  }
  tables().plans.insert(plans.begin(), plans.end());
}

}  // namespace

std::vector<BackendInfo> backends() {
  std::vector<BackendInfo> infos;
  for (Entry* entry : entries()) {
    BackendInfo& info = infos.emplace_back(entry->id, problem_of(*entry));
    if (!info.problem.empty()) continue;
    info.capabilities = entry->backend->capabilities();
    info.devices = entry->backend->devices();
    for (int id = 0; id < std::ssize(info.devices); ++id) {
      info.devices[id].backend = entry->id;
      info.devices[id].id = id;
    }
  }
  return infos;
}

Backend& find_backend(std::string_view id) {
  std::vector<std::string> known;
  for (Entry* entry : entries()) {
    known.push_back(entry->id);
    if (entry->id != id) continue;
    const std::string problem = problem_of(*entry);
    if (!problem.empty()) throw Error("backend '" + entry->id + "' is unusable: " + problem);
    return *entry->backend;
  }
  throw Error("there is no backend '" + std::string(id) + "'; the backends are " + joined(known));
}

int device_count(const Backend& backend) {
  // Describing the CPU takes longer than the first call of an exported kernel may.
  return dynamic_cast<const BuiltInBackend*>(&backend) != nullptr
             ? 1
             : static_cast<int>(backend.devices().size());
}

void add_backend(std::unique_ptr<Backend> backend) {
  if (!backend) throw Error("add_backend: the backend is null");
  if (const Entry* rival = insert(backend)) {
    throw Error("a backend with the id '" + rival->id + "' is registered already");
  }
}

void add_static_backend(std::unique_ptr<Backend> backend) {
  const Backend& added = *backend;
  process::keep_loaded(&typeid(added));
  if (Entry* rival = insert(backend)) rival->is_duplicated = true;
}

void load_plugin(const std::string& path) {
  const auto plugin = open_library<Plugin>(path, "sinter_plugin", "plug-in", kPluginVersion, kPluginVersion);
  process::keep_loaded(plugin.get());
  add_backend(std::unique_ptr<Backend>(plugin->make()));
}

void add_plan(const std::string& name, Plan plan) {
  if (!plan) throw Error("cannot register an empty program as '" + name + "'");
  add_plans({{name, std::move(plan)}});
}

void remove_plan(std::string_view name) {
  const Plan outlives_lock = find_plan(name);
  const auto lock = process::lock();
  tables().plans.erase(std::string(name));
}

Plan find_plan(std::string_view name) {
  {
    const auto lock = process::lock();
    if (const auto found = tables().plans.find(name); found != tables().plans.end()) return found->second;
  }
  throw Error("there is no program named '" + std::string(name) + "'; registered: " + joined(plan_names()));
}

std::vector<std::string> plan_names() {
  const auto lock = process::lock();
  std::vector<std::string> names;
  for (const auto& [name, plan] : tables().plans) names.push_back(name);
  return names;
}

Status run(std::string_view name, Context& context, std::span<const sinter_tensor> tensors,
           const RunOptions* options) {
  try {
    const Plan plan = find_plan(name);
    if (const auto wanted = std::ssize(plan.inputs()) + std::ssize(plan.outputs());
        wanted != std::ssize(tensors)) {
      return Status(Status::Code::error, name)
             << " takes " << wanted << " tensors, but got " << std::ssize(tensors);
    }
    return plan.run(context, pointers_to(tensors).data(), options);
  } catch (const Error& error) {
    return {Status::Code::error, error.what()};
  }
}

std::vector<std::string> load_library(const std::string& path) {
  const auto library =
      open_library<sinter_library>(path, "sinter_exports", "kernel library", 1, SINTER_PLAN_VERSION);
  std::vector<std::string> names;
  std::vector<std::pair<std::string, Plan>> plans;
  for (const sinter_function* function : std::span(library->functions, library->function_count)) {
    plans.emplace_back(names.emplace_back(function->name), Plan(*function));
  }
  add_plans(plans);
  return names;
}

}  // namespace sinter::registry
