oar_sources(
  across_channels.cc
  after_pointwise.cc
  amx_kernel.cc
  attention.cc
  bfloat16_kernel.cc
  channels.cc
  conv.cc
  depthwise.cc
  direct_conv.cc
  few_outputs.cc
  float_kernel.cc
  fourier.cc
  fourier_transforms.cc
  gemm.cc
  int16_kernel.cc
  int8_kernel.cc
  kernel_table.cc
  normalize.cc
  outlier_guard.cc
  packed_matrix.cc
  paired_kernel.cc
  partition.cc
  pooling.cc
  quantize.cc
  repeated_rows.cc
  resize.cc
  sample_points.cc
  sliced_product.cc
  transpose.cc
  transposed_conv.cc
  vector_math.cc
  winograd.cc
  winograd_1d.cc
  winograd_transforms.cc)

if(OAR_BUILD_FUZZERS)
  # Unoptimised, these inner loops make a model take minutes; optimised with every check, so does
  # compiling them. AddressSanitizer still sees each of their loads and stores.
  set_source_files_properties(
    depthwise.cc few_outputs.cc float_kernel.cc fourier_transforms.cc paired_kernel.cc
    winograd_1d.cc winograd_transforms.cc
    TARGET_DIRECTORY oar_objects
    PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize=fuzzer-no-link,null,object-size,pointer-overflow"
               SKIP_PRECOMPILE_HEADERS ON)
endif()

if(quantization IN_LIST OAR_FAMILIES)
  oar_sources(int8_attention.cc int8_conv.cc)
endif()
