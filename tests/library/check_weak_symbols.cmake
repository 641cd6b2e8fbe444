# Fails if an object built for a newer instruction set defines a symbol that the linker could pick
# for the whole program. Takes NM and OBJECTS.
execute_process(COMMAND "${NM}" --demangle --defined-only --extern-only ${OBJECTS}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[0-9a-f]+ [A-Za-z] [^\n]*" symbols "${symbols}")
if(NOT symbols MATCHES "avx2_loop" OR NOT symbols MATCHES "avx512_loop")
  message(FATAL_ERROR "The loops are not among the symbols: ${symbols}")
endif()
# Our own constants and the pointer to the personality routine are data, not code.
list(FILTER symbols EXCLUDE REGEX " T fracopt::detail::cpu::avx[0-9]+_loop| u fracopt::detail::|DW.ref.__gxx_personality")
if(symbols)
  message(FATAL_ERROR "Symbols that other code could link to: ${symbols}")
endif()
