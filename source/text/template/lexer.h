// Cuts a template into lexemes, and removes the white space that trim_blocks, lstrip_blocks and `-` ask to.
#pragma once

#include "text/template/evaluation.h"

namespace linnet::text {

struct Lexeme {
  enum class Type : uint8_t {
    kText,  // What stands outside tags.
    kString,
    kNumber,
    kWord,
    kSymbol,  // An operator, a bracket, or one of {{ }} {% %}.
    kEnd,
  };

  Type type;
  int line;
  // A string's escapes are resolved.
  std::string text;
};

// The last is always kEnd.
std::vector<Lexeme> split_template(std::string_view source, Evaluation& evaluation);

}  // namespace linnet::text
