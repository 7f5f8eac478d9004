/* Which model a predictor runs, and where. See pd_inference_api.h. */
#ifndef OAR_PD_CONFIG_H_
#define OAR_PD_CONFIG_H_

#include "pd_types.h"

#ifdef __cplusplus
extern "C" {
#endif

PADDLE_CAPI_EXPORT PD_Config* PD_ConfigCreate(void);
PADDLE_CAPI_EXPORT void PD_ConfigDestroy(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Cstr* PD_ConfigSummary(PD_Config* config);

/* The model: a program and its weights, a folder and a prefix, a folder, or two buffers, which are
 * copied. */
PADDLE_CAPI_EXPORT void PD_ConfigSetModel(PD_Config* config, const char* program,
                                          const char* params);
PADDLE_CAPI_EXPORT void PD_ConfigSetProgFile(PD_Config* config, const char* program);
PADDLE_CAPI_EXPORT void PD_ConfigSetParamsFile(PD_Config* config, const char* params);
PADDLE_CAPI_EXPORT void PD_ConfigSetModelDir(PD_Config* config, const char* folder);
PADDLE_CAPI_EXPORT void PD_ConfigSetModelBuffer(PD_Config* config, const char* program,
                                                size_t program_size, const char* params,
                                                size_t params_size);
PADDLE_CAPI_EXPORT const char* PD_ConfigGetProgFile(PD_Config* config);
PADDLE_CAPI_EXPORT const char* PD_ConfigGetParamsFile(PD_Config* config);
PADDLE_CAPI_EXPORT const char* PD_ConfigGetModelDir(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigModelFromMemory(PD_Config* config);

/* The place. oar has no memory pool, and computes in the program's dtypes at any `precision`. */
PADDLE_CAPI_EXPORT void PD_ConfigEnableUseGpu(PD_Config* config, uint64_t pool_mb,
                                              int32_t device_id, PD_PrecisionType precision);
PADDLE_CAPI_EXPORT void PD_ConfigDisableGpu(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseGpu(PD_Config* config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigGpuDeviceId(PD_Config* config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigMemoryPoolInitSizeMb(PD_Config* config);
PADDLE_CAPI_EXPORT float PD_ConfigFractionOfGpuMemoryForPool(PD_Config* config);

/* One thread by default, and never more than there are CPUs. */
PADDLE_CAPI_EXPORT void PD_ConfigSetCpuMathLibraryNumThreads(PD_Config* config, int32_t threads);
PADDLE_CAPI_EXPORT int32_t PD_ConfigGetCpuMathLibraryNumThreads(PD_Config* config);

/* Switches that tune Paddle. They change nothing here, and can be read back. */
PADDLE_CAPI_EXPORT void PD_ConfigDisableFCPadding(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigDisableGlogInfo(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigDisableONNXRuntime(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableCudnn(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableGpuMultiStream(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMKLDNN(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMemoryOptim(PD_Config* config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMkldnnBfloat16(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMkldnnInt8(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMkldnnQuantizer(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableNewExecutor(PD_Config* config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigEnableNewIR(PD_Config* config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigEnableONNXRuntime(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableProfile(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigSetInvalid(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigSwitchIrOptim(PD_Config* config, PD_Bool on);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigCudnnEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigGlogInfoDisabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigIrOptim(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigIsValid(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMemoryOptimEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMkldnnBfloat16Enabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMkldnnEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMkldnnInt8Enabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMkldnnQuantizerEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigNewExecutorEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigNewIREnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigONNXRuntimeEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigProfileEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigThreadLocalStreamEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseFcPadding(PD_Config* config);

/* More tuning, which is accepted and not kept. The list of passes stays empty. */
PADDLE_CAPI_EXPORT void PD_ConfigAppendPass(PD_Config* config, const char* pass);
PADDLE_CAPI_EXPORT void PD_ConfigDeletePass(PD_Config* config, const char* pass);
PADDLE_CAPI_EXPORT void PD_ConfigInsertPass(PD_Config* config, size_t index, const char* pass);
PADDLE_CAPI_EXPORT PD_OneDimArrayCstr* PD_ConfigAllPasses(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableORTOptimization(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigPartiallyRelease(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigSetBfloat16Op(PD_Config* config, size_t count, const char** names);
PADDLE_CAPI_EXPORT void PD_ConfigSetMkldnnOp(PD_Config* config, size_t count, const char** names);
PADDLE_CAPI_EXPORT void PD_ConfigSetMkldnnCacheCapacity(PD_Config* config, int32_t capacity);
PADDLE_CAPI_EXPORT void PD_ConfigSetOptimCacheDir(PD_Config* config, const char* folder);
PADDLE_CAPI_EXPORT void PD_ConfigSwitchIrDebug(PD_Config* config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigUseOptimizedModel(PD_Config* config, PD_Bool on);

/* What oar lacks. After one of these, PD_PredictorCreate fails, and says which it was. */
PADDLE_CAPI_EXPORT void PD_ConfigEnableTensorRtEngine(PD_Config* config, int64_t workspace_size,
                                                      int32_t max_batch_size,
                                                      int32_t min_subgraph_size,
                                                      PD_PrecisionType precision,
                                                      PD_Bool use_static, PD_Bool use_calib_mode);
PADDLE_CAPI_EXPORT void PD_ConfigSetTrtDynamicShapeInfo(PD_Config* config, size_t count,
                                                        const char** names, size_t* ranks,
                                                        int32_t** min_shapes, int32_t** max_shapes,
                                                        int32_t** best_shapes,
                                                        PD_Bool disable_plugin_fp16);
PADDLE_CAPI_EXPORT void PD_ConfigEnableTunedTensorRtDynamicShape(PD_Config* config,
                                                                 const char* path,
                                                                 PD_Bool build_at_run_time);
PADDLE_CAPI_EXPORT void PD_ConfigCollectShapeRangeInfo(PD_Config* config, const char* path);
PADDLE_CAPI_EXPORT void PD_ConfigDisableTensorRtOPs(PD_Config* config, size_t count,
                                                    const char** names);
PADDLE_CAPI_EXPORT void PD_ConfigEnableTensorRtDla(PD_Config* config, int32_t core);
PADDLE_CAPI_EXPORT void PD_ConfigEnableTensorRtOSS(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableVarseqlen(PD_Config* config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableXpu(PD_Config* config, int32_t l3_size, PD_Bool l3_locked,
                                           PD_Bool autotune, const char* autotune_file,
                                           const char* precision, PD_Bool adaptive_seqlen,
                                           PD_Bool multi_stream);
PADDLE_CAPI_EXPORT void PD_ConfigEnableNpu(PD_Config* config, int32_t device_id);
PADDLE_CAPI_EXPORT void PD_ConfigEnableCustomDevice(PD_Config* config, char* type,
                                                    int32_t device_id, PD_PrecisionType precision);
PADDLE_CAPI_EXPORT void PD_ConfigEnableLiteEngine(PD_Config* config, PD_PrecisionType precision,
                                                  PD_Bool zero_copy, size_t pass_count,
                                                  const char** passes, size_t op_count,
                                                  const char** ops);
PADDLE_CAPI_EXPORT void PD_ConfigSetExecStream(PD_Config* config, void* stream);

/* So these give FALSE, 0 or "". */
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigLiteEngineEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigShapeRangeInfoCollected(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTensorRtDlaEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTensorRtDynamicShapeEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTensorRtEngineEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTensorRtOssEnabled(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTrtAllowBuildAtRuntime(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTunedTensorRtDynamicShape(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseCustomDevice(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseNpu(PD_Config* config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseXpu(PD_Config* config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigCustomDeviceId(PD_Config* config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigNpuDeviceId(PD_Config* config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigXpuDeviceId(PD_Config* config);
/* The caller may free() these two. */
PADDLE_CAPI_EXPORT char* PD_ConfigCustomDeviceType(PD_Config* config);
PADDLE_CAPI_EXPORT const char* PD_ConfigShapeRangeInfoPath(PD_Config* config);

#ifdef __cplusplus
}
#endif

#endif
