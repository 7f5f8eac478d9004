oar_sources(op_table.cc program.cc program_writer.cc special_ops.cc translator.cc values.cc)
