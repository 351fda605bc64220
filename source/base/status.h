// Making errors and passing them up.
#pragma once

#include <linnet/result.h>

#include "base/message.h"

namespace linnet {

[[gnu::cold]] Error make_error(ErrorCode code, const char* pattern,
                               std::initializer_list<MessageArgument> arguments);

// `return fail(ErrorCode::kShape, "{} is not a matrix", shape);`
template <typename... Arguments>
Error fail(ErrorCode code, const char* pattern, const Arguments&... arguments) {
  return make_error(code, pattern, {arguments...});
}

// The same error, as "place: message".
[[gnu::cold]] Error at(std::string_view place, const Error& error);

}  // namespace linnet

// Returns from the calling function if `expression`, a Status or Result, holds an error.
#define LINNET_TRY(expression)                                            \
  do {                                                                    \
    if (auto linnet_outcome = (expression); !linnet_outcome) [[unlikely]] \
      return std::move(linnet_outcome).error();                           \
  } while (false)

// `LINNET_ASSIGN(const Shape shape, broadcast_shapes(a, b));` takes the value or returns the error.
#define LINNET_ASSIGN(target, ...) \
  LINNET_ASSIGN_AS(LINNET_JOIN(linnet_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define LINNET_ASSIGN_AS(result, target, ...) \
  auto result = (__VA_ARGS__);                \
  if (!result) [[unlikely]]                   \
    return std::move(result).error();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define LINNET_JOIN(a, b) LINNET_JOIN_EXPANDED(a, b)
#define LINNET_JOIN_EXPANDED(a, b) a##b
