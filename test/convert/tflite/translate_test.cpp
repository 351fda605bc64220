// What one run of the command cannot show. test/oracle/tflite compares each operator with LiteRT.

#include "convert/tflite/translate.h"

#include "session/loaded_model.h"
#include "support/graph_check.h"

namespace linnet::tflite {
namespace {

using test::arrays_match;
using test::floats;
using test::run_session;

Tensor tensor(std::string name, const Shape& shape) { return {{.name = std::move(name), .shape = shape}}; }

Tensor constant(std::string name, const Shape& shape, float element) {
  Tensor result = tensor(std::move(name), shape);
  result.value.constant = *SharedBytes::copy_of(std::as_bytes(std::span(&element, 1)));
  return result;
}

// The model adds its input to a total that starts as `start`, and returns the total.
void expect_running_total(const std::vector<Subgraph>& subgraphs, double start) {
  Result<Module> module = translate(subgraphs);
  ASSERT_TRUE(module) << module.error().message();
  const Result<Model> model = LoadedModel::create(*std::move(module), "");
  ASSERT_TRUE(model) << model.error().message();
  Result<Session> session = Session::create(*model);
  ASSERT_TRUE(session);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_TRUE(arrays_match(run_session(*session, {floats({1, 1}, {2})}), {floats({1, 1}, {start + 2})}));
    EXPECT_TRUE(arrays_match(run_session(*session, {floats({1, 1}, {5})}), {floats({1, 1}, {start + 7})}));
    session->reset_state();
  }
}

// A main graph that keeps the total in a resource, which subgraph 1 initialises.
Subgraph resource_total() {
  return {
      .tensors = {tensor("x", {1, 1}), tensor("handle", {}), tensor("old", {1, 1}), tensor("new", {1, 1})},
      .operators = {{.type = "CALL_ONCE", .options = {.subgraphs = {1}}},
                    {.type = "VAR_HANDLE", .outputs = {1}},
                    {.type = "READ_VARIABLE", .inputs = {1}, .outputs = {2}},
                    {.type = "ADD", .inputs = {2, 0}, .outputs = {3}},
                    {.type = "ASSIGN_VARIABLE", .inputs = {1, 3}}},
      .inputs = {0},
      .outputs = {3}};
}

TEST(TfliteState, AVariableTensorLastsUntilReset) {
  Tensor state = tensor("state", {1, 1});
  state.is_variable = true;
  expect_running_total({{.tensors = {tensor("x", {1, 1}), constant("one", {1, 1}, 1),
                                     constant("bias", {1}, 0), state, tensor("y", {1, 1})},
                         .operators = {{.type = "RNN", .inputs = {0, 1, 1, 2, 3}, .outputs = {4}}},
                         .inputs = {0},
                         .outputs = {4}}},
                       0);
}

TEST(TfliteState, AResourceStartsAsItsConstant) {
  const Subgraph initializer{
      .tensors = {tensor("handle", {}), constant("start", {1, 1}, 10)},
      .operators = {{.type = "VAR_HANDLE", .outputs = {0}}, {.type = "ASSIGN_VARIABLE", .inputs = {0, 1}}}};
  expect_running_total({resource_total(), initializer}, 10);
}

TEST(TfliteState, AnInitializerThatComputesRunsOncePerReset) {
  const Subgraph initializer{
      .tensors = {tensor("handle", {}), constant("root", {1, 1}, 3), tensor("start", {1, 1})},
      .operators = {{.type = "VAR_HANDLE", .outputs = {0}},
                    {.type = "SQUARE", .inputs = {1}, .outputs = {2}},
                    {.type = "ASSIGN_VARIABLE", .inputs = {0, 2}}}};
  expect_running_total({resource_total(), initializer}, 9);
}

}  // namespace
}  // namespace linnet::tflite
