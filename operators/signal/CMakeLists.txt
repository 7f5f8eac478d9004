oar_ops()
