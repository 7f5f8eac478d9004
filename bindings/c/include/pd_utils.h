/* Releasing arrays, and the last error. See pd_inference_api.h. */
#ifndef OAR_PD_UTILS_H_
#define OAR_PD_UTILS_H_

#include "pd_types.h"

#ifdef __cplusplus
extern "C" {
#endif

PADDLE_CAPI_EXPORT void PD_OneDimArrayInt32Destroy(PD_OneDimArrayInt32* array);
PADDLE_CAPI_EXPORT void PD_OneDimArrayInt64Destroy(PD_OneDimArrayInt64* array);
PADDLE_CAPI_EXPORT void PD_OneDimArraySizeDestroy(PD_OneDimArraySize* array);
PADDLE_CAPI_EXPORT void PD_OneDimArrayCstrDestroy(PD_OneDimArrayCstr* array);
PADDLE_CAPI_EXPORT void PD_TwoDimArraySizeDestroy(PD_TwoDimArraySize* array);
PADDLE_CAPI_EXPORT void PD_CstrDestroy(PD_Cstr* text);
PADDLE_CAPI_EXPORT void PD_IOInfoDestroy(PD_IOInfo* info);
PADDLE_CAPI_EXPORT void PD_IOInfosDestroy(PD_IOInfos* infos);

/* Its first line is "version: X.Y.Z", the release of Paddle whose interface this is. */
PADDLE_CAPI_EXPORT const char* PD_GetVersion(void);

/* oar's own: why this thread's last call failed, or "" if it did not. Calls that cannot fail, such
 * as the Destroy functions, leave it as it is. The text is good until the next call. */
PADDLE_CAPI_EXPORT const char* OAR_GetLastError(void);

#ifdef __cplusplus
}
#endif

#endif
