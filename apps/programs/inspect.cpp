#include "apps/inspect_command.h"

int main(int argc, char** argv) { return parsimony::inspect_main(argc, argv, "parsimony-inspect"); }
