// Finds the fewest and cheapest layers to leave in float32, so that the outputs reach their target.
//
// The noises of layers roughly add up. So each is measured alone, and those with the most noise for their
// cost go first, until the target is met. Then each of them, from the costliest, is tried in a cheaper form
// again. Costs are counted and not timed, so the same samples give the same model.
#pragma once

#include "convert/quantize/candidates.h"
#include "convert/quantize/judge.h"

namespace linnet {

struct Choice {
  // For each weight set.
  std::vector<Form> forms{};
  Score score{};
};

bool meets_target(const Score& score, const QuantizeOptions& options);
// Whether other samples might well miss it.
bool needs_search(const Score& score, const QuantizeOptions& options);

// About as many steps of progress as `search` takes at most.
size_t search_steps(const Study& study, const Samples& samples);

// `cheapest` has every set in its cheapest form. If nothing that deserves to be called quantized meets the
// target, the result is the most accurate choice that was tried.
Result<Choice> search(const Study& study, Candidates& candidates, const Judge& judge, const Choice& cheapest,
                      const QuantizeOptions& options);

}  // namespace linnet
