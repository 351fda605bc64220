// Fuzzes the parser and the renderer of chat templates.

#include "text/template/template.h"

#include "text/json.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace linnet::text;
  // The names are those that the seeds use.
  static const Value variables = *parse_json(R"({
    "messages": [{"role": "system", "content": " a\nb "}, {"role": "user", "content": "\ud83d\udc26"}],
    "text": "h\u00e9llo", "list": [3, 1, -9223372036854775808, 1e308], "add_generation_prompt": true,
    "tool": {"name": "", "parameters": {"b": [1.5, true, null], "a": {}}}})");
  static_cast<void>(render_template({reinterpret_cast<const char*>(data), size}, variables));
  return 0;
}
