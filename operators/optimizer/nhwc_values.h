// The channels-last twins of a block's NCHW variables, and the reorders between the two.
#pragma once

#include <string_view>
#include <unordered_map>

#include "framework/graph/graph.h"

namespace oar::optimizer {

// Every variable stays valid in its own order: a node that writes a twin is followed by a reorder
// back, which is dead code unless something reads it. Images of one channel or one pixel are the
// same in both orders, and are their own twins.
class NhwcValues {
 public:
  NhwcValues(Graph& graph, Block& block) : graph_(graph), block_(block) {}

  Block& block() const { return block_; }
  // Null if there is none yet.
  Var* Find(const Var* var) const;
  // Whether `var` has a twin, or is sure to be float32 images.
  bool CanRead(const Var* var) const;
  // The twin, made by a reorder if there is none.
  Var* Read(Var* var, const Origin& origin);

  // Appends a node that writes the twins of `results` through `slot`.
  void Append(std::string_view type, const Graph::NamedSlots& inputs, std::string_view slot,
              const std::vector<Var*>& results, Attributes attrs, const Origin& origin);

 private:
  Var* NewTwin(Var* var);
  void AppendReorder(std::string_view type, Var* from, Var* to, const Origin& origin);

  Graph& graph_;
  Block& block_;
  std::unordered_map<const Var*, Var*> nhwc_;
};

}  // namespace oar::optimizer
