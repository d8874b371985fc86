#include "sinter/runtime/backend.h"

#include <unistd.h>

#include <utility>

#include "sinter/runtime/machine.h"

namespace sinter {

std::unique_ptr<Context> Device::make_context(ContextOptions options) const {
  options.backend = backend;
  options.device = id;
  return std::make_unique<Context>(std::move(options));
}

std::vector<Device> Backend::devices() const {
  return {{machine::cpu_name(), machine::features(), machine::default_threads(),
           sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)}};
}

}  // namespace sinter
