"""What a fit says about the question that was asked: effects, means, functions of coefficients."""
