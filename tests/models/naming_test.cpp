// Names from a judge who is asked about some of the images.
#include "models/fitted/naming.h"

#include <numeric>

#include "tests/blobs.h"

namespace parsimony {
namespace {

// Blob i has name i, if there are that many. On every `slip`th image it prefers the next name a
// little.
struct BlobJudge {
  int blob_count, names, slip = INT32_MAX;
  std::vector<int> asked = {};

  Points operator()(const std::vector<int>& images) {
    Points logits{names, std::vector<float>(images.size() * names, -12)};
    for (int i = 0; i < logits.count(); ++i) {
      const int blob = images[i] % blob_count;
      if (blob < names) logits[i][blob] = 1;
      if (images[i] % slip == slip - 1) logits[i][(blob + 1) % names] = 1.5F;
    }
    asked.insert(asked.end(), images.begin(), images.end());
    return logits;
  }
};

Labels named_by(BlobJudge& judge, const Points& points, Labels given = {}) {
  Device device(DeviceChoice::cpu);
  given.resize(points.count(), -1);
  return name_by_asking(device, points, given, judge.names, std::ref(judge), 0).labels;
}

}  // namespace

TEST_CASE("names spread from a few answers, outvote slips, and leave absent names empty") {
  BlobJudge judge{.blob_count = 5, .names = 10, .slip = 13};
  CHECK(named_by(judge, blobs(200, 5, 0.05F)) == blob_labels(200, 5));
  CHECK(judge.asked.size() <= 80);
}

TEST_CASE("a large set with clear answers takes fewer questions, and no image is asked twice") {
  BlobJudge judge{.blob_count = 4, .names = 4};
  CHECK(named_by(judge, blobs(1240, 4, 0.05F)) == blob_labels(1240, 4));
  CHECK(judge.asked.size() < 320);
  std::ranges::sort(judge.asked);
  CHECK(std::ranges::adjacent_find(judge.asked) == judge.asked.end());
}

TEST_CASE("images that fit no name are unknown, and a given label stays") {
  BlobJudge judge{.blob_count = 4, .names = 3};
  Labels expected = blob_labels(120, 4);
  std::ranges::replace(expected, 3, -1);
  expected[0] = 2;
  CHECK(named_by(judge, blobs(120, 4, 0.05F), {2}) == expected);
}

TEST_CASE("where each image has a name of its own, all are asked about") {
  BlobJudge judge{.blob_count = 40, .names = 40};
  CHECK(named_by(judge, blobs(40, 40, 0.05F, 40)) == blob_labels(40, 40));
}

}  // namespace parsimony
