"""The classes of the shipped model. A class's place in NAMES is its value in `object_class`."""

NAMES = ("none", "ground", "wall", "ceiling", "building", "tree", "pole", "car", "table", "chair", "cabinet", "other")
NONE, GROUND, WALL, CEILING, BUILDING, TREE, POLE, CAR, TABLE, CHAIR, CABINET, OTHER = range(len(NAMES))
