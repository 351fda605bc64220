#include <gmock/gmock.h>
#include <linnet/builder.h>
#include <linnet/session.h>

namespace linnet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Session session_for(const Builder& builder) {
  const Result<Model> model = builder.finish();
  if (!model) throw std::runtime_error(model.error().message());
  return *Session::create(*model, {.threads = 1});
}

template <typename T = float>
std::vector<T> output(const Result<Outputs>& outputs, size_t index = 0) {
  if (!outputs) throw std::runtime_error(outputs.error().message());
  const std::span<const T> elements = (*outputs)[index].as<T>();
  return {elements.begin(), elements.end()};
}

TensorView scalar(const float& value) { return {std::span(&value, 1), {}}; }

TEST(Builder, NestsCallsAndNamesEveryOutput) {
  Builder builder;
  const TensorId x = builder.input({.name = "x", .shape = Shape{kAnySize}});
  const TensorId y =
      builder.op("Clamp", {builder.op("Mul", {x, builder.constant(scalar(2))})}, {{"beta", 5.0}});
  builder.output("y", y);
  builder.output("again", y);
  builder.output("echo", x);
  Session session = session_for(builder);
  const float values[] = {1, 2, 3};
  const Result<Outputs> outputs = session.run({{"x", {std::span(values), {3}}}});
  EXPECT_THAT(output(outputs, 0), ElementsAre(2, 4, 5));
  EXPECT_THAT(output(outputs, 1), ElementsAre(2, 4, 5));
  EXPECT_THAT(output(outputs, 2), ElementsAre(1, 2, 3));
  EXPECT_EQ(outputs->find("again"), &(*outputs)[1]);
}

TEST(Builder, QuantizesToADeclaredType) {
  Builder builder;
  const TensorId y = builder.tensor({.type = DataType::kInt8, .quantization = {{0.5F}, {-1}}});
  builder.node("Cast", {builder.input({.name = "x"})}, {y});
  builder.output("y", y);
  Session session = session_for(builder);
  EXPECT_THAT(output<int8_t>(session.run({{"x", scalar(3)}})), ElementsAre(5));
}

// A branch that adds its argument to a variable, which starts at `start`, and returns the sum.
Model accumulator(float start) {
  Builder builder;
  const int64_t total = builder.variable(scalar(start));
  const TensorId before = builder.tensor({});
  builder.node("ReadVariable", {}, {before}, {{"variable", total}});
  const TensorId after = builder.op("Add", {before, builder.input({.name = "x"})});
  builder.node("WriteVariable", {after}, {}, {{"variable", total}});
  builder.output("total", after);
  return *builder.finish();
}

TEST(Builder, BranchesKeepTheirOwnVariables) {
  Builder builder;
  const TensorId condition = builder.input({.name = "condition", .type = DataType::kBool});
  const TensorId y = builder.tensor({});
  builder.node("If", {condition, builder.constant(scalar(1))}, {y},
               {{"then", builder.graph(accumulator(10))}, {"else", builder.graph(accumulator(20))}});
  builder.output("y", y);
  Session session = session_for(builder);
  const auto run = [&](bool value) {
    return output(session.run({{"condition", {std::span(&value, 1), {}}}}));
  };
  EXPECT_THAT(run(true), ElementsAre(11));
  EXPECT_THAT(run(false), ElementsAre(21));
  EXPECT_THAT(run(true), ElementsAre(12));
}

TEST(Builder, FinishReturnsTheFirstError) {
  Builder builder;
  const TensorId x = builder.input({.name = "x"});
  builder.output("y", builder.op("Exp", {builder.op("Frobnicate", {x})}));
  builder.op("Abs", {static_cast<TensorId>(99)});
  const Result<Model> model = builder.finish();
  ASSERT_FALSE(model);
  EXPECT_THAT(model.error().message(), HasSubstr("no operator \"Frobnicate\""));
}

}  // namespace
}  // namespace linnet
