// A graph's inputs and results: from the program's feed and fetch ops, or as the caller asks.
#pragma once

#include <map>

#include "framework/graph/variable_versions.h"

namespace oar {

namespace proto {
class OpDesc;
}

class FeedFetch {
 public:
  // Adds the inputs of the main block's feed ops, in the order of their columns.
  FeedFetch(const proto::BlockDesc& main, VariableVersions& versions, Graph& graph);

  // Offered each op of the main block in turn; returns whether it is a feed or a fetch.
  bool Takes(const proto::OpDesc& op);
  // After the last op. The results are `fetch`, or else those of the fetch ops, or else whatever
  // nothing reads; then comes the state that the program writes.
  void AddResults(const std::vector<std::string>& fetch);

 private:
  using Binding = VariableVersions::Binding;

  // The variable as it now stands.
  Binding Fetched(std::string_view name);
  void AddOutput(const Binding& fetched);

  VariableVersions& versions_;
  Graph& graph_;
  std::multimap<int64_t, Binding> by_column_;  // Of the fetch ops.
};

}  // namespace oar
