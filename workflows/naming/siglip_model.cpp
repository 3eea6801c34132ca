#include "workflows/naming/siglip_model.h"

#include <glib.h>
#include <sentencepiece_processor.h>

#include "datasets/files/input.h"
#include "engine/training/checkpoint.h"
#include "workflows/hub/pretrained.h"

namespace parsimony {

using GlibText = std::unique_ptr<char, void (*)(void*)>;

std::string plain_words(const std::string& text) {
  const GlibText lower(g_utf8_strdown(composed(text).c_str(), -1), g_free);
  std::string words;
  for (const char* at = lower.get(); *at != 0; at = g_utf8_next_char(at)) {
    const gunichar letter = g_utf8_get_char(at);
    const bool parts_words = g_unichar_isspace(letter) || letter == '_' || letter == '/' ||
                             g_unichar_type(letter) == G_UNICODE_DASH_PUNCTUATION;
    if (parts_words && !words.empty() && words.back() != ' ') words += ' ';
    if (!g_unichar_isalnum(letter)) continue;
    if (g_unichar_get_script(letter) != G_UNICODE_SCRIPT_LATIN && !g_ascii_isdigit(*at))
      throw UsageError("'{}' is not in Latin letters, and SigLIP knows only English", text);
    words.append(at, g_utf8_next_char(at) - at);
  }
  if (words.ends_with(' ')) words.pop_back();
  if (words.empty()) throw UsageError("'{}' has no letters or digits", text);
  return words;
}

SiglipModel::SiglipModel(const std::string& folder, Device& device, const DeviceSettings& settings)
    : device_(device),
      settings_(settings),
      pieces_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  const SiglipFiles files = siglip_files(folder);
  weights_ = siglip::with_own_names(read_safetensors(files.weights));
  odds_ = siglip::Odds::of(weights_);
  if (!pieces_->Load(files.pieces.string()).ok() || pieces_->GetPieceSize() != siglip::vocabulary)
    throw Error("{}: is not SigLIP's vocabulary", files.pieces.string());
}

std::unique_ptr<Model> SiglipModel::loaded(Network tower) const {
  auto model = std::make_unique<Model>(device_, std::move(tower));
  model->freeze_through(model->network().feature_layer());
  load_for_inference(*model, weights_);
  return model;
}

std::vector<int> SiglipModel::tokens_of(const std::string& text) const {
  const std::string words = plain_words(text);
  std::vector<int> tokens = pieces_->EncodeAsIds(words);
  // The vocabulary has only the commonest accents.
  if (std::ranges::count(tokens, pieces_->unk_id()) > 0)
    tokens = pieces_->EncodeAsIds(GlibText(g_str_to_ascii(words.c_str(), "C"), g_free).get());
  if (tokens.size() >= siglip::text_length)
    throw UsageError("'{}' is too long: SigLIP reads {} pieces of words at most", text,
                     siglip::text_length - 1);
  tokens.resize(siglip::text_length, siglip::end_of_text);
  return tokens;
}

Points SiglipModel::of_texts(const std::vector<std::string>& texts) const {
  constexpr Index batch = 16;
  const std::unique_ptr<Model> tower = loaded(siglip::text_tower());
  const StoredTensor& table = weights_.tensor("text_model.embeddings.token_embedding.weight",
                                              {siglip::vocabulary, siglip::width});
  const std::size_t row_bytes = table.bytes.size() / siglip::vocabulary;
  Points features{siglip::width};
  Stage stage("words");
  for (Index first = 0; first < std::ssize(texts); first += batch) {
    stage.reach(first, std::ssize(texts));
    const int count = static_cast<int>(std::min(batch, std::ssize(texts) - first));
    std::string rows;
    for (const std::string& text : std::span(texts).subspan(first, count)) {
      for (const int token : tokens_of(text))
        rows += table.bytes.substr(token * row_bytes, row_bytes);
    }
    Tape tape(device_, Tape::Mode::inference);
    Pass pass{tape};
    const Tensor embeddings(device_, tower->network().image().with_batch(count),
                            StoredTensor{table.dtype, {}, rows}.floats());
    std::ranges::copy((*tower)(pass, embeddings).download(), std::back_inserter(features.values));
  }
  if (!are_finite(features.values)) throw Error("these weights give features that are not finite");
  return unit_length(std::move(features));
}

FileFeatures SiglipModel::of_files(std::vector<ImageFile> files, Decoding decoding) {
  if (!image_tower_) {
    device_.trim();  // which gives back the text tower's memory
    std::unique_ptr<Model> tower = loaded(siglip::image_tower());
    tower->use_bytes(
        settings_.precision == PrecisionChoice::int8 ||
        (settings_.precision == PrecisionChoice::automatic && device_.backend().favours_bytes()));
    image_tower_.emplace(TrainedModel(std::move(tower), {.mean = {127.5F}, .scale = {1 / 127.5F}}),
                         settings_.threads);
  }
  decoding.bicubic = true;
  decoding.framing = Framing::stretch;
  FileFeatures read = image_tower_->of(files, decoding);
  read.rows = unit_length(std::move(read.rows));
  return read;
}

}  // namespace parsimony
