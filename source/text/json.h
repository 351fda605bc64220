// Reads JSON into Values.
#pragma once

#include <linnet/result.h>

#include "text/value.h"

namespace linnet::text {

// Takes the contents of the large containers of a document, so that no Values need be made of them.
class JsonTap {
 public:
  // Whether it wants the container that is at `inner` in the object at `outer` in the document.
  virtual bool opens(std::string_view outer, std::string_view inner) = 0;
  // Each key and string in that container, however deep.
  virtual Status take_text(std::string_view text) = 0;
  // Each number, boolean and null.
  virtual Status take_scalar(const Value& value) = 0;

 protected:
  ~JsonTap() = default;
};

inline constexpr size_t kMostJsonValues = size_t{1} << 21;

// All text in the result is untrusted. Errors have the code kInvalidModel.
Result<Value> parse_json(std::string_view text, JsonTap* tap = nullptr);

}  // namespace linnet::text
