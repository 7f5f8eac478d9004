oar_sources(
  assign_places.cc
  fold_constants.cc
  shape_chains.cc)
oar_ops(transfer_ops.cc)

if(nn IN_LIST OAR_FAMILIES)
  oar_sources(
    channel_moves.cc
    channels_last.cc
    cpu_passes.cc
    fuse_matmul.cc
    matching.cc
    simplify.cc
    epilogue_builder.cc
    nhwc_values.cc)
endif()
