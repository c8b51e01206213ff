"""Networks from elsewhere (`adopt`, `keras_network`, `conversion`), and ours for firmware in C (`c_header`)."""
