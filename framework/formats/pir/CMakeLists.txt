oar_sources(rules.cc program.cc program_writer.cc structural_ops.cc translator.cc values.cc)
