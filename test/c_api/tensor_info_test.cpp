// linnet_tensor_info has grown, and callers may have been built with either size.
#include <gmock/gmock.h>
#include <linnet/builder.h>

#include "c_api/bridge.h"

namespace linnet {
namespace {

using testing::Each;
using testing::ElementsAre;

linnet_model picture_model() {
  Builder builder;
  const auto picture = builder.input(
      {.name = "picture", .shape = Shape{1, 2, 2, 3}, .normalization = Normalization{{1, 2, 3}, {4, 5, 6}}});
  builder.output("negative", builder.op("Neg", {picture}));
  return {*builder.finish()};
}

TEST(CTensorInfo, HoldsTheMeanAndDeviation) {
  const linnet_model model = picture_model();
  linnet_tensor_info info = LINNET_INIT(linnet_tensor_info);
  ASSERT_EQ(linnet_model_input_info(&model, 0, &info), LINNET_OK);
  EXPECT_THAT(info.mean, ElementsAre(1, 2, 3));
  EXPECT_THAT(info.deviation, ElementsAre(4, 5, 6));
  ASSERT_EQ(linnet_model_output_info(&model, 0, &info), LINNET_OK);
  EXPECT_THAT(info.deviation, Each(0));
}

TEST(CTensorInfo, NothingIsWrittenPastAShorterStruct) {
  const linnet_model model = picture_model();
  linnet_tensor_info info{.size = offsetof(linnet_tensor_info, mean), .mean = {7, 7, 7}};
  ASSERT_EQ(linnet_model_input_info(&model, 0, &info), LINNET_OK);
  EXPECT_STREQ(info.name, "picture");
  EXPECT_THAT(info.mean, Each(7));
}

TEST(CTensorInfo, NamesFreeSizesForCallersThatHaveRoom) {
  Builder builder;
  const auto x = builder.input({.name = "x", .shape = Shape{kAnySize, 3}, .size_names = {"batch", ""}});
  builder.output("negative", builder.op("Neg", {x}));
  const linnet_model model{*builder.finish()};
  linnet_tensor_info info{.size = offsetof(linnet_tensor_info, size_names)};
  ASSERT_EQ(linnet_model_input_info(&model, 0, &info), LINNET_OK);
  EXPECT_EQ(info.size_names[0], nullptr);
  info.size = sizeof(info);
  ASSERT_EQ(linnet_model_input_info(&model, 0, &info), LINNET_OK);
  EXPECT_STREQ(info.size_names[0], "batch");
  EXPECT_EQ(info.size_names[1], nullptr);
}

}  // namespace
}  // namespace linnet
