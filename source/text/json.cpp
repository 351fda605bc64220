#include "text/json.h"

#include <nlohmann/json.hpp>

#include "base/status.h"

namespace linnet::text {
namespace {

// Takes the events of nlohmann's parser, and returns false to stop it.
class Builder {
 public:
  explicit Builder(JsonTap* tap) : tap_(tap) {}

  Result<Value> finish() {
    LINNET_TRY(std::move(status_));
    return std::move(open_[0].items[0]);
  }

  bool null() { return scalar(Value::none()); }
  bool boolean(bool value) { return scalar(Value::boolean(value)); }
  bool number_integer(int64_t value) { return scalar(Value::integer(value)); }
  bool number_unsigned(uint64_t value) {
    return scalar(value > INT64_MAX ? Value::real(static_cast<double>(value))
                                    : Value::integer(static_cast<int64_t>(value)));
  }
  bool number_float(double value, const std::string& /*spelling*/) { return scalar(Value::real(value)); }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return null(); }
  bool string(std::string& text) {
    return tapped_ > 0 ? keep(tap_->take_text(text)) : add(Value::text(text));
  }
  bool key(std::string& text) {
    if (tapped_ > 0) return keep(tap_->take_text(text));
    open_.back().keys.push_back(Value::text(text));
    return true;
  }
  bool start_object(size_t /*size*/) { return open(); }
  bool start_array(size_t /*size*/) { return open(); }
  bool end_object() { return close(true); }
  bool end_array() { return close(false); }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) {
    return keep(fail(ErrorCode::kInvalidModel, "the JSON is damaged at byte {}", position));
  }

 private:
  struct Container {
    std::vector<Value> keys;
    std::vector<Value> items;
  };

  bool keep(Status status) {
    status_ = std::move(status);
    return static_cast<bool>(status_);
  }

  bool scalar(Value value) { return tapped_ > 0 ? keep(tap_->take_scalar(value)) : add(std::move(value)); }

  bool add(Value value) {
    open_.back().items.push_back(std::move(value));
    return ++count_ <= kMostJsonValues ||
           keep(fail(ErrorCode::kInvalidModel, "the JSON has more than {} values", kMostJsonValues));
  }

  bool is_tapped() const {
    if (tap_ == nullptr || open_.size() != 3 || open_[1].keys.empty() || open_[2].keys.empty()) return false;
    return tap_->opens(open_[1].keys.back().text(), open_[2].keys.back().text());
  }

  bool open() {
    if (tapped_ > 0 || is_tapped()) {
      ++tapped_;
    } else {
      open_.emplace_back();
    }
    return open_.size() + tapped_ <= kDeepestValue + 1 ||
           keep(fail(ErrorCode::kInvalidModel, "the JSON is nested more than {} deep", kDeepestValue));
  }

  bool close(bool is_object) {
    if (tapped_ > 0) return --tapped_ > 0 || add(Value::none());
    Container closed = std::move(open_.back());
    open_.pop_back();
    return add(is_object ? Value::dict(std::move(closed.keys), std::move(closed.items))
                         : Value::list(std::move(closed.items)));
  }

  JsonTap* tap_;
  // The first holds the document.
  std::vector<Container> open_{1};
  // How many containers are open in the one that the tap takes.
  size_t tapped_ = 0;
  size_t count_ = 0;
  Status status_;
};

}  // namespace

Result<Value> parse_json(std::string_view text, JsonTap* tap) {
  // json::sax_parse would bring in the readers of five binary formats too.
  namespace detail = nlohmann::detail;
  using Input = decltype(detail::input_adapter(text.begin(), text.end()));
  Builder builder(tap);
  detail::parser<nlohmann::json, Input>(detail::input_adapter(text.begin(), text.end())).sax_parse(&builder);
  return builder.finish();
}

}  // namespace linnet::text
