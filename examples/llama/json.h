#pragma once

#include <sinter/dsl/io/file.h>
#include <sinter/runtime/error.h>

#include <nlohmann/json.hpp>

namespace llama {

/// Gives `read` the contents of a file. Errors in them name the file.
template <class Read>
void read_json(const std::string& path, Read read) {
  const sinter::io::FileBytes file(path);
  try {
    read(nlohmann::json::parse(file.text()));
  } catch (const nlohmann::json::exception& error) {
    throw sinter::Error(path + ": " + error.what());
  } catch (const sinter::Error& error) {
    throw sinter::Error(path + ": " + error.what());
  }
}

/// Null if it is missing.
inline nlohmann::json field(const nlohmann::json& object, const char* key) {
  return object.contains(key) ? object[key] : nlohmann::json();
}

/// `otherwise` if it is missing or null.
template <class T>
T field(const nlohmann::json& object, const char* key, const T& otherwise) {
  const nlohmann::json value = field(object, key);
  try {
    return value.is_null() ? otherwise : value.get<T>();
  } catch (const nlohmann::json::exception&) {
    throw sinter::Error(std::string(key) + " is " + value.dump() + ", which has the wrong type");
  }
}

/// Throws unless the setting is missing, null, empty or `supported`.
inline void expect(const nlohmann::json& object, const char* key, const nlohmann::json& supported) {
  if (const nlohmann::json value = field(object, key); !value.empty() && value != supported) {
    throw sinter::Error(std::string(key) + " is " + value.dump() + ", but only " + supported.dump() +
                        " is supported");
  }
}

}  // namespace llama
