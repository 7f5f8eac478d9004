// Tensors inside a larger JSON document.
#pragma once

#include "framework/formats/json.h"
#include "oar/tensor_files.h"
// After json.h, which configures RapidJSON.
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

namespace oar::testing {

inline Tensor ReadJsonTensor(const JsonValue& value) {
  namespace json = oar_rapidjson;
  json::StringBuffer text;
  json::Writer<json::StringBuffer, json::UTF8<>, json::UTF8<>, json::CrtAllocator,
               json::kWriteNanAndInfFlag>
      writer(text);
  value.Accept(writer);
  return ParseTensor(text.GetString());
}

}  // namespace oar::testing
