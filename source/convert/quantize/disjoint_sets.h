// Sets of the numbers below some count, which can be merged. Each set is known by one of its members.
#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace linnet {

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  size_t find(size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  // The merged set is known as that of `host` was.
  void merge(size_t guest, size_t host) { parents_[find(guest)] = find(host); }

 private:
  std::vector<size_t> parents_;
};

}  // namespace linnet
