// Joins a node to the variables of its sub-block, as its op's BlockLinks say.
#pragma once

#include "framework/core/block_links.h"
#include "framework/graph/op_reader.h"

namespace oar {

// Both steps need the sub-block open in `versions`. They do nothing for an op without the trait.
class BlockLinker {
 public:
  BlockLinker(const proto::OpDesc& op, Node& node, VariableVersions& versions);

  void BeforeOps();
  void AfterOps();

 private:
  std::vector<std::string_view> Names(std::string_view list) const;
  void AddCarry(Var* initial, Var* state);

  const proto::OpDesc& op_;
  Node& node_;
  VariableVersions& versions_;
  std::optional<BlockLinks> links_;
  size_t first_state_;  // Among the node's carries.
};

}  // namespace oar
