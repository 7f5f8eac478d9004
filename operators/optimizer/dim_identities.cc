#include "operators/optimizer/dim_identities.h"

#include <cmath>

#include "operators/nn/conv.h"
#include "operators/nn/interpolate.h"
#include "operators/nn/matmul.h"
#include "operators/nn/pool.h"
#include "operators/optimizer/queries.h"

namespace oar::optimizer {
namespace {

constexpr int32_t kHuge = 1 << 24;

// Follows a dim back through the ops that pass it on. It gives up after so many steps, so that no
// pass takes quadratic time; the dim then seems to start where it stopped.
class Tracer {
 public:
  explicit Tracer(const Uses& uses) : uses_(uses) {}

  DimIdentity Dim(const Var* var, int axis) {
    if (axis < 0) axis += var->dims.rank();
    if (var->guessed) return {var, axis};
    if (var->dims[axis] != kUnknown) return {nullptr, var->dims[axis]};
    const Node* node = uses_.Writer(var);
    const bool can_follow = steps_left_-- > 0 && IsKnown(node) && !node->body &&
                            !node->outputs[0].empty() && node->outputs[0][0] == var;
    return (can_follow ? Through(*node, axis) : std::nullopt).value_or(DimIdentity{var, axis});
  }

  std::optional<DimIdentity> Value(const Var* var) {
    if (var->numel != 1 || steps_left_-- <= 0) return {};
    if (var->is_constant)
      return DimIdentity{nullptr, In(const_cast<Var*>(var)).at(0).as<int64_t>()};
    const Node* writer = uses_.Writer(BeforeCasts(var));
    if (Is(writer, "scale") && NumberOf(*writer, "bias") == Number(0))
      return Multiple(writer->Input("X"), NumberOf(*writer, "scale"));
    if (Is(writer, trait::Elementwise::kMul) && writer->Input("Y")->is_constant)
      return Multiple(writer->Input("X"), In(writer->Input("Y")).at(0));
    const auto* cut = TraitOf<trait::Cut>(writer);
    if (cut == nullptr || !cut->axis || writer->outputs[0].size() != 1) return {};
    const Node* shape = uses_.Writer(BeforeCasts(writer->inputs[0][0]));
    if (TraitOf<trait::Shape>(shape) == nullptr) return {};
    const Var* measured = shape->Input("Input");
    if (cut->start >= measured->dims.rank()) return {};
    return Dim(measured, static_cast<int>(cut->start));
  }

  std::optional<DimIdentity> Stated(const Node& reshape, int axis) {
    if (const auto numbers = NumbersOf(reshape, "shape"))
      return DimIdentity{nullptr, (*numbers)[axis].as<int64_t>()};
    const std::span<Var* const> entries = Overrides(reshape, "shape");
    if (std::ssize(entries) != reshape.outputs[0][0]->dims.rank()) return {};
    return Value(entries[axis]);
  }

 private:
  static bool IsIndex(const Var* var) {
    return var->dtype == DataType::kInt32 || var->dtype == DataType::kInt64;
  }

  std::optional<DimIdentity> Multiple(const Var* var, const std::optional<Number>& count) {
    if (!IsIndex(var) || !count || !(std::abs(count->as<double>()) < kHuge)) return {};
    const auto whole = static_cast<int64_t>(count->as<double>());  // As scale rounds it.
    const std::optional<DimIdentity> value = Value(var);
    return value ? value->Times(whole) : std::nullopt;
  }

  // Passes over reshapes, and casts to an index type.
  const Var* BeforeCasts(const Var* var) {
    while (steps_left_-- > 0) {
      const Node* node = uses_.Writer(var);
      const Var* source = Is(node, "cast") && IsIndex(var) ? node->Input("X") : Relabelled(node);
      if (source == nullptr) break;
      var = source;
    }
    return var;
  }

  std::optional<DimIdentity> Through(const Node& node, int axis) {
    if (node.inputs.empty() || node.inputs[0].empty()) return {};
    const Var* x = node.inputs[0][0];
    if (node.As<trait::Pointwise>() || node.As<trait::Copy>() || node.As<trait::SameDims>()) {
      return Dim(x, axis);
    }
    if (const auto* transpose = node.As<trait::Transpose>()) {
      return Dim(x, static_cast<int>(transpose->order[axis]));
    }
    // Where the first part is a loop's cache, the last one says more.
    if (const auto* join = node.As<trait::Join>();
        join != nullptr && join->axis && join->axis != axis)
      return Dim(node.inputs[0].back(), axis);
    if (node.As<trait::Elementwise>()) return ThroughBroadcast(node, axis);
    if (const auto* product = node.As<MatMulV2>()) return ThroughProduct(node, *product, axis);
    if (const auto* conv = node.As<Conv2D>()) {
      if (axis == 0 || KeepsSize(*conv, axis)) return Dim(x, axis);
    }
    if (const auto* pool = node.As<Pool2D>()) {
      if (axis == 0 || (!pool->global && !pool->adaptive && KeepsSize(*pool, axis)))
        return Dim(x, axis);
    }
    if (axis == 0 && (node.As<Interpolate>() || node.As<Conv2DTranspose>())) return Dim(x, 0);
    if (IsReshape(node)) return ThroughReshape(node, axis);
    if (Relabelled(&node) != nullptr && axis < FirstAxisChanged(node)) return Dim(x, axis);
    return {};
  }

  // Of an op that removes, inserts or merges the axes that it names.
  static int64_t FirstAxisChanged(const Node& node) {
    const int rank = node.inputs[0][0]->dims.rank();
    for (const char* attr : {"axes", "start_axis"}) {
      if (IndexOf(node.schema().attrs, attr) == kNoSlot) continue;
      const auto axes = NumbersOf(node, attr);
      if (!axes || axes->empty()) break;
      // Where axes are inserted, -1 is the place after the last.
      const int end = node.outputs[0][0]->dims.rank() > rank ? rank + 1 : rank;
      int64_t first = rank;
      for (const Number& number : *axes) {
        const auto axis = number.as<int64_t>();
        first = std::min(first, axis < 0 ? axis + end : axis);
      }
      return first;
    }
    return 0;
  }

  // Of two operands, lined up at their ends.
  std::optional<DimIdentity> Broadcast(const Var* x, const Var* y, int from_end) {
    constexpr DimIdentity kOne{nullptr, 1};
    const DimIdentity left = x->dims.rank() < -from_end ? kOne : Dim(x, from_end);
    const DimIdentity right = y->dims.rank() < -from_end ? kOne : Dim(y, from_end);
    if (left == kOne) return right;
    if (right == kOne || right == left) return left;
    return {};
  }

  std::optional<DimIdentity> ThroughBroadcast(const Node& node, int axis) {
    if (NumberOf(node, "axis") != Number(-1)) return {};
    return Broadcast(node.Input("X"), node.Input("Y"), axis - node.Output("Out")->dims.rank());
  }

  std::optional<DimIdentity> ThroughProduct(const Node& node, const MatMulV2& product, int axis) {
    const Var* x = node.Input("X");
    const Var* y = node.Input("Y");
    const int from_end = axis - product.out.rank();
    if (x->dims.rank() < 2 || y->dims.rank() < 2) return {};
    if (from_end == -2) return Dim(x, product.transpose_x ? -1 : -2);
    if (from_end == -1) return Dim(y, product.transpose_y ? -2 : -1);
    return Broadcast(x, y, from_end);
  }

  // For a convolution or a pooling.
  template <class Op>
  static bool KeepsSize(const Op& op, int axis) {
    const int first = op.layout == Layout::kChannelsFirst ? 2 : 1;
    if (axis != first && axis != first + 1) return false;
    const WindowAxis& along = axis == first ? op.geometry.window.rows : op.geometry.window.columns;
    if (op.window.padding == WindowAttrs::Padding::kSame) return along.stride == 1;
    return along.stride == 1 && along.before + along.after == (along.size - 1) * along.dilation;
  }

  std::optional<DimIdentity> ThroughReshape(const Node& node, int axis) {
    const Var* x = node.inputs[0][0];
    const std::optional<DimIdentity> stated = Stated(node, axis);
    if (!stated || stated->var != nullptr) return stated;
    if (stated->value == 0 && axis < x->dims.rank()) return Dim(x, axis);
    return {};
  }

  const Uses& uses_;
  int steps_left_ = 512;
};

}  // namespace

std::optional<DimIdentity> DimIdentity::Times(int64_t count) const {
  DimIdentity product = *this;
  int64_t& number = var == nullptr ? product.value : product.factor;
  if (count <= 0 || count >= kHuge || number <= -kHuge || number >= kHuge) return {};
  number *= count;
  return product;
}

DimIdentity IdentityOf(const Uses& uses, const Var* var, int axis) {
  return Tracer(uses).Dim(var, axis);
}

std::optional<DimIdentity> IdentityOfValue(const Uses& uses, const Var* var) {
  return Tracer(uses).Value(var);
}

std::optional<DimIdentity> StatedDim(const Uses& uses, const Node& reshape, int axis) {
  return Tracer(uses).Stated(reshape, axis);
}

}  // namespace oar::optimizer
