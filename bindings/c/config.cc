#include <cstring>
#include <utility>

#include "bindings/c/arrays.h"
#include "bindings/c/handles.h"
#include "oar/runtime.h"

using oar::c::Guard;
using oar::c::GuardArray;
using oar::c::NotNull;

// The body of a function that applies `expression` to its config, as `self`.
#define WITH_CONFIG(expression)                     \
  {                                                 \
    return Guard(__func__, [&] {                    \
      PD_Config& self = *NotNull(config, "config"); \
      return expression;                            \
    });                                             \
  }

namespace {

void SetPath(PD_Config& config, std::string& field, const char* path) {
  std::string text = NotNull(path, "path");
  if (std::exchange(config.from_memory, false)) config.program = config.params = "";
  field = std::move(text);
}

void SetBuffers(PD_Config& config, const char* program, size_t program_size, const char* params,
                size_t params_size) {
  config.from_memory = true;
  config.program.assign(NotNull(program, "program"), program_size);
  config.params.assign(params_size > 0 ? NotNull(params, "buffer of weights") : "", params_size);
}

const char* Path(const PD_Config& config, const std::string& field) {
  return config.from_memory ? "" : field.c_str();
}

void Switch(PD_Config& config, std::string_view getter, bool on) {
  config.switched_on.erase(getter);
  if (on) config.switched_on.insert(getter);
}

std::string Summary(const PD_Config& config) {
  const std::string& path = config.program.empty() ? config.folder : config.program;
  return oar::StrCat("oar ", oar::Version(), "\nmodel: ", config.from_memory ? "in memory" : path,
                     "\nplace: ", config.place, '\n');
}

}  // namespace

PD_Config* PD_ConfigCreate() {
  return Guard(__func__, [] { return new PD_Config; });
}

void PD_ConfigDestroy(PD_Config* config) { delete config; }

PD_Cstr* PD_ConfigSummary(PD_Config* config) {
  return GuardArray(__func__, [&] { return oar::c::NewCstr(Summary(*NotNull(config, "config"))); });
}

PD_OneDimArrayCstr* PD_ConfigAllPasses(PD_Config* /*config*/) {
  return GuardArray(__func__, [] { return new PD_OneDimArrayCstr{}; });
}

// One line for each function, as in a table.
// clang-format off
void PD_ConfigSetModel(PD_Config* config, const char* program, const char* params)
    WITH_CONFIG((SetPath(self, self.program, program), SetPath(self, self.params, params)))
void PD_ConfigSetProgFile(PD_Config* config, const char* program)
    WITH_CONFIG(SetPath(self, self.program, program))
void PD_ConfigSetParamsFile(PD_Config* config, const char* params)
    WITH_CONFIG(SetPath(self, self.params, params))
void PD_ConfigSetModelDir(PD_Config* config, const char* folder)
    WITH_CONFIG(SetPath(self, self.folder, folder))
void PD_ConfigSetModelBuffer(PD_Config* config, const char* program, size_t program_size,
                             const char* params, size_t params_size)
    WITH_CONFIG(SetBuffers(self, program, program_size, params, params_size))
const char* PD_ConfigGetProgFile(PD_Config* config) WITH_CONFIG(Path(self, self.program))
const char* PD_ConfigGetParamsFile(PD_Config* config) WITH_CONFIG(Path(self, self.params))
const char* PD_ConfigGetModelDir(PD_Config* config) WITH_CONFIG(Path(self, self.folder))
PD_Bool PD_ConfigModelFromMemory(PD_Config* config) WITH_CONFIG(self.from_memory)

void PD_ConfigEnableUseGpu(PD_Config* config, uint64_t pool_mb, int32_t device_id, PD_PrecisionType)
    WITH_CONFIG(void((self.place = {oar::PlaceKind::kCuda, device_id}, self.pool_mb = pool_mb)))
void PD_ConfigDisableGpu(PD_Config* config) WITH_CONFIG(void(self.place = {}))
PD_Bool PD_ConfigUseGpu(PD_Config* config) WITH_CONFIG(self.place.kind == oar::PlaceKind::kCuda)
int32_t PD_ConfigGpuDeviceId(PD_Config* config) WITH_CONFIG(self.place.index)
int32_t PD_ConfigMemoryPoolInitSizeMb(PD_Config* config) WITH_CONFIG(self.pool_mb)
float PD_ConfigFractionOfGpuMemoryForPool(PD_Config*) { return 0; }
void PD_ConfigSetCpuMathLibraryNumThreads(PD_Config* config, int32_t threads)
    WITH_CONFIG(void(self.threads = threads))
int32_t PD_ConfigGetCpuMathLibraryNumThreads(PD_Config* config) WITH_CONFIG(self.threads)

#define GETTER(Get) \
  PD_Bool PD_Config##Get(PD_Config* config) WITH_CONFIG(self.switched_on.contains(#Get))
#define SWITCH(Set, on, Get) \
  void PD_Config##Set(PD_Config* config) WITH_CONFIG(Switch(self, #Get, on)) GETTER(Get)
#define SWITCH_BY_ARGUMENT(Set, Get) \
  void PD_Config##Set(PD_Config* config, PD_Bool on) WITH_CONFIG(Switch(self, #Get, on)) GETTER(Get)
SWITCH(DisableFCPadding, false, UseFcPadding)
SWITCH(DisableGlogInfo, true, GlogInfoDisabled)
SWITCH(EnableCudnn, true, CudnnEnabled)
SWITCH(EnableGpuMultiStream, true, ThreadLocalStreamEnabled)
SWITCH(EnableMKLDNN, true, MkldnnEnabled)
SWITCH(EnableMkldnnBfloat16, true, MkldnnBfloat16Enabled)
SWITCH(EnableMkldnnInt8, true, MkldnnInt8Enabled)
SWITCH(EnableMkldnnQuantizer, true, MkldnnQuantizerEnabled)
SWITCH(EnableONNXRuntime, true, ONNXRuntimeEnabled)
SWITCH(EnableProfile, true, ProfileEnabled)
SWITCH(SetInvalid, false, IsValid)
SWITCH_BY_ARGUMENT(EnableMemoryOptim, MemoryOptimEnabled)
SWITCH_BY_ARGUMENT(EnableNewExecutor, NewExecutorEnabled)
SWITCH_BY_ARGUMENT(EnableNewIR, NewIREnabled)
SWITCH_BY_ARGUMENT(SwitchIrOptim, IrOptim)
void PD_ConfigDisableONNXRuntime(PD_Config* config)
    WITH_CONFIG(Switch(self, "ONNXRuntimeEnabled", false))

void PD_ConfigAppendPass(PD_Config*, const char*) {}
void PD_ConfigDeletePass(PD_Config*, const char*) {}
void PD_ConfigInsertPass(PD_Config*, size_t, const char*) {}
void PD_ConfigEnableORTOptimization(PD_Config*) {}
void PD_ConfigPartiallyRelease(PD_Config*) {}
void PD_ConfigSetBfloat16Op(PD_Config*, size_t, const char**) {}
void PD_ConfigSetMkldnnOp(PD_Config*, size_t, const char**) {}
void PD_ConfigSetMkldnnCacheCapacity(PD_Config*, int32_t) {}
void PD_ConfigSetOptimCacheDir(PD_Config*, const char*) {}
void PD_ConfigSwitchIrDebug(PD_Config*, PD_Bool) {}
void PD_ConfigUseOptimizedModel(PD_Config*, PD_Bool) {}

#define LACKS(what) WITH_CONFIG(void(self.lacking = (what)))
void PD_ConfigEnableTensorRtEngine(PD_Config* config, int64_t, int32_t, int32_t, PD_PrecisionType,
                                   PD_Bool, PD_Bool) LACKS("TensorRT")
void PD_ConfigSetTrtDynamicShapeInfo(PD_Config* config, size_t, const char**, size_t*, int32_t**,
                                     int32_t**, int32_t**, PD_Bool) LACKS("TensorRT")
void PD_ConfigEnableTunedTensorRtDynamicShape(PD_Config* config, const char*, PD_Bool)
    LACKS("TensorRT")
void PD_ConfigCollectShapeRangeInfo(PD_Config* config, const char*) LACKS("TensorRT")
void PD_ConfigDisableTensorRtOPs(PD_Config* config, size_t, const char**) LACKS("TensorRT")
void PD_ConfigEnableTensorRtDla(PD_Config* config, int32_t) LACKS("TensorRT")
void PD_ConfigEnableTensorRtOSS(PD_Config* config) LACKS("TensorRT")
void PD_ConfigEnableVarseqlen(PD_Config* config) LACKS("TensorRT")
void PD_ConfigEnableXpu(PD_Config* config, int32_t, PD_Bool, PD_Bool, const char*, const char*,
                        PD_Bool, PD_Bool) LACKS("XPU")
void PD_ConfigEnableNpu(PD_Config* config, int32_t) LACKS("NPU")
void PD_ConfigEnableCustomDevice(PD_Config* config, char*, int32_t, PD_PrecisionType)
    LACKS("custom devices")
void PD_ConfigEnableLiteEngine(PD_Config* config, PD_PrecisionType, PD_Bool, size_t, const char**,
                               size_t, const char**) LACKS("Paddle Lite")
void PD_ConfigSetExecStream(PD_Config* config, void*) LACKS("a CUDA stream of the caller's")

PD_Bool PD_ConfigLiteEngineEnabled(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigShapeRangeInfoCollected(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigTensorRtDlaEnabled(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigTensorRtDynamicShapeEnabled(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigTensorRtEngineEnabled(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigTensorRtOssEnabled(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigTrtAllowBuildAtRuntime(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigTunedTensorRtDynamicShape(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigUseCustomDevice(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigUseNpu(PD_Config*) { return FALSE; }
PD_Bool PD_ConfigUseXpu(PD_Config*) { return FALSE; }
int32_t PD_ConfigCustomDeviceId(PD_Config*) { return 0; }
int32_t PD_ConfigNpuDeviceId(PD_Config*) { return 0; }
int32_t PD_ConfigXpuDeviceId(PD_Config*) { return 0; }
char* PD_ConfigCustomDeviceType(PD_Config*) { return strdup(""); }
const char* PD_ConfigShapeRangeInfoPath(PD_Config*) { return strdup(""); }
// clang-format on
