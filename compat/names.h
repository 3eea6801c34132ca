// Names from version 1, for programs written against it. Nothing else in the project uses them.
// The headers that have moved since are forwarded from compat/engine/.
#pragma once

namespace parsimony {

class Communicator;
using Team = Communicator;

class CenterExchange;
using TeamUpdate = CenterExchange;

struct SeedCandidate;
using Ticket = SeedCandidate;

namespace ops {
struct DropoutKey;
using Noise = DropoutKey;
}  // namespace ops

}  // namespace parsimony
