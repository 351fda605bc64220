// What `linnet quantize` says of its result, to people and as JSON.
#pragma once

#include <linnet/quantize.h>

#include "cli/support/json.h"

namespace linnet::cli {

// A table of all layers, and then the verdict.
void print_verdict(const QuantizedModel& quantized, double target_db);
Json verdict_json(const QuantizedModel& quantized, double target_db);

// For a verdict that misses the target: what was reached, and which option accepts it.
std::string describe_miss(const Verdict& verdict, double target_db);

}  // namespace linnet::cli
