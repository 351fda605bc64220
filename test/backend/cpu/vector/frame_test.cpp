#include <gtest/gtest.h>
#include <linnet/image.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace linnet {
namespace {

using Colour = std::array<double, 3>;

// One pixel in red, green and blue. The coefficients are those of BT.601 and of JFIF.
Colour pixel_at(const Image& image, int x, int y) {
  const uint8_t* row = image.pixels.data() + y * image.row_stride;
  const auto bytes = [&](int width, int red, int green, int blue) {
    const uint8_t* pixel = row + width * x;
    return Colour{1.0 * pixel[red], 1.0 * pixel[green], 1.0 * pixel[blue]};
  };
  switch (image.format) {
    case PixelFormat::kRgb: return bytes(3, 0, 1, 2);
    case PixelFormat::kBgr: return bytes(3, 2, 1, 0);
    case PixelFormat::kRgba: return bytes(4, 0, 1, 2);
    case PixelFormat::kBgra: return bytes(4, 2, 1, 0);
    case PixelFormat::kGrey: return bytes(1, 0, 0, 0);
    default: break;
  }
  const uint8_t* pair = image.pixels.data() + (image.height + y / 2) * image.row_stride + x / 2 * 2;
  const double v = pair[0] - 128;
  const double u = pair[1] - 128;
  if (image.format == PixelFormat::kNv21FullRange) {
    return {row[x] + 1.402 * v, row[x] - 0.714136 * v - 0.344136 * u, row[x] + 1.772 * u};
  }
  const double luma = 1.164384 * (row[x] - 16);
  return {luma + 1.596027 * v, luma - 0.812968 * v - 0.391762 * u, luma + 2.017232 * u};
}

// The colour at a point of the result, whose corners are (0, 0) and (1, 1).
Colour sample(const Image& image, const ImageOptions& options, double across, double down) {
  for (int turn = 0; turn < (options.quarter_turns + 4) % 4; ++turn)
    std::tie(across, down) = std::pair(down, 1 - across);
  const Rectangle& crop = options.crop;
  const double x = std::clamp(across * crop.width - 0.5, 0.0, crop.width - 1.0);
  const double y = std::clamp(down * crop.height - 0.5, 0.0, crop.height - 1.0);
  Colour sum{};
  for (int row = static_cast<int>(y); row <= std::ceil(y); ++row) {
    for (int column = static_cast<int>(x); column <= std::ceil(x); ++column) {
      const Colour colour = pixel_at(image, crop.x + column, crop.y + row);
      for (int i = 0; i < 3; ++i) sum[i] += colour[i] * (1 - std::abs(x - column)) * (1 - std::abs(y - row));
    }
  }
  return sum;
}

void expect_samples(const Image& image, const ImageOptions& options, DataType type, int height, int width,
                    int channels) {
  Tensor tensor = *Tensor::zeros(
      type, options.channels_first ? Shape{channels, height, width} : Shape{1, height, width, channels});
  const Status status = image_to_tensor(image, options, tensor);
  ASSERT_TRUE(status) << status.error().message();
  for (int pixel = 0; pixel < height * width; ++pixel) {
    const int row = pixel / width;
    const Colour rgb = sample(image, options, (pixel % width + 0.5) / width, (row + 0.5) / height);
    for (int c = 0; c < channels; ++c) {
      const double colour =
          channels == 1 ? 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2] : rgb[options.bgr ? 2 - c : c];
      const double real = (std::clamp(colour, 0.0, 255.0) - options.mean[c]) * options.scale[c];
      const int index = options.channels_first ? c * height * width + pixel : pixel * channels + c;
      const double steps = real / options.quantization.scales[0] + options.quantization.zero_points[0];
      if (type == DataType::kFloat32) {
        ASSERT_NEAR(tensor.as<float>()[index], real, 1e-4);
      } else if (type == DataType::kInt8) {
        ASSERT_NEAR(tensor.as<int8_t>()[index], std::clamp(steps, -128.0, 127.0), 0.505);
      } else {
        ASSERT_NEAR(tensor.as<uint8_t>()[index], std::clamp(steps, 0.0, 255.0), 0.505);
      }
    }
  }
}

TEST(Image, MatchesTheFormulaForEveryCombination) {
  std::mt19937 random(1);
  const auto between = [&](int lowest, int highest) {
    return lowest + static_cast<int>(random() % (highest - lowest + 1));
  };
  for (int trial = 0; trial < 600; ++trial) {
    SCOPED_TRACE(trial);
    Image image{
        .format = static_cast<PixelFormat>(trial % 7), .width = between(1, 20), .height = between(1, 20)};
    const int pixel_bytes = std::array{3, 3, 4, 4, 1, 1, 1}[trial % 7];
    const bool planes = image.format >= PixelFormat::kNv21;
    const size_t row_bytes = planes ? (image.width + 1) / 2 * 2 : image.width * pixel_bytes;
    image.row_stride = row_bytes + between(0, 3);
    // The last row has no padding, so that a sanitizer sees a read past it.
    std::vector<uint8_t> pixels(
        (image.height - 1 + (planes ? (image.height + 1) / 2 : 0)) * image.row_stride + row_bytes);
    for (uint8_t& byte : pixels) byte = random();
    image.pixels = pixels;

    ImageOptions options{.crop = {between(0, image.width - 1), between(0, image.height - 1)},
                         .quarter_turns = between(-3, 4),
                         .channels_first = between(0, 1) == 1,
                         .bgr = between(0, 1) == 1,
                         .mean = {120, 100, 80},
                         .scale = {0.01F, 0.02F, 0.03F},
                         .quantization = {{0.02F}, {7}}};
    options.crop.width = between(1, image.width - options.crop.x);
    options.crop.height = between(1, image.height - options.crop.y);
    const DataType type = std::array{DataType::kFloat32, DataType::kInt8, DataType::kUInt8}[trial % 3];
    expect_samples(image, options, type, between(1, 9), trial % 50 == 0 ? 300 : between(1, 25),
                   trial % 4 == 0 ? 1 : 3);
  }
}

TEST(Image, TurnsClockwise) {
  const uint8_t pixels[] = {1, 2, 3, 4, 5, 6};
  Tensor tensor = *Tensor::zeros(DataType::kUInt8, {3, 2, 1});
  ASSERT_TRUE(image_to_tensor({pixels, PixelFormat::kGrey, 3, 2}, {.quarter_turns = 1}, tensor));
  EXPECT_TRUE(std::ranges::equal(tensor.as<uint8_t>(), std::array{4, 1, 5, 2, 6, 3}));
}

TEST(Image, ReadsASeparateChromaPlane) {
  const uint8_t luma[] = {76, 76, 76, 76};
  const uint8_t red[] = {255, 85};
  Tensor tensor = *Tensor::zeros(DataType::kUInt8, {1, 1, 3});
  ASSERT_TRUE(image_to_tensor({luma, PixelFormat::kNv21FullRange, 2, 2, 0, red}, {}, tensor));
  EXPECT_TRUE(std::ranges::equal(tensor.as<uint8_t>(), std::array{254, 0, 0}));
}

TEST(Image, RefusesWhatDoesNotFit) {
  const uint8_t pixels[12] = {};
  const Image good{pixels, PixelFormat::kRgb, 2, 2};
  const auto fails = [](const Image& image, const ImageOptions& options = {}, const Shape& shape = {2, 2, 3},
                        DataType type = DataType::kFloat32) {
    Tensor tensor = *Tensor::zeros(type, shape);
    return !image_to_tensor(image, options, tensor);
  };
  EXPECT_FALSE(fails(good));
  EXPECT_TRUE(fails({pixels, PixelFormat::kRgba, 2, 2}));
  EXPECT_TRUE(fails({pixels, PixelFormat::kNv21, 4, 3}));
  EXPECT_TRUE(fails({pixels, PixelFormat::kRgb, 2, 2, 5}));
  EXPECT_TRUE(fails({pixels, PixelFormat::kRgb, 2, 2, SIZE_MAX}));
  EXPECT_TRUE(fails({pixels, PixelFormat::kRgb, 0, 2}));
  EXPECT_TRUE(fails(good, {.crop = {1, 0, 2, 2}}));
  EXPECT_TRUE(fails(good, {.crop = {-1, 0, 1, 1}}));
  EXPECT_TRUE(fails(good, {}, {2, 2, 4}));
  EXPECT_TRUE(fails(good, {}, {2, 2, 2, 3}));
  EXPECT_TRUE(fails(good, {}, {3}));
  EXPECT_TRUE(fails(good, {}, {2, 2, 3}, DataType::kInt32));
  EXPECT_TRUE(fails(good, {.quantization = {{0}, {0}}}, {2, 2, 3}, DataType::kInt8));
}

}  // namespace
}  // namespace linnet
