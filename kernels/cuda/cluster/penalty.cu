// The penalty and its gradient at the new centres. A thread takes four neighbouring elements
// (penalty.cuh), and of a large tensor several such packs at once.
#include "kernels/cuda/cluster/penalty.cuh"

namespace parsimony::cuda {

// A label must arrive before its centre can be asked for, so `Packs` of those waits overlap.
template <int Width, int Packs>
void run_penalty(Context& context, const ClusterPenalty& op) {
  const Penalty penalty(op);
  const int packs = static_cast<int>(op.rows.size() / Width),
            apart = round_up(ceil_div(packs, Packs), warp_size);
  sum_over<double, (Packs > 1 ? 3 : usual_blocks)>(
      context, apart,
      [=] __device__(Index first) {
        const auto offset = [&](int n) { return (static_cast<int>(first) + n * apart) * Width; };
        const auto exists = [&](int n) { return first + n * apart < packs; };
        Pack<Width> gradients[Packs] = {};
        float squares = 0;
#pragma unroll
        for (int n = 0; n < Packs; ++n) {
          const int at = exists(n) ? offset(n) : 0;
          if (op.write == Write::accumulate) gradients[n] = load<Pack<Width>>(op.dx + at);
          const float more = penalty.add(at, load<Pack<Width>>(op.x + at), gradients[n]);
          squares += exists(n) ? more : 0;
        }
#pragma unroll
        for (int n = 0; n < Packs; ++n) {
          if (exists(n)) store(op.dx + offset(n), gradients[n]);
        }
        return squares;
      },
      penalty);
}

template <int Packs>
Fit if_penalty_in_packs(Context& context, const ClusterPenalty& op) {
  const bool large =
      op.rows.size() / 4 > Index{usual_blocks} * usual_threads * context.multiprocessors();
  return fit_if(Penalty::suits_packs(op), Packs == 1 || large);
}

Candidates<ClusterPenalty> candidates(const Context&, const ClusterPenalty&) {
  return {{"packs-four-at-once", if_penalty_in_packs<4>, run_penalty<4, 4>},
          {"packs", if_penalty_in_packs<1>, run_penalty<4, 1>},
          {"general", always, run_penalty<1, 1>}};
}

void run(Context& context, const ClusterPenalty& op) { run_chosen(context, op); }

void run(Context& context, const ClusterLoss& op) {
  run(context, op.assign);
  run(context, op.update);
  run(context, op.pull);
}

}  // namespace parsimony::cuda
