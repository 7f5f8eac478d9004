// Which model a predictor runs, and where. See paddle_inference_api.h.
#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <unordered_set>
#include <vector>

namespace paddle {

// Paddle's list of passes, which is empty here.
class PassStrategy {
 public:
  std::vector<std::string> AllPasses() const { return {}; }
  void AppendPass(const std::string& /*pass*/) {}
  void DeletePass(const std::string& /*pass*/) {}
  void InsertPass(size_t /*index*/, const std::string& /*pass*/) {}
  void TurnOnDebug() {}
};

class AnalysisConfig {
 public:
  // oar computes in the program's dtypes at any precision.
  enum class Precision { kFloat32, kInt8, kHalf, kBf16 };

  AnalysisConfig() = default;
  explicit AnalysisConfig(const std::string& folder) { SetModel(folder); }
  AnalysisConfig(const std::string& program, const std::string& params) {
    SetModel(program, params);
  }

  void SetModel(const std::string& folder) {
    SetModel("", "");
    folder_ = folder;
  }
  // A program and its weights, or a folder and a prefix.
  void SetModel(const std::string& program, const std::string& params) {
    program_ = program;
    params_ = params;
    from_memory_ = false;
  }
  void SetProgFile(const std::string& program) { program_ = program; }
  void SetParamsFile(const std::string& params) { params_ = params; }
  void SetModelBuffer(const char* program, size_t program_size, const char* params,
                      size_t params_size) {
    SetModel(std::string(program, program + program_size),
             std::string(params, params + params_size));
    from_memory_ = true;
  }
  const std::string& model_dir() const { return folder_; }
  const std::string& prog_file() const { return program_; }
  const std::string& params_file() const { return params_; }
  bool model_from_memory() const { return from_memory_; }

  void EnableUseGpu(std::uint64_t /*pool_mb*/, int device_id = 0,
                    Precision /*precision*/ = Precision::kFloat32) {
    use_gpu_ = true;
    device_id_ = device_id;
  }
  void DisableGpu() { use_gpu_ = false; }
  bool use_gpu() const { return use_gpu_; }
  int gpu_device_id() const { return device_id_; }

  // A predictor never takes more than there are CPUs.
  void SetCpuMathLibraryNumThreads(int threads) { threads_ = threads; }
  int cpu_math_library_num_threads() const { return threads_; }

  std::string Summary() const {
    return "oar\nmodel: " +
           (from_memory_       ? "in memory"
            : program_.empty() ? folder_
                               : program_) +
           "\nplace: " + (use_gpu_ ? "cuda:" + std::to_string(device_id_) : "cpu") + "\n";
  }

  // Switches that tune Paddle. They change nothing here, and can be read back.
  void EnableMKLDNN() { mkldnn_ = true; }
  void DisableMKLDNN() { mkldnn_ = false; }
  void EnableONEDNN() { mkldnn_ = true; }
  void DisableONEDNN() { mkldnn_ = false; }
  bool mkldnn_enabled() const { return mkldnn_; }
  bool onednn_enabled() const { return mkldnn_; }
  void SwitchIrOptim(bool on = true) { ir_optim_ = on; }
  bool ir_optim() const { return ir_optim_; }
  void EnableMemoryOptim(bool on = true) { memory_optim_ = on; }
  bool enable_memory_optim() const { return memory_optim_; }
  void DisableGlogInfo() { quiet_ = true; }
  bool glog_info_disabled() const { return quiet_; }

  // More tuning, which is accepted and not kept.
  using Names = std::unordered_set<std::string>;
  PassStrategy* pass_builder() const {
    static PassStrategy none;
    return &none;
  }
  void DeletePass(const std::string& /*pass*/) {}
  void DisableFCPadding() {}
  void DisableONNXRuntime() {}
  void EnableCINN() {}
  void EnableCUDNN() {}
  void EnableGpuMultiStream() {}
  void EnableLowPrecisionIO(bool /*on*/ = true) {}
  void EnableMkldnnBfloat16() {}
  void EnableMkldnnInt8(const Names& /*ops*/ = {}) {}
  void EnableNewExecutor(bool /*on*/ = true) {}
  void EnableNewIR(bool /*on*/ = true) {}
  void EnableONNXRuntime() {}
  void EnableORTOptimization() {}
  void EnableOnednnBfloat16() {}
  void EnableProfile() {}
  void EnableSaveOptimModel(bool /*on*/) {}
  void Exp_DisableMixedPrecisionOps(const Names& /*ops*/) {}
  void SetBfloat16Op(const Names& /*ops*/) {}
  void SetMKLDNNOp(const Names& /*ops*/) {}
  void SetMkldnnCacheCapacity(int /*capacity*/) {}
  void SetOnednnCacheCapacity(int /*capacity*/) {}
  void SetOptimCacheDir(const std::string& /*folder*/) {}
  void SetOptimizationLevel(int /*level*/) {}
  void SwitchIrDebug(bool /*on*/ = true) {}
  void SwitchSpecifyInputNames(bool /*on*/ = true) {}
  void SwitchUseFeedFetchOps(bool /*on*/ = true) {}
  void UseOptimizedModel(bool /*on*/ = true) {}

  // What oar lacks. These compile, and throw.
  using Shapes = std::map<std::string, std::vector<int>>;
  template <class... Arguments>
  void EnableTensorRtEngine(const Arguments&... /*arguments*/) {
    Refuse("TensorRT");
  }
  void SetTRTDynamicShapeInfo(const Shapes& /*min*/, const Shapes& /*max*/, const Shapes& /*best*/,
                              bool /*disable_plugin_fp16*/ = false) {
    Refuse("TensorRT");
  }
  void EnableTunedTensorRtDynamicShape(const std::string& /*path*/ = "", bool /*build*/ = true) {
    Refuse("TensorRT");
  }
  void CollectShapeRangeInfo(const std::string& /*path*/) { Refuse("TensorRT"); }
  void EnableTensorRTMemoryOptim(bool /*on*/ = true, int /*sharing*/ = 0) { Refuse("TensorRT"); }
  void Exp_DisableTensorRtOPs(const std::vector<std::string>& /*ops*/) { Refuse("TensorRT"); }
  template <class... Arguments>
  void EnableXpu(const Arguments&... /*arguments*/) {
    Refuse("XPU");
  }
  void SetXpuDeviceId(int /*device_id*/ = 0) { Refuse("XPU"); }
  template <class... Arguments>
  void EnableCustomDevice(const Arguments&... /*arguments*/) {
    Refuse("custom devices");
  }
  bool tensorrt_engine_enabled() const { return false; }
  bool use_xpu() const { return false; }

 private:
  [[noreturn]] static void Refuse(const std::string& what) {
    throw std::runtime_error("oar does not support " + what + "; it runs on the CPU and on CUDA");
  }

  std::string folder_;
  std::string program_;  // A path, or if `from_memory_`, the file's contents. So is `params_`.
  std::string params_;
  bool from_memory_ = false;
  bool use_gpu_ = false;
  int device_id_ = 0;
  int threads_ = 1;
  bool mkldnn_ = false;
  bool ir_optim_ = true;
  bool memory_optim_ = false;
  bool quiet_ = false;
};

}  // namespace paddle

namespace paddle_infer {

using Config = paddle::AnalysisConfig;
using PrecisionType = Config::Precision;

}  // namespace paddle_infer
