// The picture that `explain` draws.
#pragma once

#include "models/fitted/explanation.h"
#include "workflows/figures/figure.h"
#include "workflows/runs/concepts.h"

namespace parsimony {

// Adds an image's regions, beside training patches of each concept, at the figure's foot.
void draw_explanation(Concepts& concepts, const Images& images, int image,
                      const Explanation& explanation, Figure& figure);

}  // namespace parsimony
