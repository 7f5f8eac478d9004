// Convolutions start a channels-last region, and each op that can work in that order extends it.
#include <algorithm>

#include "framework/graph/shape_inference.h"
#include "operators/nn/conv.h"
#include "operators/nn/interpolate.h"
#include "operators/nn/pool.h"
#include "operators/optimizer/channel_moves.h"
#include "operators/optimizer/cpu_passes.h"
#include "operators/optimizer/epilogue_builder.h"
#include "operators/optimizer/nhwc_values.h"

namespace oar::optimizer {
namespace {

// Ops from X to Out that treat every element alike, besides those that ActivationOf knows.
bool IsPointwise(const Node& node) {
  return Is(&node, {"abs", "celu", "clip", "elu", "erf", "exp", "log", "mish", "pow", "reciprocal",
                    "rsqrt", "scale", "selu", "softplus", "softsign", "sqrt", "square"}) ||
         ActivationOf(node);
}

// The fused kernels keep a padded band of the image, which must stay in proportion to it.
bool IsModest(const WindowAttrs& window) {
  constexpr int64_t kFarthest = 128;
  const auto near = [](const std::vector<int64_t>& steps) {
    return std::all_of(steps.begin(), steps.end(), [](int64_t step) { return step <= kFarthest; });
  };
  return near(window.strides) && near(window.paddings) && near(window.dilations);
}

bool IsDepthwise(const Conv2D& conv) {
  return conv.groups > 1 && conv.filter.dim(1) == 1 && conv.filter.dim(0) == conv.groups;
}

class LayoutRewriter {
 public:
  LayoutRewriter(Graph& graph, const Uses& uses, Block& block)
      : graph_(graph), uses_(uses), nhwc_(graph, block) {}

  const Block& block() const { return nhwc_.block(); }
  // Has the ops that only measure a variable read its twin, which may spare a reorder. It comes
  // last, because matching follows such reads.
  void MeasureTwins() const {
    for (const auto& node : block().nodes) {
      bool changed = false;
      node->ForEachRead([&](Var*& var, Access access) {
        if (access != Access::kShape || nhwc_.Find(var) == nullptr) return;
        var = nhwc_.Find(var);
        changed = true;
      });
      if (changed) Infer(*node);
    }
  }

  // Whether the node has been, or will be, replaced.
  bool Convert(Node& node) {
    if (const auto waiting = waiting_.find(&node); waiting != waiting_.end()) waiting->second();
    if (absorbed_.contains(&node)) return true;
    if (Is(&node, {"conv2d", "depthwise_conv2d", "conv2d_transpose"})) return ConvertConv(node);
    if (ConvertTranspose(node)) return true;
    bool reads_twin = false;
    node.ForEachRead([&](const Var* var, Access access) {
      reads_twin = reads_twin || (access == Access::kElements && nhwc_.Find(var) != nullptr);
    });
    return reads_twin && (ConvertMove(node) || ConvertSampling(node) || ConvertAffine(node) ||
                          ConvertElementwise(node) || ConvertPointwise(node));
  }

 private:
  // The node's inputs, with the twin of X.
  Graph::NamedSlots TwinInputs(const Node& node) {
    Graph::NamedSlots inputs;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      const std::string& name = node.schema().inputs[slot].name;
      inputs.emplace_back(name, node.inputs[slot]);
      if (name == "X") inputs.back().second = {nhwc_.Read(node.Input("X"), node.origin)};
    }
    return inputs;
  }

  bool ConvertConv(const Node& node) {
    const bool transposed = Is(&node, {"conv2d_transpose"});
    const Conv2D& conv = transposed ? *node.As<Conv2DTranspose>() : *node.As<Conv2D>();
    if (!IsPackable(uses_, node.Input("Filter")) || (conv.bias && !conv.bias.is_constant()) ||
        !IsModest(conv.window) ||
        (transposed && (conv.groups > 1 || !Overrides(node, "output_size").empty()))) {
      return false;
    }
    const int axis = conv.layout == Layout::kChannelsFirst ? 1 : 3;
    EpilogueBuilder epilogue(node.Output("Output"),
                             {.axis = axis, .affine = true, .residual = !transposed});
    if (conv.bias) epilogue.Add(conv.bias.span<float>());
    epilogue.Extend(uses_, absorbed_);
    if (epilogue.residual() == nullptr) {
      AppendConv(node, conv, epilogue);
    } else {
      // The residual may not have been computed yet.
      waiting_[epilogue.last()] = [this, &node, &conv, epilogue] {
        AppendConv(node, conv, epilogue);
      };
    }
    return true;
  }

  void AppendConv(const Node& node, const Conv2D& conv, const EpilogueBuilder& epilogue) {
    constexpr int64_t kMostPlanes = 4;
    const bool transposed = Is(&node, {"conv2d_transpose"});
    // A program that is NHWC already needs no twins.
    const bool first = conv.layout == Layout::kChannelsFirst;
    const auto read = [&](Var* var) { return first ? nhwc_.Read(var, node.origin) : var; };
    Var* x = node.Input("Input");
    Attributes attrs = node.attrs;
    const bool planar = first && !transposed && !IsDepthwise(conv) && nhwc_.Find(x) == nullptr &&
                        conv.filter.dim(1) * conv.groups <= kMostPlanes;
    if (planar) attrs["planar_input"] = true;
    Graph::NamedSlots inputs{{"Input", {planar ? x : read(x)}}, {"Filter", {node.Input("Filter")}}};
    if (epilogue.residual() != nullptr) inputs.push_back({"Residual", {read(epilogue.residual())}});
    epilogue.AddOperands(graph_, inputs, attrs);
    const char* type = transposed ? "oar.conv2d_transpose" : "oar.conv2d";
    if (first) {
      nhwc_.Append(type, inputs, "Output", {epilogue.end()}, std::move(attrs), node.origin);
    } else {
      nhwc_.block().nodes.push_back(graph_.NewNode(type, inputs, {{"Output", {epilogue.end()}}},
                                                   std::move(attrs), node.origin));
    }
  }

  bool ConvertTranspose(const Node& node) {
    if (!Is(&node, {"transpose2", "transpose"})) return false;
    Var* x = node.Input("X");
    Var* out = node.Output("Out");
    if (node.Attr("axis") == Attribute{0, 2, 3, 1} && nhwc_.Find(x) != nullptr) {
      nhwc_.block().nodes.push_back(graph_.NewNode("oar.relabel", {{"X", {nhwc_.Find(x)}}},
                                                   {{"Out", {out}}}, {}, node.origin));
      return true;
    }
    if (node.Attr("axis") != Attribute{0, 3, 1, 2} || !nhwc_.CanRead(out)) return false;
    nhwc_.Append("oar.relabel", {{"X", {x}}}, "Out", {out}, {{"from", "NHWC"}}, node.origin);
    return true;
  }

  // Whether no other node reads the elements of `var`.
  bool HasOneUser(const Var* var) const {
    constexpr size_t kMostReaders = 8;
    const std::span<Node* const> readers = uses_.Readers(var);
    return readers.size() <= kMostReaders &&
           std::count_if(readers.begin(), readers.end(), [](const Node* reader) {
             return !Is(reader, {"shape", "shape64"});
           }) == 1;
  }

  bool ConvertMove(const Node& node) {
    std::optional<ChannelMove> move = MatchChannelMove(uses_, node);
    if (!move || !std::all_of(move->inputs.begin(), move->inputs.end(),
                              [this](const Var* var) { return nhwc_.CanRead(var); })) {
      return false;
    }
    absorbed_.insert(move->later_nodes.begin(), move->later_nodes.end());
    for (size_t i = move->inputs.size(); i-- > 0;) {
      const auto earlier = moves_.find(move->inputs[i]);
      if (earlier != moves_.end() && HasOneUser(earlier->first))
        move->ReadThrough(i, earlier->second);
    }
    AppendMove(*move, node.origin);
    if (move->outputs.size() == 1) moves_.emplace(move->outputs[0], *move);
    return true;
  }

  void AppendMove(const ChannelMove& move, const Origin& origin) {
    std::vector<Var*> inputs;
    std::vector<int64_t> channels;
    for (Var* input : move.inputs) {
      channels.push_back(input->dims[1]);
      inputs.push_back(nhwc_.Read(input, origin));
    }
    std::vector<int64_t> sections;
    std::vector<int64_t> pairs;
    for (const auto& output : move.sources) {
      sections.push_back(std::ssize(output));
      for (const auto& [image, channel] : output) pairs.insert(pairs.end(), {image, channel});
    }
    Var* sources = graph_.NewConstant(StrCat(move.outputs[0]->name, "@sources"),
                                      Tensor::Borrow(pairs, {std::ssize(pairs) / 2, 2}).Clone());
    nhwc_.Append("oar.gather_channels", {{"X", inputs}, {"Sources", {sources}}}, "Out",
                 move.outputs,
                 {{"channels", channels},
                  {"zooms", move.zooms},
                  {"sections", sections},
                  {"reshaped", std::vector(move.reshaped.begin(), move.reshaped.end())},
                  {"shares_lod", move.shares_lod}},
                 origin);
  }

  // Null unless the node resizes NCHW images that have a twin, by a method that the kernels have.
  const Interpolate* ResizeOf(const Node* node) const {
    if (!Is(node,
            {"nearest_interp", "nearest_interp_v2", "bilinear_interp", "bilinear_interp_v2"})) {
      return nullptr;
    }
    const auto& op = *node->As<Interpolate>();
    const bool known =
        op.method == InterpolationMethod::kNearest || op.method == InterpolationMethod::kBilinear;
    return known && op.layout == Layout::kChannelsFirst && nhwc_.Find(node->Input("X")) ? &op
                                                                                        : nullptr;
  }

  void AppendResize(const Node& node, Graph::NamedSlots inputs, Var* out, const Origin& origin) {
    const Interpolate& op = *ResizeOf(&node);
    for (auto& input : TwinInputs(node)) inputs.push_back(std::move(input));
    Attributes attrs = node.attrs;
    attrs["interp_method"] = op.method == InterpolationMethod::kNearest ? "nearest" : "bilinear";
    nhwc_.Append(op.v2 ? "oar.resize_v2" : "oar.resize", inputs, "Out", {out}, attrs, origin);
  }

  bool ConvertSampling(const Node& node) {
    Var* out = SoleOutput(node);
    if (Is(&node, {"pool2d"}) && node.As<Pool2D>()->layout == Layout::kChannelsFirst) {
      nhwc_.Append("oar.pool2d", TwinInputs(node), "Out", {out}, node.attrs, node.origin);
    } else if (ResizeOf(&node) != nullptr) {
      AppendResize(node, {}, out, node.origin);
      if (auto zoom = MatchZoom(*ResizeOf(&node), node)) moves_.emplace(out, *std::move(zoom));
    } else if (IsMeanOfPixels(node)) {
      nhwc_.Append("oar.pool2d", {{"X", {nhwc_.Find(node.Input("X"))}}}, "Out", {out},
                   {{"global_pooling", true}, {"pooling_type", "avg"}}, node.origin);
    } else {
      return false;
    }
    return true;
  }

  static bool IsMeanOfPixels(const Node& node) {
    if (!Is(&node, {"reduce_mean"}) || NumberOf(node, "reduce_all") != Number(0)) return false;
    const auto axes = NumbersOf(node, "dim");
    const Var* out = node.Output("Out");
    return out->dims.rank() == 4 && out->dtype == DataType::kFloat32 &&
           (axes == std::vector<Number>{2, 3} || axes == std::vector<Number>{-2, -1});
  }

  // Batch norm and the like, where no convolution could absorb them.
  bool ConvertAffine(Node& node) {
    Var* x = node.inferred && !ActivationOf(node) ? node.Input("X") : nullptr;
    if (x != nullptr && x->is_constant) x = node.Input("Y");
    if (nhwc_.Find(x) == nullptr || x->dims[1] <= 0) return false;
    EpilogueBuilder epilogue(x, {.affine = true, .slopes = true});
    if (!epilogue.Absorb(node)) return false;
    epilogue.Extend(uses_, absorbed_);
    Graph::NamedSlots inputs{{"X", {nhwc_.Find(x)}}};
    Attributes attrs;
    epilogue.AddOperands(graph_, inputs, attrs);
    nhwc_.Append("oar.map_channels", inputs, "Out", {epilogue.end()}, attrs, node.origin);
    return true;
  }

  // Whether an elementwise op lines up two batches of images axis by axis.
  bool CombinesImages(const Node& node) const {
    const auto axis = NumberOf(node, "axis");
    return nhwc_.CanRead(node.Input("X")) && nhwc_.CanRead(node.Input("Y")) &&
           (axis == Number(-1) || axis == Number(0));
  }

  bool ConvertElementwise(const Node& node) {
    if (!Is(&node, {"elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_div",
                    "elementwise_max", "elementwise_min"})) {
      return false;
    }
    Var* y = node.Input("Y");
    // Older squeeze-and-excitation blocks multiply by [N, C].
    const bool by_matrix =
        !y->guessed && y->dims.rank() == 2 && NumberOf(node, "axis") == Number(0);
    if (!by_matrix && !CombinesImages(node)) return false;
    if (!by_matrix && ConvertPyramidSum(node)) return true;
    EpilogueBuilder epilogue(node.Output("Out"), {});
    epilogue.Extend(uses_, absorbed_);
    Graph::NamedSlots inputs{{"X", {nhwc_.Read(node.Input("X"), node.origin)}},
                             {"Y", {by_matrix ? y : nhwc_.Read(y, node.origin)}}};
    Attributes attrs{{"operation", node.type().substr(node.type().find('_') + 1)}};
    epilogue.AddOperands(graph_, inputs, attrs);
    nhwc_.Append("oar.combine", inputs, "Out", {epilogue.end()}, attrs, node.origin);
    return true;
  }

  // base * gate + nearest(x) in one pass. The nodes already made for the parts become dead code.
  bool ConvertPyramidSum(const Node& sum) {
    if (!Is(&sum, {"elementwise_add"})) return false;
    for (Var* resized : {sum.Input("Y"), sum.Input("X")}) {
      const Node* resize = SoleReader(uses_, resized) ? uses_.Writer(resized) : nullptr;
      const Interpolate* op = ResizeOf(resize);
      if (op == nullptr || op->method != InterpolationMethod::kNearest) continue;
      Var* base = OtherOperand(sum, resized);
      Var* gate = nullptr;
      const Node* product = SoleReader(uses_, base) ? uses_.Writer(base) : nullptr;
      if (Is(product, {"elementwise_mul"}) && CombinesImages(*product) && IsGate(*product)) {
        base = product->Input("X");
        gate = nhwc_.Read(product->Input("Y"), sum.origin);
      }
      base = nhwc_.Read(base, sum.origin);
      Var* lod_source = resized == sum.Input("X") ? nullptr : base;
      AppendResize(*resize, {{"Base", {base}}, {"Gate", {gate}}, {"LoDSource", {lod_source}}},
                   sum.Output("Out"), sum.origin);
      return true;
    }
    return false;
  }

  // Whether Y has one pixel, and X is still there to be read.
  bool IsGate(const Node& product) const {
    const Var* gate = product.Input("Y");
    return gate->dims[2] == 1 && gate->dims[3] == 1 && !absorbed_.contains(&product);
  }

  bool ConvertPointwise(const Node& node) {
    if (!IsPointwise(node) || nhwc_.Find(node.Input("X")) == nullptr) return false;
    nhwc_.Append(node.type(), TwinInputs(node), "Out", {node.Output("Out")}, node.attrs,
                 node.origin);
    return true;
  }

  Graph& graph_;
  const Uses& uses_;
  NhwcValues nhwc_;
  NodeSet absorbed_;
  std::unordered_map<const Node*, std::function<void()>> waiting_;  // For the walk to reach a node.
  std::unordered_map<const Var*, ChannelMove> moves_;               // By their one output.
};

}  // namespace

void UseChannelsLast(Graph& graph) {
  const Uses uses(graph);
  std::deque<LayoutRewriter> converters;  // One for each block.
  RewriteNodes(graph, [&](Node& node, Block& block) {
    if (converters.empty() || &converters.back().block() != &block) {
      converters.emplace_back(graph, uses, block);
    }
    return converters.back().Convert(node);
  });
  for (const LayoutRewriter& converter : converters) converter.MeasureTwins();
}

}  // namespace oar::optimizer
