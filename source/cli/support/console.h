// Text for people to read: lines, numbers and tables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::cli {

void print_line(std::string_view line = {});
// Prints "linnet: text" on standard error.
void print_error(std::string_view text);

// With that many digits after the point.
std::string fixed(double value, int digits);
// With at most that many digits in all.
std::string significant(double value, int digits = 6);
// Such as "1.4 MiB".
std::string byte_text(uint64_t bytes);
std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

// Rows of cells, printed in indented columns.
class Table {
 public:
  // One character per column: '<' aligns it to the left and '>' to the right.
  explicit Table(std::string_view alignments) : alignments_(alignments) {}

  void add_row(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  void print() const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace linnet::cli
