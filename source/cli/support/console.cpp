#include "cli/support/console.h"

#define FMT_HEADER_ONLY
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>

namespace linnet::cli {

void print_line(std::string_view line) { fmt::print("{}\n", line); }

void print_error(std::string_view text) {
  std::fflush(stdout);
  std::fputs(fmt::format("linnet: {}\n", text).c_str(), stderr);
}

std::string fixed(double value, int digits) { return fmt::format("{:.{}f}", value, digits); }

std::string significant(double value, int digits) { return fmt::format("{:.{}g}", value, digits); }

std::string byte_text(uint64_t bytes) {
  constexpr double kStep = 1024;
  auto amount = static_cast<double>(bytes);
  std::string text = fmt::format("{} bytes", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    amount /= kStep;
    if (amount >= 1) text = fmt::format("{:.1f} {}", amount, unit);
  }
  return text;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

void Table::print() const {
  // One very long cell sticks out, so that it does not push every other row off the screen.
  constexpr size_t kWidestColumn = 60;
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestColumn));
  }
  for (const auto& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += alignments_[i] == '>' ? fmt::format("  {:>{}}", row[i], widths[i])
                                    : fmt::format("  {:<{}}", row[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    print_line(line);
  }
}

}  // namespace linnet::cli
