// The penalty and its gradient at the new centres. A thread takes 16 bytes of elements
// (penalty.cuh), and of a large tensor several such packs at once.
#include "kernels/cuda/cluster/penalty.cuh"

namespace parsimony::cuda {

// A label must arrive before its centre can be asked for, so `Packs` of those waits overlap.
template <int Width, int Packs, class T>
void run_penalty(Context& context, const ClusterPenaltyOf<T>& op) {
  const Penalty<T> penalty(op);
  const int packs = static_cast<int>(op.rows.size() / Width),
            apart = round_up(ceil_div(packs, Packs), warp_size);
  sum_over<double, (Packs > 1 ? 3 - Width / 8 : usual_blocks)>(
      context, apart,
      [=] __device__(Index first) {
        const auto offset = [&](int n) { return (static_cast<int>(first) + n * apart) * Width; };
        const auto exists = [&](int n) { return first + n * apart < packs; };
        Pack<Width> gradients[Packs] = {};
        float squares = 0;
#pragma unroll
        for (int n = 0; n < Packs; ++n) {
          const int at = exists(n) ? offset(n) : 0;
          if (op.write == Write::accumulate) gradients[n] = load_floats<Width>(op.dx + at);
          const float more = penalty.add(at, load_floats<Width>(op.x + at), gradients[n]);
          squares += exists(n) ? more : 0;
        }
#pragma unroll
        for (int n = 0; n < Packs; ++n) {
          if (exists(n)) store_floats(op.dx + offset(n), gradients[n]);
        }
        return squares;
      },
      penalty);
}

template <int Packs, class T>
Fit if_penalty_in_packs(Context& context, const ClusterPenaltyOf<T>& op) {
  const bool large = op.rows.size() / full_width<T> >
                     Index{usual_blocks} * usual_threads * context.multiprocessors();
  return fit_if(Penalty<T>::suits_packs(op), Packs == 1 || large);
}

template <class T>
Candidates<ClusterPenaltyOf<T>> ways_to_pull() {
  return {{"packs-four-at-once", if_penalty_in_packs<4, T>, run_penalty<full_width<T>, 4, T>},
          {"packs", if_penalty_in_packs<1, T>, run_penalty<full_width<T>, 1, T>},
          {"general", always, run_penalty<1, 1, T>}};
}

PARSIMONY_CHOOSE_AMONG(ClusterPenalty, ways_to_pull)
PARSIMONY_RUN_TYPED(ClusterPenalty, run_chosen)
PARSIMONY_RUN_TYPED(ClusterLoss, run_stages)

}  // namespace parsimony::cuda
