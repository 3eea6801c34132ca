// The operations that stream through memory, the losses, and the two ends of a step.
#include "tests/cases/cases.h"

namespace parsimony::cases {

Case fill(Index count) {
  return [=](Operands& o) { return Fill{count, 3, o.output("y", count)}; };
}

Case scale(Index count, Write write) {
  return [=]<class T>(Operands& o, T) {
    return ScaleOf<T>{count, -3, o.normal<T>(count), o.output<T>("y", count, write), write};
  };
}

Case widen(Index count, Write write) {
  return [=](Operands& o) {
    return Widen{count, -3, o.normal<Bf16>(count), o.output("y", count, write), write};
  };
}

Case narrow(Index count, Write write) {
  return [=](Operands& o) {
    return Narrow{count, -3, o.normal(count), o.output<Bf16>("y", count, write), write};
  };
}

Case combine(Operator op, Index count, Index period, Write write) {
  return [=]<class T>(Operands& o, T) {
    return CombineOf<T>{op,
                        count,
                        period,
                        o.normal<T>(count),
                        o.normal<T>(period),
                        o.output<T>("y", count, write),
                        write};
  };
}

Case reduce(Axes axes, Write write) {
  return [=]<class T>(Operands& o, T) {
    return ReduceOf<T>{axes, 0.5F, o.normal<T>(axes.size()),
                       o.output<T>("y", axes.reduced_size(), write), write};
  };
}

Case broadcast(Axes axes, Write write) {
  return [=]<class T>(Operands& o, T) {
    return BroadcastOf<T>{axes, 0.5F, o.normal<T>(axes.reduced_size()),
                          o.output<T>("y", axes.size(), write), write};
  };
}

Case activate(Activation function, Index count) {
  return [=]<class T>(Operands& o, T) {
    return ActivateOf<T>{function, count, o.normal<T>(count, 4), o.output<T>("y", count)};
  };
}

Case activate_backward(Activation function, Index count) {
  return [=]<class T>(Operands& o, T) {
    return ActivateBackwardOf<T>{function, count, o.normal<T>(count), o.normal<T>(count),
                                 o.output<T>("dx", count)};
  };
}

Case dropout(Index count) {
  return [=]<class T>(Operands& o, T) {
    return DropoutOf<T>{
        count, 0.3F, {5}, o.input<Index>({9}), 11, o.normal<T>(count), o.output<T>("y", count)};
  };
}

Case lrn_forward(const LrnShape& s) {
  return [=]<class T>(Operands& o, T) {
    return LrnForwardOf<T>{s, o.normal<T>(s.elements(), 50), o.output<T>("y", s.elements())};
  };
}

Case lrn_backward(const LrnShape& s) {
  return [=]<class T>(Operands& o, T) {
    return LrnBackwardOf<T>{s, o.normal<T>(s.elements(), 50), o.normal<T>(s.elements()),
                            o.output<T>("dx", s.elements())};
  };
}

Case column_sum(int rows, int columns, Write write) {
  return [=]<class T>(Operands& o, T) {
    return ColumnSumOf<T>{rows, columns, o.normal<T>(Index{rows} * columns),
                          o.output("sums", columns, write), write};
  };
}

Case scale_rows(int rows, int columns, Write write) {
  return [=](Operands& o) {
    const Index size = Index{rows} * columns;
    return ScaleRows{rows, columns, -2, o.normal(rows), o.normal(size), o.output("y", size, write),
                     write};
  };
}

Case transpose(int count, int rows, int columns, Write write) {
  return [=](Operands& o) {
    const Index size = Index{count} * rows * columns;
    return Transpose{count, rows, columns, o.normal(size), o.output("y", size, write), write};
  };
}

Case cross_entropy(int rows, int classes) {
  return [=](Operands& o) {
    std::vector<int> labels(rows);
    for (int i = 0; i < rows; ++i) labels[i] = i % 4 == 1 ? -1 : Random{}.below(i, classes);
    return SoftmaxCrossEntropy{.rows = rows,
                               .classes = classes,
                               .logits = o.normal(Index{rows} * classes, 40),
                               .labels = o.input(labels),
                               .scale = 0.25F,
                               .loss = o.output("loss", 1),
                               .accuracy = o.output("accuracy", 1),
                               .dlogits = o.output("dlogits", Index{rows} * classes)};
  };
}

Case squared_error(Index count) {
  return [=](Operands& o) {
    return SquaredError{count, o.normal(count),     o.normal(count),
                        0.1F,  o.output("loss", 1), o.output("dy", count)};
  };
}

Case decov(int rows, int columns, Write write) {
  return [=](Operands& o) {
    const Index size = Index{rows} * columns;
    return DeCov{
        rows, columns, o.normal(size), 0.5F, o.output("loss", 1), o.output("dh", size, write),
        write};
  };
}

Case sgd_step(Index count, Schedule schedule, bool nesterov) {
  return [=](Operands& o) {
    return SgdStep{.count = count,
                   .decayed = count * 2 / 3,
                   .schedule = schedule,
                   .momentum = 0.9F,
                   .weight_decay = 0.1F,
                   .step = o.input<Index>({nesterov ? 5 : 10}),
                   .gradient = o.normal(count),
                   .velocity = o.state("velocity", o.random(count)),
                   .weights = o.state("weights", o.random(count)),
                   .nesterov = nesterov};
  };
}

Case adamw_step(Index count, Schedule schedule) {
  return [=](Operands& o) {
    return AdamWStep{.count = count,
                     .decayed = count / 3,
                     .schedule = schedule,
                     .beta1 = 0.9F,
                     .beta2 = 0.99F,
                     .epsilon = 1e-8F,
                     .weight_decay = 0.1F,
                     .step = o.input<Index>({12}),
                     .gradient = o.normal(count),
                     .mean = o.state("mean", o.random(count)),
                     .mean_square = o.state("mean square", shifted(o.random(count), 9)),
                     .weights = o.state("weights", o.random(count))};
  };
}

Case finish_step(int count) {
  return [=](Operands& o) {
    return FinishStep{count, o.normal(count), o.state("totals", std::vector<double>(count, 2)),
                      o.state<Index>("step", {6}), o.state<Index>("diverged", {0})};
  };
}

Case gather(int batch, int height, int width, Augmentation augmentation, bool staged,
            bool balanced) {
  return [=](Operands& o) {
    const Index size = Index{height} * width * 3;
    std::vector<std::uint8_t> pixels((staged ? batch : 5) * size);
    for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = Random{}.below(i, 256);
    return GatherBatch{.batch = batch,
                       .height = height,
                       .width = width,
                       .channels = 3,
                       .images = 5,
                       .pixels = o.input(pixels),
                       .labels = o.input<int>({4, 0, -1, 2, 2}),
                       .mean = o.normal(size, 50),
                       .scale = o.normal(size),
                       .step = staged ? nullptr : o.input<Index>({3}),
                       .per_step = batch + 2,
                       .first = 2,
                       .shuffle = augmentation.flip,
                       .augmentation = augmentation,
                       .random = {8},
                       .x = o.output("x", batch * size),
                       .batch_labels = o.output<int>("labels", batch),
                       .staged = staged,
                       .classes = balanced ? 2 : 0,
                       .by_class = balanced ? o.input<int>({3, 7, 8, 0, 2, 3, 4, 1}) : nullptr};
  };
}

}  // namespace parsimony::cases
