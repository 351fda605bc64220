// Runs the bundled digit classifier on a vertical stroke, and succeeds if it sees a one.

#include <linnet/linnet.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace {

int report(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return report("usage: classify MODEL");
#ifdef WITH_CONVERT
  auto model = linnet::import_model(argv[1]);
#else
  auto model = linnet::Model::load(argv[1]);
#endif
  if (!model) return report(model.error().message());

  auto session = linnet::Session::create(*model, {.threads = 2});
  if (!session) return report(session.error().message());

  constexpr int kSide = 8;
  std::array<float, kSide * kSide> pixels{};
  for (int row = 0; row < kSide; ++row) std::fill_n(&pixels[row * kSide + 3], 2, 1.0f);
  const linnet::TensorView image{std::span(pixels), {1, kSide, kSide, 1}};
  auto outputs = session->run({{model->inputs()[0].name, image}});
  if (!outputs) return report(outputs.error().message());

  const std::span<const float> scores = (*outputs)[0].as<float>();
  return std::ranges::max_element(scores) - scores.begin() == 1 ? 0 : report("that is not a one");
}
