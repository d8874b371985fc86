#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "sinter/codegen/plan/blueprint.h"
#include "sinter/runtime/plan.h"

namespace sinter::codegen {

/// A `sinter_plan`, at offset zero, and all its tables and strings, with the pointers left to fill in. The
/// JIT fills them in memory, and an object file has the linker do it. It needs an alignment of 8.
struct PlanImage {
  struct Pointer {
    enum class Kind : std::uint8_t {
      image,     ///< To `bytes[index]`.
      kernel,    ///< To the code of `kernels[index]`.
      constant,  ///< To the bytes of `Blueprint::constants[index].data`.
    };

    std::size_t offset;  ///< Of its 8 bytes.
    Kind kind;
    std::size_t index;
  };

  std::vector<std::byte> bytes;
  std::vector<Pointer> pointers;     ///< By ascending offset.
  std::vector<const Step*> kernels;  ///< The blueprint's steps and setups that have one.
};

/// `blueprint` must have been made from `graph` for `target`, and must outlive the result. The last
/// `observed` outputs are not the caller's: they live in the arena.
[[nodiscard]] PlanImage make_image(const Graph& graph, const Blueprint& blueprint, const Target& target,
                                   int observed = 0);

/// Fills in the pointers of a copy in memory, which keeps `code` alive. A setup's constant is null.
[[nodiscard]] PlanSource link(const PlanImage& image, std::span<const sinter_kernel> kernels,
                              std::span<const std::shared_ptr<const ConstantData>> constants,
                              std::shared_ptr<const void> code);

}  // namespace sinter::codegen
