#include "text/tokenizer_pipeline.h"

#include "base/status.h"
#include "text/words.h"

namespace linnet::text {
namespace {

Error unsupported(const char* what, std::string_view name) {
  return fail(ErrorCode::kUnsupported, "the {} {} is not supported here", what, Quoted{name});
}

bool is_on_by_default(const Value& flag) { return !flag.is_given() || flag.is_true(); }

// What the stages have said so far.
struct Pipeline {
  TokenizerRules rules;
  bool marks_spaces = false;
  bool splits_digits = false;
  bool has_splitting = false;
  bool maps_bytes = false;
};

Status add_normalizer(const Value& stage, Pipeline& pipeline) {
  const std::string_view type = stage["type"].text();
  if (type == "NFC") {
    pipeline.rules.composes = true;
  } else if (type == "Prepend" && stage["prepend"].text() == kSpaceMark) {
    pipeline.rules.space_prefix = SpacePrefix::kAlways;
  } else if (type == "Replace" && stage["pattern"]["String"].text() == " " &&
             stage["content"].text() == kSpaceMark) {
    pipeline.marks_spaces = true;
  } else {
    return unsupported("normalizer", type);
  }
  return {};
}

Status add_split(const Value& stage, Pipeline& pipeline) {
  // Gemma splits at spaces, of which its normalizer has left none.
  if (pipeline.marks_spaces && stage["pattern"]["String"].text() == " " && !stage["invert"].is_true())
    return {};
  const std::string_view pattern = stage["pattern"]["Regex"].text();
  // The patterns match all text, so keeping only their matches is the same as isolating them.
  const std::string_view behavior = stage["behavior"].text();
  const bool isolates = behavior == "Isolated" || (behavior == "Removed" && stage["invert"].is_true());
  if (!isolates || pipeline.has_splitting || pipeline.splits_digits)
    return unsupported("pre-tokenizer", "Split");
  if (pattern != kGpt2Pattern && pattern != kLlama3Pattern && pattern != kQwen2Pattern)
    return unsupported("splitting pattern", pattern);
  pipeline.rules.splitting = pattern == kGpt2Pattern     ? Splitting::kGpt2
                             : pattern == kLlama3Pattern ? Splitting::kLlama3
                                                         : Splitting::kQwen2;
  pipeline.has_splitting = true;
  return {};
}

Status add_byte_level(const Value& stage, Pipeline& pipeline) {
  const bool splits = is_on_by_default(stage["use_regex"]);
  const bool prefixes = stage["add_prefix_space"].is_true();
  if (splits == pipeline.has_splitting || pipeline.marks_spaces ||
      pipeline.rules.space_prefix != SpacePrefix::kNever ||
      (prefixes && (!splits || pipeline.splits_digits))) {
    return unsupported("pre-tokenizer", "ByteLevel");
  }
  if (splits) pipeline.rules.splitting = pipeline.splits_digits ? Splitting::kSmolLm : Splitting::kGpt2;
  if (prefixes) pipeline.rules.space_prefix = SpacePrefix::kIfMissing;
  pipeline.maps_bytes = true;
  return {};
}

void add_metaspace(const Value& stage, Pipeline& pipeline) {
  const std::string_view scheme = stage["prepend_scheme"].text();
  if (scheme != "never" && is_on_by_default(stage["add_prefix_space"]) &&
      pipeline.rules.space_prefix == SpacePrefix::kNever) {
    pipeline.rules.space_prefix = scheme == "first" ? SpacePrefix::kFirstIfMissing : SpacePrefix::kIfMissing;
  }
  if (is_on_by_default(stage["split"])) pipeline.rules.splitting = Splitting::kSentencePieceWords;
  pipeline.marks_spaces = true;
}

Status add_pre_tokenizer(const Value& stage, Pipeline& pipeline) {
  const std::string_view type = stage["type"].text();
  if (pipeline.maps_bytes) return unsupported("pre-tokenizer", type);
  if (type == "Split") return add_split(stage, pipeline);
  if (type == "ByteLevel") return add_byte_level(stage, pipeline);
  if (type == "Digits" && stage["individual_digits"].is_true() && !pipeline.has_splitting) {
    pipeline.splits_digits = true;
  } else if (type == "Metaspace" && stage["replacement"].text() == kSpaceMark) {
    add_metaspace(stage, pipeline);
  } else {
    return unsupported("pre-tokenizer", type);
  }
  return {};
}

Status add_model(const Value& model, TokenizerRules& rules) {
  // The oldest files name no type.
  if (model["type"].is_given() ? model["type"].text() != "BPE" : model["merges"].is(Value::Kind::kUndefined))
    return fail(ErrorCode::kUnsupported, R"(the model {} is not supported; "BPE" is)",
                Quoted{model["type"].text()});
  for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix"}) {
    if (model[option].is_true()) return unsupported("option", option);
  }
  rules.prefers_whole_words = model["ignore_merges"].is_true();
  if (model["unk_token"].is_given())
    rules.unspelled = model["fuse_unk"].is_true() ? Unspelled::kFusedUnknown : Unspelled::kUnknown;
  return {};
}

}  // namespace

std::vector<Value> stages_of(const Value& stage, std::string_view list_key) {
  if (!stage.is_given()) return {};
  if (stage["type"].text() != "Sequence") return {stage};
  return {stage[list_key].items().begin(), stage[list_key].items().end()};
}

Result<TokenizerRules> rules_of_pipeline(const Value& file) {
  Pipeline pipeline{.rules = {.splitting = Splitting::kSentencePiece}};
  LINNET_TRY(add_model(file["model"], pipeline.rules));
  for (const Value& stage : stages_of(file["normalizer"], "normalizers"))
    LINNET_TRY(add_normalizer(stage, pipeline));
  for (const Value& stage : stages_of(file["pre_tokenizer"], "pretokenizers"))
    LINNET_TRY(add_pre_tokenizer(stage, pipeline));
  if (!pipeline.maps_bytes && (!pipeline.marks_spaces || pipeline.has_splitting || pipeline.splits_digits))
    return fail(ErrorCode::kUnsupported, "the tokenizer is neither byte-level nor in SentencePiece's style");
  return pipeline.rules;
}

}  // namespace linnet::text
