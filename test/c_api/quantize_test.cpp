#include <gmock/gmock.h>
#include <linnet/c_quantize.h>

#include <cmath>

#include "c_api/bridge.h"
#include "session/models.h"

namespace linnet::test {
namespace {

class CQuantize : public testing::Test {
 protected:
  static constexpr int64_t kSide = 8;

  ~CQuantize() override {
    linnet_model_free(quantized_);
    linnet_verdict_free(verdict_);
  }

  static linnet_status give_sample(void* context, size_t index, linnet_sample* sample) {
    auto& test = *static_cast<CQuantize*>(context);
    auto phase = static_cast<float>(index);
    for (float& pixel : test.pixels_) pixel = std::sin(phase += 1);
    *sample = {.inputs = &test.input_, .input_count = 1};
    return LINNET_OK;
  }

  linnet_status quantize() { return linnet_model_quantize(&model_, &options_, &quantized_, &verdict_); }

  linnet_verdict_info info() const {
    linnet_verdict_info info = LINNET_INIT(linnet_verdict_info);
    EXPECT_EQ(linnet_verdict_describe(verdict_, &info), LINNET_OK);
    return info;
  }

  const linnet_model model_{network_model()};
  float pixels_[kSide * kSide * 3]{};
  const linnet_input input_{"x", {LINNET_FLOAT32, {4, {1, kSide, kSide, 3}}, pixels_, sizeof pixels_}};
  linnet_quantize_options options_{
      .size = sizeof options_, .sample_count = 8, .sample = give_sample, .context = this};
  linnet_model* quantized_ = nullptr;
  linnet_verdict* verdict_ = nullptr;
};

TEST_F(CQuantize, GivesAModelAndItsVerdict) {
  ASSERT_EQ(quantize(), LINNET_OK) << linnet_last_error();
  EXPECT_TRUE(info().meets_target);
  EXPECT_LT(info().quantized_bytes, info().float_bytes / 3);
  EXPECT_EQ(quantized_->model.inputs()[0].type, DataType::kFloat32);

  linnet_signature_report signature = LINNET_INIT(linnet_signature_report);
  ASSERT_EQ(linnet_verdict_signature(verdict_, 0, &signature), LINNET_OK);
  EXPECT_EQ(signature.held_out_samples, 2);
  linnet_output_report output = LINNET_INIT(linnet_output_report);
  ASSERT_EQ(linnet_verdict_output(verdict_, 0, 0, &output), LINNET_OK);
  EXPECT_EQ(output.signal_to_noise_db, info().signal_to_noise_db);
  linnet_layer_report layer = LINNET_INIT(linnet_layer_report);
  ASSERT_EQ(linnet_verdict_layer(verdict_, 0, &layer), LINNET_OK);
  EXPECT_STREQ(layer.op, "Conv");
  EXPECT_EQ(linnet_verdict_layer(verdict_, info().layer_count, &layer), LINNET_INVALID_ARGUMENT);
}

TEST_F(CQuantize, SaysWhenTheTargetIsMissed) {
  const double target = 200;
  options_.min_snr_db = &target;
  ASSERT_EQ(quantize(), LINNET_OK) << linnet_last_error();
  EXPECT_FALSE(info().meets_target);
}

TEST_F(CQuantize, StopsWhenAskedTo) {
  options_.progress = [](void*, double done) { return done < 0.2; };
  EXPECT_EQ(quantize(), LINNET_CANCELLED);
  EXPECT_EQ(quantized_, nullptr);
}

}  // namespace
}  // namespace linnet::test
