// The channels-last forms of a block's NCHW variables, and the reorders between the two. Signals,
// which are [N, C, L], count as images of one row.
#pragma once

#include <string_view>
#include <unordered_map>

#include "operators/optimizer/queries.h"

namespace oar::optimizer {

// Every variable stays valid in its own order: a node that writes the channels-last form is
// followed by a reorder back, which is dead code unless something reads it. Images that are the
// same in both orders are their own channels-last form.
//
// `replaced` are the program's nodes that a new one stands for. Its errors name the first.
class NhwcValues {
 public:
  NhwcValues(Graph& graph, Block& block) : graph_(graph), block_(block) {}

  Block& block() const { return block_; }
  // The channels-last form, or null if there is none yet.
  Var* Find(const Var* var) const;
  // Whether `var` has this rank, and has that form or is sure to be float32.
  bool CanRead(const Var* var, int rank = 4) const;
  // That form, made by a reorder if there is none.
  Var* Read(Var* var, const Node& reader);
  // The node's inputs, with X in that form.
  Graph::NamedSlots InputsOf(const Node& node);

  // Appends a node that writes `results`, channels last, through `slot`.
  void Append(std::string_view type, const Graph::NamedSlots& inputs, std::string_view slot,
              const std::vector<Var*>& results, Attributes attrs, const Nodes& replaced);
  // The same for a node whose outputs are just as they are given.
  void AppendAsGiven(std::string_view type, const Graph::NamedSlots& inputs,
                     const Graph::NamedSlots& outputs, Attributes attrs, const Nodes& replaced);

 private:
  Var* NewForm(Var* var);

  Graph& graph_;
  Block& block_;
  std::unordered_map<const Var*, Var*> forms_;
};

}  // namespace oar::optimizer
