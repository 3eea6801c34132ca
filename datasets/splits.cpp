#include "datasets/splits.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "datasets/families.h"
#include "datasets/files/input.h"

namespace parsimony {
namespace {

std::vector<std::vector<int>> shuffled_by_class(std::span<const int> labels, std::uint64_t seed) {
  std::vector<std::vector<int>> members;
  std::mt19937_64 random(seed);  // std::shuffle's draws would differ between standard libraries
  for (int i = 0; i < std::ssize(labels); ++i) {
    if (labels[i] < 0) continue;
    if (labels[i] >= std::ssize(members)) members.resize(labels[i] + 1);
    std::vector<int>& list = members[labels[i]];
    list.push_back(i);
    std::swap(list.back(), list[random() % list.size()]);
  }
  return members;
}

class FamilyDraw {
 public:
  FamilyDraw(std::span<const int> labels, std::span<const int> families)
      : labels_(labels), families_(families) {
    for (int i = 0; i < std::ssize(labels); ++i) {
      undrawn_[family_of(i)].push_back(i);
      ++kept_[labels[i]];
    }
    undrawn_.erase(learnt_family);
  }

  // `shuffled` are a class's images. A family that would overshoot by more than is missing is
  // passed over, unless the class would be left with nothing.
  void draw(const std::vector<int>& shuffled, long wanted) {
    const auto missing = [&] {
      return wanted - (std::ssize(shuffled) - kept_[labels_[shuffled[0]]]);
    };
    for (const int image : std::span(shuffled).first(wanted))
      passed_over_ += family_of(image) == learnt_family ? 1 : 0;
    for (const int image : shuffled) {
      if (missing() > 0 && size_of(image) <= 2 * missing()) take_family_of(image);
    }
    std::vector<int> by_size = shuffled;
    if (missing() == wanted)
      std::ranges::stable_sort(by_size, {}, [&](int image) { return size_of(image); });
    for (const int image : by_size) {
      if (missing() == wanted && wanted > 0) take_family_of(image);
    }
  }

  Partition result() const {
    Partition split = Partition::holding_out(held_out_, static_cast<int>(labels_.size()));
    split.passed_over = passed_over_;
    return split;
  }

 private:
  int family_of(int image) const { return families_.empty() ? image : families_[image]; }
  long size_of(int image) const {
    const auto family = undrawn_.find(family_of(image));
    return family == undrawn_.end() ? 0 : std::ssize(family->second);
  }

  // A family that would take the last training image of some class can never go.
  void take_family_of(int image) {
    const auto family = undrawn_.extract(family_of(image));
    if (!family) return;
    std::map<int, long> taken;
    for (const int member : family.mapped()) ++taken[labels_[member]];
    if (std::ranges::any_of(taken, [&](const auto& of) { return of.second == kept_[of.first]; }))
      return;
    for (const auto& [label, count] : taken) kept_[label] -= count;
    held_out_.insert(held_out_.end(), family.mapped().begin(), family.mapped().end());
  }

  std::span<const int> labels_, families_;
  std::map<int, std::vector<int>> undrawn_;
  std::map<int, long> kept_;  // by label
  std::vector<int> held_out_;
  int passed_over_ = 0;
};

}  // namespace

Partition Partition::holding_out(std::vector<int> held_out, int count) {
  std::ranges::sort(held_out);
  Partition split;
  for (int i = 0; i < count; ++i)
    (std::ranges::binary_search(held_out, i) ? split.held_out : split.kept).push_back(i);
  return split;
}

Partition stratified_split(std::span<const int> labels, double fraction, std::uint64_t seed,
                           std::span<const int> families) {
  FamilyDraw draw(labels, families);
  for (const std::vector<int>& members : shuffled_by_class(labels, seed)) {
    const long size = std::ssize(members);
    if (size > 0 && fraction > 0)
      draw.draw(members, std::min(std::max(std::lround(fraction * size), 1L), size - 1));
  }
  return draw.result();
}

Partition balanced_subset(std::span<const int> labels, std::int64_t count, std::uint64_t seed) {
  const std::vector<std::vector<int>> classes = shuffled_by_class(labels, seed);
  Partition result;
  for (std::size_t round = 0; result.kept.size() + result.held_out.size() < labels.size();
       ++round) {
    for (const std::vector<int>& members : classes) {
      if (round < members.size())
        (std::ssize(result.kept) < count ? result.kept : result.held_out).push_back(members[round]);
    }
  }
  std::ranges::sort(result.kept);
  std::ranges::sort(result.held_out);
  return result;
}

void check_can_draw(const Images& all, double share, const std::filesystem::path& folder) {
  if (share > 0 && std::set(all.labels.begin(), all.labels.end()).size() == all.labels.size())
    fail("{}: has no test images, since no class has two; --test-share 0 trains without",
         folder.string());
}

}  // namespace parsimony
