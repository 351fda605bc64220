// A template as a tree.
#pragma once

#include "text/template/evaluation.h"

namespace linnet::text {

// The most levels of a tree, and of a rendering with its calls of macros. It keeps recursion on a small
// stack.
inline constexpr int kDeepestTemplate = 200;

// The comments list a node's children. A part that was left out is kNothing.
enum class Syntax : uint8_t {
  kNothing,
  kLiteral,
  kName,
  kList,       // the items
  kTuple,      // the items
  kDict,       // each key and its value
  kAttribute,  // the object
  kIndex,      // the object, the index
  kSlice,      // the object, start, stop, step
  kCall,       // the function, the arguments
  kKeyword,    // the value of a named argument
  kFilter,     // the operand, the arguments
  kTest,       // the operand, the arguments
  kNot,        // the operand
  kAnd,        // two operands
  kOr,         // two operands
  kBinary,     // two operands
  kIf,         // each condition and its consequence, then the alternative; an expression or a statement
  kBlock,      // statements, and expressions to print
  kCapture,    // a block, whose output is this expression's value
  kSet,        // the target, the value
  kFor,        // the target, the items, the condition, the body, the block for no items
  kMacro,      // the body, the parameters: each a kName, or a kKeyword with its default
  kBreak,
  kContinue,
};

struct Node {
  std::string_view name() const { return value.text(); }
  const Node& operator[](size_t index) const { return children[index]; }

  Syntax syntax = Syntax::kNothing;
  int line = 0;
  int depth = 0;
  // A literal, or the name of a variable, attribute, argument, filter, test, operator or macro.
  Value value{};
  std::vector<Node> children{};
};

Node parse_template(std::string_view source, Evaluation& evaluation);

}  // namespace linnet::text
