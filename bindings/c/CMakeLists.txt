# Paddle Inference's C interface, and the C++ headers over it.

add_library(paddle_inference_c SHARED arrays.cc config.cc guard.cc predictor.cc tensor.cc)
add_library(oar::paddle_inference_c ALIAS paddle_inference_c)
target_include_directories(paddle_inference_c PRIVATE ${PROJECT_SOURCE_DIR}
                           PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(paddle_inference_c PRIVATE oar)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(paddle_inference_c PRIVATE LINKER:--version-script=${exports})
# Bindings open it by Paddle's name, which has no version. It finds liboar beside itself.
set_target_properties(paddle_inference_c PROPERTIES LINK_DEPENDS ${exports}
                      INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

if(OAR_INSTALL)
  # Installed only if it is asked for, since it bears the names of Paddle's own files.
  include(GNUInstallDirs)
  set(component COMPONENT paddle_inference EXCLUDE_FROM_ALL)
  set(headers ${CMAKE_INSTALL_INCLUDEDIR}/oar/paddle)
  install(TARGETS paddle_inference_c EXPORT oarPaddleTargets LIBRARY ${component}
          INCLUDES DESTINATION ${headers})
  install(DIRECTORY include/ DESTINATION ${headers} ${component})
  install(EXPORT oarPaddleTargets NAMESPACE oar:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/oar
          ${component})
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}
       ${CMAKE_INSTALL_FULL_INCLUDEDIR}/oar/paddle)
  configure_file(paddle_inference_c.pc.in paddle_inference_c.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/paddle_inference_c.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${component})
endif()
