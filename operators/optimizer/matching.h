// Questions that the CPU passes ask of a graph, and the walk that they share.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "framework/graph/graph.h"
#include "operators/kernels/cpu/activation.h"

namespace oar::optimizer {

// Whether the node is of one of the types, and has been checked: others are left as they are.
bool Is(const Node* node, std::initializer_list<std::string_view> types);

// The node's one output, or null if it has several.
Var* SoleOutput(const Node& node);
// The one node that reads `var`, if it is in the same block as the writer and nothing else does.
Node* SoleReader(const Uses& uses, const Var* var);
// The operand of an elementwise op that is not `var`.
Var* OtherOperand(const Node& node, const Var* var);

// Whether `var` is a constant with float32 elements, and at least one.
bool IsWeight(const Var* var);

// Whether it is a weight with few readers. Each packs a copy, so one that an unrolled loop reads
// in every step is left as it is.
bool IsPackable(const Uses& uses, const Var* var);

// The inputs that override an attribute; none if it stands.
std::span<Var* const> Overrides(const Node& node, std::string_view attr);
// An attribute's numbers, unless only a run can tell them.
std::optional<std::vector<Number>> NumbersOf(const Node& node, std::string_view attr);
// The same for one number.
std::optional<Number> NumberOf(const Node& node, std::string_view attr);

// What a float32 op computes, if the vector kernels know it and it treats all channels alike.
std::optional<cpu::Activation> ActivationOf(const Node& node);

// Offers each node to `rewrite(node, block)`, with the block holding what comes before it. That
// either appends what takes the node's place and returns true, or returns false to keep it. Nodes
// that are replaced live until the end, so a Uses made before stays valid throughout.
void RewriteNodes(Graph& graph, const std::function<bool(Node&, Block&)>& rewrite);

}  // namespace oar::optimizer
