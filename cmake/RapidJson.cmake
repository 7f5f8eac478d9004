# Sets OAR_RAPIDJSON_INCLUDE_DIR to headers that every compiler accepts.

find_path(OAR_RAPIDJSON_INCLUDE_DIR rapidjson/document.h REQUIRED)

# RapidJSON 1.1.0, which Debian 12 has, assigns to a constant in an operator that nothing calls.
# gcc 14, clang 19 and their tools refuse that, so oar reads a copy in which it is deleted.
file(READ ${OAR_RAPIDJSON_INCLUDE_DIR}/rapidjson/document.h document)
string(REPLACE "{ s = rhs.s; length = rhs.length; }" "= delete;" mended "${document}")
if(NOT mended STREQUAL document)
  set(copy ${PROJECT_BINARY_DIR}/mended)
  # A link to the folder would be copied as a link, and the original then written through it.
  file(REAL_PATH ${OAR_RAPIDJSON_INCLUDE_DIR}/rapidjson original)
  file(COPY ${original}/ DESTINATION ${copy}/rapidjson PATTERN document.h EXCLUDE)
  file(CONFIGURE OUTPUT ${copy}/rapidjson/document.h CONTENT "@mended@" @ONLY)
  set(OAR_RAPIDJSON_INCLUDE_DIR ${copy})
endif()
