add_test(NAME numpy COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/random_programs.py
                            $<TARGET_FILE:sinter_cli>)
