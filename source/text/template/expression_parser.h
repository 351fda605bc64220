// Reads the expressions of a template, by recursive descent.
#pragma once

#include "text/template/lexer.h"
#include "text/template/syntax.h"

namespace linnet::text {

class ExpressionParser {
 public:
  ExpressionParser(std::string_view source, Evaluation& evaluation)
      : evaluation_(evaluation), lexemes_(split_template(source, evaluation)) {}

 protected:
  // After an error, the next lexeme is always the end.
  const Lexeme& peek(size_t ahead = 0) const;
  const Lexeme& take();
  // These look for a word or a symbol.
  bool sees(std::string_view text, size_t ahead = 0) const;
  bool accept(std::string_view text);
  void expect(std::string_view text);
  void refuse(std::string_view expected);
  std::string_view word();

  Node node(Syntax syntax, std::string_view name = {}) const;
  Node around(Node&& child, Syntax syntax, std::string_view name = {});
  void add(Node& parent, Node&& child);
  // Counts a level of recursion until `leave`, and returns whether to go on.
  bool enter();
  void leave() { --depth_; }

  Node expression();
  // Without `a if b else c`.
  Node disjunction() { return binary(0); }
  // `a, b` is a tuple.
  Node expressions();
  // Reads `name(arguments)`.
  Node filter(Node&& operand);
  // Reads up to and with the closing bracket.
  void arguments(Node& call);

  Evaluation& evaluation_;

 private:
  Node binary(size_t level);
  Node comparison();
  Node unary(bool with_filters);
  Node primary();
  Node bracketed(Syntax syntax, std::string_view closer);
  Node postfix(Node&& operand);
  Node subscript(Node&& object);
  Node test(Node&& operand);
  Node literal(Value value) const;

  std::vector<Lexeme> lexemes_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace linnet::text
