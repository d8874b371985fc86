#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sinter::cli {

/// FILE, and what is known of its inputs.
struct SourceOptions {
  std::string file;
  std::vector<std::string> inputs;  ///< NAME=PATH.
  std::vector<std::string> dims;    ///< NAME=N.
  std::string function;             ///< Which one, of a library's.
  bool dynamic = false;             ///< Compiles for any extents, rather than for those of the inputs.
  bool map = false;                 ///< Shares mappings of the inputs and of external weights.
  std::uint64_t seed = 0;           ///< For an ONNX model's random operators.
};

struct DumpOptions {
  std::string stage = "fused";
  std::string target;
  std::string output_dir;
};

/// For `run` and `bench`.
struct ExecutionOptions {
  std::string backend = "cpu";
  std::string target;
  int threads = 0;
  bool profile = false;
  std::string trace;

  std::string output_dir;
  std::optional<double> timeout_ms;
  bool json = false;
};

struct CompileOptions {
  std::string output;
  std::string name;
  std::vector<std::string> targets;
  std::string runtime;  ///< The library that a .so is linked with.
};

// The commands. Each prints its results, and throws `Error`.

void list_devices();
void dump(const SourceOptions& source_options, const DumpOptions& options);
void run(const SourceOptions& source_options, const ExecutionOptions& options);
void compile(const SourceOptions& source_options, const CompileOptions& options);
void bench(const SourceOptions& source_options, const ExecutionOptions& options);

}  // namespace sinter::cli
