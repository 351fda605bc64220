// Builds a model in code, from the operators in docs/graph.md. It is in the library linnet::convert.
//
//   linnet::Builder builder;
//   const auto x = builder.input({.name = "x", .shape = linnet::Shape{1, 8, 8, 3}});
//   const auto y = builder.op("Conv", {x, builder.constant(weights)}, {{"strides", {2, 2}}});
//   builder.output("y", y);
//   auto model = builder.finish();
//
// A Builder copies all that it is given, and belongs to one thread at a time. The first error sticks and
// finish() returns it, so calls can nest without checks in between.
#pragma once

#include <linnet/model.h>
#include <linnet/tensor.h>

#include <concepts>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace linnet {

// A tensor of one Builder. kAbsent stands for an optional operand that is left out.
enum class TensorId : int32_t { kAbsent = -1 };

class LINNET_API Builder {
 public:
  struct Attribute {
    template <std::integral T>
    Attribute(std::string key, T number) : name(std::move(key)), value(static_cast<int64_t>(number)) {}
    Attribute(std::string key, double number) : name(std::move(key)), value(number) {}
    Attribute(std::string key, std::string text) : name(std::move(key)), value(std::move(text)) {}
    Attribute(std::string key, std::vector<int64_t> list) : name(std::move(key)), value(std::move(list)) {}
    Attribute(std::string key, std::vector<double> list) : name(std::move(key)), value(std::move(list)) {}
    template <typename T>
    Attribute(std::string key, std::initializer_list<T> list)
        : Attribute(std::move(key), std::vector<std::conditional_t<std::integral<T>, int64_t, double>>(
                                        list.begin(), list.end())) {}

    std::string name;
    std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>> value;
  };

  Builder();
  Builder(Builder&&) noexcept;
  Builder& operator=(Builder&&) noexcept;
  ~Builder();

  // The model's next input.
  TensorId input(const TensorInfo& info);
  TensorId constant(const TensorView& elements, const Quantization& quantization = {});

  // Adds an operator with one result, of the type that its signature implies.
  TensorId op(std::string_view name, const std::vector<TensorId>& inputs,
              const std::vector<Attribute>& attributes = {});

  // To give a result a name or another type, or for several results, declare them and then add the node.
  TensorId tensor(const TensorInfo& info);
  void node(std::string_view name, const std::vector<TensorId>& inputs, const std::vector<TensorId>& outputs,
            const std::vector<Attribute>& attributes = {});

  // Makes the tensor the model's next output.
  void output(std::string_view name, TensorId tensor);

  // Adds another model as a branch or loop body. Returns the number by which If and Loop name it.
  int64_t graph(const Model& model);
  // Adds state. Returns the number by which ReadVariable and WriteVariable name it.
  int64_t variable(const TensorView& initial);

  void metadata(std::string_view key, std::string_view value);

  // Checks and simplifies what has been built. If every input's shape is fixed, that checks shapes too;
  // otherwise a session does, when it sees its inputs.
  Result<Model> finish() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace linnet
