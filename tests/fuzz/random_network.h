// A small network, made of the runs of layers that passes fold, fuse and lay out anew. Each layer
// takes NCHW images and leaves some.
#pragma once

#include "tests/fuzz/random_program.h"

namespace oar::fuzzing {

class RandomNetwork {
 public:
  explicit RandomNetwork(Choices& choose);

  void AddLayer();
  void Run() { program_.Run(); }

 private:
  struct Layer {
    Variable variable;
    int64_t channels;
  };

  int64_t Side() { return choose_.OneIn(16) ? choose_.Dim() : choose_.Between(1, 14); }
  Variable top() const { return layers_.back().variable; }
  int64_t channels() const { return layers_.back().channels; }
  Attribute Pair(int lowest, int highest);
  Variable Weight(const Dims& dims);
  std::string_view Arithmetic();

  // The op's result becomes top(), unless it is refused. A negative `channels` keeps them.
  void AddExactly(std::string_view type, const NameScope::Inputs& inputs, const Attributes& attrs,
                  int64_t channels = -1);
  // The same, but now and then it changes one attribute to anything at all.
  void Add(std::string_view type, const NameScope::Inputs& inputs, Attributes attrs = {},
           int64_t channels = -1);
  // Add, for the ops of a long pattern. It changes fewer, so that some patterns stay whole.
  Variable Unary(std::string_view type, const Variable& x, const Attributes& attrs = {});
  Variable Binary(std::string_view type, const Variable& x, const Variable& y,
                  const Attributes& attrs = {});
  Variable AddToPattern(std::string_view type, const NameScope::Inputs& inputs,
                        const Attributes& attrs);
  Variable Scale(const Variable& x, double factor, double shift = 0);
  Variable Linear(const Variable& x, int64_t inputs, int64_t outputs);
  Variable Tokens(const Variable& images);
  void ImagesLike(const Variable& like, const Variable& tokens, int64_t channels);
  void Project(const Variable& images, int64_t channels);

  // In image_layers.cc:
  void Convolution();
  void Branches();
  void Border();
  void Stem();
  void BatchNorm();
  void Activation();
  void WrittenActivation();
  void Affine();
  void Join();
  void Pool();
  void Resize();
  void Excite();
  void Rearrange();
  void Dense();
  // In transformer_layers.cc:
  void Attention();
  void SelfAttention();
  void DeformableAttention();
  void WrittenGelu();
  void WrittenLayerNorm();
  void FeedForward();
  void Decoder();
  void Signal();
  void KeepTokens();
  // In contradicting_layers.cc:
  void Squeezed();
  void WrittenShuffle();
  void WholeNumbers();

  Choices& choose_;
  RandomProgram program_;
  std::vector<Layer> layers_;
};

}  // namespace oar::fuzzing
