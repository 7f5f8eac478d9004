oar_sources(builder.cc inspect.cc loader.cc model.cc session.cc)

add_subdirectory(core)
add_subdirectory(executor)
add_subdirectory(formats)
add_subdirectory(graph)
