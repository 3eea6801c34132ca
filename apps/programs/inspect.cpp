#include "apps/inspect/commands.h"

int main(int argc, char** argv) { return parsimony::inspect_main(argc, argv, "parsimony-inspect"); }
