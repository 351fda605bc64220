// Rotary position embedding: each pair of a head's channels turns by an angle that grows with the position.
#pragma once

#include <cstdint>
#include <vector>

namespace linnet::language {

// What formats mean where they give none.
inline constexpr double kUsualRotationBase = 10000;
inline constexpr double kYarnFewTurns = 1;
inline constexpr double kYarnManyTurns = 32;

struct Rotation {
  Rotation() = default;
  // Pair i turns by base^(-i / pairs) radians per position.
  Rotation(double base_, int64_t head_size);

  // These are the ways to stretch a model's context `factor` times.
  void stretch_linearly(double factor);
  // Slows the pairs that turn fewer than `few` times in the original context, spares those that turn more
  // than `many` times, and blends those between.
  void stretch_as_llama3(double factor, double original_context, double few, double many);
  // Likewise, but blends by the pair's number, and makes all pairs a little longer.
  void stretch_as_yarn(double factor, double original_context, double few, double many);

  double base = 0;
  // Radians per position, for each pair.
  std::vector<double> speeds;
  // What the pairs are multiplied by as well.
  double gain = 1;
};

}  // namespace linnet::language
