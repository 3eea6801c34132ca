// A weighted loss on the outputs of some layers. Clustering, DeCov and one's own are all of this
// kind.
#pragma once

#include "engine/files/safetensors.h"
#include "engine/ops/arithmetic.h"

namespace parsimony {

class Regularizer {
 public:
  struct Term {
    int layer;
    float weight;                // 0 leaves the layer alone
    float* logged_at = nullptr;  // on the device
  };

  // The name stands in metrics and checkpoints.
  Regularizer(std::string name, std::vector<Term> terms)
      : name_(std::move(name)), terms_(std::move(terms)) {}
  virtual ~Regularizer() = default;

  // The mean over this process's images. It is replayed, so it should compute only through the
  // tape.
  virtual Tensor loss_on(Tape& tape, int layer, const Tensor& y) = 0;
  // If not, y is float32 at any precision.
  virtual bool takes_bf16() const { return false; }
  // Whether the next step does something that a replay would leave out.
  virtual bool needs_host_now() const { return false; }
  // By default, the tensors that were given to remember().
  virtual void save_to(TensorFile& checkpoint) const {
    for (const auto& [name, tensor] : remembered_)
      checkpoint.tensors[name] = StoredTensor::of(tensor.download(), {tensor.size()});
  }
  virtual void restore_from(const TensorFile& checkpoint) {
    for (const auto& [name, tensor] : remembered_)
      tensor.upload(checkpoint.floats(name, {tensor.size()}));
  }

  virtual bool wants(int layer) const {
    return std::ranges::any_of(terms_,
                               [&](const Term& t) { return t.layer == layer && t.weight != 0; });
  }
  void add_terms(Tape& tape, int layer, const Tensor& y) {
    Tensor loss = loss_on(tape, layer, takes_bf16() ? y : ops::cast(tape, y, Element::fp32));
    if (share_ != 1) loss = ops::scale(tape, loss, share_);
    for (const Term& term : terms_) {
      if (term.layer == layer) tape.add(loss, term.weight, term.logged_at);
    }
  }
  // The part of the batch that this process has.
  void set_share(float share) { share_ = share; }
  const std::string& name() const { return name_; }
  std::vector<Term>& terms() { return terms_; }

 protected:
  Tensor remember(const std::string& name, const Tensor& tensor) {
    return remembered_["state.regularizers." + name_ + "." + name] = tensor;
  }

 private:
  std::string name_;
  std::vector<Term> terms_;
  std::map<std::string, Tensor> remembered_;
  float share_ = 1;
};

using Regularizers = std::vector<Regularizer*>;

}  // namespace parsimony
