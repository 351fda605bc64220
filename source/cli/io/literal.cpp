#include "cli/io/literal.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/data_types.h"
#include "base/status.h"
#include "cli/io/tensors.h"

namespace linnet::cli {
namespace {

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char c : text) {
    if (c == ',') {
      words.emplace_back();
    } else if (c != ' ' || !words.back().empty()) {
      words.back() += c;
    }
  }
  for (std::string& word : words) {
    if (word == "true" || word == "false") word = word == "true" ? '1' : '0';
  }
  return words;
}

std::optional<double> as_real(const std::string& word) {
  char* end = nullptr;
  const double number = std::strtod(word.c_str(), &end);
  return !word.empty() && *end == '\0' ? std::optional(number) : std::nullopt;
}

std::optional<int64_t> as_integer(const std::string& word, DataType type) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const bool fits =
      error == std::errc() && *end == '\0' && number >= lowest_value(type) && number <= highest_value(type);
  return fits ? std::optional(number) : std::nullopt;
}

Shape shape_for(int64_t count, const TensorInfo& input) {
  if (!input.shape) return count == 1 ? Shape{} : Shape{count};
  Shape shape = *input.shape;
  int last_free = -1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != kAnySize) continue;
    shape[axis] = 1;
    last_free = axis;
  }
  if (last_free >= 0 && count > 1 && shape.element_count() > 0)
    shape[last_free] = count / shape.element_count();
  return shape;
}

}  // namespace

bool is_literal(std::string_view text) {
  return std::ranges::all_of(words_of(text),
                             [](const std::string& word) { return as_real(word).has_value(); });
}

Result<Tensor> parse_literal(std::string_view text, const TensorInfo& input) {
  const std::vector<std::string> words = words_of(text);
  const Shape shape = shape_for(std::ssize(words), input);
  if (input.type == DataType::kComplex64 ||
      (words.size() > 1 && shape.element_count() != std::ssize(words))) {
    return fail(ErrorCode::kShape, "input {} is {}, which {} numbers do not fit", Quoted{input.name},
                describe_type(input), words.size());
  }
  LINNET_ASSIGN(Tensor tensor, Tensor::zeros(input.type, shape));
  const int64_t copies = words.size() == 1 ? shape.element_count() : 1;
  for (int64_t first = 0; first < std::ssize(words); ++first) {
    const double real = *as_real(words[first]);
    const std::optional<int64_t> integer = is_float(input.type) ? 0 : as_integer(words[first], input.type);
    if (!integer) {
      return fail(ErrorCode::kType, "input {} is {}, which cannot hold {}", Quoted{input.name},
                  describe_type(input), words[first]);
    }
    for (int64_t index = first; index < first + copies; ++index) {
      if (is_float(input.type)) {
        store_real(input.type, tensor.bytes().data(), index, real);
      } else {
        store_integer(input.type, tensor.bytes().data(), index, *integer);
      }
    }
  }
  return tensor;
}

}  // namespace linnet::cli
