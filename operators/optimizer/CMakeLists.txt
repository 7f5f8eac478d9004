oar_sources(
  assign_places.cc
  evaluate.cc
  fold_constants.cc
  half_floats.cc
  shape_chains.cc)
oar_ops(transfer_ops.cc)

if(nn IN_LIST OAR_FAMILIES)
  oar_sources(
    bypass_copies.cc
    confirm_guesses.cc
    dim_identities.cc
    epilogue_builder.cc
    fuse_matmul.cc
    fuse_pointwise.cc
    fusion.cc
    hoist_invariants.cc
    nn_passes.cc
    pattern.cc
    queries.cc
    rounding.cc
    samplewise_rule.cc
    set_precision.cc
    share_bands.cc
    store_caches.cc
    strided_part.cc
    verify_layouts.cc)
  oar_ops(share_lod.cc)
  add_subdirectory(channels_last)
  add_subdirectory(fusions)
  add_subdirectory(lowering)
  if(quantization IN_LIST OAR_FAMILIES)
    add_subdirectory(quantized)
  endif()
endif()
