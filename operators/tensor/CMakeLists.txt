oar_sources(assign.cc concat.cc expand.cc gather.cc mask.cc pad.cc register.cc reshape.cc
            scatter.cc set_value.cc shape.cc slice.cc slicing.cc transpose.cc
            DEVICE indexing.cc range.cc)
