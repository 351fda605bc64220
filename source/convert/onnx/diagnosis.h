// What stands in the way of importing a model, gathered so that one error can say all of it.
//
// The operators that are missing come first, each named once. What goes wrong after such a node may only be
// the fault of the types that were guessed for its outputs, so that is no part of the list.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace linnet::onnx {

class Diagnosis {
 public:
  // A node whose operator has no translation. `advice` may be empty.
  void add_unsupported(const std::string& op, const std::string& node, std::string_view advice);
  // A node that is kept for the application to supply. By itself that stops no import.
  void add_custom(const std::string& op, const std::string& node, bool has_guessed_types);
  void add_fault(Error error);
  // The error of a node that reads a value whose type was guessed.
  void add_consequence(Error error);

  // Grows with everything that makes a type a guess.
  size_t doubts() const { return doubts_; }
  bool has_failed() const { return has_unsupported_ || !faults_.empty() || consequence_; }
  // The error that says it all, if the import has failed.
  Status verdict() const;

 private:
  struct Missing {
    std::string first_node;
    std::string_view advice;
    int64_t nodes = 0;
  };

  std::map<std::string, Missing> missing_;
  std::vector<Error> faults_;
  std::optional<Error> consequence_;
  size_t doubts_ = 0;
  bool has_unsupported_ = false;
};

}  // namespace linnet::onnx
