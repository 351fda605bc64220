// Streams audio through a stateful model, a chunk at a time.
//
// Streaming models, such as voice detectors and denoisers, return their state as an output and take it
// back as an input. Outputs stay valid until the next run ends, so the state is passed on without a copy.
// The model here is a moving average, whose state is the end of the chunk before.
#include <linnet/builder.h>
#include <linnet/linnet.h>

#include <cmath>
#include <cstdio>
#include <numbers>

namespace {

constexpr int kSampleRate = 16000;
constexpr int64_t kChunk = 160;
constexpr int64_t kTaps = 8;
constexpr int kChunks = 100;

linnet::Result<linnet::Model> moving_average() {
  const std::vector<float> taps(kTaps, 1.0F / kTaps);
  const int64_t sizes[] = {kChunk, kTaps - 1};

  linnet::Builder builder;
  const auto audio = builder.input({.name = "audio", .shape = linnet::Shape{1, kChunk, 1}});
  const auto state = builder.input({.name = "state", .shape = linnet::Shape{1, kTaps - 1, 1}});
  const auto window = builder.op("Concat", {state, audio}, {{"axis", 1}});
  builder.output("filtered",
                 builder.op("Conv", {window, builder.constant({std::span(taps), {1, kTaps, 1}})}));
  const auto next_state = builder.tensor({});
  builder.node("Split", {window, builder.constant({std::span(sizes), {2}})},
               {linnet::TensorId::kAbsent, next_state}, {{"axis", 1}});
  builder.output("next_state", next_state);
  return builder.finish();
}

// How much of a tone's amplitude gets through.
linnet::Result<double> gain(linnet::Session& session, int hertz) {
  const std::vector<float> silence(kTaps - 1);
  linnet::TensorView state{std::span(silence), {1, kTaps - 1, 1}};
  std::vector<float> audio(kChunk);
  double energy_in = 0;
  double energy_out = 0;
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    for (int i = 0; i < kChunk; ++i) {
      const double seconds = static_cast<double>(chunk * kChunk + i) / kSampleRate;
      audio[i] = static_cast<float>(std::cos(2 * std::numbers::pi * hertz * seconds));
    }
    auto outputs = session.run({{"audio", {std::span(audio), {1, kChunk, 1}}}, {"state", state}});
    if (!outputs) return outputs.error();
    state = *outputs->find("next_state");

    if (chunk == 0) continue;  // The filter is still filling.
    for (const float sample : audio) energy_in += sample * sample;
    for (const float sample : outputs->find("filtered")->as<float>()) energy_out += sample * sample;
  }
  return std::sqrt(energy_out / energy_in);
}

int report(const linnet::Error& error) {
  std::fprintf(stderr, "%s\n", error.message().c_str());
  return 1;
}

}  // namespace

int main() {
  auto model = moving_average();
  if (!model) return report(model.error());
  auto session = linnet::Session::create(*model, {.threads = 1});
  if (!session) return report(session.error());
  for (const int hertz : {0, 1000, 2000}) {
    const auto result = gain(*session, hertz);
    if (!result) return report(result.error());
    std::printf("%d Hz: %.3f\n", hertz, *result);
  }
}
