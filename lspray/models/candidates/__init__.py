"""The model whose hidden value picks one of an example's candidates: s(y,h) = w_y·x_h + intercept_y.

`classification` states the problem, and `softmax`, `sketch` and `sketch_risk` are its mathematics. The rows are read
in one of two ways, which differ in what lies along the processor's vector lanes:

- `problem`, `passes` and `products` serve one fit, with its classes along the lanes. They suit many classes, windows
  and small bags.
- `streamed`, `bag_passes` and `bag_products` put a bag's rows along the lanes, so that one read of large bags, in
  memory or on disk, serves all the fits that `shared_passes` runs in step.

`regression` puts another loss on the first kind of pass.
"""
