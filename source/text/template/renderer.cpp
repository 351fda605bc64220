// Renders a template by walking its tree.
#include <algorithm>

#include "text/template/builtins.h"
#include "text/template/operators.h"
#include "text/template/printing.h"
#include "text/template/syntax.h"
#include "text/template/template.h"

namespace linnet::text {
namespace {

// The variables of the template, of one pass of a loop or of one call of a macro, or a namespace's
// attributes.
struct Scope {
  struct Variable {
    Value name;
    Value value;
  };

  Scope* outer = nullptr;
  std::vector<Variable> variables{};
};

// How a statement ended.
enum class Flow { kOn, kBreak, kContinue };

class Renderer {
 public:
  explicit Renderer(Evaluation& evaluation) : evaluation_(evaluation) {}

  MarkedText render(const Node& tree, const Value& variables) {
    Scope scope;
    for (size_t i = 0; i < std::size(kFunctions); ++i)
      set(scope, Value::text(kFunctions[i]), Value::handle(Kind::kFunction, static_cast<int64_t>(i)));
    set_all(scope, variables);
    return captured(tree, scope);
  }

 private:
  Value* find_in(Scope& scope, std::string_view name) {
    if (!evaluation_.spend(scope.variables.size() * (name.size() + 32) / 256)) return nullptr;
    for (Scope::Variable& variable : scope.variables) {
      if (variable.name.text() == name) return &variable.value;
    }
    return nullptr;
  }

  // The innermost scope that has the variable, or null.
  Scope* scope_with(Scope* scope, std::string_view name) {
    while (scope != nullptr && find_in(*scope, name) == nullptr) scope = scope->outer;
    return scope;
  }

  Value get(Scope* scope, std::string_view name) {
    const Value* found = scope != nullptr ? find_in(*scope, name) : nullptr;
    return found != nullptr ? *found : Value();
  }

  void set(Scope& scope, const Value& name, Value value) {
    if (Value* found = find_in(scope, name.text()); found != nullptr) {
      *found = std::move(value);
    } else {
      scope.variables.push_back({name, std::move(value)});
    }
  }

  void set_all(Scope& scope, const Value& dict) {
    for (size_t i = 0; i < dict.keys().size(); ++i) set(scope, dict.keys()[i], dict.items()[i]);
  }

  // Counts a step and a level of recursion, which the caller ends with --depth_.
  bool enter(const Node& node) {
    if (node.line != 0) evaluation_.line = node.line;
    if (++depth_ > kDeepestTemplate)
      evaluation_.fail_as(ErrorCode::kUnsupported, "its calls are nested more than {} deep",
                          {kDeepestTemplate});
    return evaluation_.spend();
  }

  // Statements

  MarkedText captured(const Node& block, Scope& outer) {
    Scope scope{&outer};
    MarkedText output;
    if (execute(block, scope, output) != Flow::kOn) evaluation_.fail("a break or continue is outside a loop");
    return output;
  }

  Flow execute(const Node& node, Scope& scope, MarkedText& output) {
    const Flow flow = enter(node) ? execute_entered(node, scope, output) : Flow::kBreak;
    --depth_;
    return flow;
  }

  Flow execute_entered(const Node& node, Scope& scope, MarkedText& output) {
    switch (node.syntax) {
      case Syntax::kBlock:
        for (const Node& statement : node.children) {
          if (const Flow flow = execute(statement, scope, output); flow != Flow::kOn) return flow;
        }
        break;
      case Syntax::kIf: return execute(chosen(node, scope), scope, output);
      case Syntax::kFor: return loop(node, scope, output);
      case Syntax::kSet: assign(node[0], evaluate(node[1], scope), scope); break;
      case Syntax::kMacro:
        set(scope, node.value, Value::handle(Kind::kMacro, static_cast<int64_t>(macros_.size())));
        macros_.push_back(&node);
        break;
      case Syntax::kBreak: return Flow::kBreak;
      case Syntax::kContinue: return Flow::kContinue;
      default: print(evaluation_, evaluate(node, scope), output);
    }
    return Flow::kOn;
  }

  const Node& chosen(const Node& choice, Scope& scope) {
    for (size_t i = 0; i + 1 < choice.children.size(); i += 2) {
      if (evaluate(choice[i], scope).is_true()) return choice[i + 1];
    }
    return choice.children.back();
  }

  void assign(const Node& target, const Value& value, Scope& scope) {
    if (target.syntax == Syntax::kName) return set(scope, target.value, value);
    if (target.syntax == Syntax::kAttribute) {
      const Value object = evaluate(target[0], scope);
      if (object.is(Kind::kNamespace)) return set(namespaces_[object.integer()], target.value, value);
      evaluation_.fail("cannot set an attribute of {}", describe(object));
      return;
    }
    const Value parts = as_list(evaluation_, value);
    if (parts.items().size() != target.children.size())
      evaluation_.fail("cannot unpack {} values into {} names", parts.items().size(), target.children.size());
    for (size_t i = 0; i < parts.items().size() && evaluation_.spend(); ++i)
      set(scope, target[i].value, parts.items()[i]);
  }

  // The variable `loop`.
  Value position_in(std::span<const Value> items, size_t at) {
    if (loop_keys_.empty()) {
      for (const char* key :
           {"index0", "index", "revindex0", "revindex", "length", "first", "last", "previtem", "nextitem"})
        loop_keys_.push_back(Value::text(key));
    }
    const auto index = static_cast<int64_t>(at), length = static_cast<int64_t>(items.size());
    std::vector<Value> values;
    for (const int64_t number : {index, index + 1, length - index - 1, length - index, length})
      values.push_back(Value::integer(number));
    values.push_back(Value::boolean(index == 0));
    values.push_back(Value::boolean(index + 1 == length));
    values.push_back(index > 0 ? items[at - 1] : Value());
    values.push_back(index + 1 < length ? items[at + 1] : Value());
    return evaluation_.made(Value::dict(loop_keys_, std::move(values)));
  }

  Flow loop(const Node& node, Scope& outer, MarkedText& output) {
    const Node &target = node[0], &condition = node[2];
    const Value all = as_list(evaluation_, evaluate(node[1], outer));
    std::vector<Value> items;
    for (const Value& item : all.items()) {
      if (!evaluation_.spend()) break;
      Scope scope{&outer};
      if (condition.syntax != Syntax::kNothing) assign(target, item, scope);
      if (condition.syntax == Syntax::kNothing || evaluate(condition, scope).is_true()) items.push_back(item);
    }
    for (size_t i = 0; i < items.size(); ++i) {
      Scope scope{&outer, {{loop_name_, position_in(items, i)}}};
      assign(target, items[i], scope);
      if (execute(node[3], scope, output) == Flow::kBreak) break;
    }
    Scope scope{&outer};
    return items.empty() ? execute(node[4], scope, output) : Flow::kOn;
  }

  // Expressions

  Value evaluate(const Node& node, Scope& scope) {
    Value value = enter(node) ? evaluate_entered(node, scope) : Value();
    --depth_;
    return value;
  }

  Value evaluate_entered(const Node& node, Scope& scope) {
    switch (node.syntax) {
      case Syntax::kLiteral: return node.value;
      case Syntax::kName: return get(scope_with(&scope, node.name()), node.name());
      case Syntax::kNot: return Value::boolean(!evaluate(node[0], scope).is_true());
      case Syntax::kAnd:
      case Syntax::kOr: {
        const Value left = evaluate(node[0], scope);
        return left.is_true() == (node.syntax == Syntax::kOr) ? left : evaluate(node[1], scope);
      }
      case Syntax::kIf: return evaluate(chosen(node, scope), scope);
      case Syntax::kCapture: return evaluation_.made(Value::text(captured(node[0], scope)));
      case Syntax::kCall:
      case Syntax::kFilter:
      case Syntax::kTest: return call(node, scope);
      default: break;
    }
    std::vector<Value> operands;
    operands.reserve(node.children.size());
    for (const Node& child : node.children) operands.push_back(evaluate(child, scope));
    return combine(node, operands);
  }

  // Out of line, like the next two, to keep their locals off the stack of the recursion.
  [[gnu::noinline]] Value combine(const Node& node, std::vector<Value>& operands) {
    switch (node.syntax) {
      case Syntax::kList: return evaluation_.made(Value::list(std::move(operands)));
      case Syntax::kTuple: return evaluation_.made(Value::list(std::move(operands), Kind::kTuple));
      case Syntax::kDict: {
        std::vector<Value> halves[2];
        for (size_t i = 0; i < operands.size(); ++i) halves[i % 2].push_back(operands[i]);
        return evaluation_.ok() ? make_dict(evaluation_, halves[0], halves[1]) : Value();
      }
      case Syntax::kAttribute:
      case Syntax::kIndex: {
        const Value &object = operands[0], &key = node.syntax == Syntax::kIndex ? operands[1] : node.value;
        if (object.is(Kind::kNamespace)) return get(&namespaces_[object.integer()], key.text());
        return item_of(evaluation_, object, key);
      }
      case Syntax::kSlice: return slice_of(evaluation_, operands[0], operands[1], operands[2], operands[3]);
      case Syntax::kBinary: return apply_operator(evaluation_, node.name(), operands[0], operands[1]);
      default: return {};
    }
  }

  [[gnu::noinline]] Call arguments_of(const Node& node, Scope& scope) {
    Call arguments{evaluation_};
    std::vector<Value> names, values;
    for (const Node& argument : std::span(node.children).subspan(1)) {
      if (argument.syntax == Syntax::kKeyword) {
        names.push_back(argument.value);
        values.push_back(evaluate(argument[0], scope));
      } else {
        arguments.positional.push_back(evaluate(argument, scope));
      }
    }
    if (!names.empty()) arguments.named = make_dict(evaluation_, names, values);
    return arguments;
  }

  [[gnu::noinline]] Value call(const Node& node, Scope& scope) {
    const bool is_method = node.syntax == Syntax::kCall && node[0].syntax == Syntax::kAttribute;
    const Value subject = evaluate(is_method ? node[0][0] : node[0], scope);
    const Call arguments = arguments_of(node, scope);
    if (!evaluation_.ok()) return {};
    if (node.syntax == Syntax::kFilter) return apply_filter(node.name(), subject, arguments);
    if (node.syntax == Syntax::kTest) return Value::boolean(apply_test(node.name(), subject, arguments));
    if (is_method) return call_method(node[0].name(), subject, arguments);
    if (subject.is(Kind::kMacro)) return call_macro(*macros_[subject.integer()], arguments, scope);
    if (!subject.is(Kind::kFunction)) return evaluation_.unsupported("function", node[0].name());

    const std::string_view name = kFunctions[subject.integer()];
    Value result = call_function(name, arguments);
    if (name != "namespace") return result;
    set_all(namespaces_.emplace_back(), result);
    return Value::handle(Kind::kNamespace, static_cast<int64_t>(namespaces_.size() - 1));
  }

  // A macro sees the scope that defined it. That is found by the macro's name, so it is one that still
  // exists.
  Value call_macro(const Node& macro, const Call& arguments, Scope& caller) {
    const std::span<const Node> parameters = std::span(macro.children).subspan(1);
    Scope scope{scope_with(&caller, macro.name())};
    size_t used = std::min(arguments.positional.size(), parameters.size());
    for (size_t i = 0; i < parameters.size() && evaluation_.spend(1 + arguments.named.keys().size() / 8);
         ++i) {
      const Node& parameter = parameters[i];
      const bool is_named = i >= arguments.positional.size() &&
                            std::ranges::count(arguments.named.keys(), parameter.value) != 0;
      const bool is_given = is_named || i < arguments.positional.size();
      used += is_named ? 1 : 0;
      set(scope, parameter.value,
          !is_given && parameter.syntax == Syntax::kKeyword ? evaluate(parameter[0], scope)
                                                            : arguments.argument(i, parameter.name()));
    }
    if (used != arguments.positional.size() + arguments.named.keys().size())
      return evaluation_.fail("the macro {} does not take those arguments", Quoted{macro.name()});
    return evaluation_.made(Value::text(captured(macro[0], scope)));
  }

  Evaluation& evaluation_;
  int depth_ = 0;
  // Values refer to these by position, so that no value can contain itself.
  std::vector<Scope> namespaces_;
  std::vector<const Node*> macros_;
  const Value loop_name_ = Value::text("loop");
  std::vector<Value> loop_keys_;
};

}  // namespace

Status check_template(std::string_view source) {
  Evaluation evaluation;
  parse_template(source, evaluation);
  return evaluation.status();
}

Result<MarkedText> render_template(std::string_view source, const Value& variables) {
  Evaluation evaluation;
  const Node tree = parse_template(source, evaluation);
  LINNET_TRY(evaluation.status());
  MarkedText output = Renderer(evaluation).render(tree, variables);
  LINNET_TRY(evaluation.status());
  return output;
}

}  // namespace linnet::text
