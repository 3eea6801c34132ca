#include "workflows/kmeans/kmeans_folder.h"

#include "datasets/files/contents.h"
#include "engine/files/atomic_file.h"
#include "engine/files/safetensors.h"

namespace parsimony {
namespace {

template <class T>
void append_values(std::string& bytes, const std::vector<T>& values) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

template <class T>
std::string centers_file(const Points& centers, const RowFile& rows) {
  std::string bytes = npy_header({centers.count(), centers.dim}, fmt::format("<f{}", sizeof(T)));
  bytes.reserve(bytes.size() + centers.values.size() * sizeof(T));
  std::vector<T> center(centers.dim);
  for (int k = 0; k < centers.count(); ++k) {
    for (int d = 0; d < centers.dim; ++d)
      center[d] = static_cast<T>(centers[k][d] / rows.scale() + rows.shifts()[d]);
    append_values(bytes, center);
  }
  return bytes;
}

// The summary is written first, so no result of ours is ever without its fingerprint there.
bool is_kmeans_result(const std::filesystem::path& file, const std::filesystem::path& summary) {
  if (!is_regular_file(file) || !is_regular_file(summary)) return false;
  Json said = Json::parse(read_bytes(summary), nullptr, false);
  return said.contains("fingerprints") &&
         (file == summary || said["fingerprints"][file.filename().string()] ==
                                 ContentHash::of(read_bytes(file)).fingerprint());
}

}  // namespace

KMeansFolder::KMeansFolder(const std::filesystem::path& path,
                           const std::vector<std::string>& inputs)
    : centers_(path / "centers.npy"),
      labels_(path / "labels.npy"),
      summary_(path / "summary.json"),
      progress_(path / "kmeans-progress.safetensors") {
  for (const std::filesystem::path& result : {centers_, labels_, summary_}) {
    if (!exists(result)) continue;
    for (const std::string& input : inputs) {
      if (!input.empty() && equivalent(result, input))
        throw UsageError("the results would replace {}, which is an input; choose another --out",
                         input);
    }
    if (!is_kmeans_result(result, summary_))
      throw UsageError(
          "{} is not from parsimony-kmeans, and would be replaced; choose another --out",
          result.string());
  }
  lock_.emplace(RunFolder{path});
}

KMeansProgress KMeansFolder::read_progress(const std::string& job) const {
  if (!exists(progress_)) return {};
  if (read_metadata(progress_).empty())
    throw Error("{} is damaged; delete it to start again", progress_.string());
  const TensorFile file = read_safetensors(progress_);
  if (file.text("job") != job) {
    throw UsageError(
        "{} is an unfinished k-means with other rows, -k, --init or --seed; choose another --out, "
        "or delete that file",
        progress_.string());
  }
  return {std::stoi(file.text("iterations")), std::stod(file.text("seconds")),
          file.tensors.at("centers").floats()};
}

void KMeansFolder::save_progress(const std::string& job, const KMeansProgress& progress) const {
  TensorFile file{{},
                  {{"job", job},
                   {"iterations", std::to_string(progress.iterations)},
                   {"seconds", std::to_string(progress.seconds)}}};
  file.tensors["centers"] = StoredTensor::of(progress.centers, {std::ssize(progress.centers)});
  write_safetensors(progress_, file);
}

void KMeansFolder::finish(const KMeans& result, const RowFile& rows, Json summary) const {
  AtomicFile centers(centers_), labels(labels_);
  const auto write = [&](AtomicFile& file, const char* name, const std::string& bytes) {
    file.write(bytes);
    summary["fingerprints"][name] = ContentHash::of(bytes).fingerprint();
  };
  write(centers, "centers.npy",
        (rows.is_wide() ? centers_file<double> : centers_file<float>)(result.centers, rows));
  std::string bytes = npy_header({std::ssize(result.labels)}, "<i4");
  append_values(bytes, result.labels);
  write(labels, "labels.npy", bytes);
  // A kill between these leaves a file missing, and never one run's labels beside another's
  // centres.
  remove(centers_);
  remove(labels_);
  write_atomically(summary_, to_text(summary, 2) + "\n");
  centers.commit();
  labels.commit();
  remove(progress_);
}

}  // namespace parsimony
