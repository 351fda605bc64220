#include "convert/onnx/diagnosis.h"

namespace linnet::onnx {

void Diagnosis::add_unsupported(const std::string& op, const std::string& node, std::string_view advice) {
  ++missing_.try_emplace(op, Missing{node, advice}).first->second.nodes;
  ++doubts_;
  has_unsupported_ = true;
}

void Diagnosis::add_custom(const std::string& op, const std::string& node, bool has_guessed_types) {
  ++missing_.try_emplace(op, Missing{node, "An application can supply it as a custom operator."})
        .first->second.nodes;
  if (has_guessed_types) ++doubts_;
}

void Diagnosis::add_fault(Error error) {
  faults_.push_back(std::move(error));
  ++doubts_;
}

void Diagnosis::add_consequence(Error error) {
  if (!consequence_) consequence_ = std::move(error);
}

Status Diagnosis::verdict() const {
  if (!has_failed()) return {};
  if (missing_.empty() && faults_.size() == 1) return faults_.front();

  std::string text;
  if (!missing_.empty()) {
    text = missing_.size() == 1 ? "it needs an operator that is not supported:"
                                : message("it needs {} operators that are not supported:", missing_.size());
  }
  for (const auto& [op, missing] : missing_) {
    text += message("\n  {}, ", Quoted{op});
    if (missing.nodes > 1) text += message("in {} nodes, first ", missing.nodes);
    text += message("at node {}", Quoted{missing.first_node});
    if (!missing.advice.empty()) text += message(". {}", missing.advice);
  }
  if (!faults_.empty()) {
    text += message("{}{} {} of the model cannot be translated:", missing_.empty() ? "" : "\nBesides, ",
                    faults_.size(), faults_.size() == 1 ? "part" : "parts");
    for (const Error& fault : faults_) text += "\n  " + fault.message();
  } else if (!has_unsupported_) {
    text +=
        "\nFor that, the file must declare the types of the operator's outputs. Those that were guessed "
        "do not fit " +
        consequence_->message();
  }
  return Error(missing_.empty() ? faults_.front().code() : ErrorCode::kUnsupported, std::move(text));
}

}  // namespace linnet::onnx
