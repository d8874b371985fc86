#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sinter/runtime/backend.h"

/// The backends, their devices and the named plans of the process. Any thread may call these, and those that
/// return no `Status` throw `Error`.
namespace sinter::registry {

struct BackendInfo {
  std::string id;
  std::string problem;  ///< Why it is unusable, or empty.
  Capabilities capabilities;
  std::vector<Device> devices;
};

/// `cpu`, `reference`, then the user's. Initialises them all.
[[nodiscard]] std::vector<BackendInfo> backends();
/// Initialised and usable.
[[nodiscard]] Backend& find_backend(std::string_view id);
[[nodiscard]] int device_count(const Backend& backend);
/// A duplicate id is an error.
void add_backend(std::unique_ptr<Backend> backend);
/// Adds the backend of a shared library that uses `SINTER_PLUGIN`. No folders are searched.
void load_plugin(const std::string& path);

/// A duplicate name is an error.
void add_plan(const std::string& name, Plan plan);
void remove_plan(std::string_view name);
[[nodiscard]] Plan find_plan(std::string_view name);
[[nodiscard]] std::vector<std::string> plan_names();
Status run(std::string_view name, Context& context, std::span<const sinter_tensor> tensors,
           const RunOptions* options = nullptr);
/// Adds every function of a shared library of exported kernels, and returns their names. The library is
/// unloaded with the last of its plans.
std::vector<std::string> load_library(const std::string& path);

/// For `BackendRegistrar`, which runs where nothing could catch an error: a duplicate id makes both
/// backends unusable, with that as the reason.
void add_static_backend(std::unique_ptr<Backend> backend);

/// Changes whenever `Backend`, or anything that it is handed, does.
inline constexpr int kPluginVersion = 2;

struct Plugin {
  int version;
  Backend* (*make)();
};

}  // namespace sinter::registry

namespace sinter {

/// `static BackendRegistrar<MyBackend> registrar;` adds a backend before `main` starts.
template <class T>
struct BackendRegistrar {
  BackendRegistrar() { registry::add_static_backend(std::make_unique<T>()); }
};

}  // namespace sinter

/// Makes a shared library a plug-in that provides the backend `T`.
#define SINTER_PLUGIN(T)                                                                             \
  extern "C" __attribute__((visibility("default"))) const sinter::registry::Plugin sinter_plugin = { \
      sinter::registry::kPluginVersion, []() -> sinter::Backend* { return new (T); }}
