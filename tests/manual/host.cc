// The C++ samples of the manual, which run in a folder that has examples/ and build/gap/.
#include <iostream>
#include <thread>

#include "oar/builder.h"
#include "oar/registry.h"
#include "oar/session.h"
#include "oar/zeros.h"
#include "paddle_inference_api.h"

namespace {

void Readme() {
  oar::Session session(oar::Model::Load("examples/embed/linear.pbtxt"));
  const std::vector<float> x = {1, 2, 3, 4, 5, 6};
  const oar::Tensor& y = session.Run({{"x", oar::Tensor::Borrow(x, {2, 3})}})[0];
  std::cout << y.span<float>()[1] << '\n';
}

void Embedding() {
  const oar::Model model = oar::Model::Load("examples/embed/linear.pbtxt");
  oar::Session session(model);
  const std::vector<float> x = {1, 2, 3, 4, 5, 6};
  const std::vector<oar::Tensor>& results = session.Run({{"x", oar::Tensor::Borrow(x, {2, 3})}});

  oar::Session products(oar::Model::Load("examples/embed/linear.pbtxt", {.fetch = {"product"}}));
  const oar::Tensor kept = products.Run({{"x", oar::Tensor::Borrow(x, {2, 3})}})[0].Clone();

  const oar::Tensor sequences = oar::Tensor::Borrow(x, {3, 2}).WithLoD({{0, 2, 3}});

  std::vector<std::jthread> workers;
  for (int i = 0; i < 4; ++i) {
    workers.emplace_back([&] {
      oar::Session own(model, {.threads = 1});
      own.Run({{"x", oar::Tensor::Borrow(x, {2, 3})}});
    });
  }

  try {
    session.Run({{"x", oar::Tensor::Borrow(x, {3, 2})}}, {.timeout = std::chrono::seconds(1)});
  } catch (const oar::Error& error) {
    if (error.code() == oar::ErrorCode::kInvalidArgument) std::cerr << error.what() << '\n';
  }

  oar::SetLogSink([](oar::LogLevel, std::string_view message) { std::cerr << message << '\n'; });

  oar::Registry registry = oar::Registry::BuiltIn();
  registry.LoadPlugin("build/gap/libgap.so");
  const oar::Model pooling = oar::Model::Load("examples/gap/gap.pbtxt", {.registry = &registry});

  std::cout << results.size() << ' ' << kept.span<float>()[0] << ' ' << sequences.lod().levels()
            << ' ' << pooling.outputs().size() << '\n';
}

void Sequences() {
  oar::Session session(oar::Model::Load("examples/sequence.pbtxt"));
  const std::vector<int64_t> ids = {1, 3, 2, 0, 3};
  session.Run({{"words", oar::Tensor::Borrow(ids, {5, 1}).WithLoD({{0, 2, 2, 5}})}});
}

void Composing() {
  const oar::NameScope root;
  const oar::Variable dims = root.Feed("dims", oar::DataType::kInt64, {2});
  root.Fetch(oar::Zeros(root, dims, oar::DataType::kFloat32));  // Zeros/Zero and Zeros/Fill
  root.Save("zeros");                                           // zeros.pdmodel
}

void PaddleInference() {
  paddle_infer::Config config;
  config.SetProgFile("examples/embed/linear.pbtxt");
  const auto predictor = paddle_infer::CreatePredictor(config);

  const std::vector<float> x = {1, 2, 3, 4, 5, 6};
  const auto input = predictor->GetInputHandle("x");
  input->Reshape({2, 3});
  input->CopyFromCpu(x.data());
  predictor->Run();

  std::vector<float> y(2);
  predictor->GetOutputHandle("y")->CopyToCpu(y.data());
  std::cout << y[0] << '\n';
}

}  // namespace

int main() {
  try {
    Readme();
    Embedding();
    Sequences();
    Composing();
    PaddleInference();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
