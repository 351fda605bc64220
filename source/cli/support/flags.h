// Declaring and parsing the command line.
//
// CLI11 does the work, but is slow to compile, so only flags.cpp includes it. That lets each subcommand
// declare its flags beside the code that uses them.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace linnet::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// How a flag appears in the help. A name without dashes is a positional argument.
struct Flag {
  std::string name;
  std::string value;
  std::string help;
  bool required = false;
};

// One subcommand's flags. Each target must outlive the parsing, and keeps its value if the flag is absent.
class Flags {
 public:
  // Takes one value of a flag, and returns what is wrong with it or nothing.
  using Parser = std::function<std::string(const std::string& value)>;

  explicit Flags(CLI::App& app) : app_(app) {}

  void toggle(const std::string& name, const std::string& help, bool& target);
  void text(const Flag& flag, std::string& target);
  void choice(const Flag& flag, const std::vector<std::string>& choices, std::string& target);
  void integer(const Flag& flag, int lowest, int highest, int& target);
  void real(const Flag& flag, double lowest, double highest, double& target);
  void parsed(const Flag& flag, const Parser& parser);
  // A count with an optional unit, such as 512MB or 4GiB.
  void byte_count(const Flag& flag, size_t& target);

  // These may be repeated, or given several values.
  void texts(const Flag& flag, std::vector<std::string>& target);
  void each(const Flag& flag, const Parser& parser);

  // These take a list with commas.
  void choices(const Flag& flag, const std::vector<std::string>& choices, std::vector<std::string>& target);
  // `count` finite numbers, or one that stands for them all.
  void reals(const Flag& flag, size_t count, std::vector<float>& target);

  // Refuses two flags that have been declared if they are given together.
  void exclude(const std::string& name, const std::string& other);

 private:
  CLI::App& app_;
};

class CommandLine {
 public:
  CommandLine(const std::string& description, const std::string& version);
  ~CommandLine();

  Flags add_subcommand(const std::string& name, const std::string& summary);

  // Returns an exit status if nothing is left to do, having printed the help or what is wrong.
  std::optional<int> parse(int argc, const char* const* argv);
  bool chose(const std::string& subcommand) const;

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace linnet::cli
