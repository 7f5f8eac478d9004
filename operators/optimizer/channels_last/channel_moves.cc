#include "operators/optimizer/channels_last/channel_moves.h"

#include <algorithm>
#include "operators/optimizer/dim_identities.h"

namespace oar::optimizer {
namespace {

// A move lists each channel, so these bound its size.
constexpr int64_t kMostChannels = 8192;
constexpr size_t kMostInputsReadThrough = 8;
constexpr size_t kMostNodes = 64;

bool HasChannels(const Var* var) {
  return var->dims.rank() == 4 && var->dims[1] > 0 && var->dims[1] <= kMostChannels;
}

bool IsChannelAxis(const std::optional<Number>& axis) {
  return axis == Number(1) || axis == Number(-3);
}

void AppendRun(int64_t image, int64_t first, int64_t count, std::vector<cpu::ChannelSource>& to) {
  for (int64_t c = first; c < first + count; ++c) to.push_back({image, c});
}

std::optional<ChannelMove> MatchConcat(const Node& node) {
  ChannelMove move{node.inputs[IndexOf(node.schema().inputs, "X")], {node.Output("Out")}, {{}}};
  if (!IsChannelAxis(NumberOf(node, "axis")) || !HasChannels(move.outputs[0])) return {};
  for (int64_t i = 0; i < std::ssize(move.inputs); ++i) {
    if (!HasChannels(move.inputs[i])) return {};
    AppendRun(i, 0, move.inputs[i]->dims[1], move.sources[0]);
  }
  return move;
}

std::optional<ChannelMove> MatchSplit(const Node& node) {
  if (!IsChannelAxis(NumberOf(node, "axis")) || !NumbersOf(node, "sections")) return {};
  ChannelMove move{{node.Input("X")}, node.outputs[0]};
  int64_t first = 0;
  for (const Var* part : move.outputs) {
    if (!HasChannels(part)) return {};
    AppendRun(0, first, part->dims[1], move.sources.emplace_back());
    first += part->dims[1];
  }
  return move;
}

std::optional<ChannelMove> MatchSlice(const Node& node) {
  ChannelMove move{{node.Input("Input")}, {node.Output("Out")}, {{}}};
  const auto start = NumberOf(node, "starts");
  if (!IsChannelAxis(NumberOf(node, "axes")) || !start || !NumberOf(node, "ends") ||
      !HasChannels(move.outputs[0])) {
    return {};
  }
  auto first = start->as<int64_t>();
  if (first < 0) first = std::max<int64_t>(first + move.inputs[0]->dims[1], 0);
  AppendRun(0, first, move.outputs[0]->dims[1], move.sources[0]);
  return move;
}

ChannelMove Shuffle(Var* x, Var* out, int64_t groups) {
  ChannelMove move{.inputs = {x}, .outputs = {out}, .sources = {{}}, .shares_lod = false};
  const int64_t channels = x->dims[1];
  for (int64_t c = 0; c < channels; ++c) {
    move.sources[0].push_back({0, c % groups * (channels / groups) + c / groups});
  }
  return move;
}

// Whether a reshape keeps the batch of `x` as its first dim, and the height and width as its last.
// It may state them as numbers, which go to `stated` for the run to check.
bool KeepsImages(const Uses& uses, const Node& reshape, const Var* x, Dims& stated) {
  std::span<Var* const> entries = Overrides(reshape, "shape");
  const auto numbers = NumbersOf(reshape, "shape");
  if (!numbers && entries.size() == 1) {
    const Node* list = uses.Writer(entries[0]);
    if (TraitOf<trait::Join>(list) == nullptr) return false;
    entries = list->inputs[IndexOf(list->schema().inputs, "X")];
  }
  const int rank = reshape.Output("Out")->dims.rank();
  if ((numbers ? std::ssize(*numbers) : std::ssize(entries)) != rank) return false;
  for (const int axis : {0, 2, 3}) {
    const int at = axis == 0 ? 0 : rank - 4 + axis;
    if (!numbers && (!entries[at]->is_constant || entries[at]->numel != 1)) {
      if (IdentityOfValue(uses, entries[at]) != IdentityOf(uses, x, axis)) return false;
      continue;
    }
    const auto size = (numbers ? (*numbers)[at] : In(entries[at]).at(0)).as<int64_t>();
    if (size == -1 || (size == 0 && axis == 0)) continue;
    if (size <= 0 || !DimsMatch(size, stated[axis])) return false;
    stated[axis] = size;
  }
  return true;
}

// Reshape to [N, groups, C / groups, H, W], swap those two, and reshape back.
std::optional<ChannelMove> MatchSpelledOutShuffle(const Uses& uses, const Node& first) {
  Var* x = first.Input("X");
  const Dims& grouped = first.Output("Out")->dims;
  const Node* swap = SoleReader(uses, first.Output("Out"));
  const auto* transpose = TraitOf<trait::Transpose>(swap);
  if (transpose == nullptr || !(transpose->order == Dims{0, 2, 1, 3, 4})) return {};
  const Node* last = SoleReader(uses, swap->Output("Out"));
  if (last == nullptr || !IsReshape(*last) || last->Input("X") != swap->Output("Out")) return {};
  Var* out = last->Output("Out");
  const int64_t channels = x->dims[1];
  Dims stated = Dims::Filled(4, kUnknown);
  if (grouped[1] <= 0 || channels % grouped[1] != 0 || grouped[2] != channels / grouped[1] ||
      out->dims.rank() != 4 || out->dims[1] != channels || !KeepsImages(uses, first, x, stated) ||
      !KeepsImages(uses, *last, x, stated) || !stated.Matches(x->dims)) {
    return {};
  }
  ChannelMove move = Shuffle(x, out, grouped[1]);
  move.nodes = {swap, last};
  move.reshaped = stated;
  return move;
}

}  // namespace

void ChannelMove::ReadThrough(size_t index, const ChannelMove& earlier) {
  if (earlier.outputs.size() != 1 || nodes.size() + earlier.nodes.size() > kMostNodes ||
      !reshaped.Matches(earlier.reshaped) ||
      inputs.size() + earlier.inputs.size() > kMostInputsReadThrough) {
    return;
  }
  const auto image = static_cast<int64_t>(index);
  for (auto& output : sources) {
    for (cpu::ChannelSource& source : output) {
      if (source.image > image) {
        source.image += std::ssize(earlier.inputs) - 1;
      } else if (source.image == image) {
        source = earlier.sources[0][source.channel];
        source.image += image;
      }
    }
  }
  inputs.insert(inputs.erase(inputs.begin() + image), earlier.inputs.begin(), earlier.inputs.end());
  zooms.insert(zooms.erase(zooms.begin() + image), earlier.zooms.begin(), earlier.zooms.end());
  for (int axis = 0; axis < 4; ++axis) {
    reshaped[axis] = std::max(reshaped[axis], earlier.reshaped[axis]);
  }
  nodes.insert(nodes.end(), earlier.nodes.begin(), earlier.nodes.end());
  shares_lod = shares_lod && (index > 0 || earlier.shares_lod);
}

std::optional<ChannelMove> MatchChannelMove(const Uses& uses, const Node& node) {
  if (Is(&node, "concat")) return MatchConcat(node);
  if (node.inputs.empty() || node.inputs[0].size() != 1 || !HasChannels(node.inputs[0][0]))
    return {};
  if (Is(&node, "slice")) return MatchSlice(node);
  if (Is(&node, "split")) return MatchSplit(node);
  if (IsReshape(node)) return MatchSpelledOutShuffle(uses, node);
  const bool is_old = Is(&node, "shuffle_channel");
  if (!is_old && !Is(&node, "channel_shuffle")) return {};
  if (!is_old && node.Attr("data_format") != Attribute("NCHW")) return {};
  return Shuffle(node.Input("X"), node.Output("Out"),
                 node.Attr(is_old ? "group" : "groups").numbers[0].as<int64_t>());
}

std::optional<ChannelMove> MatchZoom(const Interpolate& resize, const Node& node) {
  const std::vector<double> scales =
      resize.v2 ? resize.scales : std::vector<double>(2, resize.scale);
  ChannelMove move{{node.Input("X")}, {node.Output("Out")}, {{}}};
  if (resize.method != InterpolationMethod::kNearest || resize.align_corners || resize.out_size ||
      resize.scale_tensor || !resize.size_tensors.empty() || !HasChannels(move.inputs[0])) {
    return {};
  }
  for (const int64_t zoom : {2, 4, 8, 16, 32}) {
    if (scales != std::vector<double>(2, static_cast<double>(zoom))) continue;
    AppendRun(0, 0, move.inputs[0]->dims[1], move.sources[0]);
    move.zooms = {zoom};
    move.nodes = {&node};
    move.shares_lod = false;
    return move;
  }
  return {};
}

}  // namespace oar::optimizer
