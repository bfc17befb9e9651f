/* The functions of ONNX Runtime that htpsim calls, as of its version 1.24.
 *
 * ONNX Runtime hands out its functions in three tables, and only ever appends to them. Each line is
 * FUNCTION(table, position in it, result, name, parameters...). Define FUNCTION before including.
 */

FUNCTION(OrtApi, 0, OrtStatus *, CreateStatus, OrtErrorCode, const char *)
FUNCTION(OrtApi, 2, const char *, GetErrorMessage, const OrtStatus *)
FUNCTION(OrtApi, 3, OrtStatus *, CreateEnv, OrtLoggingLevel, const char *, OrtEnv **)
FUNCTION(OrtApi, 8, OrtStatus *, CreateSessionFromArray, const OrtEnv *, const void *, size_t,
         const OrtSessionOptions *, OrtSession **)
FUNCTION(OrtApi, 9, OrtStatus *, Run, OrtSession *, const OrtRunOptions *, const char *const *,
         const OrtValue *const *, size_t, const char *const *, size_t, OrtValue **)
FUNCTION(OrtApi, 10, OrtStatus *, CreateSessionOptions, OrtSessionOptions **)
FUNCTION(OrtApi, 22, OrtStatus *, SetSessionLogSeverityLevel, OrtSessionOptions *, int)
FUNCTION(OrtApi, 24, OrtStatus *, SetIntraOpNumThreads, OrtSessionOptions *, int)
FUNCTION(OrtApi, 30, OrtStatus *, SessionGetInputCount, const OrtSession *, size_t *)
FUNCTION(OrtApi, 31, OrtStatus *, SessionGetOutputCount, const OrtSession *, size_t *)
FUNCTION(OrtApi, 36, OrtStatus *, SessionGetInputName, const OrtSession *, size_t, OrtAllocator *,
         char **)
FUNCTION(OrtApi, 37, OrtStatus *, SessionGetOutputName, const OrtSession *, size_t, OrtAllocator *,
         char **)
FUNCTION(OrtApi, 49, OrtStatus *, CreateTensorWithDataAsOrtValue, const OrtMemoryInfo *, void *,
         size_t, const int64_t *, size_t, ONNXTensorElementDataType, OrtValue **)
FUNCTION(OrtApi, 51, OrtStatus *, GetTensorMutableData, OrtValue *, void **)
FUNCTION(OrtApi, 55, OrtStatus *, CastTypeInfoToTensorInfo, const OrtTypeInfo *,
         const OrtTensorTypeAndShapeInfo **)
FUNCTION(OrtApi, 60, OrtStatus *, GetTensorElementType, const OrtTensorTypeAndShapeInfo *,
         ONNXTensorElementDataType *)
FUNCTION(OrtApi, 61, OrtStatus *, GetDimensionsCount, const OrtTensorTypeAndShapeInfo *, size_t *)
FUNCTION(OrtApi, 62, OrtStatus *, GetDimensions, const OrtTensorTypeAndShapeInfo *, int64_t *,
         size_t)
FUNCTION(OrtApi, 65, OrtStatus *, GetTensorTypeAndShape, const OrtValue *,
         OrtTensorTypeAndShapeInfo **)
FUNCTION(OrtApi, 69, OrtStatus *, CreateCpuMemoryInfo, OrtAllocatorType, OrtMemType,
         OrtMemoryInfo **)
FUNCTION(OrtApi, 76, OrtStatus *, AllocatorFree, OrtAllocator *, void *)
FUNCTION(OrtApi, 78, OrtStatus *, GetAllocatorWithDefaultOptions, OrtAllocator **)
FUNCTION(OrtApi, 90, OrtStatus *, KernelContext_GetInput, const OrtKernelContext *, size_t,
         const OrtValue **)
FUNCTION(OrtApi, 91, OrtStatus *, KernelContext_GetOutput, OrtKernelContext *, size_t,
         const int64_t *, size_t, OrtValue **)
FUNCTION(OrtApi, 92, void, ReleaseEnv, OrtEnv *)
FUNCTION(OrtApi, 93, void, ReleaseStatus, OrtStatus *)
FUNCTION(OrtApi, 94, void, ReleaseMemoryInfo, OrtMemoryInfo *)
FUNCTION(OrtApi, 95, void, ReleaseSession, OrtSession *)
FUNCTION(OrtApi, 96, void, ReleaseValue, OrtValue *)
FUNCTION(OrtApi, 99, void, ReleaseTensorTypeAndShapeInfo, OrtTensorTypeAndShapeInfo *)
FUNCTION(OrtApi, 100, void, ReleaseSessionOptions, OrtSessionOptions *)
FUNCTION(OrtApi, 116, OrtStatus *, ModelMetadataLookupCustomMetadataMap, const OrtModelMetadata *,
         OrtAllocator *, const char *, char **)
FUNCTION(OrtApi, 118, void, ReleaseModelMetadata, OrtModelMetadata *)
FUNCTION(OrtApi, 130, OrtStatus *, AddSessionConfigEntry, OrtSessionOptions *, const char *,
         const char *)
FUNCTION(OrtApi, 194, OrtStatus *, GetTensorMemoryInfo, const OrtValue *, const OrtMemoryInfo **)
FUNCTION(OrtApi, 211, OrtStatus *, CreateOpAttr, const char *, const void *, int, OrtOpAttrType,
         OrtOpAttr **)
FUNCTION(OrtApi, 216, OrtStatus *, SessionOptionsAppendExecutionProvider, OrtSessionOptions *,
         const char *, const char *const *, const char *const *, size_t)
FUNCTION(OrtApi, 272, OrtStatus *, ReadOpAttr, const OrtOpAttr *, OrtOpAttrType, void *, size_t,
         size_t *)
FUNCTION(OrtApi, 289, OrtStatus *, GetValueInfoName, const OrtValueInfo *, const char **)
FUNCTION(OrtApi, 290, OrtStatus *, GetValueInfoTypeInfo, const OrtValueInfo *, const OrtTypeInfo **)
FUNCTION(OrtApi, 291, const OrtModelEditorApi *, GetModelEditorApi, void)
FUNCTION(OrtApi, 298, void, GetKeyValuePairs, const OrtKeyValuePairs *, const char *const **,
         const char *const **, size_t *)
FUNCTION(OrtApi, 300, void, ReleaseKeyValuePairs, OrtKeyValuePairs *)
FUNCTION(OrtApi, 301, OrtStatus *, RegisterExecutionProviderLibrary, OrtEnv *, const char *,
         const char *)
FUNCTION(OrtApi, 303, OrtStatus *, GetEpDevices, const OrtEnv *, const OrtEpDevice *const **,
         size_t *)
FUNCTION(OrtApi, 304, OrtStatus *, SessionOptionsAppendExecutionProvider_V2, OrtSessionOptions *,
         OrtEnv *, const OrtEpDevice *const *, size_t, const char *const *, const char *const *,
         size_t)
FUNCTION(OrtApi, 307, OrtHardwareDeviceType, HardwareDevice_Type, const OrtHardwareDevice *)
FUNCTION(OrtApi, 312, const char *, EpDevice_EpName, const OrtEpDevice *)
FUNCTION(OrtApi, 317, const OrtEpApi *, GetEpApi, void)
FUNCTION(OrtApi, 318, OrtStatus *, GetTensorSizeInBytes, const OrtValue *, size_t *)
FUNCTION(OrtApi, 320, OrtStatus *, CreateMemoryInfo_V2, const char *, OrtMemoryInfoDeviceType,
         uint32_t, int32_t, OrtDeviceMemoryType, size_t, OrtAllocatorType, OrtMemoryInfo **)
FUNCTION(OrtApi, 321, OrtDeviceMemoryType, MemoryInfoGetDeviceMemType, const OrtMemoryInfo *)
FUNCTION(OrtApi, 326, OrtStatus *, ValueInfo_GetInitializerValue, const OrtValueInfo *,
         const OrtValue **)
FUNCTION(OrtApi, 331, OrtStatus *, ValueInfo_IsConstantInitializer, const OrtValueInfo *, _Bool *)
FUNCTION(OrtApi, 334, OrtStatus *, Graph_GetModelPath, const OrtGraph *, const char **)
FUNCTION(OrtApi, 335, OrtStatus *, Graph_GetOnnxIRVersion, const OrtGraph *, int64_t *)
FUNCTION(OrtApi, 336, OrtStatus *, Graph_GetNumOperatorSets, const OrtGraph *, size_t *)
FUNCTION(OrtApi, 337, OrtStatus *, Graph_GetOperatorSets, const OrtGraph *, const char **,
         int64_t *, size_t)
FUNCTION(OrtApi, 338, OrtStatus *, Graph_GetNumInputs, const OrtGraph *, size_t *)
FUNCTION(OrtApi, 339, OrtStatus *, Graph_GetInputs, const OrtGraph *, const OrtValueInfo **, size_t)
FUNCTION(OrtApi, 340, OrtStatus *, Graph_GetNumOutputs, const OrtGraph *, size_t *)
FUNCTION(OrtApi, 341, OrtStatus *, Graph_GetOutputs, const OrtGraph *, const OrtValueInfo **,
         size_t)
FUNCTION(OrtApi, 342, OrtStatus *, Graph_GetNumInitializers, const OrtGraph *, size_t *)
FUNCTION(OrtApi, 343, OrtStatus *, Graph_GetInitializers, const OrtGraph *, const OrtValueInfo **,
         size_t)
FUNCTION(OrtApi, 344, OrtStatus *, Graph_GetNumNodes, const OrtGraph *, size_t *)
FUNCTION(OrtApi, 345, OrtStatus *, Graph_GetNodes, const OrtGraph *, const OrtNode **, size_t)
FUNCTION(OrtApi, 346, OrtStatus *, Graph_GetParentNode, const OrtGraph *, const OrtNode **)
FUNCTION(OrtApi, 349, OrtStatus *, Node_GetName, const OrtNode *, const char **)
FUNCTION(OrtApi, 350, OrtStatus *, Node_GetOperatorType, const OrtNode *, const char **)
FUNCTION(OrtApi, 351, OrtStatus *, Node_GetDomain, const OrtNode *, const char **)
FUNCTION(OrtApi, 353, OrtStatus *, Node_GetNumInputs, const OrtNode *, size_t *)
FUNCTION(OrtApi, 354, OrtStatus *, Node_GetInputs, const OrtNode *, const OrtValueInfo **, size_t)
FUNCTION(OrtApi, 355, OrtStatus *, Node_GetNumOutputs, const OrtNode *, size_t *)
FUNCTION(OrtApi, 356, OrtStatus *, Node_GetOutputs, const OrtNode *, const OrtValueInfo **, size_t)
FUNCTION(OrtApi, 357, OrtStatus *, Node_GetNumImplicitInputs, const OrtNode *, size_t *)
FUNCTION(OrtApi, 358, OrtStatus *, Node_GetImplicitInputs, const OrtNode *, const OrtValueInfo **,
         size_t)
FUNCTION(OrtApi, 359, OrtStatus *, Node_GetNumAttributes, const OrtNode *, size_t *)
FUNCTION(OrtApi, 360, OrtStatus *, Node_GetAttributes, const OrtNode *, const OrtOpAttr **, size_t)
FUNCTION(OrtApi, 361, OrtStatus *, Node_GetAttributeByName, const OrtNode *, const char *,
         const OrtOpAttr **)
FUNCTION(OrtApi, 362, OrtStatus *, OpAttr_GetTensorAttributeAsOrtValue, const OrtOpAttr *,
         OrtValue **)
FUNCTION(OrtApi, 363, OrtStatus *, OpAttr_GetType, const OrtOpAttr *, OrtOpAttrType *)
FUNCTION(OrtApi, 364, OrtStatus *, OpAttr_GetName, const OrtOpAttr *, const char **)
FUNCTION(OrtApi, 368, OrtStatus *, Node_GetEpName, const OrtNode *, const char **)
FUNCTION(OrtApi, 378, OrtStatus *, GetTensorData, const OrtValue *, const void **)
FUNCTION(OrtApi, 379, OrtStatus *, GetSessionOptionsConfigEntries, const OrtSessionOptions *,
         OrtKeyValuePairs **)
FUNCTION(OrtApi, 387, OrtStatus *, Graph_GetModelMetadata, const OrtGraph *, OrtModelMetadata **)
FUNCTION(OrtApi, 390, _Bool, TensorTypeAndShape_HasShape, const OrtTensorTypeAndShapeInfo *)

FUNCTION(OrtEpApi, 0, OrtStatus *, CreateEpDevice, OrtEpFactory *, const OrtHardwareDevice *,
         const OrtKeyValuePairs *, const OrtKeyValuePairs *, OrtEpDevice **)
FUNCTION(OrtEpApi, 2, OrtStatus *, EpGraphSupportInfo_AddNodesToFuse, OrtEpGraphSupportInfo *,
         const OrtNode *const *, size_t, const OrtNodeFusionOptions *)
FUNCTION(OrtEpApi, 5, OrtStatus *, EpDevice_AddAllocatorInfo, OrtEpDevice *, const OrtMemoryInfo *)

FUNCTION(OrtModelEditorApi, 6, OrtStatus *, CreateNode, const char *, const char *, const char *,
         const char *const *, size_t, const char *const *, size_t, OrtOpAttr **, size_t, OrtNode **)
