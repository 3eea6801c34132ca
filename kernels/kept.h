// PARSIMONY_KEPT(Name) marks where a class had members in an earlier release. Read past it: the
// engine uses none of them. Here it is empty, and the library is built with compat/'s file of this
// name in front, which fills it in.
#pragma once

#define PARSIMONY_KEPT(Name)
