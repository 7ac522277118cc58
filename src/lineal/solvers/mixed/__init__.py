"""The likelihood of a linear mixed model, and its maximum (Bates, Mächler, Bolker and Walker 2015).

The model is y = X β + Z b + e. Each level of a grouping factor has its own effects b, of covariance
σ² Ψ, and e has the variance σ² / w. One pass collects `sums` within the levels and their pairs.
They become a `system`, from which `elimination` gives the deviance and its gradient at any Ψ, with
β and σ profiled out. `optimum` finds the least.
"""
