// A graph made node by node, for the tests of the matcher and the layout verifier.
#pragma once

#include "framework/graph/graph.h"
#include "oar/registry.h"

namespace oar::testing {

struct SmallGraph {
  Var* Feed(const Dims& dims = {2, 3}) {
    Var* var = graph.NewVar("x");
    var->Declare(DataType::kFloat32, dims);
    return var;
  }
  Var* Scalar(float value) { return graph.NewConstant("c", Tensor::From({1}, {value})); }
  Var* Op(std::string_view type, Var* x, Var* y = nullptr, Attributes attrs = {}) {
    Graph::NamedSlots inputs{{"X", {x}}};
    if (y != nullptr) inputs.push_back({"Y", {y}});
    Var* out = graph.NewVar(std::string(type));
    graph.main.nodes.push_back(graph.NewNode(type, inputs, {{"Out", {out}}}, std::move(attrs), {}));
    return out;
  }
  void Fetch(Var* var) { graph.main.results.push_back(var); }

  Graph graph{Registry::BuiltIn(), Place()};
};

}  // namespace oar::testing
