#include "convert/quantize/search.h"

#include <bit>
#include <map>

namespace linnet {
namespace {

// The samples of each entrance on which a layer is measured alone.
constexpr size_t kSamplesToRank = 4;
// A model that keeps less than this share of what quantizing could save is not worth having.
constexpr double kLeastSaving = 0.1;
// The share of that saving which a margin of safety may cost.
constexpr double kMostLossForMargin = 0.25;
// A smaller share of the weights is not worth any noise.
constexpr double kLeastShareToShrink = 0.01;

// What a set saves in its cheapest form, as shares of what all sets do.
struct Saving {
  // Bytes count for less, since a layer in float32 can often keep int8 weights.
  double cost() const { return 0.8 * work + 0.2 * bytes; }

  double work = 0;
  double bytes = 0;
};

std::vector<Saving> find_savings(const Study& study) {
  // Storing a result takes about as long as this many multiplications.
  constexpr double kWorkPerResult = 32;
  std::vector<Saving> savings;
  Saving total;
  for (const WeightSet& set : study.sets) {
    Saving saving{.bytes = set.form == Form::kFloat32 ? 0 : static_cast<double>(set.weights)};
    for (const NodePlace& reader : set.readers) {
      const GraphStudy& facts = study.graphs[reader.graph];
      if (facts.roles[reader.node] != QuantizedRole::kWeighted) continue;
      const Node& layer = study.node(reader);
      const FilterLayout layout =
          FilterLayout::of(study.module.graphs[reader.graph], layer, facts.shapes[layer.inputs.front()]);
      saving.work += static_cast<double>(facts.shapes[layer.outputs.front()].element_count()) *
                     (static_cast<double>(layout.depth()) + kWorkPerResult);
    }
    savings.push_back(saving);
    total = {total.work + saving.work, total.bytes + saving.bytes};
  }
  for (Saving& saving : savings)
    saving = {saving.work / std::max(total.work, 1.0), saving.bytes / std::max(total.bytes, 1.0)};
  return savings;
}

class Search {
 public:
  Search(const Study& study, Candidates& candidates, const Judge& judge, const QuantizeOptions& options)
      : study_(study),
        candidates_(candidates),
        judge_(judge),
        options_(options),
        savings_(find_savings(study)) {}

  Result<Choice> run(const Choice& cheapest) {
    scores_[cheapest.forms] = cheapest.score;
    LINNET_ASSIGN(const std::vector<size_t> order, rank());
    std::vector<std::vector<Form>> ladder = make_ladder(order);
    aim_db_ = options_.min_snr_db;
    LINNET_ASSIGN(std::optional<size_t> rung, climb(ladder, 0));
    if (rung) {
      LINNET_TRY(add_margin(ladder, *rung));
      LINNET_ASSIGN(rung, climb(ladder, *rung));
      return prune(ladder[*rung]);
    }
    const auto best =
        std::ranges::min_element(scores_, {}, [](const auto& entry) { return entry.second.noise; });
    return Choice{best->first, best->second};
  }

 private:
  // The sets that make any noise, with the most noise for their cost first.
  Result<std::vector<size_t>> rank() {
    std::vector<size_t> order;
    std::vector<double> merits(study_.sets.size());
    for (size_t set = 0; set < study_.sets.size(); ++set) {
      if (study_.sets[set].form == Form::kFloat32) continue;
      LINNET_ASSIGN(Module alone, candidates_.build_alone(set, judge_.watched()));
      LINNET_ASSIGN(const Score score, judge_.measure(std::move(alone), kSamplesToRank));
      merits[set] = score.noise / savings_[set].cost();
      order.push_back(set);
    }
    std::ranges::stable_sort(order, std::greater(), [&](size_t set) { return merits[set]; });
    return order;
  }

  // Each rung leaves one more set in float32. The last may keep nothing but weights in int8.
  std::vector<std::vector<Form>> make_ladder(std::span<const size_t> order) const {
    std::vector<std::vector<Form>> ladder{study_.cheapest_forms()};
    double total = 0;
    for (const size_t set : order) total += savings_[set].cost();
    double left = total;
    for (const size_t set : order) {
      left -= savings_[set].cost();
      if (left < kLeastSaving * total) break;
      ladder.push_back(ladder.back());
      ladder.back()[set] = Form::kFloat32;
    }

    std::vector<Form> forms = ladder.back();
    double bytes = 0;
    for (size_t set = 0; set < forms.size(); ++set) {
      if (forms[set] == Form::kInt8) forms[set] = can_shrink(set) ? Form::kInt8Weights : Form::kFloat32;
      if (forms[set] == Form::kInt8Weights) bytes += savings_[set].bytes;
    }
    if (bytes >= kLeastSaving && forms != ladder.back()) ladder.push_back(std::move(forms));
    return ladder;
  }

  // The lowest rung from `start` on that is good enough, found in strides that double and then halve.
  Result<std::optional<size_t>> climb(std::span<const std::vector<Form>> ladder, size_t start) {
    size_t low = start;
    std::optional<size_t> good;
    while (low < good.value_or(ladder.size())) {
      const size_t rung = good ? (low + *good) / 2 : std::min(2 * low - start, ladder.size() - 1);
      LINNET_ASSIGN(const double reached, measure(ladder[rung]));
      if (reached >= aim_db_) {
        good = rung;
      } else {
        low = rung + 1;
      }
    }
    return good;
  }

  // Other inputs will fare worse than the samples, the more so the more those differ among themselves. So
  // this raises the aim, as far as it costs little, and cuts the ladder above a rung that reaches it.
  Status add_margin(std::vector<std::vector<Form>>& ladder, size_t rung) {
    // The last decibel tends to take many layers.
    constexpr double kDearestDecibels = 1;
    const Score& score = scores_.at(ladder[rung]);
    const double wanted = aim_db_ + (score.noise > 0 ? decibels(score.noise / score.cautious_noise) : 0);
    const double most_loss = loss(ladder[rung]) + kMostLossForMargin;
    while (loss(ladder.back()) > most_loss) ladder.pop_back();
    LINNET_ASSIGN(const double affordable, measure(ladder.back()));
    aim_db_ = std::max(aim_db_, std::min(wanted, affordable - kDearestDecibels));
    return {};
  }

  Result<Choice> prune(std::vector<Form> forms) {
    std::vector<size_t> left_out;
    for (size_t set = 0; set < forms.size(); ++set) {
      if (forms[set] != study_.sets[set].form) left_out.push_back(set);
    }
    std::ranges::stable_sort(left_out, std::greater(), [&](size_t set) { return savings_[set].cost(); });
    // Shrinking weights saves much for little noise, so it comes first.
    for (const Form form : {Form::kInt8Weights, Form::kInt8}) {
      for (const size_t set : left_out) {
        const bool is_possible = form == Form::kInt8 ? study_.sets[set].form == form : can_shrink(set);
        if (!is_possible || forms[set] == form) continue;
        const Form before = std::exchange(forms[set], form);
        LINNET_ASSIGN(const double reached, measure(forms));
        if (reached < aim_db_) forms[set] = before;
      }
    }
    return Choice{forms, scores_.at(forms)};
  }

  double loss(std::span<const Form> forms) const {
    double sum = 0;
    for (size_t set = 0; set < forms.size(); ++set)
      sum += forms[set] != study_.sets[set].form ? savings_[set].cost() : 0;
    return sum;
  }

  bool can_shrink(size_t set) const {
    const WeightSet& each = study_.sets[set];
    return each.weights >= kFewestWeightsToShrink && !study_.weights(each).type.quantized() &&
           (savings_[set].bytes >= kLeastShareToShrink || each.form == Form::kInt8Weights);
  }

  // In decibels.
  Result<double> measure(const std::vector<Form>& forms) {
    if (!scores_.contains(forms)) {
      LINNET_ASSIGN(Module candidate, candidates_.build(forms, judge_.watched()));
      LINNET_ASSIGN(scores_[forms], judge_.measure(std::move(candidate)));
    }
    return decibels(scores_.at(forms).noise);
  }

  const Study& study_;
  Candidates& candidates_;
  const Judge& judge_;
  const QuantizeOptions& options_;
  std::vector<Saving> savings_;
  std::map<std::vector<Form>, Score> scores_;
  double aim_db_ = 0;
};

}  // namespace

bool meets_target(const Score& score, const QuantizeOptions& options) {
  return decibels(score.noise) >= options.min_snr_db;
}

bool needs_search(const Score& score, const QuantizeOptions& options) {
  return decibels(score.cautious_noise) < options.min_snr_db;
}

size_t search_steps(const Study& study, const Samples& samples) {
  const size_t sets = study.sets.size();
  const size_t trials = size_t{2} * std::bit_width(sets) + sets / 2;
  return sets * samples.count(Samples::Part::kMeasurement, kSamplesToRank) +
         trials * samples.count(Samples::Part::kMeasurement);
}

Result<Choice> search(const Study& study, Candidates& candidates, const Judge& judge, const Choice& cheapest,
                      const QuantizeOptions& options) {
  return Search(study, candidates, judge, options).run(cheapest);
}

}  // namespace linnet
