sinter_add_test(io_test sinter_io)
