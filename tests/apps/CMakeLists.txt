# Tests of the fracopt command.
