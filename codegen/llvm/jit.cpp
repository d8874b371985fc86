#include "sinter/codegen/llvm/jit.h"

#include "sinter/codegen/llvm/compile.h"
#include "sinter/codegen/llvm/link.h"

namespace sinter::codegen {

std::vector<std::shared_ptr<const LoadedKernel>> load_kernels(std::span<const NamedKernel> kernels,
                                                              const Target& target) {
  std::vector<std::shared_ptr<const LoadedKernel>> loaded;
  for (const NamedKernel& named : kernels) {
    loaded.push_back(
        link_kernel(compile_kernel(*named.kernel, "kernel", target, CodeForm::object), "kernel"));
  }
  return loaded;
}

}  // namespace sinter::codegen
