#include "models/registry.h"

#include "models/networks.h"

namespace parsimony {

std::map<std::string_view, std::string_view> embedded_recipes();

namespace {

std::vector<ModelSpec> built_in_models() {
  using Request = const ModelRequest&;
  const auto resnet = [](const char* name, Network (*build)(Shape, int)) {
    return ModelSpec{.name = name,
                     .build = [build](Request r) { return build(r.image, r.classes); },
                     .input = torchvision_preprocessing(),
                     .bicubic = true};
  };
  const auto transformer = [](const char* name, decltype(vit_base)* build, Preprocessing input) {
    const auto with_head = [build](Request r) {
      return build(r.image, r.classes,
                   r.head_on_mean ? TransformerHead::mean : TransformerHead::class_token);
    };
    return ModelSpec{.name = name, .build = with_head, .input = std::move(input), .bicubic = true};
  };
  std::vector<ModelSpec> all = {
      {"cifarnet",
       [](Request r) {
         return cifarnet(r.image, r.classes, {r.conv_deviation, r.dropout});
       }},
      {.name = "alexnet",
       .build = [](Request r) { return alexnet(r.image, r.classes, r.dropout); },
       .input = {.mean = {}, .scale = {1}, .bgr = true}},
      {.name = "alexnet-torchvision",
       .build = [](Request r) { return alexnet_torchvision(r.image, r.classes, r.dropout); },
       .input = torchvision_preprocessing()},
      resnet("resnet18", resnet18),
      resnet("resnet50", resnet50),
      resnet("resnet20", resnet20),
      transformer("dinov2-small", dinov2_small, torchvision_preprocessing()),
      transformer("dinov2-base", dinov2_base, torchvision_preprocessing()),
      transformer("vit-base", vit_base, {.mean = {127.5F}, .scale = {1 / 127.5F}}),
      {.name = "autoencoder",
       .build = [](Request r) { return autoencoder(r.image, r.mean, r.dropout); },
       .task = Task::reconstruct,
       .input = {}}};
  for (ModelSpec& model : all) {
    model.recipe = embedded_recipes().at(model.name + ".toml");
    model.is_as_accurate_in_bytes = model.name == "dinov2-small";
  }
  return all;
}

std::vector<ModelSpec>& models() {
  static std::vector<ModelSpec> all = built_in_models();
  return all;
}

}  // namespace

const std::vector<ModelSpec>& registered_models() { return models(); }

void register_model(ModelSpec model) {
  if (std::ranges::count(models(), model.name, &ModelSpec::name) > 0)
    throw Error("there is already a model called {}", model.name);
  models().push_back(std::move(model));
}

const ModelSpec& find_model(const std::string& name) {
  const auto found = std::ranges::find(models(), name, &ModelSpec::name);
  if (found == models().end()) throw Error("there is no model called {}", name);
  return *found;
}

}  // namespace parsimony
