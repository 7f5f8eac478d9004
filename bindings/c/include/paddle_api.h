// A loaded model, and one session on it. See paddle_inference_api.h.
#pragma once

// Clients count on Paddle's header for these three.
#include <cassert>
#include <numeric>
#include <utility>

#include "paddle_analysis_config.h"
#include "paddle_tensor.h"

namespace paddle_infer {

class Predictor {
 public:
  explicit Predictor(const Config& config) : Predictor(Create(config)) {}

  // Another predictor, which shares the weights.
  std::unique_ptr<Predictor> Clone() {
    return std::unique_ptr<Predictor>(new Predictor(PD_PredictorClone(handle_.get())));
  }

  std::vector<std::string> GetInputNames() { return Names(PD_PredictorGetInputNames); }
  std::vector<std::string> GetOutputNames() { return Names(PD_PredictorGetOutputNames); }

  // As the program declares them, with -1 for a dim that only a run will tell.
  using Shapes = std::map<std::string, std::vector<std::int64_t>>;
  Shapes GetInputTensorShape() { return ShapesOf(PD_PredictorGetInputInfos); }
  Shapes GetOutputTensorShape() { return ShapesOf(PD_PredictorGetOutputInfos); }

  std::map<std::string, DataType> GetInputTypes() {
    std::map<std::string, DataType> types;
    for (const std::string& name : GetInputNames()) types[name] = GetInputHandle(name)->type();
    return types;
  }
  std::map<std::string, DataType> GetOutputTypes() {
    std::map<std::string, DataType> types;
    for (const std::string& name : GetOutputNames()) types[name] = GetOutputHandle(name)->type();
    return types;
  }

  // A handle stays good from run to run, and may be taken before the first.
  std::unique_ptr<Tensor> GetInputHandle(const std::string& name) {
    return Wrap(PD_PredictorGetInputHandle(handle_.get(), name.c_str()));
  }
  std::unique_ptr<Tensor> GetOutputHandle(const std::string& name) {
    return Wrap(PD_PredictorGetOutputHandle(handle_.get(), name.c_str()));
  }

  // Returns true, or throws.
  bool Run() {
    for (const auto& input : *shared_) input.second();
    PD_PredictorRun(handle_.get());
    oar_detail::Check();
    return true;
  }

  std::uint64_t TryShrinkMemory() { return PD_PredictorTryShrinkMemory(handle_.get()); }
  void ClearIntermediateTensor() { PD_PredictorClearIntermediateTensor(handle_.get()); }

  // Paddle 1.x's spellings.
  std::unique_ptr<Tensor> GetInputTensor(const std::string& name) { return GetInputHandle(name); }
  std::unique_ptr<Tensor> GetOutputTensor(const std::string& name) { return GetOutputHandle(name); }
  bool ZeroCopyRun() { return Run(); }

 private:
  explicit Predictor(PD_Predictor* handle)
      : handle_(oar_detail::Own(handle, PD_PredictorDestroy)),
        shared_(std::make_shared<oar_detail::SharedInputs>()) {}

  static PD_Predictor* Create(const Config& from) {
    const auto config = oar_detail::Own(PD_ConfigCreate(), PD_ConfigDestroy);
    const std::string& program = from.prog_file();
    const std::string& params = from.params_file();
    PD_ConfigSetModelDir(config.get(), from.model_dir().c_str());
    if (from.model_from_memory()) {
      PD_ConfigSetModelBuffer(config.get(), program.data(), program.size(), params.data(),
                              params.size());
    } else {
      PD_ConfigSetModel(config.get(), program.c_str(), params.c_str());
    }
    oar_detail::Check();
    if (from.use_gpu()) {
      PD_ConfigEnableUseGpu(config.get(), 0, from.gpu_device_id(), PD_PRECISION_FLOAT32);
    }
    PD_ConfigSetCpuMathLibraryNumThreads(config.get(), from.cpu_math_library_num_threads());
    return PD_PredictorCreate(config.get());
  }

  std::unique_ptr<Tensor> Wrap(PD_Tensor* handle) {
    return std::unique_ptr<Tensor>(new Tensor(handle, shared_));
  }

  std::vector<std::string> Names(PD_OneDimArrayCstr* (*get)(PD_Predictor*)) {
    const auto names = oar_detail::Own(get(handle_.get()), PD_OneDimArrayCstrDestroy);
    return std::vector<std::string>(names->data, names->data + names->size);
  }

  Shapes ShapesOf(PD_IOInfos* (*get)(PD_Predictor*)) {
    const auto infos = oar_detail::Own(get(handle_.get()), PD_IOInfosDestroy);
    Shapes shapes;
    for (size_t i = 0; i < infos->size; ++i) {
      const PD_IOInfo& info = *infos->io_info[i];
      shapes[info.name->data].assign(info.shape->data, info.shape->data + info.shape->size);
    }
    return shapes;
  }

  std::unique_ptr<PD_Predictor, void (*)(PD_Predictor*)> handle_;
  std::shared_ptr<oar_detail::SharedInputs> shared_;
};

inline std::shared_ptr<Predictor> CreatePredictor(const Config& config) {
  return std::make_shared<Predictor>(config);
}

inline std::string GetVersion() { return PD_GetVersion(); }

namespace services {

// Predictors that share one model, for as many threads.
class PredictorPool {
 public:
  explicit PredictorPool(const Config& config, size_t size = 1) {
    predictors_.push_back(CreatePredictor(config));
    while (predictors_.size() < size) predictors_.push_back(predictors_[0]->Clone());
  }

  Predictor* Retrieve(size_t index) { return predictors_.at(index).get(); }
  Predictor* Retrive(size_t index) { return Retrieve(index); }  // Paddle 2's spelling.

 private:
  std::vector<std::shared_ptr<Predictor>> predictors_;
};

}  // namespace services
}  // namespace paddle_infer

// Paddle 1.x's names.
namespace paddle {

using PaddleDType = paddle_infer::DataType;
using PaddlePlace = paddle_infer::PlaceType;
using PaddlePredictor = paddle_infer::Predictor;
using ZeroCopyTensor = paddle_infer::Tensor;

template <class Config>
std::unique_ptr<PaddlePredictor> CreatePaddlePredictor(const Config& config) {
  return std::unique_ptr<PaddlePredictor>(new PaddlePredictor(config));
}

inline std::string get_version() { return paddle_infer::GetVersion(); }

}  // namespace paddle
