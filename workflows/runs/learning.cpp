#include "workflows/runs/learning.h"

namespace parsimony {
namespace {

template <class Of, class Visit>
void for_each_part(Of& learning, const Visit& visit) {
  visit(std::string("labelled"), learning.labelled);
  visit(std::string("unlabelled"), learning.unlabelled);
}

template <class T>
void put_values(TensorFile& file, const std::string& name, const std::vector<T>& values) {
  constexpr bool are_words = !std::is_same_v<T, Sketch>;
  const std::string bytes(reinterpret_cast<const char*>(values.data()), sizeof(T) * values.size());
  if (!values.empty())
    file.tensors[name] = {
        are_words ? "I64" : "U8", {std::ssize(bytes) / (are_words ? 8 : 1)}, bytes};
}

template <class T>
void take_values(const TensorFile& file, const std::string& name, std::vector<T>& values) {
  if (!file.tensors.contains(name)) return;
  const std::string_view bytes = file.tensors.at(name).bytes;
  values.resize(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(values.data()), sizeof(T) * values.size());
}

}  // namespace

KnownImages Learning::all() const {
  KnownImages both = labelled;
  both.add(unlabelled);
  return both;
}

Learning Learning::load(const TensorFile& checkpoint) {
  Learning learning;
  for_each_part(learning, [&](const std::string& name, KnownImages& known) {
    take_values(checkpoint, "state.learnt." + name, known.keys);
    take_values(checkpoint, "state.learnt." + name + ".slopes", known.slopes);
  });
  return learning;
}

void Learning::store(TensorFile& checkpoint) const {
  for_each_part(*this, [&](const std::string& name, const KnownImages& known) {
    put_values(checkpoint, "state.learnt." + name, known.keys);
    put_values(checkpoint, "state.learnt." + name + ".slopes", known.slopes);
  });
}

void Learning::load_sketches(const std::filesystem::path& file) {
  if (!exists(file) || (labelled.keys.empty() && unlabelled.keys.empty())) return;
  const TensorFile stored = read_safetensors(file);
  for_each_part(*this, [&](const std::string& name, KnownImages& known) {
    take_values(stored, name, known.sketches);
    take_values(stored, name + ".from_fixed_camera", known.from_fixed_camera);
    for (std::vector<Sketch>* sketches : {&known.sketches, &known.from_fixed_camera})
      std::erase_if(*sketches, [&](const Sketch& one) {
        return !std::ranges::binary_search(known.keys, one.pixels);
      });
  });
}

void Learning::write_sketches(const std::filesystem::path& file) const {
  TensorFile stored{{}, {{"sketches", "1"}}};
  for_each_part(*this, [&](const std::string& name, const KnownImages& known) {
    put_values(stored, name, known.sketches);
    put_values(stored, name + ".from_fixed_camera", known.from_fixed_camera);
  });
  if (!stored.tensors.empty()) write_safetensors(file, stored);
}

}  // namespace parsimony
