// Class names, one per line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace linnet::cli {

// Lines may end in LF, CRLF or CR. A byte-order mark and blank lines at the end are dropped.
std::vector<std::string> parse_labels(std::string_view text);

}  // namespace linnet::cli
