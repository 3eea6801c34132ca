#include "datasets/families.h"

#include <deque>
#include <map>
#include <unordered_map>

#include "datasets/files/in_parallel.h"
#include "datasets/likeness/alike_sets.h"
#include "datasets/likeness/sketch_index.h"

namespace parsimony {
namespace {

const Sketch* sketch_of(const Images& images, int i) {
  return images.files.empty() ? nullptr : images.files[i].sketch.get();
}

// The bytes are the same whatever the box or the bit depth, and the pixels whatever the format.
std::vector<std::uint64_t> keys_of(const Images& images, int i) {
  if (images.files.empty()) return {images.keys.at(i)};
  return {images.keys.at(i), images.files[i].hash.high};
}

void sort_without_repeats(auto& values, auto key) {
  std::ranges::stable_sort(values, {}, key);
  const auto are_same = [&](const auto& a, const auto& b) {
    return std::invoke(key, a) == std::invoke(key, b);
  };
  values.erase(std::unique(values.begin(), values.end(), are_same), values.end());
}

// Sketches, and after them those of their middle squares, since that is all that many networks see.
struct Views {
  std::vector<const Sketch*> sketches;
  std::vector<int> owners;  // of the squares
  std::deque<Sketch> squares;

  Views(std::vector<const Sketch*> whole, Likeness likeness) : sketches(std::move(whole)) {
    for (int i = 0, count = likeness == Likeness::shot ? static_cast<int>(sketches.size()) : 0;
         i < count; ++i) {
      const std::optional<Sketch> square = sketches[i]->middle_square();
      if (!square) continue;
      sketches.push_back(&squares.emplace_back(*square));
      owners.push_back(i);
    }
  }

  // Two squares are left to the images that they come from.
  bool is_square(int view) const { return view >= std::ssize(sketches) - std::ssize(squares); }
};

void cover_by_sketches(const std::vector<Sketch>& known, Likeness likeness, const Images& images,
                       std::vector<int>& covered) {
  std::vector<const Sketch*> pointers(known.size());
  std::ranges::transform(known, pointers.begin(), [](const Sketch& one) { return &one; });
  const Views views(std::move(pointers), likeness);
  const SketchIndex index(views.sketches);
  in_parallel(covered.size(), {}, [&](int i) {
    const Views own({sketch_of(images, i)}, likeness);
    for (int view = 0; covered[i] == 0 && view < std::ssize(own.sketches); ++view) {
      const Sketch& sketch = *own.sketches[view];
      for (const int other :
           index.candidates(sketch, [&](int one) { return view == 0 || !views.is_square(one); }))
        covered[i] += are_alike(sketch, *views.sketches[other], likeness) ? 1 : 0;
    }
  });
}

// The images of several parts, of which those with the same key count once.
struct DistinctImages {
  std::vector<const Sketch*> sketches;
  std::vector<int> number_of, labels;  // for each image
  int count = 0;

  explicit DistinctImages(const std::vector<Images*>& parts) {
    std::unordered_map<std::uint64_t, int> numbers;
    for (const Images* images : parts) {
      for (int i = 0; i < images->count(); ++i) {
        const auto [entry, is_new] = numbers.try_emplace(images->keys.at(i), count);
        number_of.push_back(entry->second);
        labels.push_back(images->labels[i]);
        count += is_new ? 1 : 0;
        if (is_new && sketch_of(*images, i)) sketches.push_back(sketch_of(*images, i));
      }
    }
  }

  DisjointSets joined_by(Likeness likeness) const {
    if (std::ssize(sketches) < count) return DisjointSets(count);
    const Views views(sketches, likeness);
    DisjointSets sets(views.sketches.size());
    for (int i = 0; i < std::ssize(views.owners); ++i) sets.join(views.owners[i], count + i);
    join_alike(views.sketches, sets, {}, [&](Pairs& pairs) {
      keep_pairs(pairs, [&](int a, int b) {
        return !views.is_square(a) && are_alike(*views.sketches[a], *views.sketches[b], likeness);
      });
    });
    return sets;
  }

  // Whether most images are in a family that has over three quarters of their class.
  bool are_swallowed_by(const DisjointSets& sets) const {
    std::map<int, int> of_class;
    std::map<std::pair<int, int>, int> of_family;
    for (std::size_t i = 0; i < labels.size(); ++i)
      ++of_class[labels[i]], ++of_family[{labels[i], sets.find(number_of[i])}];
    std::size_t swallowed = 0;
    for (const auto& [family, size] : of_family)
      swallowed += size > 3 && 4 * size > 3 * of_class[family.first] ? size : 0;
    return 2 * swallowed > labels.size();
  }
};

}  // namespace

void KnownImages::add(const Images& images) {
  KnownImages more;
  for (int i = 0; i < images.count(); ++i) {
    std::ranges::copy(keys_of(images, i), std::back_inserter(more.keys));
    const Sketch* const sketch = sketch_of(images, i);
    if (sketch)
      (images.from_fixed_camera ? more.from_fixed_camera : more.sketches).push_back(*sketch);
    if (sketch && !images.from_fixed_camera) more.slopes.push_back(Slopes::of(*sketch));
  }
  add(more);
}

void KnownImages::add(const KnownImages& others) {
  const auto merge = [](auto& to, const auto& from, auto key) {
    to.insert(to.end(), from.begin(), from.end());
    sort_without_repeats(to, key);
  };
  merge(slopes, others.slopes, &Slopes::pixels);
  merge(keys, others.keys, std::identity{});
  merge(sketches, others.sketches, &Sketch::pixels);
  merge(from_fixed_camera, others.from_fixed_camera, &Sketch::pixels);
}

Partition KnownImages::cover(const Images& images) const {
  std::vector<int> covered(images.count());
  for (int i = 0; i < images.count(); ++i) {
    for (const std::uint64_t key : keys_of(images, i))
      covered[i] += std::ranges::binary_search(keys, key) ? 1 : 0;
  }
  if (!images.files.empty()) {
    if (!sketches.empty())
      cover_by_sketches(sketches, images.from_fixed_camera ? Likeness::copy : Likeness::shot,
                        images, covered);
    if (!from_fixed_camera.empty())
      cover_by_sketches(from_fixed_camera, Likeness::copy, images, covered);
    std::vector<Slopes> unsketched = slopes;
    std::erase_if(unsketched, [&](const Slopes& one) {
      return std::ranges::binary_search(sketches, one.pixels, {}, &Sketch::pixels);
    });
    in_parallel(unsketched.empty() ? 0 : covered.size(), {}, [&](int i) {
      const Slopes own = Slopes::of(*sketch_of(images, i));
      covered[i] +=
          std::ranges::any_of(unsketched, [&](const Slopes& one) { return one.are_like(own); }) ? 1
                                                                                                : 0;
    });
  }
  Partition split;
  for (int i = 0; i < images.count(); ++i)
    (covered[i] > 0 ? split.held_out : split.kept).push_back(i);
  return split;
}

void find_families(const std::vector<Images*>& parts, const KnownImages& learnt) {
  const DistinctImages all(parts);
  DisjointSets sets = all.joined_by(Likeness::shot);
  const bool from_fixed_camera = !all.sketches.empty() && all.are_swallowed_by(sets);
  if (from_fixed_camera) sets = all.joined_by(Likeness::copy);
  std::vector<bool> was_learnt(std::size_t{2} * all.count);  // a square may stand for its set
  auto number = all.number_of.begin();
  for (Images* images : parts) {
    images->from_fixed_camera = from_fixed_camera;
    images->families.clear();
    for (int i = 0; i < images->count(); ++i) images->families.push_back(sets.find(*number++));
    for (const int i : learnt.cover(*images).held_out) was_learnt[images->families[i]] = true;
  }
  for (Images* images : parts)
    std::ranges::replace_if(
        images->families, [&](int family) { return was_learnt[family]; }, learnt_family);
}

}  // namespace parsimony
