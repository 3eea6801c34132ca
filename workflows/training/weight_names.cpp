#include "workflows/training/weight_names.h"

#include <numeric>
#include <set>

#include "datasets/files/input.h"

namespace parsimony {
namespace {

std::set<std::string> parameter_names(const Network& network) {
  std::set<std::string> names;
  for (const Parameter& parameter : network.parameters()) names.insert(parameter.name);
  return names;
}

bool is_no_parameter(const std::string& name) {
  return name.starts_with("state.") || name.starts_with("input.") || name.ends_with(".centers") ||
         name.ends_with(".concepts") || name.ends_with(".num_batches_tracked");
}

std::string first_word(const std::string& name) { return name.substr(0, name.find('.')); }

Index size_of(const StoredTensor& tensor) {
  return std::reduce(tensor.shape.begin(), tensor.shape.end(), Index{1}, std::multiplies{});
}

}  // namespace

std::string drop_common_prefix(TensorFile& file, const Network& network) {
  const std::set<std::string> wanted = parameter_names(network);
  std::map<std::string, int> matches{{"", 0}};
  for (const auto& [name, tensor] : file.tensors) {
    for (std::size_t at = 0; at < name.size() && !is_no_parameter(name); ++at) {
      if ((at == 0 || name[at - 1] == '.') && wanted.contains(name.substr(at)))
        ++matches[name.substr(0, at)];
    }
  }
  const auto [prefix, most] =
      *std::ranges::max_element(matches, {}, [](const auto& entry) { return entry.second; });
  // A block's conv1 and bn1 are named as the stem's are.
  if (prefix.empty() || 2 * most < std::ssize(wanted)) return "";
  for (const auto& [other, count] : matches) {
    if (count == most && other != prefix)
      throw Error("{}: holds {} twice, under '{}' and '{}'; save one of them alone", file.source,
                  network.name(), prefix, other);
  }
  std::map<std::string, StoredTensor> renamed;
  for (auto& [name, tensor] : file.tensors) {
    if (name.starts_with(prefix)) renamed[name.substr(prefix.size())] = std::move(tensor);
  }
  std::erase_if(file.tensors,
                [&, &start = prefix](const auto& entry) { return entry.first.starts_with(start); });
  renamed.merge(file.tensors);
  file.tensors = std::move(renamed);
  return prefix;
}

std::string check_architecture(const TensorFile& file, const Network& network, bool whole) {
  const std::set<std::string> wanted = parameter_names(network);
  const std::string head = network.layers().back().name + ".";
  std::set<std::string> first_words;
  std::map<Index, std::string> missing_by_size;
  std::vector<std::filesystem::path> missing, extra;
  int body = 0;
  for (const Parameter& parameter : network.parameters()) {
    if (parameter.name.starts_with(head)) continue;
    ++body;
    first_words.insert(first_word(parameter.name));
    if (file.tensors.contains(parameter.name)) continue;
    missing.emplace_back(parameter.name);
    missing_by_size.emplace(parameter.shape.size(), parameter.name);
  }
  if (body > 0 && std::ssize(missing) == body)
    throw Error("{}: has none of {}'s tensors below its last layer, such as {}", file.source,
                network.name(), missing[0].string());
  for (const auto& [name, tensor] : file.tensors) {
    if (wanted.contains(name) || is_no_parameter(name)) continue;
    if (first_words.contains(first_word(name))) extra.emplace_back(name);
    if (const auto twin = missing_by_size.find(size_of(tensor)); twin != missing_by_size.end())
      throw Error(
          "{}: lacks {}'s {}, and has {} of the same size; rename its tensors, or give its own "
          "--model",
          file.source, network.name(), twin->second, name);
  }
  if (!extra.empty())
    throw Error("{}: is of another network than {}, which has no {}", file.source, network.name(),
                list_of(extra, 3));
  if (missing.empty()) return "";
  if (whole)
    throw Error("{}: lacks {}'s {}; --no-pretrained starts those from nothing", file.source,
                network.name(), list_of(missing, 3));
  return fmt::format("{} lacks {}, which start from nothing", file.source, list_of(missing, 3));
}

}  // namespace parsimony
