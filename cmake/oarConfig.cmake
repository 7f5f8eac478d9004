# find_package(oar) reads this. The public headers need no other package.
include(${CMAKE_CURRENT_LIST_DIR}/oarTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/oarPaddleTargets.cmake OPTIONAL)  # The component paddle_inference.
