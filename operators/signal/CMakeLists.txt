# Eigen's FFT is all in headers, so the library gains no dependency.
find_path(OAR_EIGEN_INCLUDE_DIR unsupported/Eigen/FFT PATH_SUFFIXES eigen3 REQUIRED)
target_include_directories(oar_objects SYSTEM PRIVATE ${OAR_EIGEN_INCLUDE_DIR})

oar_ops(fft.cc DEVICE complex.cc frame.cc)
oar_sources(axis_fft.cc)
