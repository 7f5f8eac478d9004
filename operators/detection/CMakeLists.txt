oar_sources(family.cc nms.cc overlap.cc register.cc
            DEVICE anchors.cc boxes.cc roi_align.cc yolo_box.cc)
