oar_ops(
  nms.cc
  DEVICE
  anchors.cc
  boxes.cc
  roi_align.cc
  yolo_box.cc)

oar_sources(
  family.cc
  overlap.cc)
