#include "cli/io/labels.h"

#include <sstream>

namespace linnet::cli {

std::vector<std::string> parse_labels(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::istringstream lines{std::string(text)};
  std::vector<std::string> labels;
  for (std::string line; std::getline(lines, line);)
    labels.push_back(line.erase(line.find_last_not_of(" \t\r") + 1));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

}  // namespace linnet::cli
