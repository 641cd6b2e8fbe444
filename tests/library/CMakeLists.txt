# Tests of the library.
