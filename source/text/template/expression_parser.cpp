#include "text/template/expression_parser.h"

#include <algorithm>

#include "text/json.h"

namespace linnet::text {
namespace {

using Type = Lexeme::Type;

// Brackets and blocks inside each other. Each takes a dozen calls to read.
constexpr int kDeepestNesting = 48;

// The binary operators, loosest first. `not` and the comparisons bind between `and` and `+`.
constexpr const char* kOperators[][4] = {{"or"}, {"and"}, {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};
constexpr size_t kOrLevel = 0, kAndLevel = 1, kSumLevel = 2;
constexpr const char* kComparisons[] = {"==", "!=", "<", "<=", ">", ">=", "in"};

}  // namespace

const Lexeme& ExpressionParser::peek(size_t ahead) const {
  return evaluation_.ok() && next_ + ahead < lexemes_.size() ? lexemes_[next_ + ahead] : lexemes_.back();
}

const Lexeme& ExpressionParser::take() {
  const Lexeme& taken = peek();
  ++next_;
  evaluation_.line = taken.line;
  return taken;
}

bool ExpressionParser::sees(std::string_view text, size_t ahead) const {
  const Lexeme& next = peek(ahead);
  return (next.type == Type::kWord || next.type == Type::kSymbol) && next.text == text;
}

bool ExpressionParser::accept(std::string_view text) {
  if (!sees(text)) return false;
  take();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) refuse(text);
}

void ExpressionParser::refuse(std::string_view expected) {
  const Lexeme& found = take();
  evaluation_.fail("expected {} but found {}", expected,
                   found.type == Type::kEnd ? MessageArgument("the end") : Quoted{found.text});
}

std::string_view ExpressionParser::word() {
  if (peek().type != Type::kWord) refuse("a name");
  return take().text;
}

Node ExpressionParser::node(Syntax syntax, std::string_view name) const {
  return {syntax, evaluation_.line, 0, name.empty() ? Value() : Value::text(name)};
}

Node ExpressionParser::literal(Value value) const {
  return {Syntax::kLiteral, evaluation_.line, 0, std::move(value)};
}

Node ExpressionParser::around(Node&& child, Syntax syntax, std::string_view name) {
  Node parent = node(syntax, name);
  add(parent, std::move(child));
  return parent;
}

void ExpressionParser::add(Node& parent, Node&& child) {
  parent.depth = std::max(parent.depth, child.depth + 1);
  parent.children.push_back(std::move(child));
  if (parent.depth > kDeepestTemplate)
    evaluation_.fail_as(ErrorCode::kUnsupported, "it chains more than {} operations", {kDeepestTemplate});
}

bool ExpressionParser::enter() {
  if (++depth_ > kDeepestNesting)
    evaluation_.fail_as(ErrorCode::kUnsupported, "it is nested more than {} deep", {kDeepestNesting});
  return evaluation_.ok();
}

Node ExpressionParser::expressions() {
  Node first = expression();
  if (!sees(",")) return first;
  Node tuple = around(std::move(first), Syntax::kTuple);
  while (accept(",") && !sees(")") && !sees("%}") && !sees("}}")) add(tuple, expression());
  return tuple;
}

Node ExpressionParser::expression() {
  if (!enter()) return {};
  Node result = disjunction();
  while (accept("if")) {
    Node choice = around(disjunction(), Syntax::kIf);
    add(choice, std::move(result));
    add(choice, accept("else") ? expression() : Node());
    result = std::move(choice);
  }
  leave();
  return result;
}

Node ExpressionParser::binary(size_t level) {
  const auto operand = [&] {
    return level == kAndLevel                  ? comparison()
           : level + 1 < std::size(kOperators) ? binary(level + 1)
                                               : unary(true);
  };
  const Syntax syntax = level == kOrLevel ? Syntax::kOr : level == kAndLevel ? Syntax::kAnd : Syntax::kBinary;
  Node left = operand();
  while (std::ranges::any_of(kOperators[level],
                             [&](const char* name) { return name != nullptr && sees(name); })) {
    left = around(std::move(left), syntax, take().text);
    add(left, operand());
  }
  return left;
}

Node ExpressionParser::comparison() {
  if (accept("not")) {
    Node operand = enter() ? comparison() : Node();
    leave();
    return around(std::move(operand), Syntax::kNot);
  }
  const auto compares = [&] {
    return std::ranges::any_of(kComparisons, [&](const char* name) { return sees(name); });
  };
  Node left = binary(kSumLevel);
  const bool is_negated = sees("in", 1) && accept("not");
  if (!compares()) return left;
  left = around(std::move(left), Syntax::kBinary, take().text);
  add(left, binary(kSumLevel));
  if (compares()) evaluation_.unsupported("chained comparison", peek().text);
  if (is_negated) return around(std::move(left), Syntax::kNot);
  return left;
}

Node ExpressionParser::unary(bool with_filters) {
  Node result;
  if (sees("-") || sees("+")) {
    result = around(literal(Value::integer(0)), Syntax::kBinary, take().text);
    add(result, enter() ? unary(false) : Node());
    leave();
  } else {
    result = postfix(primary());
  }
  while (with_filters && (sees("|") || sees("is")))
    result = take().text == "|" ? filter(std::move(result)) : test(std::move(result));
  return result;
}

Node ExpressionParser::primary() {
  if (accept("true") || accept("True")) return literal(Value::boolean(true));
  if (accept("false") || accept("False")) return literal(Value::boolean(false));
  if (accept("none") || accept("None")) return literal(Value::none());
  if (accept("[")) return bracketed(Syntax::kList, "]");
  if (accept("{")) return bracketed(Syntax::kDict, "}");
  if (accept("(")) {
    Node inner = sees(")") ? node(Syntax::kTuple) : expressions();
    expect(")");
    return inner;
  }
  if (peek().type == Type::kWord) return node(Syntax::kName, take().text);
  if (peek().type == Type::kString) {
    std::string text;
    while (peek().type == Type::kString) text += take().text;
    return literal(Value::text(text, true));
  }
  if (peek().type == Type::kNumber) {
    if (const Result<Value> number = parse_json(peek().text); number) {
      take();
      return literal(*number);
    }
  }
  refuse("a value");
  return {};
}

Node ExpressionParser::bracketed(Syntax syntax, std::string_view closer) {
  Node items = node(syntax);
  do {
    if (sees(closer)) break;
    add(items, expression());
    if (syntax != Syntax::kDict) continue;
    expect(":");
    add(items, expression());
  } while (accept(","));
  expect(closer);
  return items;
}

Node ExpressionParser::postfix(Node&& operand) {
  Node result = std::move(operand);
  while (true) {
    if (accept("[")) {
      result = subscript(std::move(result));
    } else if (accept("(")) {
      result = around(std::move(result), Syntax::kCall);
      arguments(result);
    } else if (!accept(".")) {
      return result;
    } else if (peek().type == Type::kNumber) {
      result = around(std::move(result), Syntax::kIndex);
      add(result, primary());
    } else {
      result = around(std::move(result), Syntax::kAttribute, word());
    }
  }
}

Node ExpressionParser::subscript(Node&& object) {
  Node result = around(std::move(object), Syntax::kIndex);
  add(result, sees(":") ? Node() : expression());
  if (sees(":")) {
    result.syntax = Syntax::kSlice;
    for (int bound = 0; bound < 2; ++bound)
      add(result, !accept(":") || sees(":") || sees("]") ? Node() : expression());
  }
  expect("]");
  return result;
}

void ExpressionParser::arguments(Node& call) {
  do {
    if (sees(")")) break;
    if (sees("=", 1)) {
      Node keyword = node(Syntax::kKeyword, word());
      take();
      add(keyword, expression());
      add(call, std::move(keyword));
    } else {
      add(call, expression());
    }
  } while (accept(","));
  expect(")");
}

Node ExpressionParser::filter(Node&& operand) {
  Node call = around(std::move(operand), Syntax::kFilter, word());
  if (accept("(")) arguments(call);
  return call;
}

Node ExpressionParser::test(Node&& operand) {
  const bool is_negated = accept("not");
  Node call = around(std::move(operand), Syntax::kTest, word());
  const Type next = peek().type;
  const bool ends = sees("and") || sees("or") || sees("if") || sees("else");
  if (accept("(")) {
    arguments(call);
  } else if (!ends && (next == Type::kWord || next == Type::kString || next == Type::kNumber || sees("["))) {
    add(call, postfix(primary()));
  }
  if (is_negated) return around(std::move(call), Syntax::kNot);
  return call;
}

}  // namespace linnet::text
