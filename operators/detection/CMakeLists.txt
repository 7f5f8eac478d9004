oar_ops(
  fpn_proposals.cc
  generate_proposals.cc
  nms.cc
  retinanet_detection_output.cc
  DEVICE
  anchors.cc
  boxes.cc
  deformable_conv.cc
  roi_align.cc
  roi_pool.cc
  yolo_box.cc)

oar_sources(
  family.cc
  overlap.cc
  regions.cc)
