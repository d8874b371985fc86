#pragma once

#include <sinter/dsl/io/file.h>
#include <sinter/runtime/error.h>

#include <nlohmann/json.hpp>

namespace llama {

/// Gives `read` the contents of a file. Errors in them name the file.
template <class Read>
void read_json(const std::string& path, Read read) {
  try {
    read(nlohmann::json::parse(sinter::io::FileBytes(path).text()));
  } catch (const nlohmann::json::exception& error) {
    throw sinter::Error(path + ": " + error.what());
  }
}

/// Null if it is missing.
inline nlohmann::json field(const nlohmann::json& object, const char* key) {
  return object.contains(key) ? object[key] : nlohmann::json();
}

}  // namespace llama
