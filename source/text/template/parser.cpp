// Reads the statements of a template.
#include <algorithm>

#include "text/template/expression_parser.h"
#include "text/vocabulary.h"

namespace linnet::text {
namespace {

using Type = Lexeme::Type;

class Parser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  Node whole() {
    Node body = block();
    if (peek().type != Type::kEnd) refuse("a statement");
    return body;
  }

 private:
  // Reads up to the end, or to the word of a tag that closes or continues a statement.
  Node block() {
    Node body = node(Syntax::kBlock);
    if (!enter()) return body;
    while (peek().type != Type::kEnd) {
      if (peek().type == Type::kText) {
        add(body, {Syntax::kLiteral, peek().line, 0, Value::text(take().text, true)});
      } else if (accept("{{")) {
        add(body, expressions());
        expect("}}");
      } else {
        expect("{%");
        if (peek().text.starts_with("end") || sees("else") || sees("elif")) break;
        add(body, statement());
        expect("%}");
      }
    }
    leave();
    return body;
  }

  // Ends the current tag, and reads the block after it.
  Node body() {
    expect("%}");
    return block();
  }

  Node body_until(std::string_view closer) {
    Node result = body();
    expect(closer);
    return result;
  }

  Node statement() {
    const std::string_view name = word();
    if (name == "if") return choice();
    if (name == "for") return loop();
    if (name == "set") return assignment();
    if (name == "macro") return macro();
    if (name == "filter") return filtered_capture("endfilter");
    // transformers uses this to mark the assistant's text for training.
    if (name == "generation") return around(body_until("endgeneration"), Syntax::kCapture);
    if (name == "break") return node(Syntax::kBreak);
    if (name == "continue") return node(Syntax::kContinue);
    evaluation_.unsupported("statement", name);
    return {};
  }

  Node choice() {
    Node result = node(Syntax::kIf);
    do {
      add(result, expressions());
      add(result, body());
    } while (accept("elif"));
    add(result, accept("else") ? body() : Node());
    expect("endif");
    return result;
  }

  // A name, a namespace's attribute, or names to unpack into.
  Node target() {
    const bool is_bracketed = accept("(");
    Node first = node(Syntax::kName, word());
    if (!is_bracketed && accept(".")) return around(std::move(first), Syntax::kAttribute, word());
    if (sees(",")) {
      first = around(std::move(first), Syntax::kTuple);
      while (accept(",")) add(first, node(Syntax::kName, word()));
    }
    if (is_bracketed) expect(")");
    return first;
  }

  Node loop() {
    Node result = around(target(), Syntax::kFor);
    expect("in");
    add(result, disjunction());
    add(result, accept("if") ? expression() : Node());
    add(result, body());
    add(result, accept("else") ? body() : Node());
    expect("endfor");
    return result;
  }

  Node assignment() {
    Node result = around(target(), Syntax::kSet);
    if (accept("=")) {
      add(result, expressions());
    } else {
      add(result, accept("|") ? filtered_capture("endset") : around(body_until("endset"), Syntax::kCapture));
    }
    return result;
  }

  // The filters come before the block that they apply to.
  Node filtered_capture(std::string_view closer) {
    Node result;
    do {
      result = filter(std::move(result));
    } while (accept("|"));
    Node captured = around(body_until(closer), Syntax::kCapture);
    Node* innermost = &result;
    for (; innermost->syntax == Syntax::kFilter; innermost = innermost->children.data())
      innermost->depth += captured.depth;
    *innermost = std::move(captured);
    return result;
  }

  Node macro() {
    Node result = around(Node(), Syntax::kMacro, word());
    expect("(");
    arguments(result);
    const auto is_parameter = [](const Node& part) {
      return part.syntax == Syntax::kName || part.syntax == Syntax::kKeyword;
    };
    if (!std::all_of(result.children.begin() + 1, result.children.end(), is_parameter))
      evaluation_.fail("a macro's parameters must be names");
    result.children[0] = body_until("endmacro");
    result.depth += result[0].depth;
    return result;
  }
};

}  // namespace

Node parse_template(std::string_view source, Evaluation& evaluation) {
  if (source.size() <= kLongestTemplate) return Parser(source, evaluation).whole();
  evaluation.fail_as(ErrorCode::kUnsupported, "it has more than {} bytes", {kLongestTemplate});
  return {};
}

}  // namespace linnet::text
