// Ops on sequences of token ids.
#include <algorithm>
#include <vector>

#include "operators/sequence/splice.h"

namespace oar::sequence {
namespace {

// Returns the LoD of an input that has one integer in each row.
const LoD& TokenSequences(const In& x, std::string_view slot) {
  EnforceRank(x, slot, 1, 2);
  EnforceIntegers(x, slot, x.dim(0));
  return x.sequences();
}

struct SequenceEnumerate {
  In x;
  Out out;
  int window = 0;
  int pad_value = 0;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Lists the n-gram that starts at each token of the outermost sequences.");
    maker.AddInput(x, "X", "Tokens, [T, 1].");
    maker.AddOutput(out, "Out", "The n-grams, [T, win_size], with the LoD of X.");
    maker.AddAttr(window, "win_size", "Their length.").Required().InRange(1, INT32_MAX);
    maker.AddAttr(pad_value, "pad_value", "What follows the end of a sequence.");
    maker.IgnoreAttrs({"@ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@"});
  }

  void InferShape() const {
    TokenSequences(x, "X");
    out.Set(x.dtype(), {x.dim(0), window});
    out.ShareLoD(x);
  }

  void Plan(Splice& splice) const {
    for (int64_t i = 0; i < x.lod().num_sequences(0); ++i) {
      const Rows rows = OutermostRows(x.lod(), i);
      for (int64_t step = 0; step < rows.count; ++step) {
        const int64_t present = std::min<int64_t>(window, rows.count - step);
        splice.AddRows(x, {rows.first + step, present}, 1, 1);
        splice.AddConstant(pad_value, window - present);
      }
    }
  }
};

// The data decides the LoD of these ops' results, so InferShape does the work.
struct TokenFilter {
  In x;
  Out out;
  std::vector<int64_t> kept;

  void StartKeeping() {
    kept.clear();
    if (x.has_data()) kept.reserve(x.numel());
  }
};

template <class T>
struct TokenFilterKernel {
  void Compute(const TokenFilter& op, CpuDevice& /*device*/) const {
    std::copy(op.kept.begin(), op.kept.end(), op.out.data<T>());
  }
};

struct SequenceErase : TokenFilter {
  std::vector<int64_t> tokens;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Removes some tokens from each sequence.");
    maker.AddInput(x, "X", "Tokens, [T, 1].").DecidesShape();
    maker.AddOutput(out, "Out", "The sequences that are left.");
    maker.AddAttr(tokens, "tokens", "The tokens to remove.");
  }

  void InferShape() {
    const Offsets offsets = TokenSequences(x, "X")[-1];
    LoD& lod = StartLastLevel(out, x.lod(), !offsets.empty() && x.has_data());
    StartKeeping();
    for (int64_t i = 0; lod.known() && i < Count(offsets); ++i) {
      for (int64_t row = offsets[i]; row < offsets[i + 1]; ++row) {
        const int64_t token = IntegerAt(x, row);
        if (std::find(tokens.begin(), tokens.end(), token) == tokens.end()) kept.push_back(token);
      }
      lod.AddSequence(std::ssize(kept) - TotalRows(lod));
    }
    out.Set(x.dtype(), {TotalRows(lod), 1});
  }
};

struct CtcAlign : TokenFilter {
  In lengths_in;
  Out lengths_out;
  int blank = 0;
  bool merge_repeated = true;
  int padding_value = 0;
  std::vector<int64_t> lengths;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Reads CTC's best path: merges repeated tokens, and then drops blanks.");
    maker.AddInput(x, "Input", "Tokens: sequences, [T, 1], or a padded batch, [N, L].")
        .DecidesShape();
    maker.AddInput(lengths_in, "InputLength", "The lengths of a padded batch.")
        .Optional()
        .DecidesShape();
    maker.AddOutput(out, "Output", "What is left, in the form of Input.");
    maker.AddOutput(lengths_out, "OutputLength", "The lengths that are left, [N, 1].").Optional();
    maker.AddAttr(blank, "blank", "The token to drop.");
    maker.AddAttr(merge_repeated, "merge_repeated", "Whether equal neighbours count once.");
    maker.AddAttr(padding_value, "padding_value", "What fills a padded result.");
  }

  void InferShape() {
    StartKeeping();
    lengths.clear();
    if (lengths_in && x.lod().empty()) {
      AlignPadded();
    } else {
      AlignSequences();
    }
  }

  void Align(Rows rows) {
    const int64_t before = std::ssize(kept);
    for (int64_t at = rows.first; at < rows.first + rows.count; ++at) {
      const int64_t token = IntegerAt(x, at);
      const bool repeated = at > rows.first && token == IntegerAt(x, at - 1);
      if (token != blank && !(merge_repeated && repeated)) kept.push_back(token);
    }
    lengths.push_back(std::ssize(kept) - before);
  }

  void AlignPadded() {
    EnforceRank(x, "Input", 2, 2);
    EnforceIntegers(x, "Input", kUnknown);
    EnforceIntegers(lengths_in, "InputLength", x.dim(0));
    out.SetLike(x);
    lengths_out.Set(x.dtype(), {x.dim(0), 1});
    if (!x.has_data() || !lengths_in.has_data()) return;
    for (int64_t i = 0; i < x.dim(0); ++i) {
      Align({i * x.dim(1), LengthAt(lengths_in, i, x.dim(1))});
      kept.resize((i + 1) * x.dim(1), padding_value);
    }
  }

  void AlignSequences() {
    const LoD& given = TokenSequences(x, "Input");
    LoD& lod = StartLastLevel(out, {}, given.known() && x.has_data());
    for (int64_t i = 0; lod.known() && i < given.num_sequences(0); ++i) {
      Align(OutermostRows(given, i));
      lod.AddSequence(lengths.back());
    }
    // Where nothing is left, Paddle adds a row of -1 that lies outside the LoD. oar does not.
    out.Set(x.dtype(), {TotalRows(lod), 1});
    lengths_out.Set(x.dtype(), {lod.num_sequences(), 1});
  }
};

template <class T>
struct CtcAlignKernel {
  void Compute(const CtcAlign& op, CpuDevice& device) const {
    TokenFilterKernel<T>().Compute(op, device);
    if (op.lengths_out) std::copy(op.lengths.begin(), op.lengths.end(), op.lengths_out.data<T>());
  }
};

}  // namespace

OAR_REGISTER(registry) {
  RegisterSplice<SequenceEnumerate>(registry, "sequence_enumerate");
  registry.Op<SequenceErase>("sequence_erase").Kernels<TokenFilterKernel>(kCpu, kIndexTypes);
  registry.Op<CtcAlign>("ctc_align").Kernels<CtcAlignKernel>(kCpu, kIndexTypes);

  registry.AddPaddle3Rows({{"ctc_align", "*", "Input InputLength", "Output OutputLength"}});
}

}  // namespace oar::sequence
