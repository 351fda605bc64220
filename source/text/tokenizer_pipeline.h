// Recognises the stages that a tokenizer.json file puts around its model.
#pragma once

#include "text/value.h"
#include "text/vocabulary.h"

namespace linnet::text {

// The rules that its normalizer, pre-tokenizer and model amount to. What no rules can express is refused by
// name, because text that is split nearly right gives a model tokens that it never saw.
Result<TokenizerRules> rules_of_pipeline(const Value& file);

// The stages of one kind, which are either one object or a "Sequence" with a list of them under `list_key`.
std::vector<Value> stages_of(const Value& stage, std::string_view list_key);

}  // namespace linnet::text
