#include "datasets/duplicates.h"

#include <map>
#include <set>

#include "datasets/image_files.h"
#include "datasets/likeness/alike_sets.h"
#include "datasets/likeness/same_picture.h"

namespace parsimony {
namespace {

class DuplicateTest {
 public:
  DuplicateTest(const Images& images, const Workers& workers)
      : images_(images), workers_(workers) {}

  // The first of each pair is the lower.
  void keep(Pairs& pairs) {
    Pairs open = pairs;
    std::erase_if(open, [&](const auto& pair) {
      return are_identical(pair.first, pair.second) || confirmed_.contains(pair);
    });
    keep_pairs(open,
               [&](int a, int b) { return may_be_same_picture(sketch(a), sketch(b)).has_value(); });
    std::ranges::sort(open);
    for (auto next = open.begin(); next != open.end();) {
      constexpr std::size_t most_in_memory = 1000;
      std::map<int, Detail> pictures;
      const auto first = next;
      for (; next != open.end() && pictures.size() < most_in_memory; ++next)
        pictures.insert({{next->first, {}}, {next->second, {}}});
      confirm({first, next}, pictures);
    }
    std::erase_if(pairs, [&](const auto& pair) {
      return !are_identical(pair.first, pair.second) && !confirmed_.contains(pair);
    });
  }

  // The first page says nothing about the others.
  ContentHash identity_of(int image) const {
    const Sketch& of = sketch(image);
    return of.has_more_pages != 0 ? images_.files[image].hash
                                  : ContentHash{of.pixels, std::uint64_t{1} * of.width};
  }

 private:
  const Sketch& sketch(int image) const { return *images_.files[image].sketch; }
  bool are_identical(int a, int b) const { return identity_of(a) == identity_of(b); }

  // A file that has changed or gone by now is nobody's duplicate.
  void confirm(Pairs pairs, std::map<int, Detail>& pictures) {
    std::vector<int> numbers;
    numbers.reserve(pictures.size());
    for (const auto& [image, picture] : pictures) numbers.push_back(image);
    in_parallel(numbers.size(), workers_, [&](int i) {
      try {
        pictures.at(numbers[i]) =
            Detail::of(picture_of(images_.files[numbers[i]], 3, images_.decoding, 1024));
      } catch (const std::runtime_error&) {
        pictures.at(numbers[i]) = {};
      }
    });
    keep_pairs(pairs, [&](int a, int b) {
      const std::optional<Warp> warp = may_be_same_picture(sketch(a), sketch(b));
      return warp && pictures.at(a).width > 0 && pictures.at(b).width > 0 &&
             are_same_picture(pictures.at(a), pictures.at(b), *warp);
    });
    confirmed_.insert(pairs.begin(), pairs.end());
  }

  const Images& images_;
  const Workers& workers_;
  std::set<std::pair<int, int>> confirmed_;
};

// Images that a chain of duplicates joins, each set from its largest image.
std::vector<std::vector<int>> chains_of(const Images& images, Pairs hints, DuplicateTest& test) {
  std::vector<const Sketch*> sketches;
  DisjointSets sets(images.count());
  std::map<ContentHash, int> firsts;
  for (int i = 0; i < images.count(); ++i) {
    sketches.push_back(images.files[i].sketch.get());
    sets.join(firsts.try_emplace(test.identity_of(i), i).first->second, i);
  }
  join_alike(sketches, sets, std::move(hints), [&](Pairs& pairs) { test.keep(pairs); });
  std::vector<std::vector<int>> chains(images.count());
  for (int i = 0; i < images.count(); ++i) chains[sets.find(i)].push_back(i);
  for (std::vector<int>& chain : chains)
    std::ranges::stable_sort(chain, std::greater{}, [&](int i) {
      return std::int64_t{sketches[i]->width} * sketches[i]->height;
    });
  return chains;
}

}  // namespace

std::vector<std::vector<int>> find_duplicates(const Images& images, Pairs hints,
                                              const Workers& workers) {
  DuplicateTest test(images, workers);
  std::vector<std::vector<int>> found, chains = chains_of(images, std::move(hints), test);
  // The two ends of a chain, such as a slow pan, need not be alike. Each round takes its first
  // image and that one's duplicates off every chain, and each is given a few rounds.
  for (int round = 0; round < 4; ++round) {
    std::erase_if(chains, [](const std::vector<int>& chain) { return chain.size() < 2; });
    Pairs pairs;
    for (const std::vector<int>& chain : chains) {
      for (const int other : std::span(chain).subspan(1))
        pairs.push_back(std::minmax(chain[0], other));
    }
    test.keep(pairs);
    std::ranges::sort(pairs);
    for (std::vector<int>& chain : chains) {
      const auto rest =
          std::stable_partition(chain.begin(), chain.end(), [&, first = chain[0]](int other) {
            return other == first || std::ranges::binary_search(
                                         pairs, std::pair<int, int>(std::minmax(first, other)));
          });
      if (rest - chain.begin() > 1) found.emplace_back(chain.begin(), rest);
      chain.erase(chain.begin(), rest);
    }
  }
  std::ranges::sort(
      found, {}, [](const std::vector<int>& set) { return std::pair(-std::ssize(set), set[0]); });
  return found;
}

}  // namespace parsimony
