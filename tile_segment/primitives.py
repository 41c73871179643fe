"""The values of the `primitive` dimension. Plain integers, so that kernels can use them as constants."""

NONE, PLANE, CYLINDER, SPHERE, CONE, TORUS, FREE_FORM = range(7)
NAMES = ("none", "plane", "cylinder", "sphere", "cone", "torus", "free-form")
