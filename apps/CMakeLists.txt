# The fracopt command.
